"""The `User` at a terminal, or at the far end of a pipe."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

import click

from ..kernel.context import MARKS, Progress
from ..kernel.errors import OuroborosError
from ..kernel.text import one_line
from .output import print_note, print_prompt, showable

if TYPE_CHECKING:
    from .live_tree import LiveTree


class TerminalUser:
    def __init__(self) -> None:
        self._tree: LiveTree | None = None
        self._states: dict[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_tree()

    @property
    def present(self) -> bool:
        return os.isatty(0) and os.isatty(2)

    def tell(self, text: str) -> None:
        # Nobody reading is no reason for the work to stop.
        with suppress(OSError):
            if self._tree:
                self._tree.print_above(showable(text))
            else:
                print_note(text)

    def show(self, heading: str, progress: Progress) -> None:
        if os.isatty(2) and os.environ.get("TERM") != "dumb":
            from .live_tree import LiveTree

            self._tree = self._tree or LiveTree(heading)
            self._tree.update(progress)
        elif progress.tone != "waiting" and self._states.get(progress.id) != progress.state:
            self._states[progress.id] = progress.state
            line = f"{progress.id} {progress.state}: {one_line(progress.title, 100)}"
            self.tell(f"{MARKS[progress.tone]} {one_line(line)}")

    async def confirm(self, question: str) -> bool:
        return (await self.ask(f"{question} [y/N] ") or "").lower() in ("y", "yes")

    async def choose(self, question: str, choices: Sequence[str]) -> str | None:
        prompt = f"{question} ({', '.join(choices)}) [{choices[0]}] "
        while (answer := await self.ask(prompt)) is not None:
            if chosen := next((each for each in choices if each.startswith(answer.lower())), None):
                return chosen
        return None

    async def edit(self, path: Path) -> None:
        self._close_tree()
        try:
            click.edit(filename=str(path))
        except click.ClickException as error:
            raise OuroborosError(error.message, "Set EDITOR to an editor that works.") from error

    async def ask(self, prompt: str) -> str | None:
        """A line, or all the lines of a paste. Ctrl-C works while it waits."""
        import termios

        self._close_tree()
        # Whatever was typed before the question appeared is no answer to it.
        termios.tcflush(0, termios.TCIFLUSH)
        print_prompt(prompt)
        typed = b""
        try:
            while not typed.endswith(b"\n") and (line := await _read_line()):
                typed += line + _rest_of_paste()
        finally:
            if not typed.endswith(b"\n"):
                print_note("")
        return typed.decode(errors="replace").strip() if typed else None

    def _close_tree(self) -> None:
        if self._tree:
            with suppress(OSError):
                self._tree.close()
            self._tree = None


async def _read_line() -> bytes:
    loop = asyncio.get_running_loop()
    readable = asyncio.Event()
    loop.add_reader(0, readable.set)
    try:
        await readable.wait()
        return os.read(0, 4096)
    finally:
        loop.remove_reader(0)


def _rest_of_paste() -> bytes:
    """What came with a line. The terminal holds an unfinished one back until line mode is off."""
    import termios

    before, eager = termios.tcgetattr(0), termios.tcgetattr(0)
    eager[3] &= ~termios.ICANON
    eager[6][termios.VMIN], eager[6][termios.VTIME] = 0, 1  # A read gives up after 0.1 s.
    termios.tcsetattr(0, termios.TCSANOW, eager)
    try:
        return b"".join(iter(lambda: os.read(0, 4096), b""))
    finally:
        termios.tcsetattr(0, termios.TCSANOW, before)
