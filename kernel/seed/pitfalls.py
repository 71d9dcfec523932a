"""Finds checks that would be weaker than their author meant, or could not pass."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from ..documents import entries
from .model import Check

_COMMAND_KEYS = ("verify_command", "verify")
_ASSERTION_KEYS = ("output_assertion", "expect")
_CHECK_KEYS = (*_COMMAND_KEYS, *_ASSERTION_KEYS, "expected_artifacts")
# A script that shows any of these decides its own exit code, or is one command of several lines.
_HANDLES_ERRORS = re.compile(r"set -\w*e|errexit|\bexit\b|<<|(\\|&&|\||\(|\bdo|\bthen)$", re.M)
_DECIDES_ITSELF = re.compile(r"set -\w*e|errexit|pipefail|\bexit [^0]|<<")
_ENDS_IN_SUCCESS = re.compile(
    r"""(^|\|\||;|\n)\s*(?P<last>true|:|exit 0|echo\b([^;&|\n'"]|"[^";&|]*"|'[^';&|]*')*)\s*;?$"""
)
_ENDS_IN_A_FILTER = re.compile(
    r"^(cd \S+ *&&)?[^&]*(&\d[^&]*)?[^|]\|\s*(?P<last>tail|head|cat|tee|sort|wc)\b[^;&|)'\"`]*$"
)
_EXTENSION = re.compile(r"\.\d*[A-Za-z][A-Za-z0-9_+-]*$")
_YAML_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")


def weakened_checks(root: Node, source: str) -> Iterator[tuple[Node, str]]:
    lines = _YAML_LINE_BREAK.split(source)
    for name, value in _pairs(root):
        if not isinstance(value, ScalarNode) or name not in _COMMAND_KEYS + _ASSERTION_KEYS:
            continue
        end: Any = value.end_mark
        rest_of_line = "".join(lines[end.line : end.line + 1])[end.column : end.column + 40]
        if not value.style and (comment := re.match(r"\s+(#\S+)", rest_of_line)):
            yield value, f"YAML takes `{comment[1]}` for a comment. Put all of `{name}` in quotes."
        if name in _ASSERTION_KEYS and value.value != "NONE" == value.value.upper():
            yield value, f"`{value.value}` stands for no assertion, so it is not looked for."
        if name in _COMMAND_KEYS and _only_the_last_line_counts(value.value):
            yield value, f"only the last line of `{name}` decides. Open it with `set -e`."


def why_it_cannot_fail(check: Check) -> str:
    """Empty unless the command's exit code is plainly always 0."""
    command = (check.command or "").strip()
    if not command or check.assertion or check.artifacts or _DECIDES_ITSELF.search(command):
        return ""
    if ending := _ENDS_IN_SUCCESS.search(command):
        return f"it ends with `{ending['last']}`"
    if ending := _ENDS_IN_A_FILTER.search(command):
        return f"a pipeline's exit code is that of its last command, `{ending['last']}`"
    return ""


def labels_among_artifacts(check: Check, folder: Path) -> list[str]:
    """Those that read as a description of the work, and that nothing shows to be a path."""
    return [
        name
        for name in check.artifacts
        if _reads_as_words(PurePosixPath(name).name)
        and name not in (check.command or "")
        and not os.path.lexists(folder / name)
        # "pass/fail summary" is in no folder.
        and not ("/" in name and os.path.lexists((folder / name).parent))
    ]


def _reads_as_words(name: str) -> bool:
    """Chinese and Japanese, whose characters are wide, put no spaces between words."""
    has_words = any(each.isspace() or unicodedata.east_asian_width(each) == "W" for each in name)
    return has_words and not _EXTENSION.search(name)


def holds_a_check(node: Node) -> bool:
    return any(name in _CHECK_KEYS for name, _ in _pairs(node))


def _only_the_last_line_counts(command: str) -> bool:
    lines = [line for line in command.splitlines() if line.strip()[:1] not in ("", "#")]
    has_open_quote = any(line.count(quote) % 2 for line in lines for quote in "'\"")
    return len(lines) > 1 and not has_open_quote and not _HANDLES_ERRORS.search(command)


def _pairs(node: Node) -> Iterator[tuple[str, Node]]:
    """Every key and its value, at any depth."""
    if isinstance(node, SequenceNode):
        for item in node.value:
            yield from _pairs(item)
    elif isinstance(node, MappingNode):
        for name, (_, value) in entries(node).items():
            yield name, value
            yield from _pairs(value)
