"""Writes what a runner does, line by line, in the format that `runners/records.py` reads."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache, wraps
from json import dumps, loads
from traceback import format_exception_only, walk_tb
from types import TracebackType
from typing import Any

_RECORDS = "OOO_TEST_RECORDS"
_PROJECT = os.environ.get("OOO_TEST_PROJECT", "")
_LONGEST_MESSAGE = 12_000

_running: list[Record] = []
_awaited: list[Record] = []


class Record:
    def __init__(self, folder: str, runner: str) -> None:
        self.folder = folder
        self.runner = runner
        self._path = os.path.join(folder, f"{os.urandom(8).hex()}.jsonl")
        # Unbuffered, since the process may end at any moment with no clean-up.
        self._file = open(self._path, "xb", buffering=0)  # noqa: SIM115
        self._write(event="begin", runner=runner)

    def plan(self, ids: Iterable[str]) -> None:
        self._write(event="planned", ids=list(ids))

    def add(self, event: str, id: str, message: str = "") -> None:
        if len(message) > _LONGEST_MESSAGE:
            message = message[: _LONGEST_MESSAGE // 2] + message[-_LONGEST_MESSAGE // 2 :]
        self._write(event=event, id=id, message=message)

    def wanted_ids(self) -> list[str]:
        """Empty if all tests are to run."""
        with suppress(OSError, ValueError), open(os.path.join(self.folder, "only"), "rb") as file:
            return loads(file.read())
        return []

    def close(self, is_complete: bool) -> None:
        if is_complete:
            self._write(event="end")
        with suppress(OSError):
            self._file.close()
        if self in _running:
            _running.remove(self)
            os.environ[_RECORDS] = self.folder

    def discard(self) -> None:
        self.close(is_complete=False)
        with suppress(OSError):
            os.unlink(self._path)

    def _write(self, **fields: object) -> None:
        with suppress(OSError, ValueError):  # A test may close every file.
            self._file.write(f"{dumps(fields)}\n".encode())


def begin(runner: str) -> Record | None:
    """None for a runner inside another. Other processes know that by the missing variable."""
    if runner == "unittest" and _awaited:
        runner = _awaited[0].runner
    record = _open(runner)
    if record:
        while _awaited:
            _awaited.pop().discard()
        _running.append(record)
        del os.environ[_RECORDS]
    return record


def _open(runner: str) -> Record | None:
    folder = os.environ.get(_RECORDS)
    with suppress(OSError):
        return Record(folder, runner) if folder and not _running else None
    return None


def awaiting_tests(
    runner: str, start: Callable[..., Any], runs_tests: Callable[..., bool]
) -> Callable[..., Any]:
    """Wraps a function that loads tests and runs them. If it ends in between, that is recorded."""

    @wraps(start)
    def wrapper(*args: Any, **options: Any) -> Any:
        record = _open(runner) if runs_tests(*args) else None
        _awaited.extend(filter(None, [record]))
        try:
            result = start(*args, **options)
        except BaseException as error:
            hide_own_frame(error)
            if record and record in _awaited:
                _awaited.remove(record)
                add_load_error(record, error)
                record.close(is_complete=False)
            elif record and is_no_tests_exit(error) and record.wanted_ids():
                raise SystemExit(0) from None
            raise
        if record and record in _awaited:
            _awaited.remove(record)
            record.discard()
        return result

    return wrapper


def is_no_tests_exit(error: BaseException) -> bool:
    """The wanted tests may all belong to a later runner of the command, which must still start."""
    return isinstance(error, SystemExit) and error.code == 5


def hide_own_frame(error: BaseException) -> None:
    """So that a traceback is printed as it would be without the hook (from Python 3.11)."""
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next


def add_load_error(record: Record, error: BaseException) -> None:
    """Under the first of the project's files that was being imported."""
    frames = (frame for frame, _ in walk_tb(error.__traceback__))
    imported = (each for each in frames if each.f_globals.get("__name__") != "__main__")
    files = [each.f_code.co_filename for each in imported]
    files += [error.filename or ""] if isinstance(error, SyntaxError) else []
    if own := list(filter(is_in_project, files)):
        record.add("unloadable", relative(own[0]), describe(error, error.__traceback__))


def describe(error: BaseException, traceback: TracebackType | None) -> str:
    """The error, and the first and the last place in the project that it passed."""
    places = [
        f"at {relative(frame.f_code.co_filename)}:{line}"
        for frame, line in walk_tb(traceback)
        if is_in_project(frame.f_code.co_filename)
    ]
    text = "".join(format_exception_only(type(error), error)).rstrip()
    return "\n".join([text, *dict.fromkeys(places[-1:] + places[:1])])


def is_in_project(file: str) -> bool:
    is_file = file[:1] not in ("", "<") and "/site-packages/" not in file
    return is_file and not relative(file).startswith("../")


@lru_cache(maxsize=None)
def relative(file: str) -> str:
    """Cached also because a test may replace the functions of `os` while it is reported."""
    if "/site-packages/" in file:
        return file.rpartition("/site-packages/")[2]
    return os.path.relpath(os.path.abspath(file), _PROJECT or None)


def select(ids: Iterable[str], wanted: Iterable[str]) -> set[str]:
    """The reader rewrites odd parameters. An id that is not found means all cases of its test."""
    present, asked = set(ids), set(wanted)
    if "*" in asked:
        return present
    tests = {_without_parameters(id) for id in asked - present}
    return {id for id in present if id in asked or _without_parameters(id) in tests}


def _without_parameters(id: str) -> tuple[str, str]:
    file, _, name = id.partition("::")
    return file, name.partition("[")[0]
