"""Runs `ooo` as a fork of `preloaded.py`. TRUE_STARTS=1 turns that off for the whole suite.

A fork has every module already, and would not show that a command fails to import one. So each
command is started for real until it has succeeded once.
"""

import atexit
import itertools
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from support import preloaded_call

LANG = "C.UTF-8"
_IS_ON = sys.platform == "linux" and not os.environ.get("TRUE_STARTS")
_READ_AT_START = re.compile(r"PYTHON.*|LC_.*|LD_.*|TZ|OPENAI_LOG")
_GROUPS = "audit brownfield config interview job lineage marketplace mcp pm plugin receipt seed"
_starting = threading.Lock()
_true_starts = None


def note_true_starts_in(folder):
    """All of pytest's workers share it."""
    global _true_starts
    folder.mkdir(exist_ok=True)
    _true_starts = folder


def suits(args, env):
    """Whether a fork may take the place of a true start."""
    is_usual = env.get("LANG") == LANG and not any(map(_READ_AT_START.fullmatch, env))
    return bool(_IS_ON and is_usual and _true_starts and _mark_of(args).exists())


def note_true_start(args):
    if _true_starts:
        _mark_of(args).touch()


def _mark_of(args):
    """By the command, and the subcommand if it has those. A call with neither counts as `-`."""
    words = list(itertools.takewhile(re.compile("[a-z][a-z-]{1,30}").fullmatch, map(str, args)))
    is_group = words and words[0] in _GROUPS.split()
    return _true_starts / (" ".join(words[: 2 if is_group else 1]) or "-")


def stand_in(argv):
    """A command line for those who start the process themselves."""
    return [sys.executable, "-I", "-S", preloaded_call.__file__, _address(), *argv]


def run(argv, *, cwd, env, input, timeout):
    """As `subprocess.run`, with the output captured as text."""
    env = {name: os.fspath(value) for name, value in env.items()}
    address = _address()
    (their_in, stdin), (stdout, their_out), (stderr, their_err) = os.pipe(), os.pipe(), os.pipe()
    streams = their_in, their_out, their_err
    fork = preloaded_call.request_fork(address, argv, str(cwd), env, streams)
    for stream in streams:
        os.close(stream)
    with ThreadPoolExecutor() as pool, closing(fork):
        pool.submit(_write, stdin, input)
        out, err = pool.submit(_read, stdout), pool.submit(_read, stderr)
        fork.settimeout(timeout)
        code = int(fork.recv(16))
        return subprocess.CompletedProcess(argv, code, out.result(), err.result())


def _write(descriptor, text):
    with suppress(BrokenPipeError), os.fdopen(descriptor, "w", encoding="utf-8") as pipe:
        pipe.write(text or "")


def _read(descriptor):
    with os.fdopen(descriptor, encoding="utf-8") as pipe:
        return pipe.read()


def _address():
    with _starting:
        return _start_preloaded()


@cache
def _start_preloaded():
    folder = tempfile.mkdtemp(prefix="preloaded-")
    address = f"{folder}/socket"
    script = Path(__file__).with_name("preloaded.py")
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        # Python sets up its standard streams for the kind of file that they are at its start.
        process = subprocess.Popen(
            [sys.executable, "-P", script, str(listener.fileno())],
            cwd=folder,
            env={"HOME": folder, "LANG": LANG, "PATH": os.defpath},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[listener.fileno()],
        )
    atexit.register(process.communicate)
    if process.stdout.readline() != b"ready\n":
        raise RuntimeError(f"Ouroboros cannot be imported:\n{process.stderr.read().decode()}")
    return address
