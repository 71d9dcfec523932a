"""Shows a diff or a log as git would: coloured and paged on a terminal, and plain in a pipe."""

import os
from collections.abc import Iterator, Mapping

import click

from ..kernel.context import Result
from ..kernel.process import find_executable, inherited_environment
from ..kernel.process.pager import configured_pager, run_pager
from .output import coloured_mark, print_shown, showable

_PATCH_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
# Git's own: quit if it fits on one screen, pass colours on, and leave the text on the screen.
_PAGER_DEFAULTS = {"LESS": "FRX", "LV": "-c"}


def print_view(result: Result, *, may_page: bool = True) -> None:
    is_terminal = os.isatty(1)
    if result.piped is not None and not is_terminal:
        return print_shown(result.piped)
    if not result.text:
        return None
    lines = showable(result.text).split("\n")
    if is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
        lines = coloured_patch(lines) if result.form == "patch" else map(_coloured_log, lines)
    text = "\n".join(lines) + "\n"
    pager = is_terminal and may_page and chosen_pager(os.environ, configured_pager())
    if not (
        pager and run_pager(pager, text.encode(), {**_PAGER_DEFAULTS, **inherited_environment()})
    ):
        print_shown(text)
    return None


def chosen_pager(environment: Mapping[str, str], configured: str | None) -> str | None:
    less = "less" if find_executable("less") and environment.get("TERM") != "dumb" else ""
    choices = (environment.get("GIT_PAGER"), configured, environment.get("PAGER"), less)
    chosen = next(each for each in choices if each is not None).strip()
    return None if chosen in ("", "cat") else chosen


def coloured_patch(lines: list[str]) -> Iterator[str]:
    is_heading = False
    for line in lines:
        is_heading = line.startswith("diff --git ") or (is_heading and not line.startswith("@@"))
        if is_heading:
            yield click.style(line, bold=True)
        else:
            colour = _PATCH_COLOURS.get(line[:1])
            yield click.style(line, fg=colour) if colour else line


def _coloured_log(line: str) -> str:
    if line.startswith("== "):
        return click.style(line, fg="yellow", bold=True)
    if line.startswith("  > "):
        return click.style(line, fg="cyan")
    return click.style(line, dim=True) if line.lstrip().startswith("|") else coloured_mark(line)
