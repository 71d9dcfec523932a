import asyncio
import gzip
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from ouroboros.kernel.errors import BadInput, Refused
from ouroboros.plugins.packaging import fetching
from ouroboros.plugins.packaging.fetching import (
    Clone,
    NotFound,
    TooLarge,
    Unreachable,
    download,
    no_bar,
)
from support.web_server import serving


async def fetch_git(url, target, ref=None):
    with tempfile.TemporaryDirectory() as scratch:
        clone = Clone(Path(scratch), url)
        commit = await clone.fetch(ref, no_bar)
        await clone.export(commit, target)
        return commit


@pytest.fixture(autouse=True)
def _no_settings_of_the_developer(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def server(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/file").write_bytes(b"x" * 300_000)
    with serving(tmp_path / "site") as running:
        yield running


def answering(*chunks, status=200, pause=0, **headers):
    def route(handler):
        handler.send_response(status)
        for name, value in headers.items():
            handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()
        for chunk in chunks:
            handler.wfile.write(chunk)
            time.sleep(pause)

    return route


def test_a_download_follows_redirects_and_reports_its_progress(server, tmp_path):
    server.routes["/moved"] = answering(status=302, location="/file")
    seen = []

    @contextmanager
    def bar(what, size):
        seen.append((what, size))
        yield seen.append

    asyncio.run(download(f"{server.url}/moved", tmp_path / "got", bar=bar))

    assert (tmp_path / "got").read_bytes() == b"x" * 300_000
    assert (seen[0], seen[-1]) == (("moved", 300_000), 300_000)


@pytest.mark.parametrize(
    ("route", "error", "words"),
    [
        (answering(status=404), NotFound, "answered 404"),
        (answering(status=500), Unreachable, "answered 500"),
        (answering(content_length="1001"), TooLarge, "limit of 1,000 bytes"),
        (answering(*[b"x" * 600] * 2), TooLarge, "limit of 1,000 bytes"),
        (answering(b"x", content_length="10"), Unreachable, "Cannot download"),
        (answering(status=302, location="/x?token=s3cret"), Unreachable, "redirects"),
        (answering(status=302, location="file:///x"), Unreachable, "Cannot download"),
    ],
)
def test_a_bad_download_leaves_nothing_and_names_no_secret(server, tmp_path, route, error, words):
    server.routes["/x?token=s3cret"] = route
    url = server.url.replace("://", "://me:s3cret@") + "/x?token=s3cret"

    with pytest.raises(error, match=words) as caught:
        asyncio.run(download(url, tmp_path / "got", limit=1000))

    assert "s3cret" not in caught.value.message
    assert not (tmp_path / "got").exists()


@pytest.mark.parametrize(
    ("limit", "pause", "words"),
    [("MAX_SECONDS", 0.05, "took more than"), ("MAX_SILENT_SECONDS", 30, "no answer")],
)
def test_a_slow_server_is_given_up(server, tmp_path, monkeypatch, limit, pause, words):
    monkeypatch.setattr(fetching, limit, 0.3)
    server.routes["/x"] = answering(*[b"x"] * 999, pause=pause)

    with pytest.raises(Unreachable, match=words):
        asyncio.run(download(f"{server.url}/x", tmp_path / "got"))


def test_compression_does_not_get_round_the_limit(server, tmp_path):
    server.routes["/x"] = answering(gzip.compress(bytes(100_000)), content_encoding="gzip")

    asyncio.run(download(f"{server.url}/x", tmp_path / "got", limit=1000))

    assert (tmp_path / "got").stat().st_size < 1000


@pytest.fixture
def git(tmp_path):
    folder = tmp_path / "remote"
    folder.mkdir()

    def call(*words, input=None):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
        command = ["git", *identity, *words]
        return subprocess.check_output(command, cwd=folder, text=True, input=input).strip()

    def commit(files):
        for name, text in files.items():
            (folder / name).write_text(text)
        call("add", "-A")
        call("commit", "-qm", "Change")
        return call("rev-parse", "HEAD")

    call("init", "-qb", "main")
    call.commit, call.url = commit, f"git+file://{folder}"
    return call


def test_a_ref_is_a_branch_a_tag_or_a_commit(git, tmp_path):
    first = git.commit({"a": "1"})
    git("tag", "-am", "First", "v1")
    git("branch", "old")
    last = git.commit({"a": "2"})

    for index, ref in enumerate([None, "old", "v1", first, first[:8]]):
        target = tmp_path / str(index)
        commit = asyncio.run(fetch_git(git.url, target, ref=ref))

        assert (commit, (target / "a").read_text()) == ((first, "1") if ref else (last, "2"))
        assert not (target / ".git").exists()
    with pytest.raises(Unreachable, match="nowhere"):
        asyncio.run(fetch_git(git.url, tmp_path / "none", ref="nowhere"))
    with pytest.raises(BadInput, match="not the name of a branch"):
        asyncio.run(fetch_git(git.url, tmp_path / "none", ref="--upload-pack=x"))


def test_no_filter_runs_and_no_line_ending_changes(git, tmp_path):
    git.commit({"a": "one\n", ".gitattributes": "a filter=shout text eol=crlf\n"})
    (tmp_path / ".gitconfig").write_text('[filter "shout"]\nsmudge = tr a-z A-Z\n')

    asyncio.run(fetch_git(git.url, tmp_path / "got"))

    assert (tmp_path / "got/a").read_bytes() == b"one\n"


@pytest.mark.parametrize("url", ["ext::touch {mark}", "--upload-pack=touch {mark}"])
def test_an_address_cannot_name_a_program(url, tmp_path):
    (tmp_path / ".gitconfig").write_text("[protocol]\nallow = always\n")

    with pytest.raises(Unreachable):
        asyncio.run(fetch_git(url.format(mark=tmp_path / "ran"), tmp_path / "got"))

    assert not (tmp_path / "ran").exists()


def test_a_small_repository_with_a_huge_tree_is_refused(git, tmp_path):
    entry = f"100644 blob {git('hash-object', '-w', '--stdin', input='x')}"
    for _ in range(9):
        tree = git("mktree", input="".join(f"{entry}\t{name}\n" for name in range(10)))
        entry = f"040000 tree {tree}"
    git("update-ref", "HEAD", git("commit-tree", "-m", "Huge", tree))

    with pytest.raises(Refused, match="50,000 files"):
        asyncio.run(fetch_git(git.url, tmp_path / "got"))

    assert not (tmp_path / "got").exists()


def test_a_fetch_is_stopped_once_it_is_past_the_limit(git, tmp_path, monkeypatch):
    git.commit({"a": os.urandom(400_000).hex()})
    # The pack arrives, and the server then never finishes.
    stall = '[uploadpack]\npackObjectsHook = "f() { \\"$@\\"; sleep 100; }; f"\n'
    (tmp_path / ".gitconfig").write_text(stall)
    monkeypatch.setattr(fetching, "MAX_BYTES", 100_000)

    with pytest.raises(TooLarge):
        asyncio.run(fetch_git(git.url, tmp_path / "got"))
