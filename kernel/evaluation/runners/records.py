"""Reads what a hook wrote inside pytest, unittest, doctest, node:test, jest, vitest or mocha.

Each line is a JSON object, whose `event` is one of these:

- `begin`, with `runner`: the first line.
- `planned`, with `ids`: these tests are to run.
- `dropped`, with `id`: this was planned, and has turned out to be no test.
- `passed`, `failed`, `skipped` or `unloadable`, with `id` and `message`.
- `end`: the runner has come to its end.
"""

import json
from collections.abc import Iterable
from typing import Any, cast

from .reports import Report

_RUNNERS = ("pytest", "unittest", "django", "doctest", "node:test", "jest", "vitest", "mocha")


def read_record(lines: Iterable[str]) -> Report | None:
    events = map(_parsed, filter(None, lines))
    match next(events, None):
        case {"event": "begin", "runner": str(runner)} if runner in _RUNNERS:
            report = Report(runner)
        case _:
            return None
    is_damaged = False
    for event in events:
        match event:
            case {
                "event": "passed" | "failed" | "skipped" | "unloadable" as status,
                "id": str(id),
                "message": str(message),
            }:
                report.add(status, id, message)
            case {"event": "planned", "ids": list()}:
                ids = cast("list[object]", event["ids"])
                report.planned |= {id: None for id in ids if isinstance(id, str)}
            case {"event": "dropped", "id": str(id)}:
                report.planned.pop(id, None)
            case {"event": "end"}:
                report.has_ended = True
            case _:
                is_damaged = True
    # The line that cannot be read may have told of a failure.
    report.has_ended &= not is_damaged
    return report


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None
