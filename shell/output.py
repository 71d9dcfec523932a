"""Writing to the terminal. Results go to stdout; everything else goes to stderr."""

import json
import os
from collections.abc import AsyncIterable, Sequence
from typing import Any

import click

from ..kernel.errors import OuroborosError
from ..kernel.text import one_line, printable

_MARK_COLOURS = {"✓ ": "green", "? ": "yellow", "✗ ": "red"}

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


def showable(text: str) -> str:
    """Without secrets, and without anything that would act on a terminal."""
    from ..kernel.redaction import redact_text  # `--help` has no need of it.

    return printable(redact_text(text))


def print_result(text: str) -> None:
    if text:
        _echo("\n".join(map(coloured_mark, showable(text).split("\n"))), err=False)


def print_shown(text: str) -> None:
    """For text that is redacted and inert already. Its colours and line ends stay as they are."""
    click.echo(text.encode(), nl=False)


def print_json(data: Any) -> None:
    click.echo(_json_text(data))


async def print_json_list(items: AsyncIterable[Any]) -> None:
    """As `print_json`, for a list that is too long to hold."""
    opener = "["
    async for item in items:
        click.echo(f"{opener}\n{_json_text(item)}".replace("\n", "\n  "), nl=False)
        opener = ","
    click.echo("[]" if opener == "[" else "\n]")


def report(data: Any, text: str, as_json: bool) -> None:
    if as_json:
        print_json(data)
    else:
        print_result(text)


def print_note(text: str) -> None:
    _echo(showable(text), err=True)


def print_prompt(text: str) -> None:
    click.echo(showable(text), nl=False, err=True)


def print_error(error: OuroborosError) -> None:
    _echo(f"{click.style('Error:', fg='red')} {showable(error.message)}", err=True)
    if error.hint:
        print_note(error.hint)


def print_traceback(error: BaseException) -> None:
    import traceback

    print_note("".join(traceback.format_exception(error)).rstrip())


def table(rows: Sequence[Sequence[str]]) -> str:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(table_line(row, widths) for row in cells)


def table_line(cells: Sequence[str], widths: Sequence[int]) -> str:
    return "  ".join(map(str.ljust, cells, widths)).rstrip()


def _json_text(data: Any) -> str:
    from ..kernel.redaction import redact_data

    data = redact_data(data)
    # Not `printable`, whose escapes are not JSON's.
    text = json.dumps(data, indent=2, ensure_ascii=False)
    return text if printable(text) == text else json.dumps(data, indent=2)


def coloured_mark(line: str) -> str:
    colour = _MARK_COLOURS.get(line[:2])
    return click.style(line[0], fg=colour) + line[1:] if colour else line


def _echo(text: str, *, err: bool) -> None:
    # click drops the colours by itself where there is no terminal.
    click.echo(text, err=err, color=False if os.environ.get("NO_COLOR") else None)
