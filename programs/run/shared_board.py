"""Lets `ooo status --watch` see what a run's owner is doing, which no event records."""

import asyncio
import json
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...kernel.home import Home
from ...kernel.redaction import redact_text
from ...kernel.text import one_line
from .board import Board, Doings

_DELAY_SECONDS = 0.3


@contextmanager
def sharing(board: Board, home: Home, run_id: str) -> Generator[None]:
    path = _path(home, run_id)
    pending: list[asyncio.TimerHandle] = []

    def write() -> None:
        pending.clear()
        doings = board.doings.items()
        shown = {id: (phase, one_line(redact_text(text), 200)) for id, (phase, text) in doings}
        with suppress(OSError):
            path.write_text(json.dumps(shown))

    def write_soon() -> None:
        if not pending:
            pending.append(asyncio.get_running_loop().call_later(_DELAY_SECONDS, write))

    board.on_doing = write_soon
    try:
        yield
    finally:
        board.on_doing = lambda: None
        for timer in pending:
            timer.cancel()
        with suppress(OSError):
            path.unlink()


def shared_doings(home: Home, run_id: str) -> Doings | None:
    """None while there is no file, or it is being written."""
    with suppress(OSError, ValueError):
        shared = json.loads(_path(home, run_id).read_bytes())
        return {id: (phase, text) for id, (phase, text) in shared.items()}
    return None


def _path(home: Home, run_id: str) -> Path:
    return home.run_folder(run_id) / "doing.json"
