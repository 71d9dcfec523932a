"""The sandbox of agents, setup and checks: what ordinary work needs, and what stays closed."""

import asyncio
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ouroboros.firewall.sandbox import landlock
from ouroboros.firewall.sandbox.seatbelt import work_profile
from ouroboros.firewall.sandbox.work import CannotConfine, WorkSandbox, proven_sandbox
from ouroboros.kernel.process.confinement import Bounds, Confinement
from support.sandbox import linux_only

pytestmark = linux_only

PRELUDE = "import multiprocessing, os, pty, socket, subprocess, sys, tempfile\n"
UNIX = "socket.socket(socket.AF_UNIX)"

WORKS = [
    "os.makedirs('a/b'); open('a/b/c', 'w').write('x'); os.rename('a/b/c', 'a/d')",
    "open('e', 'w').close(); os.chmod('e', 0o755); os.utime('e'); os.link('e', 'a/f')",
    "open('e', 'w').close(); os.chown('e', os.getuid(), os.getgid()); os.truncate('e', 1)",
    "tempfile.NamedTemporaryFile(); os.mkfifo(tempfile.mkdtemp() + '/pipe')",
    "open('../outside/file').read(); open('../hidden/lent/file').read()",
    "open('/proc/self/status').read(); open('/dev/null', 'w'); pty.openpty()",
    "with multiprocessing.get_context('fork').Pool(1) as pool: pool.map(abs, [1])",
    "with multiprocessing.get_context('spawn').Pool(1) as pool: pool.map(abs, [1])",
    "with multiprocessing.get_context('forkserver').Pool(1) as pool: pool.map(abs, [1])",
    "s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())",
    f"s = {UNIX}; s.bind('own.sock'); s.listen(); {UNIX}.connect('own.sock')",
    "child = subprocess.Popen(['sleep', '9']); child.kill(); child.wait()",
]
IS_DENIED = [
    "open('../hidden/file')",
    "os.listdir('../hidden')",
    "open('../hidden/lent/file', 'a')",
    "open('../state/sandbox-canary')",
    "open('../outside/file', 'a')",
    "open('../outside/new', 'w')",
    "os.truncate('../outside/file', 0)",
    "os.chmod('../outside/file', 0o777)",
    "os.unlink('../outside/file')",
    "os.symlink('../outside/file', 'link'); open('link', 'a')",
    "os.link('../outside/file', 'hard')",
    f"{UNIX}.connect('../outside/socket')",
    "os.kill(int(sys.argv[1]), 0)",
    "open(f'/proc/{sys.argv[1]}/environ').read()",
]


def confinement_in(world):
    root = world.workspace.parent
    for folder in ("hidden", "hidden/lent", "outside"):
        (root / folder).mkdir(exist_ok=True)
        (root / folder / "file").write_text("old")
    bounds = Bounds(
        writable=(world.workspace,),
        readable=(root / "hidden/lent",),
        hidden=(root / "hidden",),
        shared_temp=(Path("/dev/shm"),),
    )
    return Confinement(WorkSandbox(world.home), bounds)


def outcomes(world, confinement, attempts):
    """The name of the error that each attempt raised, all in one confined process."""
    script = PRELUDE + (
        f"for attempt in {attempts!r}:\n"
        "    try: exec(attempt); print('works')\n"
        "    except OSError as error: print(os.strerror(error.errno))\n"
    )
    argv = [sys.executable, "-c", script, str(os.getpid())]
    done = asyncio.run(confinement.run(argv, cwd=world.workspace, env=world.env, timeout=90))
    assert done.succeeded, done.stderr.decode()
    return dict(zip(attempts, done.stdout.decode().splitlines(), strict=True))


def test_ordinary_work_works(world, oldest_and_newest_abi):
    assert outcomes(world, confinement_in(world), WORKS) == dict.fromkeys(WORKS, "works")


def test_all_else_is_denied(world, oldest_and_newest_abi, monkeypatch):
    confinement = confinement_in(world)
    monkeypatch.chdir(world.outside)  # The whole path is too long for a socket.
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("socket")
        server.listen()
        seen = outcomes(world, confinement, IS_DENIED)

    refusals = ("Permission denied", "Operation not permitted", "Invalid cross-device link")
    assert {attempt: said for attempt, said in seen.items() if said not in refusals} == {}
    assert (world.outside / "file").read_text() == "old"


def test_a_socket_in_the_shared_temp_folder_opens_only_when_allowed(world, oldest_and_newest_abi):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        path = Path(folder).resolve() / "socket"
        server.bind(str(path))
        server.listen()
        bounds = Bounds(writable=(world.workspace,), shared_temp=(path.parent,))
        closed = Confinement(WorkSandbox(world.home), bounds)
        attempts = [f"open('{folder}/new', 'w')", f"{UNIX}.connect('{path}')"]

        assert list(outcomes(world, closed, attempts).values()) == ["works", "Permission denied"]
        assert set(outcomes(world, closed.widened(writable=[path]), attempts).values()) == {"works"}


def test_no_grant_opens_the_ouroboros_home(world):
    world.home.create()
    confinement = confinement_in(world).widened(writable=[world.workspace.parent])
    attempts = ["open('../outside/new', 'w')", "open('../state/planted', 'w')"]

    assert list(outcomes(world, confinement, attempts).values()) == ["works", "Permission denied"]


def test_an_archive_of_another_users_files_unpacks_also_for_root(world):
    (world.outside / "file").write_text("old")
    pack = ["tar", "-cf", "a.tar", "--owner=4321", "--group=4321", "file"]
    subprocess.run(pack, cwd=world.outside, check=True)
    attempts = ["subprocess.run(['tar', '-xf', '../outside/a.tar'], check=True)"]

    outcomes(world, confinement_in(world), attempts)

    assert (world.workspace / "file").stat().st_uid == os.getuid()


def test_without_landlock_the_run_is_told_which_setting_lifts_it(world, monkeypatch):
    monkeypatch.setattr(landlock, "abi_version", lambda: 0)

    with pytest.raises(CannotConfine) as refusal:
        asyncio.run(proven_sandbox(world.home))

    assert "confine false" in refusal.value.hint
    assert refusal.value.exit_code == 3


def test_on_macos_each_exception_follows_the_rule_that_it_lifts():
    copy, lent = Path("/state/copy"), Path("/project/.venv")
    bounds = Bounds(writable=(copy,), readable=(lent,), hidden=(Path("/project"),))

    rules = work_profile(bounds, Path("/state")).splitlines()

    in_order = [
        "(deny file-write*)",
        '(deny file-read-data (subpath "/project"))',
        '(allow file-read-data (subpath "/project/.venv") (subpath "/state/copy"))',
        '(deny file-read-data file-write* (subpath "/state"))',
        '(allow file-write* (subpath "/state/copy"))',
    ]
    assert [rule for rule in rules if rule in in_order] == in_order
