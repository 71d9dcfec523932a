"""What travels to workers, and through which remote."""

import asyncio
import os
import subprocess

import pytest

from ouroboros.kernel.settings import SETTINGS
from ouroboros.kernel.workspace.changes import Entry
from ouroboros.kernel.workspace.exchange import (
    Exchange,
    ExchangeError,
    commit_name,
    prepare_remote,
    require_readable,
    require_writable,
    without_login,
)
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
        ".npmrc": b"save-exact=true",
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


@pytest.mark.parametrize("folder", ["..", ".git", ".GIT"])
def test_work_from_a_worker_has_no_path_that_git_would_not_add(tmp_path, folder):
    async def scenario():
        repository = await new_repository(tmp_path / "work.git")
        base = await commit_of(repository, {})
        inner = await repository.tree_id(await commit_of(repository, {"config": b"x"}))
        listing = f"040000 tree {inner}\t{folder}\n040000 tree {inner}\tplain\n"
        tree = await repository.git.line("mktree", stdin=listing.encode())
        theirs = await repository.commit(tree, base, "Work")

        received = await StandIns(repository, base).receive(theirs, base, base, "Work")

        assert [*await repository.files(received.commit)] == ["plain/config"]
        assert received.put_back == (f"{folder}/config",)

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


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_a_remote_that_takes_no_push_is_found_out(tmp_path, monkeypatch, object_format):
    url = str(tmp_path / "remote.git")
    asyncio.run(prepare_remote(url, object_format))
    asyncio.run(require_writable(url))

    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{tmp_path}/closed.pushInsteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", url)
    asyncio.run(require_readable(url))
    with pytest.raises(ExchangeError, match="cannot be written to"):
        asyncio.run(require_writable(url))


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
