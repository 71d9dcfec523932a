"""Reads the copy of `cargo test`'s output that hooks/shims keeps. It begins with its folder."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from .files import has_ended, is_inside, read_lines, read_plain_file
from .reports import Report, Status, without_colours

_TARGET = re.compile(r" +(?:Running (?:unittests )?(\S+) \((.+)\)|Doc-tests \S+)$")
_START = re.compile(r"running \d+ tests?$")
_TEST = re.compile(r"test (.+?)(?: - should panic| - compile fail| - compile)? \.\.\. (.*)")
_OUTPUT_OF = re.compile(r"---- (.+) stdout ----$")
_DOCTEST = re.compile(r"(\S+) - (.*?) ?\(line (\d{1,9})\)")
_BACKTRACE = re.compile(r"\n(?:stack backtrace:|note: run with `RUST_BACKTRACE)")
_NOT_BUILT = re.compile(r"error: could not compile `(.+?)`")
_COMPILER_ERROR = re.compile(r"(?m)^error(?:\[\w+\])?: .*\n +--> .*")


def read_cargo(log: Path, project: Path) -> list[Report]:
    """One report for the command, and one for each program of tests that it started."""
    folder, *lines = map(without_colours, read_lines(log))
    errors = list(map(without_colours, read_lines(Path(f"{log}.err"))))
    command = Report("cargo test", has_ended=has_ended(log))
    for crate in {found[1] for found in map(_NOT_BUILT.match, lines + errors) if found}:
        command.add(
            "unloadable", crate, "\n".join(_COMPILER_ERROR.findall("\n".join(lines + errors)))
        )
    programs = _programs(lines, filter(None, map(_TARGET.match, errors)))
    return [
        command,
        *(
            _read_program(each, _source_of(target, Path(folder), project))
            for target, each in programs
        ),
    ]


def _programs(
    lines: list[str], targets_elsewhere: Iterator[re.Match[str]]
) -> list[tuple[re.Match[str] | None, list[str]]]:
    """Cargo names a target on stderr. Where that went elsewhere, they are paired in order."""
    programs: list[tuple[re.Match[str] | None, list[str]]] = []
    target, is_open = None, False
    for line in lines:
        if found := _TARGET.match(line):
            target, is_open = found, False
        elif not is_open and _START.match(line):
            target, is_open = next(targets_elsewhere, target), True
            programs.append((target, []))
        elif is_open:
            programs[-1][1].append(line)
            is_open = not line.startswith("test result: ")
    return programs


def _read_program(lines: list[str], source: str) -> Report:
    report = Report("cargo test", has_ended=bool(lines) and lines[-1].startswith("test result: "))
    endings: dict[str, str] = {}
    output, test = defaultdict[str, list[str]](list), ""
    for line in lines:
        if found := _OUTPUT_OF.match(line):
            test = found[1]
        elif line == "failures:":
            test = ""
        elif test:
            output[test].append(line)
        elif found := _TEST.match(line):
            endings[found[1]] = found[2]
    # Under --nocapture, what a test prints can stand between its name and its result.
    last_list = len(lines) - lines[::-1].index("failures:") if "failures:" in lines else len(lines)
    failed = {line.strip() for line in lines[last_list:]}
    for name in sorted(endings, key=_line_of_doctest):
        status = _status("FAILED" if name in failed else endings[name], report.has_ended)
        doctest = _DOCTEST.match(name)
        id = report.numbered(
            f"{doctest[1]}::{doctest[2]} (doc)" if doctest else f"{source}::{name}"
        )
        report.add(status, id, _BACKTRACE.split("\n".join(output[name]))[0])
    return report


def _status(ending: str, is_over: bool) -> Status:
    if ending.startswith("ignored"):
        return "skipped"
    if ending == "FAILED":
        return "failed"
    return "passed" if ending == "ok" or is_over else "unfinished"


def _line_of_doctest(name: str) -> int:
    """An id holds no line, so the examples of one item are numbered in the order of theirs."""
    found = _DOCTEST.match(name)
    return int(found[3]) if found else 0


def _source_of(target: re.Match[str] | None, folder: Path, project: Path) -> str:
    """Cargo prints a path from the crate. The program's `.d` file has it from the workspace."""
    if target is None or target[1] is None:
        return "tests"
    dependencies = folder / f"{target[2]}.d"
    text = read_plain_file(dependencies, 4096) if is_inside(dependencies, project) else b""
    if found := re.search(r": (\S+)", text.decode(errors="replace")):
        for root in (folder, *folder.parents):
            if found[1].endswith(target[1]) and os.path.exists(root / found[1]):  # noqa: PTH110
                return os.path.relpath(root / found[1], project)
    return f"{target[1]} ({Path(target[2]).name.rpartition('-')[0]})"
