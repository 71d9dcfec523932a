"""Reads the copies of `go test`'s output that hooks/shims keeps. Each begins with its folder."""

import os
import re
from collections import defaultdict
from pathlib import Path

from .files import has_ended, is_inside, read_lines, read_plain_file
from .reports import Report, Status

_STATUSES: dict[str, Status] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
_PROGRESS = re.compile(r"=== (RUN|PAUSE|CONT|NAME) +(\S*)$")
_RESULT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
_NOT_BUILT = re.compile(r"FAIL\t(\S+) \[(?:build|setup) failed\]")
_TEST_FUNCTION = re.compile(rb"(?m)^func ((?:Test|Example|Fuzz)\w*)\(")


def read_go_command(log: Path) -> Report:
    """It tells only of the packages whose tests never started."""
    report = Report("go test", has_ended=has_ended(log))
    lines = read_lines(log)[1:] + read_lines(Path(f"{log}.err"))
    errors, package = defaultdict[str, list[str]](list), ""
    for line in lines:
        if line.startswith("# "):
            package = line[2:].partition(" ")[0].removesuffix("_test")
        elif line.startswith(("ok ", "FAIL", "? ", "--- ")):
            package = ""
        elif package:
            errors[package].append(line)
    any_error = next(map("\n".join, errors.values()), "")
    for found in filter(None, map(_NOT_BUILT.match, lines)):
        report.add("unloadable", found[1], "\n".join(errors[found[1]]) or any_error)
    return report


def read_go_package(log: Path, project: Path) -> Report:
    folder, *lines = read_lines(log)
    package = os.path.relpath(folder or project, project)
    files = _files_of_tests(project / package, project)

    def id_of(test: str) -> str:
        file = os.path.normpath(Path(package, files.get(test.partition("/")[0], "")))
        return f"{file}::{test}"

    report, test = Report("go test"), ""
    output, results = defaultdict[str, list[str]](list), list[tuple[Status, str]]()
    for line in (each.replace("\x16", "") for each in lines):  # The mark that -json adds.
        if found := _PROGRESS.search(line):
            test = found[2]
            report.planned |= {id_of(test): None} if found[1] == "RUN" else {}
        elif found := _RESULT.search(line):
            test = found[2]
            results.append((_STATUSES[found[1]], test))
        elif line in ("PASS", "FAIL"):
            report.has_ended, test = True, ""
        else:
            output[test].append(line.strip())
    for status, test in results:
        message = "\n".join(output.pop(test, [])) or "One of its subtests failed."
        report.add(status, id_of(test), message if status == "failed" else "")
    if not report.planned and not report.has_ended:
        report.add("unloadable", package, "\n".join(output[""]) or "It ended before any test.")
    return report


def _files_of_tests(folder: Path, project: Path) -> dict[str, str]:
    """Go does not say which file a test is in."""
    is_readable = is_inside(folder, project) and os.path.isdir(folder)  # noqa: PTH112
    return {
        name.decode(): file.name
        for file in (sorted(folder.glob("*_test.go")) if is_readable else [])
        for name in _TEST_FUNCTION.findall(read_plain_file(file))
    }
