"""Reads acceptance criteria in the shapes that people write, and refuses those that cannot run."""

import difflib
import graphlib
import hashlib
import json
import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import Any

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from ..documents import DocumentError, entries, line_of, plain
from ..text import did_you_mean
from .model import Criterion
from .nodes import Fields, Reader, items, text, texts
from .pitfalls import holds_a_check

MAX_CRITERIA = 1000
MAX_CHECK_BYTES = 64_000
MAX_PATHS = 253

Warn = Callable[[Node, str], None]

# The format defines these as words about the exit code, not as text to find in the output.
_ONLY_AN_OUTCOME = re.compile(
    r"exit( code| status)? 0|returns? 0|success|succeeds|passe[ds]|ok exit|no errors?", re.I
)
_LOOKS_LIKE_A_CHECK = re.compile(
    r"(^|[_\-\s])(verif|validat|assert|expect|check|test|gate|command|cmd|script|artifact|run$)",
    re.I,
)
_NESTED = "holds a check that is not run. Give each check a criterion of its own, in the one list."
_ALIASES = {
    "criterion": "description",
    "content": "description",
    "verify": "verify_command",
    "artifacts": "expected_artifacts",
    "expect": "output_assertion",
}


def read_criteria(node: Node, warn: Warn) -> tuple[Criterion, ...]:
    if not isinstance(node, SequenceNode):
        raise DocumentError(node, "`acceptance_criteria` must be a list.", "Open each with `- `.")
    nodes = items(node)
    if len(nodes) > MAX_CRITERIA:
        message = f"a Seed has at most {MAX_CRITERIA:,} criteria."
        raise DocumentError(nodes[MAX_CRITERIA], message, "Split it into several Seeds.")
    criteria = [_criterion(each, number, warn) for number, each in enumerate(nodes, start=1)]
    _check_dependencies(criteria, _by_id(criteria, nodes))
    return tuple(criteria)


def warn_of_unused_keys(fields: Fields, warn: Warn) -> None:
    """Warns of each unknown key that looks as if it was meant to check or protect the work."""
    for name, (key, value) in fields.unknown.items():
        misspelt = difflib.get_close_matches(name[:40].lower(), _READERS, n=1, cutoff=0.8)
        if _LOOKS_LIKE_A_CHECK.search(name):
            use = (
                "A check is a criterion's verify_command, expected_artifacts and output_assertion."
            )
            warn(key, f"`{name}` looks like a check, but is not run. {use}")
        elif holds_a_check(value):
            warn(key, f"`{name}` {_NESTED}")
        elif misspelt and misspelt[0] in ("depends_on", "invariant", "protected", "may_change"):
            warn(key, f"`{name}` has no effect here. {_where_it_belongs(misspelt[0])}")


def _where_it_belongs(key: str) -> str:
    owner = "The Seed's or a criterion's" if key in ("protected", "may_change") else "A criterion's"
    return f"{owner} key is `{key}`."


def path_patterns(node: Node) -> tuple[str, ...]:
    return _paths(node, forbidden="")


def _criterion(node: Node, number: int, warn: Warn) -> Criterion:
    node, heading = _under_heading(node)
    if not isinstance(node, MappingNode) or (heading is None and _is_prose(node)):
        if holds_a_check(node):
            warn(node, f"this criterion {_NESTED}")
        values: dict[str, Any] = {"id": str(number), "description": _description(node)}
        return Criterion(**values, semantic_ac_key=_semantic_key(values))
    fields = Fields(node, _READERS, _ALIASES)
    warn_of_unused_keys(fields, warn)
    values = fields.read()
    if heading is not None and "description" in values:
        values.setdefault("id", _id(heading))
    elif heading is not None:
        values["description"] = _description(heading)
    if _ONLY_AN_OUTCOME.fullmatch(values.get("output_assertion") or ""):
        dropped = f"`{values.pop('output_assertion')}` names an outcome, so it is not looked for"
        warn(fields.known["output_assertion"], f"{dropped} in the output. The exit code decides.")
    defaults = {"id": str(number), "semantic_ac_key": _semantic_key(values)}
    criterion = fields.build(Criterion, defaults | values)
    _check_contract(criterion, node)
    return criterion


def _under_heading(node: Node) -> tuple[Node, Node | None]:
    """Unwrap `- HEADING: {verify: ...}`, whose check would otherwise be read as prose."""
    if isinstance(node, MappingNode) and _is_prose(node):
        ((heading, body),) = entries(node).values()
        if isinstance(body, MappingNode) and _KEYS & entries(body).keys() - {"id", "content"}:
            return body, heading
    return node, None


def _is_prose(node: MappingNode) -> bool:
    names = entries(node).keys()
    return len(names) == 1 and not names & _KEYS


def _check_contract(criterion: Criterion, node: Node) -> None:
    if criterion.output_assertion and not criterion.verify_command:
        raise DocumentError(node, "`output_assertion` needs a `verify_command` to give the output.")
    if criterion.verify_command and criterion.verify_exemption_reason:
        message = "`verify_exemption_reason` says that there is no `verify_command`, but there is."
        raise DocumentError(node, message, "Keep one of them.")
    parts = [criterion.verify_command, criterion.output_assertion, *criterion.expected_artifacts]
    if sum(len((part or "").encode(errors="replace")) for part in parts) > MAX_CHECK_BYTES:
        message = f"a check has at most {MAX_CHECK_BYTES:,} bytes."
        raise DocumentError(node, message, "Move the command into a script, and protect that.")


