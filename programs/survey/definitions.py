"""Where a source file defines its functions, classes and tables, as tree-sitter parses it."""

import functools
import importlib
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple, cast

from tree_sitter import Language, Node, Parser

# A grammar's package, its entry point, and the endings of its files. TSX includes JavaScript.
_GRAMMARS = [
    ("python", "language", "py pyi"),
    ("typescript", "language_typescript", "ts mts cts"),
    ("typescript", "language_tsx", "tsx js jsx mjs cjs"),
    ("go", "language", "go"),
    ("rust", "language", "rs"),
    ("java", "language", "java"),
    ("cpp", "language", "c h cc cpp cxx hpp"),
    ("ruby", "language", "rb"),
]
_KIND_ENDING = r"(_definition|_declaration|_item|_specifier)?"
_CONTAINER = re.compile(
    rf"((abstract_)?class|interface|trait|impl|module|mod|namespace|record){_KIND_ENDING}"
)
_ROUTINE = re.compile(
    rf"((generator_)?function|(singleton_)?method|constructor|macro){_KIND_ENDING}"
)
_TYPE = re.compile(rf"(struct|enum|union|type_alias|type_spec){_KIND_ENDING}")
_ASSIGNMENT = re.compile(r"assignment(_expression)?|variable_declarator|(const|static|var)_\w{4}")
_NAME_FIELDS = ("name", "declarator", "left", "type")
_LAST_NAME = re.compile(r"([^\W\d]\w*)\W*$")
# JavaScript often wraps a whole module in one function, so a long one is looked into.
_LONG_ROUTINE_LINES = 120


class Definition(NamedTuple):
    name: str
    """With the names of what it lies in, as in `Basket.subtotal`."""
    first: int
    last: int
    """Lines, counted from 0."""


def definitions_in(path: str, text: str) -> list[Definition]:
    """Each comes before those that lie in it. None in a language that has no grammar here."""
    language = _language_of(PurePosixPath(path).suffix[1:])
    return list(_walk(Parser(language).parse(text.encode()).root_node)) if language else []


@functools.cache
def _language_of(ending: str) -> Language | None:
    for package, entry, endings in _GRAMMARS:
        if ending in endings.split():
            grammar = getattr(importlib.import_module(f"tree_sitter_{package}"), entry)()
            return Language(cast(object, grammar))
    return None


def _walk(root: Node) -> Iterator[Definition]:
    # Not recursive, because generated code nests deeper than Python's stack.
    waiting = [(node, "", False) for node in reversed(root.named_children)]
    while waiting:
        node, scope, in_routine = waiting.pop()
        (first, _), (last, _) = node.start_point, node.end_point
        is_container = bool(_CONTAINER.fullmatch(node.type))
        if name := (is_container or _is_definition(node, in_routine)) and _name_of(node):
            scope = f"{scope}.{name}" if scope else name
            yield Definition(scope, first, last)
            if not is_container and last - first < _LONG_ROUTINE_LINES:
                continue
            in_routine = not is_container
        if last > first or not in_routine:
            waiting += [(child, scope, in_routine) for child in reversed(node.named_children)]


def _is_definition(node: Node, in_routine: bool) -> bool:
    if _ROUTINE.fullmatch(node.type) or _TYPE.fullmatch(node.type):
        return True
    if not _ASSIGNMENT.fullmatch(node.type):
        return False
    value = node.child_by_field_name("value") or node.child_by_field_name("right")
    if value and "function" in value.type:
        return True
    return not in_routine and node.end_point[0] > node.start_point[0]


def _name_of(node: Node) -> str:
    """In C a name lies within declarators, and in Rust an `impl` goes by its type."""
    inner = next(filter(None, map(node.child_by_field_name, _NAME_FIELDS)), None)
    while inner and (deeper := inner.child_by_field_name("declarator")):
        inner = deeper
    text = ((inner and inner.text) or b"")[:200].decode(errors="replace")
    found = _LAST_NAME.search(text.partition("<")[0])
    return found[1] if found else ""
