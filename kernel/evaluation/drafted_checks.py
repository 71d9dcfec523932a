"""What can be found wrong with a check that a model wrote, without running it."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from .. import process
from ..seed.model import Check
from ..text import one_line
from .check_files import words_of

_ENDS_IN_SUCCESS = re.compile(r"(^|\|\||;|\n)\s*(true|:|exit 0)\s*;?$")
_PROGRAM = re.compile(r"\w[\w./-]*\.(py|sh|[cm]?js|ts|rb|go|rs)")


def cannot_fail(check: Check) -> bool:
    command = check.command or ""
    return (
        bool(_ENDS_IN_SUCCESS.search(command)) and not check.assertion and "exit 1" not in command
    )


def untold(check: Check, brief: str, files: Collection[str]) -> Iterator[str]:
    """What the check relies on, and the agent could not know from its brief or the project."""
    command, assertion = check.command or "", check.assertion
    # Text that the check itself feeds in or prints need not be told.
    own_text = "\n".join([command, *(file.content for file in check.files)])
    if assertion and assertion not in brief and assertion not in own_text:
        yield f"expects the output `{assertion}`, which the agent is never told."
    known = [*files, *(file.path for file in check.files)]
    for program in sorted(filter(_PROGRAM.fullmatch, words_of(command))):
        is_written = re.search(rf">\s*['\"]?\S*{re.escape(program)}", command)
        if not (is_written or program in brief or any(path.endswith(program) for path in known)):
            yield f"runs `{program}`, which does not exist and the agent is never told of."


async def syntax_error(command: str) -> str:
    """`bash -n` reads the command and runs none of it."""
    path = {"PATH": os.environ.get("PATH", os.defpath)}
    parsed = await process.run(
        ["bash", "-n"], cwd=Path("/"), env=path, timeout=30, stdin=command.encode(), childless=True
    )
    return "" if parsed.succeeded else one_line(parsed.stderr.decode(errors="replace"), 300)