def _by_id(criteria: Sequence[Criterion], nodes: Sequence[Node]) -> dict[str, Node]:
    found: dict[str, Node] = {}
    for criterion, node in zip(criteria, nodes, strict=True):
        if criterion.id in found:
            first = line_of(found[criterion.id])
            raise DocumentError(
                node,
                f"duplicate id `{criterion.id}`; the first is on line {first}.",
                "Give each its own id. A criterion without one has its position, from 1.",
            )
        found[criterion.id] = node
    return found


def _check_dependencies(criteria: Sequence[Criterion], nodes: dict[str, Node]) -> None:
    for criterion in criteria:
        for unknown in (each for each in criterion.depends_on if each not in nodes):
            message = f"`depends_on` names `{unknown}`, which is no criterion's id."
            raise DocumentError(nodes[criterion.id], message, did_you_mean(unknown, nodes))
    try:
        graphlib.TopologicalSorter({each.id: each.depends_on for each in criteria}).prepare()
    except graphlib.CycleError as error:
        cycle: list[str] = error.args[1][::-1]
        message = f"dependency cycle: {' > '.join(cycle)}."
        raise DocumentError(nodes[cycle[0]], message, "Remove one `depends_on`.") from None


def _semantic_key(values: dict[str, Any]) -> str:
    content = {name: values.get(name) for name in ("description", "output_assertion")}
    content["verify_command"] = values.get("verify_command")
    content["expected_artifacts"] = values.get("expected_artifacts", [])
    compact = json.dumps(content, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "ac_" + hashlib.sha256(compact.encode()).hexdigest()[:16]


def _description(node: Node) -> str:
    if not (description := text(node)):
        raise DocumentError(node, "a criterion's description is empty.")
    return description


def _id(node: Node) -> str:
    # Ids are passed to agents separated by spaces, so an id holds none.
    name = "-".join(text(node).split())
    if not isinstance(node, ScalarNode) or not name or not name.isprintable() or len(name) > 100:
        raise DocumentError(node, "an id is a word or a number, of at most 100 characters.")
    if name.startswith("@"):
        raise DocumentError(
            node, "an id cannot start with `@`, which marks the project's own checks."
        )
    return name


def _optional(node: Node) -> str | None:
    value = text(node)
    return None if value.upper() in ("", "NONE") else value


def _literal(node: Node) -> str | None:
    """Text that must stay exactly as typed. It is refused if YAML reads it as a list or mapping."""
    if not isinstance(node, ScalarNode):
        message = "YAML reads this as a list or mapping, where one text is expected."
        raise DocumentError(node, message, "Put the whole value in 'quotes'.")
    if "\0" in node.value:
        raise DocumentError(node, "a check cannot hold a NUL character.")
    return _optional(node)


def _assertion(node: Node) -> str | None:
    """Spaces inside quotes are meant: `" 5 "` is not found in `15`."""
    value = _literal(node)
    is_quoted = isinstance(node, ScalarNode) and node.style in ("'", '"')
    return node.value.strip("\r\n") if value and is_quoted else value


def _command(node: Node) -> str | None:
    if isinstance(node, SequenceNode) and not node.flow_style:
        commands = filter(None, map(_literal, items(node)))
        return " && ".join(f"(\n{command}\n)" for command in commands) or None
    return _literal(node)


def _paths(node: Node, forbidden: str) -> tuple[str, ...]:
    names = texts(node)
    if isinstance(node, ScalarNode):
        names = tuple(re.split(r",\s+|\n", _optional(node) or ""))
        forbidden += ","
    if len(names) > MAX_PATHS:
        raise DocumentError(node, f"a list has at most {MAX_PATHS} paths.", "Name their folder.")
    given = (name.strip() for name in names if name.upper() not in ("", "NONE"))
    return tuple(dict.fromkeys(_path(name, node, forbidden + "\\") for name in given))


def _path(name: str, node: Node, forbidden: str) -> str:
    path = PurePosixPath(name)
    hint = "Write paths like `src/app.py`, relative to the project, one to a list entry."
    if path.is_absolute() or not path.parts or {"..", ".git"} & set(path.parts):
        raise DocumentError(node, f"`{name}` is not a path inside the project.", hint)
    for character in name:
        if character in forbidden or character < " ":
            raise DocumentError(node, f"`{name}`: a path here cannot hold {character!r}.", hint)
    if any(len(part.encode()) > 255 for part in path.parts):
        raise DocumentError(node, "a file's name has at most 255 bytes.", hint)
    return str(path)


_READERS: dict[str, Reader] = {
    "description": _description,
    "id": _id,
    "verify_command": _command,
    "expected_artifacts": lambda node: _paths(node, forbidden="*?"),
    "output_assertion": _assertion,
    "verify_exemption_reason": _optional,
    "depends_on": lambda node: tuple(dict.fromkeys(map(_id, items(node)))),
    "invariant": plain,
    "protected": path_patterns,
    "may_change": path_patterns,
    "semantic_ac_key": text,
}
_KEYS = {*_READERS, *_ALIASES}
