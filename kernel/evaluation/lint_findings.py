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
    lines = (" ".join(line[:_LONGEST_LINE].split()) for line in output.splitlines())
    failures = (
        _ABSOLUTE_PATH.sub("PATH", line) for line in lines if _REPORTS_A_FAILURE.search(line)
    )
    return [f"output: {_NUMBER.sub('N', line)}" for line in dict.fromkeys(failures)]


def each_line_as_finding(output: str) -> tuple[str, ...]:
    """For a plugin's output of no known format. A crash finds nothing."""
    if _STACK_TRACE.search(output):
        return ()
    lines = (" ".join(line[:_LONGEST_LINE].split()) for line in output.splitlines())
    return tuple(
        f"output: {_NUMBER.sub('N', _ABSOLUTE_PATH.sub(_last_part, line))}"
        for line in lines
        if line
    )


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
