"""Reads the Test Anything Protocol from a command's output, as that arrives."""

import re
from dataclasses import dataclass, field

from .reports import Report, Status, without_colours

_LONGEST_LINE = 16_000
_MESSAGE_LINES = 40
_MAY_BEGIN = re.compile(rb"(?m)^(?:TAP version |1\.\.\d|(?:not )?ok 1\b)")
_VERSION = re.compile(r"TAP version (\d+)$")
_PLAN = re.compile(r"1\.\.(\d{1,9})(?: +#.*)?$")
_POINT = re.compile(r"( *)(not )?ok\b(?: (\d{1,9})\b)?(?: -)?(.*)")
_DIRECTIVE = re.compile(r"(?i)(?<!\\)# *(?:(skip|todo)|time=)")
_SUBTEST = re.compile(r"( *)# Subtest: (.*)")


@dataclass
class _Stream:
    version: str = ""
    plan: int | None = None
    count: int = 0
    has_bailed_out: bool = False
    heading: str = ""
    """tape gives a test's name as a comment, and then numbers its assertions."""
    subtests: dict[int, str] = field(default_factory=dict[int, str])
    points: list[tuple[Status, str, list[str]]] = field(
        default_factory=list[tuple[Status, str, list[str]]]
    )

    @property
    def is_tap(self) -> bool:
        """Any program might print `1..5` or `ok 1`, but hardly both."""
        return bool(self.version or (self.plan is not None and self.count))

    def report(self) -> Report:
        report = Report("TAP", has_ended=self.plan == self.count and not self.has_bailed_out)
        for status, name, message in self.points:
            report.add(status, report.numbered(name), "\n".join(message))
        return report


class TapReader:
    def __init__(self) -> None:
        self._streams: list[_Stream] = []
        self._rest = b""
        self._message: list[str] | None = None

    def take(self, data: bytes) -> None:
        lines, _, rest = (self._rest + data).rpartition(b"\n")
        self._rest = rest[:_LONGEST_LINE]
        if lines and (self._streams or _MAY_BEGIN.search(lines)):
            for line in lines.decode(errors="replace").split("\n"):
                self._read(without_colours(line[:_LONGEST_LINE]).rstrip())

    def reports(self) -> list[Report]:
        self.take(b"\n")
        return [stream.report() for stream in self._streams if stream.is_tap]

    def _read(self, line: str) -> None:
        version, plan, point = _VERSION.match(line), _PLAN.match(line), _POINT.match(line)
        stream = self._streams[-1] if self._streams else None
        is_first = point is not None and not point[1] and point[3] == "1"
        # The end of a stream alone, as `tail` leaves it, begins none.
        if (
            version
            or (plan and (stream is None or stream.plan is not None))
            or (is_first and (stream is None or stream.count))
        ):
            if stream and not stream.is_tap:
                self._streams.pop()
            stream = _Stream(version[1] if version else "")
            self._streams.append(stream)
        if stream is None:
            return
        if plan:
            stream.plan, self._message = int(plan[1]), None
        elif point and stream.plan != stream.count and (point[3] or stream.version):
            self._add_point(stream, point)
        elif line.startswith("Bail out!"):
            stream.has_bailed_out = True
        elif subtest := _SUBTEST.match(line):
            stream.subtests[len(subtest[1]) // 4], self._message = subtest[2], None
        elif line.startswith("# ") and stream.version == "13" and not stream.subtests:
            stream.heading, self._message = line[2:], None
        elif self._message is not None and len(self._message) < _MESSAGE_LINES:
            self._message += [line.lstrip("# ")] if line.strip("#-. ") else []

    def _add_point(self, stream: _Stream, point: re.Match[str]) -> None:
        depth, directive = len(point[1]) // 4, _DIRECTIVE.search(point[4])
        stream.count += not depth
        title = point[4][: directive.start() if directive else None].strip()
        parents = [stream.subtests.get(level, "") for level in range(depth)]
        name = " > ".join(filter(None, [stream.heading, *parents, title or "test"]))
        status = "skipped" if directive and directive[1] else "failed" if point[2] else "passed"
        message: list[str] = []
        stream.points.append((status, name, message))
        self._message = message if status == "failed" else None
