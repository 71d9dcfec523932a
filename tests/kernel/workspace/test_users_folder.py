"""Reading the user's folder: for a snapshot, and to merge work with it."""

import asyncio
import os
import subprocess

import pytest

from ouroboros.kernel.home import Home
from ouroboros.kernel.workspace.applying import ApplyConflict, merge_with_disk
from ouroboros.kernel.workspace.project import Project
from ouroboros.kernel.workspace.repository import Repository
from ouroboros.kernel.workspace.snapshots import take_snapshot
from support.delivery import LINES
from support.developer import shell


@pytest.mark.parametrize(
    "habit",
    [
        "printf 'a\\r\\n' > file; echo '* text=auto' > .gitattributes; git add -A",
        "printf 'a\\r\\n' > file; git config core.autocrlf input; git add file",
        "git config filter.f.clean 'tr a b'; echo '* filter=f' > .gitattributes\n"
        "git add --renormalize file",
        "git update-index --assume-unchanged file; echo b > file",
        "git update-index --skip-worktree file; echo b > file",
        "git update-index --split-index; echo b > file",
        "git config core.fileMode false; chmod +x file",
    ],
)
def test_the_snapshot_has_the_disks_bytes_whatever_the_index_says(bench, habit):
    bench.commit({"file": "a\n"})
    # Git doubts an entry that is as new as the index, which would hide a fault.
    aged = f"{habit}; touch -d '1 hour' .git/index"
    subprocess.run(["sh", "-ec", aged], cwd=bench.project, env=bench.ooo.env, check=True)
    project, home = Project(root=bench.project, git_dir=bench.project / ".git"), Home.locate()
    repository = Repository(bench.ooo.root / "work.git")

    async def stored():
        files = await repository.files(await take_snapshot(project, repository, home, ()))
        return await repository.read(files["file"].blob), files["file"].mode == "100755"

    file = bench.project / "file"
    assert asyncio.run(stored()) == (file.read_bytes(), os.access(file, os.X_OK))
    file.write_bytes(changed := b"c" * file.stat().st_size)
    assert asyncio.run(stored())[0] == changed


@pytest.mark.parametrize(
    "meanwhile",
    [
        "echo user >> text",
        "rm text",
        "mkdir new; echo user > new/file",
        "echo user > new",
        "mkdir -p new/file; echo user > new/file/inner",
        "ln -s ../notes new",
    ],
)
def test_a_clash_with_the_user_is_a_conflict(bench, try_work, meanwhile):
    bench.write({"text": LINES})
    tried = try_work("echo agent >> text; mkdir new; echo agent > new/file")
    shell(bench.ooo, f"{meanwhile}; cp -a . ../expected")

    async def merge():
        snapshot = await take_snapshot(tried.project, tried.repository, Home(bench.ooo.home), ())
        await merge_with_disk(tried.repository, bench.project, [tried.work], snapshot)

    with pytest.raises(ApplyConflict, match="your own changes conflict"):
        asyncio.run(merge())
    shell(bench.ooo, "diff -r . ../expected && test ! -e ../notes/file")
