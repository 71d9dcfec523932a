"""Reads the findings of a linter, a type checker or a compiler from its output.

A finding is `PATH: MESSAGE`, without line numbers, so that it is the same after lines have moved.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

_PATH = r"(?P<path>[^\s:(][^:(]{0,300}\.\w{1,8})"
# flake8, mypy, pyright, go vet, gcc and ruff's short form; then tsc.
_ON_ONE_LINE = re.compile(rf"\s*(vet: )?{_PATH}(:\d+(:\d+)?(:| -)|\(\d+,\d+\):) ?(?P<message>\S.*)")
# rustc and ruff give the message, and the place on the next line.
_PLACE = re.compile(rf"\s*--> {_PATH}:\d+.*")
# ESLint gives a file's name, and its findings below that.
_FILE = re.compile(_PATH)
_UNDER_FILE = re.compile(r"\s+\d+:\d+\s+(?P<message>(error|warning)\s.*)")
_IS_ONLY_A_NOTE = re.compile(r"(?i)(note|help|information|warning)\b")
_NUMBER = re.compile(r"(?<![A-Za-z\d])\d+")
_REPORTS_A_FAILURE = re.compile(r"(?i)\b(fail(ed|ure|s)?|not ok|panic)\b|error\b")
_FAULT = r"(?:error|failure|problem|finding|violation|issue|offen[cs]e)"
_NOT_PART_OF_A_PLACE = r"(?<![\w.:/#-])(?<!line )"
_COUNTS_OF_FAULTS = (
    # "3 errors" and "1 style problem", but not "a.sh:3 error".
    rf"{_NOT_PART_OF_A_PLACE}(\d{{1,9}}) (?:\w+ )?{_FAULT}(?:s\b|\(s\))",
    rf"{_NOT_PART_OF_A_PLACE}([01]) (?:\w+ )?{_FAULT}\b",
    # "Tests: 3 failed" and "3 of 20 cases failed", but not "job 3 failed".
    r"(?:^|(?<=[,:;=|] ))(\d{1,9})(?:(?: of |/| out of )\d+)? (?:[a-z]+s |test )?fail(?:ed|ing)\b",
    # "failures=3", but no time, date or duration.
    rf"\b(?:{_FAULT}s|failed|failing) ?[:=] ?(\d{{1,9}})(?![\w:-]|\.\d)",
)
_COUNT_OF_FAULTS = re.compile("|".join(_COUNTS_OF_FAULTS), re.I)
_ABSOLUTE_PATH = re.compile(r"(?<!\w)/[^\s:'\"]+")
_STACK_TRACE = re.compile(
    r"(?m)^(Traceback \(most recent call last\)|    at .*:\d+:\d+\)?$|panic: )"
)
_LONGEST_LINE = 1000


def read_findings(output: str, folder: str) -> tuple[str, ...]:
    """`folder` is where the tool ran, which some tools put before each path."""
    found = (
        (path.removeprefix(f"{folder}/").removeprefix("./"), " ".join(message.split()))
        for path, message in _places_and_messages(output)
    )
    return tuple(
        f"{path}: {_NUMBER.sub('N', message)}"
        for path, message in found
        if not _IS_ONLY_A_NOTE.match(message)
    )


def failure_lines(output: str) -> list[str]:
    """For a tool of no known format: the lines that report a failure, in a comparable form."""
    lines = filter(_REPORTS_A_FAILURE.search, _tidy_lines(output))
    failures = (_ABSOLUTE_PATH.sub("PATH", line) for line in lines)
    return [f"output: {_NUMBER.sub('N', line)}" for line in dict.fromkeys(failures)]


def each_line_as_finding(output: str) -> tuple[str, ...]:
    """For a plugin's output of no known format. A crash finds nothing."""
    if _STACK_TRACE.search(output):
        return ()
    return tuple(f"output: {_comparable(line)}" for line in _tidy_lines(output) if line)


def are_mere_lines(findings: Sequence[str]) -> bool:
    """Whether no known format was read."""
    return all(each.startswith("output: ") for each in findings)


def grown_counts(before: str, after: str) -> list[str]:
    """For a tool that counts its faults and does not list them: the lines that count more now."""
    old = {shape: count for shape, count, _ in sorted(_counts_in(before))}
    grown = (line for shape, count, line in _counts_in(after) if count > old.get(shape, count))
    return [f"output: {line}" for line in dict.fromkeys(grown)]


def _counts_in(output: str) -> Iterator[tuple[str, int, str]]:
    """Each with its line, and with a shape that stays the same when only numbers change."""
    for line in _tidy_lines(output):
        shape = re.sub(r"s\b", "", _comparable(line))
        for place, groups in enumerate(_COUNT_OF_FAULTS.findall(line)):
            yield f"{place} {shape}", int("".join(groups)), line


def _comparable(line: str) -> str:
    return _NUMBER.sub("N", _ABSOLUTE_PATH.sub(_last_part, line))


def _tidy_lines(output: str) -> Iterator[str]:
    return (" ".join(line[:_LONGEST_LINE].split()) for line in output.splitlines())


def words_in(output: str) -> set[str]:
    """Those that could be paths, without the marks that tools put around one."""
    return {word.rstrip(".") for word in re.findall(r"""[^\s:,;='"`()\[\]<>]+""", output)}


def _last_part(path: re.Match[str]) -> str:
    """Each copy has another place."""
    return path[0].rpartition("/")[2]


def new_findings(before: Sequence[str], after: Sequence[str]) -> list[str]:
    """One that has only moved to another file is not new."""
    old, new = Counter(before), Counter(after)
    gone = Counter(each.partition(": ")[2] for each in (old - new).elements())
    added: list[str] = []
    for finding in (new - old).elements():
        if gone[message := finding.partition(": ")[2]]:
            gone[message] -= 1
        else:
            added.append(finding)
    return added


def _places_and_messages(output: str) -> Iterator[tuple[str, str]]:
    previous = file = ""
    for line in (each[:_LONGEST_LINE] for each in output.splitlines()):
        if found := _PLACE.fullmatch(line):
            yield found["path"], previous
        elif (found := _UNDER_FILE.fullmatch(line)) and file:
            yield file, found["message"]
        elif found := _ON_ONE_LINE.fullmatch(line):
            yield found["path"], found["message"]
        elif _FILE.fullmatch(line):
            file = line
        previous = line
