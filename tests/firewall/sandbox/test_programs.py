"""Ordinary programs, unmodified, inside their grants."""

import os
import socket
import sys

import pytest

from ouroboros.firewall.sandbox.policy import Policy

pytestmark = pytest.mark.usefixtures("oldest_and_newest_abi")

PYTHON = """
import asyncio, getpass, os, pathlib, shutil, sqlite3, ssl, tempfile, time
import pydantic

async def in_threads():
    return sum(await asyncio.gather(*(asyncio.to_thread(abs, -n) for n in range(5))))

assert asyncio.run(in_threads()) == 10
ssl.create_default_context()
assert getpass.getuser()
with sqlite3.connect("data.db") as database:
    assert database.execute("pragma journal_mode=wal").fetchone() == ("wal",)
    database.execute("create table t as select 1")
with tempfile.TemporaryFile() as nameless:
    os.fchmod(nameless.fileno(), 0o400)
with tempfile.TemporaryDirectory() as folder:
    pathlib.Path(folder, "tool").touch(0o750)
    os.utime(f"{folder}/tool", (1, 2))
    os.symlink("tool", f"{folder}/alias")
    shutil.copytree(folder, "copy", symlinks=True)
print(oct(os.stat("copy/tool").st_mode), os.stat("copy/tool").st_mtime)
"""

GIT = """
git init -q -b main repository && cd repository
git config user.name Tester && git config user.email tester@example.com
mkdir a b && echo one > a/file && chmod +x a/file && git add . && git commit -qm one
git switch -qc side && git mv a/file b/file && git commit -qm two
git switch -q main && git merge -q side && git gc -q
cd .. && git clone -q repository clone && git -C clone fsck && git -C clone ls-files -s
"""

NODE = """
const fs = require("fs"), { execSync } = require("child_process");
const { Worker } = require("worker_threads");
fs.writeFileSync("a", "text"); fs.chmodSync("a", 0o700); fs.utimesSync("a", 1, 2);
fs.mkdirSync("sub"); fs.copyFileSync("a", "b"); fs.renameSync("b", "sub/b");
try { fs.chmodSync("../outside", 0o777); } catch (error) { console.log(error.code); }
console.log(execSync("cat sub/b").toString());
new Worker("require('fs').promises.readFile('a', 'utf8').then(console.log)", { eval: true });
"""


def test_python(world):
    assert world.output(sys.executable, "-c", PYTHON) == "0o100750 2.0\n"


def test_shell_tools(world):
    script = """
        mkdir in out && printf 'b\\na\\n' | sort > in/file && touch -d @7 in/file
        tar cf all.tar in && tar xf all.tar -C out && cp -a out/in copy && mv copy out/copy
        stat -c %Y out/copy/file && sed -i s/a/c/ out/copy/file && cat out/copy/file > /dev/stdout
        timeout 0.05 sleep 60 || yes | head -n 1
    """
    policy = world.policy(may_start_programs=True)
    assert world.output("sh", "-ec", script, policy=policy) == "7\nc\nb\ny\n"


def test_git(world):
    listing = world.output("sh", "-ec", GIT, policy=world.policy(may_start_programs=True))
    assert listing.startswith("100755 ")
    assert listing.endswith("b/file\n")


@pytest.mark.tools
def test_node(world, tool):
    node, installation = tool("node")
    policy = world.policy(readable=installation, may_start_programs=True)
    assert world.output(node, "-e", NODE, policy=policy) == "EACCES\ntext\ntext\n"


@pytest.mark.parametrize(
    ("first_line", "body"),
    [
        ("#!/bin/sh", "echo ran"),
        ("#! /usr/bin/env sh", "echo ran"),
        ("#!/usr/bin/env -S python3 -u", "print('ran')"),
        (f"#!{sys.executable}", "print('ran')"),
    ],
)
def test_a_script_runs_without_the_right_to_start_programs(world, first_line, body):
    script = world.workspace / "script"
    script.write_text(f"{first_line}\n{body}\n")
    script.chmod(0o755)
    assert world.output("./script", policy=Policy(readable=(script,))) == "ran\n"


@pytest.mark.parametrize("may", [False, True])
def test_becoming_another_program_needs_that_right(world, may):
    done = world.run("sh", "-c", "exec ls", policy=world.policy(may_start_programs=may))
    assert done.exit_code == (0 if may else 126)


def test_an_inherited_socket_works_and_nothing_else_is_inherited(world):
    code = """
import os, socket, sys
channel = socket.socket(fileno=int(sys.argv[1]))
channel.sendall(channel.recv(4).upper())
print(*(number for number in range(3, 256) if os.path.exists(number)))
"""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"ping")
        number = theirs.fileno()
        assert world.output(sys.executable, "-c", code, number, pass_fds=[number]) == f"{number}\n"
        assert ours.recv(4) == b"PING"


def test_a_terminal_can_be_asked_its_size_but_not_typed_into(world):
    code = """
import errno, fcntl, os, sys, termios, tty
terminal = int(sys.argv[1])
os.get_terminal_size(terminal), tty.setraw(terminal)
for request, argument in [(termios.TIOCSCTTY, 0), (termios.TIOCSTI, b"x")]:
    try: fcntl.ioctl(terminal, request, argument)
    except OSError as error: print(errno.errorcode[error.errno])
"""
    controller, terminal = os.openpty()
    with os.fdopen(controller), os.fdopen(terminal):
        output = world.output(sys.executable, "-c", code, terminal, pass_fds=[terminal])
    assert output == "ENOTTY\nENOTTY\n"


def test_a_swapped_link_or_rewritten_path_changes_nothing_outside(world):
    code = """
import ctypes, os, threading, time
libc, path = ctypes.CDLL(None), ctypes.create_string_buffer(b"name", 64)
open("file", "w").close()
def swap():
    while True:
        for target in ("file", "../outside/file"):
            os.symlink(target, "next"); os.rename("next", "name")
def rewrite():
    while True:
        for path.value in (b"name", b"../outside/file"): time.sleep(0)
for work in (swap, rewrite):
    threading.Thread(target=work, daemon=True).start()
print(sorted({libc.chmod(path, 0o777) for _ in range(1000)}))
"""
    file = world.outside / "file"
    file.touch(0o600)
    assert world.output(sys.executable, "-c", code) == "[-1, 0]\n"
    assert file.stat().st_mode & 0o777 == 0o600


def test_bad_arguments_get_the_errors_that_the_kernel_gives(world):
    code = """
import ctypes, errno
libc = ctypes.CDLL(None, use_errno=True)
open("file", "w").close()
for path in (None, ctypes.c_void_p(-1), b"", b"missing", b"file/", b"x" * 5000):
    libc.chmod(path, 0o600); print(errno.errorcode[ctypes.get_errno()])
libc.fchmod(99, 0o600); print(errno.errorcode[ctypes.get_errno()], libc.chmod(b"file", 0o600))
"""
    expected = "EFAULT EFAULT ENOENT ENOENT ENOTDIR ENAMETOOLONG EBADF 0"
    assert world.output(sys.executable, "-c", code).split() == expected.split()
