"""Starts the user's pager. Unlike our other children, it has the terminal and no deadline."""

import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress

from .running import find_executable

_CANNOT_START = (126, 127)


def configured_pager() -> str | None:
    """Git's `core.pager`. It is asked outside the project, which must choose no executable."""
    if git := find_executable("git"):
        argv = [git, "config", "--global", "--includes", "--get", "core.pager"]
        with suppress(OSError):
            done = subprocess.run(argv, cwd="/", capture_output=True, text=True, check=False)
            return done.stdout.strip() if done.returncode == 0 else None
    return None


def run_pager(command: str, text: bytes, environment: Mapping[str, str]) -> bool:
    """False if it could not be started."""
    # Ctrl-C is the pager's. If we ended first, it would fight the shell for the terminal.
    before = signal.signal(signal.SIGINT, lambda _number, _frame: None)
    try:
        done = subprocess.run(command, shell=True, input=text, env=environment, check=False)
    finally:
        signal.signal(signal.SIGINT, before)
    return done.returncode not in _CANNOT_START
