"""Starts a process that is meant to outlive us: a job, or the removal of a run's copies."""

import asyncio
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ..utf8 import PYTHON
from .running import OWN_CREDENTIALS, inherited_environment

# The go-between exits at once. So the job is in a session of its own and nobody's descendant: a
# host that ends our process tree spares it, and a server that lives on collects no zombie.
# Conda's and uv's builds of Python lack the `setsid` of `posix_spawn`.
_GO_BETWEEN = "import os, sys; os.fork() or (os.setsid(), os.execv(sys.argv[1], sys.argv[1:]))"


async def start_detached(
    argv: Sequence[str], *, cwd: Path, stdin: bytes, log: Path, pass_fds: Sequence[int]
) -> None:
    credentials = {name: os.environ[name] for name in OWN_CREDENTIALS if name in os.environ}
    with log.open("ab") as output:
        await asyncio.to_thread(
            subprocess.run,
            [*PYTHON, "-I", "-S", "-c", _GO_BETWEEN, *argv],
            cwd=cwd,
            env=inherited_environment() | credentials,
            input=stdin,
            stdout=output,
            stderr=output,
            pass_fds=pass_fds,
            check=False,
        )
