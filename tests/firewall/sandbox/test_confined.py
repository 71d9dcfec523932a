"""Starting and ending a confined program, and refusing to where the sandbox would not hold."""

import asyncio
import gc
import os
import subprocess
import sys
import tracemalloc

import psutil
import pytest

from ouroboros.firewall.sandbox import landlock, linux, paths, seccomp
from ouroboros.firewall.sandbox.bpf import ALLOW, Case
from ouroboros.firewall.sandbox.linux_calls import call_numbers
from ouroboros.firewall.sandbox.policy import CannotEnforce, Policy
from ouroboros.firewall.sandbox.proxy_port import proxy_environment
from ouroboros.kernel.process import CannotStart
from support.command import wait_until
from support.processes import is_alive, pids_in, stubborn_family
from support.sandbox import linux_only


def test_input_output_and_exit_code(world):
    data = bytes(range(256)) * 4096
    policy = Policy(may_start_programs=True)
    done = world.run("sh", "-c", "cat; echo no >&2; exit 7", stdin=data, policy=policy)
    assert (done.ending, done.exit_code, done.stdout, done.stderr) == ("exited", 7, data, b"no\n")


def test_long_and_undecodable_arguments_arrive_whole(world):
    words = ["é\udcff" * 30_000] * 8
    assert world.run("echo", *words).stdout == os.fsencode(" ".join(words) + "\n")


def test_the_environment_is_the_given_one(world, monkeypatch):
    monkeypatch.setenv("SECRET", "x")
    names = {line.partition("=")[0] for line in world.output("env").splitlines()}
    for_git = ("GIT_CONFIG_NOSYSTEM", "GIT_ATTR_NOSYSTEM", "GIT_OPTIONAL_LOCKS")
    for_proxy = proxy_environment(1, {}, has_hosts=False)
    assert names == {*world.env, *for_git, *for_proxy, "npm_config_update_notifier"}


@linux_only
def test_the_environment_takes_effect_only_inside_the_sandbox(world):
    loaders_log = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(world.outside / "log")}
    assert world.run("true", env=loaders_log).succeeded
    assert list(world.outside.iterdir()) == []


def test_half_a_gigabyte_of_output_costs_no_memory(world):
    sizes = []
    tracemalloc.start()
    try:
        sinks = {"on_stdout": lambda data: sizes.append(len(data)), "on_stderr": print}
        done = world.run("dd", "if=/dev/zero", "bs=1000000", "count=500", **sinks)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (done.succeeded, sum(sizes)) == (True, 500_000_000)
    assert peak < 20_000_000


def test_a_reader_that_leaves_ends_the_program_as_sigpipe_would(world):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb", buffering=0) as pipe:
        assert world.run("yes", on_stdout=pipe.write).exit_code == 141


@pytest.mark.usefixtures("oldest_and_newest_abi")
@pytest.mark.parametrize("how", ["exit", "timeout", "cancel"])
def test_the_whole_tree_ends(world, how):
    pids = world.workspace / "pids"
    script = stubborn_family(pids) + ("" if how == "exit" else "; wait")
    options = {"policy": world.policy(may_start_programs=True)}

    async def start_and_end():
        running = world.start("sh", "-c", script, timeout=3 if how == "timeout" else 60, **options)
        task = asyncio.create_task(running)
        while len(pids_in(pids)) < 3 and not task.done():
            await asyncio.sleep(0.02)
        if how == "cancel":
            task.cancel()
        await asyncio.wait([task])
        return "cancel" if task.cancelled() else task.result().ending

    assert asyncio.run(start_and_end()) == {"exit": "exited", "timeout": "timed_out"}.get(how, how)
    assert len(pids_in(pids)) == 3
    assert not any(map(is_alive, pids_in(pids)))


def test_a_cancel_at_any_moment_leaves_nothing_open(world):
    async def cancel_after(seconds):
        task = asyncio.create_task(world.start("sleep", 60, policy=Policy(hosts=("localhost",))))
        await asyncio.sleep(seconds)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    world.output("true")  # The keepers' server stays.
    gc.collect()
    us = psutil.Process()
    descriptors, processes = us.num_fds(), {*us.children(recursive=True)}
    for seconds in (0, 0.001, 0.005, 0.02, 0.04, 0.06, 0.1, 0.3):
        asyncio.run(cancel_after(seconds))
    assert us.num_fds() == descriptors
    wait_until(lambda: {*us.children(recursive=True)} <= processes, seconds=5)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("no-such-tool", "not found"),
        ("./missing", "not found"),
        ("./plain", "permission denied"),
        ("../outside/tool", "permission denied"),
        ("./names-a-tool-outside", "permission denied"),
        ("./cut-short", "exec format error"),
    ],
)
def test_what_cannot_start_says_why(world, name, reason):
    (world.workspace / "plain").touch()
    for path, content in {
        world.outside / "tool": "#!/bin/sh\n",
        world.workspace / "names-a-tool-outside": f"#!{world.outside}/tool\n",
        world.workspace / "cut-short": "\x7fELF\x02",
    }.items():
        path.write_text(content)
        path.chmod(0o755)
    with pytest.raises(CannotStart, match=reason):
        world.run(name)


