"""What each runner reported, and how those reports become one `TestRun`. No I/O."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal

from ...redaction import redact_text
from ...text import printable
from ..tests import TestRun

Status = Literal["skipped", "passed", "unfinished", "unloadable", "failed"]
# Of two results for one id, the later in this list counts.
_RANKS: tuple[Status, ...] = ("skipped", "passed", "unfinished", "unloadable", "failed")

LONGEST_MESSAGE = 1500
LONGEST_ID = 400
# Past this many, messages are kept shorter: nobody reads them, and all are stored.
_FULL_MESSAGES = 100
_SHORT_MESSAGE = 200
# A secret that a cut would pass through has to be seen whole.
_REDACTED_MARGIN = 4000

_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
# The sandbox's temporary folder, and an object's address in Python.
_CHANGING = re.compile(r"(?<=/ooo-)\w{8}(?=/)|(?<= at 0x)[0-9a-f]{6,}")


@dataclass
class Report:
    """Of one run of one runner."""

    runner: str
    has_ended: bool = False
    planned: dict[str, None] = field(default_factory=dict[str, None])
    results: list[tuple[Status, str, str]] = field(default_factory=list[tuple[Status, str, str]])
    _names: Counter[str] = field(default_factory=Counter[str])

    def add(self, status: Status, id: str, message: str = "") -> None:
        self.results.append((status, id, message))

    def numbered(self, name: str) -> str:
        """For a runner whose tests may share a name. The second of them is `name (2)`."""
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name} ({self._names[name]})"

    def all_results(self) -> list[tuple[Status, str, str]]:
        finished = {id for _, id, _ in self.results}
        unfinished = (id for id in self.planned if id not in finished)
        return [*self.results, *(("unfinished", id, "") for id in unfinished)]


def without_colours(text: str) -> str:
    return _TERMINAL_CODE.sub("", text)


def combine(reports: Sequence[Report], folders: Iterable[str]) -> TestRun | None:
    """`folders` are the copy's own paths, innermost first. No id or message keeps them."""
    if not reports:
        return None
    own_path = re.compile(f"(?:file://)?(?:{'|'.join(map(re.escape, folders))})(?:/|(?![\\w.-]))")
    results = [result for report in reports for result in report.all_results()]
    ids = _stable_ids({id for _, id, _ in results}, own_path)
    worst: dict[str, tuple[Status, str]] = {}
    for status, id, message in sorted(results, key=lambda each: -_RANKS.index(each[0])):
        worst.setdefault(ids[id], (status, message))
    by_status: dict[Status, dict[str, str]] = {status: {} for status in _RANKS}
    for id, (status, message) in sorted(worst.items()):
        by_status[status][id] = message
    return TestRun(
        runners=tuple(sorted({report.runner for report in reports})),
        passed=tuple(by_status["passed"]),
        failed=_clean_messages(by_status["failed"], own_path),
        skipped=tuple(by_status["skipped"]),
        unfinished=tuple(by_status["unfinished"]),
        unloadable=_clean_messages(by_status["unloadable"], own_path),
        is_complete=all(report.has_ended for report in reports),
    )


def _stable_ids(ids: Iterable[str], own_path: re.Pattern[str]) -> dict[str, str]:
    """Redacted here, or an id would read differently once it has been stored."""
    plain = {id: _plain_id(id, own_path) for id in ids}
    whole = "\n".join(plain.values())
    has_secret = redact_text(whole) != whole
    return {
        id: _distinct(text, redact_text(text) if has_secret else text) for id, text in plain.items()
    }


def _plain_id(id: str, own_path: re.Pattern[str]) -> str:
    text = _CHANGING.sub("…", own_path.sub("", without_colours(id)))
    return printable(text).replace("\n", "\\n")


def _distinct(id: str, shown: str) -> str:
    if shown == id and len(id) <= LONGEST_ID:
        return id
    return f"{shown[: LONGEST_ID - 10]} #{hashlib.sha256(id.encode()).hexdigest()[:8]}"


def _clean_messages(messages: dict[str, str], own_path: re.Pattern[str]) -> dict[str, str]:
    @cache
    def clean(message: str, limit: int) -> str:
        text = own_path.sub("", without_colours(message)).strip()
        text = redact_text(_shortened(text, limit + 3 * _REDACTED_MARGIN))
        return _shortened(printable(text), limit)

    return {
        id: clean(message, LONGEST_MESSAGE if number < _FULL_MESSAGES else _SHORT_MESSAGE)
        for number, (id, message) in enumerate(messages.items())
    }


def _shortened(text: str, limit: int) -> str:
    """The end stays too. It holds the place, or a traceback's error."""
    end = limit // 3
    return text if len(text) <= limit else f"{text[: limit - end - 1]}…{text[-end:]}"
