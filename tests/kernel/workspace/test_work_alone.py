"""The tree for a run's branch. programs/run/delivery/test_branch.py has the whole runs."""

import asyncio
import hashlib

import pytest

from ouroboros.kernel.workspace.branches import NoBranch
from ouroboros.kernel.workspace.project import last_commit
from ouroboros.kernel.workspace.work_alone import work_alone
from support.delivery import LINES
from support.workspaces import read_changes


def changed_on_branch(tried):
    async def changed():
        head = await last_commit(tried.project)
        tree = await work_alone(tried.project, tried.repository, head, tried.work, ())
        return await read_changes(tried.repository, head, tree)

    return asyncio.run(changed())


@pytest.mark.parametrize(
    "script",
    [
        "echo more >> draft",
        "mv draft final",
        "cp draft copy",
        "tail -n 1 draft >> code",
        "echo 'key = \"PLANTED4f9a81c2d7e6\"' >> code",
    ],
)
def test_work_that_cannot_be_told_from_what_is_uncommitted_is_refused(bench, try_work, script):
    bench.commit({"code": LINES})
    bench.write({"draft": "A first line\nand a second\nAPI_KEY=PLANTED4f9a81c2d7e6\n"})
    with pytest.raises(NoBranch, match="draft"):
        changed_on_branch(try_work(script))


def test_line_endings_and_what_a_sparse_checkout_hides_stay_as_committed(bench, try_work):
    crlf = dict.fromkeys(["a.bat", "b.bat"], "a\r\n")
    bench.commit(crlf | {".gitattributes": "*.bat text eol=crlf\n", "app/a": "a\n", "far/b": "b\n"})
    bench.git("sparse-checkout", "set", "app")

    assert changed_on_branch(try_work("printf 'more\\r\\n' >> a.bat")) == {"a.bat": "a\nmore\n"}


def test_the_users_own_setting_for_line_endings_counts(bench, try_work):
    bench.commit({"a": "a\n"})
    bench.git("config", "core.autocrlf", "input")

    assert changed_on_branch(try_work("printf 'b\\r\\n' > b")) == {"b": "b\n"}


def test_files_of_lfs_stay_pointers(bench, try_work):
    def pointer(content):
        oid = hashlib.sha256(content).hexdigest()
        return (
            f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"
        )

    names = ("kept.bin", "changed.bin")
    bench.commit(
        {".gitattributes": "*.bin filter=lfs -text\n"} | dict.fromkeys(names, pointer(b"a"))
    )
    bench.write(dict.fromkeys(names, "a"))

    assert changed_on_branch(try_work("printf b > changed.bin")) == {"changed.bin": pointer(b"b")}
    assert [path.read_text() for path in bench.project.glob(".git/lfs/objects/*/*/*")] == ["b"]