@pytest.mark.parametrize("granted", ["link", "link/sub", "link/missing"])
def test_a_link_in_a_granted_path_is_refused(world, granted):
    (world.outside / "sub").mkdir()
    (world.workspace / "link").symlink_to(world.outside)
    with pytest.raises(CannotEnforce, match="leads through a link"):
        world.run("true", policy=Policy(writable=(world.workspace / granted,)))


@linux_only
def test_so_is_one_that_appears_after_the_first_look(world, monkeypatch):
    (world.workspace / "link").symlink_to(world.outside)
    monkeypatch.setattr(paths, "_granted", lambda granted: granted)
    with pytest.raises(CannotEnforce, match="leads through a link"):
        world.run("true", policy=Policy(writable=(world.workspace / "link",)))


def test_a_missing_path_grants_nothing(world):
    done = world.run("mkdir", "new", policy=Policy(writable=(world.workspace / "new",)))
    assert (done.exit_code, list(world.workspace.iterdir())) == (1, [])


def test_a_folder_with_a_longer_name_is_not_inside(world):
    neighbour = world.workspace.with_name("workspace2")
    neighbour.mkdir(0o700)
    assert world.run("chmod", "777", neighbour).exit_code == 1
    assert neighbour.stat().st_mode & 0o777 == 0o700


def test_no_grant_may_contain_our_own_state(world):
    with pytest.raises(CannotEnforce, match="which no plugin may reach"):
        world.run("true", policy=Policy(readable=(world.home.path.parent,)))


def assert_refused(world, reason):
    with pytest.raises(CannotEnforce, match=reason):
        world.run("touch", "ran")
    assert not (world.workspace / "ran").exists()


@linux_only
def test_nothing_runs_without_landlock(world, monkeypatch):
    monkeypatch.setattr(landlock, "abi_version", lambda: 0)
    assert_refused(world, "needs Landlock")


@linux_only
def test_nothing_runs_if_the_filter_is_rejected(world, monkeypatch):
    monkeypatch.setattr(linux, "build_filter", lambda *_: b"\xff" * 8)
    assert_refused(world, "seccomp failed")


def test_nothing_runs_on_an_unknown_system(world, monkeypatch):
    monkeypatch.setattr(sys, "platform", "sunos5")
    assert_refused(world, "none for sunos5")


def test_the_canary_notices_open_files(world, monkeypatch):
    monkeypatch.setattr(paths, "_SOFTWARE", [*paths._SOFTWARE, world.home.path / "sandbox-canary"])
    world.home.create()
    (world.home.path / "sandbox-canary").touch()
    assert_refused(world, "reading a file outside was not stopped")


@linux_only
@pytest.mark.parametrize(
    ("calls", "noticed"),
    [
        ("chmod fchmodat", "changing the mode"),
        ("kill", "signalling"),
        ("socket connect", "opening"),
    ],
)
def test_the_canary_notices_a_gap_in_the_filter(world, monkeypatch, calls, noticed):
    rules, gap = seccomp.rules, {name: [Case(ALLOW)] for name in calls.split()}
    monkeypatch.setattr(seccomp, "rules", lambda *arguments: rules(*arguments) | gap)
    monkeypatch.setattr(landlock, "abi_version", lambda: 1)
    assert_refused(world, f"{noticed} .* was not stopped")


# As WSL 2 does with mirrored networking: a filter that allows everything, and has a listener.
UNDER_A_LISTENER = """
import ctypes, struct, subprocess, sys
libc = ctypes.CDLL(None)
libc.prctl(38, *map(ctypes.c_ulong, (1, 0, 0, 0)))
allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
assert libc.syscall(int(sys.argv[1]), 1, 8, struct.pack("HP", 1, ctypes.addressof(allow))) >= 0
subprocess.run(sys.argv[2:])
"""


@linux_only
def test_a_listener_that_is_taken_is_explained(ooo):
    number = str(call_numbers(os.uname().machine)["seccomp"])
    argv = [sys.executable, "-c", UNDER_A_LISTENER, number, ooo.executable, "doctor"]
    said = subprocess.check_output(argv, cwd=ooo.project, env=ooo.env, text=True)
    assert "networkingMode=NAT" in said
