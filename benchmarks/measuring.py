"""Scratch users, and how their commands are timed."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

OURS = Path(sys.executable).with_name("ooo")
_TOOLS = "sh bash env git grep cat sed sort mkdir dirname uname sleep"


class Row(NamedTuple):
    work: str
    ours: str
    against: str
    target: str
    is_met: bool


class User:
    """A home, a project and a PATH that holds no agent."""

    def __init__(self, scratch: Path, executable: Path = OURS) -> None:
        self.executable = executable
        self.root = Path(tempfile.mkdtemp(dir=scratch))
        self.home, self.project, self.tools = (self.root / each for each in ("home", "p", "bin"))
        for folder in (self.home, self.project, self.tools):
            folder.mkdir()
        for tool in _TOOLS.split():
            (self.tools / tool).symlink_to(shutil.which(tool) or tool)
        self.env = {
            "HOME": str(self.home),
            "PATH": f"{self.tools}:{executable.parent}",
            "SHELL": str(self.script("stub-shell", "exit 0")),
            "DO_NOT_TRACK": "1",
            "LANG": "C.UTF-8",
        }

    def script(self, name: str, text: str) -> Path:
        path = self.tools / name
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return path

    def start(self, *words: object, **streams: int) -> subprocess.Popen[bytes]:
        argv = [self.executable, *map(str, words)]
        return subprocess.Popen(argv, cwd=self.project, env=self.env, **streams)

    def __call__(self, *words: object, code: int = 0) -> str:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with self.start(*words, stdin=subprocess.DEVNULL, **pipes) as process:
            said = process.communicate()[0].decode()
        if process.returncode != code:
            raise RuntimeError(f"{self.executable} {words}: exit {process.returncode}\n{said}")
        return said

    def peak_mib(self, *words: object) -> float:
        """Through a small parent: Linux counts a child's peak from its parent's size."""
        report = (
            "print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
        )
        argv = [sys.executable, "-S", "-c", f"import os, sys; {report}", self.executable, *words]
        said = subprocess.check_output(list(map(os.fspath, argv)), cwd=self.project, env=self.env)
        return int(said.split()[-1]) / 1024


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def medians(*timed: Callable[[], float], rounds: int = 7) -> list[float]:
    """In turns, after one round to warm up, so that a busy moment costs each of them alike."""
    times = [[each() for each in timed] for _ in range(1 + rounds)][1:]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def timing(user: User, *words: object) -> Callable[[], float]:
    return lambda: seconds(lambda: user(*words))
