import asyncio
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import ouroboros
from ouroboros.kernel import process
from support.command import BIN, wait_until
from support.processes import is_alive, pids_in, stubborn_family

ENV = {"PATH": f"{BIN}:/usr/bin:/bin"}


def sh(script, cwd, timeout=60, **options):
    return process.run(["sh", "-c", script], cwd=cwd, env=ENV, timeout=timeout, **options)


@pytest.mark.parametrize("childless", [False, True])
def test_input_output_and_exit_code(tmp_path, childless):
    data = bytes(range(256)) * 4096
    done = asyncio.run(sh("cat; echo no >&2; exit 7", tmp_path, stdin=data, childless=childless))
    assert (done.ending, done.exit_code, done.stdout, done.stderr) == ("exited", 7, data, b"no\n")


def test_the_child_gets_exactly_the_given_environment(tmp_path):
    done = asyncio.run(process.run(["env"], cwd=tmp_path, env=ENV, timeout=60))
    assert done.stdout.decode() == f"PATH={ENV['PATH']}\n"


def test_a_child_that_reads_no_input_is_no_error(tmp_path):
    assert asyncio.run(sh("true", tmp_path, stdin=b"x" * 1_000_000)).succeeded


def test_death_by_signal_is_reported_as_a_shell_does(tmp_path):
    assert asyncio.run(sh("kill -9 0", tmp_path)).exit_code == 137


def test_descendants_end_with_the_child(tmp_path):
    pids = tmp_path / "pids"
    assert asyncio.run(sh(stubborn_family(pids), tmp_path)).succeeded
    assert len(pids_in(pids)) == 3
    assert not any(map(is_alive, pids_in(pids)))


def test_the_child_gets_only_the_descriptors_that_are_passed(tmp_path):
    with (tmp_path / "passed").open("w") as passed, (tmp_path / "other").open("w"):
        number = passed.fileno()
        command = ["bash", "-c", f"echo yes >&{number}; ls /dev/fd/; true"]
        running = process.run(command, cwd=tmp_path, env=ENV, timeout=60, pass_fds=[number])
        listed = asyncio.run(running).stdout.split()
    assert (tmp_path / "passed").read_text() == "yes\n"
    assert set(map(int, listed)) <= {0, 1, 2, 3, number}  # `ls` has the folder open.


def test_a_file_that_took_the_number_of_a_closed_stdin_is_not_handed_over(tmp_path):
    (tmp_path / "ours").write_text("private")
    program = (
        "import asyncio, os, pathlib; from ouroboros.kernel.process import run\n"
        "os.close(0); file = open('ours'); assert file.fileno() == 0\n"
        "running = run(['/bin/cat'], cwd=pathlib.Path(), env={}, timeout=60, stdin=None)\n"
        "print(asyncio.run(running).stdout)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path) == b"b''\n"


def test_the_child_of_a_keeper_that_is_killed_is_ended(tmp_path):
    done = asyncio.run(sh("echo $$; sleep 0.2; kill -9 $PPID; sleep 600", tmp_path))
    assert done.exit_code == 137
    wait_until(lambda: not is_alive(int(done.stdout)))


def test_a_keepers_server_that_was_killed_is_replaced(tmp_path):
    servers = []

    def note_server(pid):
        servers.append(psutil.Process(int(pid)).parent().ppid())
        (tmp_path / "noted").touch()

    asyncio.run(sh("echo $$; until [ -e noted ]; do :; done", tmp_path, on_stdout=note_server))
    assert psutil.Process(servers[0]).ppid() == os.getpid()
    os.kill(servers[0], signal.SIGKILL)
    wait_until(lambda: not is_alive(servers[0]))

    assert asyncio.run(sh("true", tmp_path)).succeeded


def test_a_childs_end_is_seen_where_there_is_no_pidfd(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "pidfd_open", raising=False)
    assert asyncio.run(sh("exit 7", tmp_path, childless=True)).exit_code == 7


def test_cancelling_ends_every_descendant(tmp_path):
    pids = tmp_path / "pids"

    async def cancel_when_started():
        task = asyncio.create_task(sh(stubborn_family(pids) + "; wait", tmp_path))
        while len(pids_in(pids)) < 3:
            await asyncio.sleep(0.02)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel_when_started())
    assert not any(map(is_alive, pids_in(pids)))


def test_a_deadline_is_no_success_even_if_the_child_then_exits_0(tmp_path):
    done = asyncio.run(sh("trap 'exit 0' TERM; sleep 60 & wait", tmp_path, timeout=0.3))
    assert (done.ending, done.succeeded) == ("timed_out", False)


def test_a_flood_is_cut_off(tmp_path):
    done = asyncio.run(sh("yes", tmp_path, output_limit=1_000_000))
    assert done.ending == "flooded"
    assert len(done.stdout) <= 1_000_000


def test_an_error_in_a_sink_ends_the_child_and_reaches_the_caller(tmp_path):
    with pytest.raises(ZeroDivisionError):
        asyncio.run(sh("echo; sleep 600", tmp_path, timeout=600, on_stdout=lambda _: 1 / 0))


@pytest.mark.parametrize(
    ("name", "reason"), [("no-such-tool", "not found"), ("./plain", "permission denied")]
)
def test_what_cannot_start_says_why(tmp_path, name, reason):
    (tmp_path / "plain").write_text("")
    with pytest.raises(process.CannotStart, match=reason):
        asyncio.run(process.run([name], cwd=tmp_path, env=ENV, timeout=60))


def test_the_current_folder_never_supplies_an_executable(tmp_path, monkeypatch):
    (tmp_path / "claude").symlink_to(sys.executable)
    monkeypatch.chdir(tmp_path)
    assert process.find_executable("claude", ".::") is None


def test_no_other_module_starts_a_process():
    root = Path(ouroboros.__file__).parent
    starts = re.compile(
        r"import subprocess|from subprocess|subprocess_(exec|shell)"
        r"|os\.(system|popen|fork|posix_spawn|spawn)"
    )
    sources = [
        path
        for layer in ("kernel", "plugins", "firewall", "programs", "shell")
        for path in (root / layer).rglob("*.py")
        # The catalog holds plugins, which run in a sandbox like any other.
        if not path.is_relative_to(root / "plugins/catalog")
    ]
    folders = {path.parent for path in sources if starts.search(path.read_text())}
    assert folders == {root / "kernel" / "process"}


def test_the_deadline_holds_while_a_sink_is_stuck(tmp_path):
    def stuck_until_the_child_is_gone(pid):
        wait_until(lambda: not is_alive(int(pid)))
        time.sleep(0.1)

    script = "trap 'exit 0' TERM; echo $$; sleep 600 & wait"
    done = asyncio.run(sh(script, tmp_path, timeout=0.5, on_stdout=stuck_until_the_child_is_gone))
    assert done.ending == "timed_out"


@pytest.mark.parametrize("step", ["pass", "os.setsid()"])
def test_a_process_that_keeps_changing_its_id_is_ended(tmp_path, step):
    hop = (
        "import os, signal, time\n"
        "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        "until = time.monotonic() + 6\n"
        "while time.monotonic() < until:\n"
        "    if os.fork(): os._exit(0)\n"
        f"    {step}\n"
        "print('outlived')"
    )
    command = [sys.executable, "-S", "-c", hop]
    done = asyncio.run(process.run(command, cwd=tmp_path, env=ENV, timeout=60))
    assert (done.succeeded, done.stdout, done.stderr) == (True, b"", b"")
