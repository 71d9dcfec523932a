"""Carries an agent's log from its worker to the run's folder, where `ooo logs` reads it."""

import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from ..agent_logs import read_told, write_told
from .messages import LogPart

# The run looks each second, and sees only the latest heartbeat.
_REPEATED_SECONDS = 8
_BYTES_IN_A_HEARTBEAT = 100_000
_BYTES_AT_THE_END = 16_000_000


class LogSource:
    """On the worker. The folder gets one log."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sizes: deque[tuple[float, int]] = deque()
        self._first_seen: float | None = None

    @property
    def has_begun(self) -> bool:
        return self._path is not None

    def lately(self) -> LogPart:
        if (path := self._path) is None:
            return LogPart()
        now = time.monotonic()
        self._first_seen = self._first_seen or now
        is_new = now < self._first_seen + _REPEATED_SECONDS
        self._sizes.append((now, _size_of(path)))
        while self._sizes[0][0] < now - _REPEATED_SECONDS:
            self._sizes.popleft()
        part = _part_of(path, 0 if is_new else self._sizes[0][1], _BYTES_IN_A_HEARTBEAT)
        told = _prompt_of(path) if is_new else None
        return part.but(told=told if told and len(told) <= _BYTES_IN_A_HEARTBEAT else None)

    def whole(self) -> LogPart:
        if (path := self._path) is None:
            return LogPart()
        return _part_of(path, 0, _BYTES_AT_THE_END).but(told=_prompt_of(path))

    @property
    def _path(self) -> Path | None:
        return next((each.with_suffix(".log") for each in self._folder.glob("*.told")), None)


class LogCopy:
    """Each byte has its true place. One that no heartbeat has brought is blank until the end."""

    def __init__(self, path: Path, criteria: Sequence[str]) -> None:
        self._path = path
        self._criteria = criteria

    def take(self, part: LogPart) -> None:
        self._path.parent.mkdir(exist_ok=True)
        if part.told is not None and read_told(self._path) is None:
            write_told(self._path, self._criteria, part.told)
        if not part.data:
            return
        self._path.touch()
        with self._path.open("r+b", buffering=0) as log:
            if (gap := part.offset - log.seek(0, 2)) > 0:
                log.write(b"\n".rjust(gap))
            log.seek(part.offset)
            log.write(part.data.encode("latin-1", errors="replace"))


def _size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _prompt_of(path: Path) -> str | None:
    told = read_told(path)
    return told.prompt if told else None


def _part_of(path: Path, start: int, most: int) -> LogPart:
    size = _size_of(path)
    if (start := max(start, size - most)) >= size:
        return LogPart()
    with path.open("rb") as log:
        log.seek(start)
        return LogPart(offset=start, data=log.read(size - start).decode("latin-1"))
