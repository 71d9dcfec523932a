"""What travels to workers, and through which remote."""

import asyncio
import os
import subprocess

import pytest

from ouroboros.kernel.settings import SETTINGS
from ouroboros.kernel.workspace.changes import Entry
from ouroboros.kernel.workspace.exchange import Exchange, commit_name, prepare_remote, without_login
from ouroboros.kernel.workspace.repository import Repository
from ouroboros.kernel.workspace.stand_ins import StandIns

KEY = b"-----BEGIN PRIVATE KEY-----\nMIIEowIBAAKCAQEA\n"


async def new_repository(path):
    await (repository := Repository(path)).create("sha1")
    return repository


async def commit_of(repository, files, parent=None):
    entries = {}
    for path, content in files.items():
        blob = await repository.git.line("hash-object", "-w", "--stdin", stdin=content)
        entries[path] = Entry("100644", blob)
    return await repository.commit(await repository.tree_of(entries), parent, "Made")


def test_a_stand_in_has_no_secret_and_no_history_and_work_on_it_removes_none(tmp_path):
    public = {
        "app.py": b"",
        ".env.example": b"A=",
        "credentials.py": b"def load():\n    pass\n",
        "about.md": b"Keep your PRIVATE KEY safe.",
    }
    secret = {".env": b"A=1", "a:b/data.txt": KEY, "putty": b"PuTTY-User-Key-File-3: x"}

    async def scenario():
        repository = await new_repository(tmp_path / "work.git")
        base = await commit_of(repository, public | secret, await commit_of(repository, {"x": KEY}))
        later = await commit_of(repository, public | secret | {"new.pem": b"1"}, base)
        stand_ins = StandIns(repository, base)
        sent = await stand_ins.of(later)
        assert (await repository.files(sent.commit)).keys() == public.keys()
        assert sent.withheld == {*secret, "new.pem"}
        assert await repository.git.line("rev-list", "--count", sent.commit) == "2"

        work = {".env": b"theirs", "a:b": b"a file", "auth.json": b"made", "app.py": b"new"}
        theirs = await commit_of(repository, public | work, sent.commit)
        received = await stand_ins.receive(theirs, sent.commit, later, "Work")
        changed = [each.path for each in await repository.changes(later, received.commit)]
        assert changed == ["app.py", "auth.json"] and received.put_back == (".env", "a:b")

        after_a_resume = await StandIns(repository, base).of(received.commit)
        assert (await repository.files(after_a_resume.commit)).keys() == {*public, "auth.json"}

    asyncio.run(scenario())


def test_a_worker_is_not_sent_the_files_that_it_has_from_an_earlier_run(tmp_path):
    url, files = str(tmp_path / "remote.git"), {f"{n}": os.urandom(500) for n in range(150)}

    def packed_objects():
        said = subprocess.check_output(["git", "-C", tmp_path / "worker", "count-objects", "-v"])
        return dict(line.split(b": ") for line in said.splitlines())[b"in-pack"]

    async def scenario():
        await prepare_remote(url, "sha1")
        ours, theirs = [await new_repository(tmp_path / name) for name in ("user", "worker")]
        counts = []
        for run in ("first", "second"):
            base = await commit_of(ours, files | {"changed": run.encode()})
            exchange = Exchange(ours, url, run)
            await exchange.send({commit_name(base): base})
            await Exchange(theirs, url, run).fetch_root(base)
            assert await theirs.read((await theirs.files(base))["changed"].blob) == run.encode()
            await exchange.remove(await exchange.names())
            assert await exchange.names() == []
            counts.append(int(packed_objects()))
        assert counts == [153, 153]

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("name", "typed", "taken"),
    [
        ("temporal", " localhost ", "localhost:7233"),
        ("temporal", "[::1]:7000", "[::1]:7000"),
        ("temporal", "none", "none"),
        ("temporal", "http://localhost:7233", None),
        ("work_remote", "git@example.com:team/work.git", "git@example.com:team/work.git"),
        ("work_remote", "~/shared folder", "~/shared folder"),
        ("work_remote", "origin", None),
        ("work_remote", "../beside", None),
        ("work_remote", "ext::sh", None),
        ("work_remote", "s3://bucket/work", None),
        ("work_remote", "--upload-pack=x:y", None),
    ],
)
def test_addresses_as_they_are_typed(name, typed, taken):
    if taken:
        assert SETTINGS[name].parse(typed) == taken
    else:
        with pytest.raises(ValueError):
            SETTINGS[name].parse(typed)


def test_a_login_in_the_remotes_url_is_not_passed_on():
    assert without_login("https://me:p@ss@example.com/a@b") == "https://example.com/a@b"
    assert without_login("ssh://git@example.com/a") == "ssh://git@example.com/a"
