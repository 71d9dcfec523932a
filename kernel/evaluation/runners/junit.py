"""Reads the JUnit XML files that a command wrote."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from .files import is_inside, read_plain_file
from .reports import Report


def junit_files(folder: Path, patterns: Iterable[str]) -> dict[Path, tuple[int, int]]:
    """Each with what tells whether it has been written since."""
    files: dict[Path, tuple[int, int]] = {}
    for path in sorted({path for pattern in patterns for path in folder.glob(pattern)}):
        with suppress(OSError):
            if is_inside(path, folder) and path.is_file():
                status = path.stat()
                files[path] = (status.st_ino, status.st_mtime_ns)
    return files


def read_junit(file: Path, folder: Path) -> Report:
    report = Report("JUnit XML")
    try:
        root = ElementTree.fromstring(read_plain_file(file))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        report.add("unloadable", os.path.relpath(file, folder), f"It is not valid XML: {error}")
        return report
    report.has_ended = True
    for suite in root.iter():
        for case in suite.iterfind("testcase"):
            _add_case(report, case, suite)
    return report


def _add_case(report: Report, case: ElementTree.Element, suite: ElementTree.Element) -> None:
    file, group = case.get("file") or suite.get("file"), case.get("classname") or suite.get("name")
    parts = dict.fromkeys(filter(None, [file, group, case.get("name") or "test"]))
    id = report.numbered("::".join(parts).removeprefix("./"))
    if problems := [*case.iterfind("failure"), *case.iterfind("error")]:
        summary, detail = problems[0].get("message", ""), problems[0].text or ""
        report.add("failed", id, detail if summary in detail else f"{summary}\n{detail}")
    elif case.find("skipped") is not None or case.get("status") in ("notrun", "disabled"):
        report.add("skipped", id)
    else:
        report.add("passed", id)
