"""Runs git or gh as the user would: with their settings, hooks, keys and logins.

Only `ooo commit` and `ooo pr` may. Everything else calls `Git`, which runs none of those.
"""

from collections.abc import Mapping
from pathlib import Path

from .. import process
from ..text import printable
from .git import TIMEOUT_SECONDS

_QUOTED_LINES = 20


async def run_as_user(
    folder: Path, *argv: str, variables: Mapping[str, str] | None = None
) -> process.Finished:
    environment = process.inherited_environment() | dict(variables or {})
    return await process.run(
        argv, cwd=folder, env=environment, timeout=TIMEOUT_SECONDS, as_typed=True
    )


def output_of(finished: process.Finished) -> str:
    """Empty if it failed."""
    return finished.stdout.decode(errors="replace").strip() if finished.succeeded else ""


def quoted(finished: process.Finished) -> str:
    """The end of what it said, to follow a message."""
    said = printable((finished.stdout + finished.stderr).decode(errors="replace")).strip()
    if finished.ending != "exited":
        said += f"\n({finished.ending.replace('_', ' ')})"
    return "".join(f"\n  | {line[:200]}" for line in said.splitlines()[-_QUOTED_LINES:])
