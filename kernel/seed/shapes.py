"""Brings a Seed as people write it into the canonical shape."""

import hashlib
from collections.abc import Callable
from typing import Any

from yaml import MappingNode, Node

from ..documents import DocumentError, entries, plain
from ..text import did_you_mean
from .criteria import Warn, path_patterns, read_criteria, warn_of_unused_keys
from .model import (
    Brownfield,
    ContextReference,
    ExitCondition,
    Metadata,
    Ontology,
    OntologyField,
    Principle,
    Seed,
)
from .nodes import Fields, Reader, items, text, texts


def read_seed(root: Node, warn: Warn) -> Seed:
    readers: dict[str, Reader] = {
        "goal": text,
        "task_type": lambda node: text(node).lower(),
        "constraints": texts,
        "acceptance_criteria": lambda node: read_criteria(node, warn),
        "protected": path_patterns,
        "may_change": path_patterns,
        "ontology_schema": _ontology,
        "evaluation_principles": _numbered(_principle),
        "exit_conditions": _numbered(_exit_condition),
        "brownfield_context": _brownfield,
        "metadata": _metadata,
    }
    fields = Fields(root, readers, aliases={"criteria": "acceptance_criteria"})
    warn_of_unused_keys(fields, warn)
    values = fields.read()
    for name in ("goal", "acceptance_criteria"):
        if not values.get(name):
            raise _missing(name, fields)
    return _with_id(fields.build(Seed, _misplaced_sections(fields) | values))


def _missing(name: str, fields: Fields) -> DocumentError:
    hint = "A Seed needs a `goal` and a list of `acceptance_criteria`."
    for other, (key, _) in fields.unknown.items():
        if nearest := did_you_mean(other[:40].lower(), [name]):
            return DocumentError(key, f"`{name}` is missing, and `{other}` is unknown.", nearest)
    return DocumentError(
        fields.known.get(name, fields.node), f"`{name}` is missing or empty.", hint
    )


def _misplaced_sections(fields: Fields) -> dict[str, Any]:
    """Builds missing sections from keys written at the top level. Those keys are kept as well."""
    sections: dict[str, Any] = {}
    if "ontology" in fields.unknown and "ontology_schema" not in fields.known:
        node = fields.unknown["ontology"][1]
        is_schema = isinstance(node, MappingNode) and {"fields", "entities"} & entries(node).keys()
        sections["ontology_schema"] = _ontology(node) if is_schema else {"fields": _terms(node)}
    if "brownfield_context" not in fields.known:
        sections["brownfield_context"] = {
            name: read(fields.unknown[name][1])
            for name, read in _BROWNFIELD.items()
            if name in fields.unknown
        }
    return sections


def _with_id(seed: Seed) -> Seed:
    """A Seed without an id gets one from its content, so that reading it twice gives the same."""
    if seed.metadata.seed_id:
        return seed
    content = seed.model_dump_json(exclude_defaults=True).encode()
    seed_id = "seed_" + hashlib.sha256(content).hexdigest()[:12]
    return seed.with_metadata(seed_id=seed_id)


def _has_keys(node: Node, *names: str) -> bool:
    """Whether this is a mapping on purpose, rather than a sentence with `: ` in it."""
    if not isinstance(node, MappingNode):
        return False
    keys = entries(node).keys()
    return len(keys) > 1 or bool(keys & names)


def _numbered(read: Callable[[Node, int], object]) -> Reader:
    return lambda node: tuple(read(item, n) for n, item in enumerate(items(node), start=1))


def _principle(node: Node, number: int) -> Principle:
    name = f"principle_{number}"
    if not _has_keys(node, "name", "description"):
        return Principle(name=name, description=text(node))
    fields = Fields(node, {"name": text, "description": text, "weight": plain})
    return fields.build(Principle, {"name": name} | fields.read())


def _exit_condition(node: Node, number: int) -> ExitCondition:
    name = f"condition_{number}"
    if not _has_keys(node, "name", "description", "criteria"):
        return ExitCondition(name=name, description=text(node), criteria=text(node))
    readers = {"name": text, "description": text, "criteria": text}
    fields = Fields(node, readers, aliases={"evaluation_criteria": "criteria"})
    return fields.build(ExitCondition, {"name": name} | fields.read())


def _ontology(node: Node) -> Ontology:
    fields = Fields(node, {"name": text, "description": text, "fields": _terms})
    values = fields.read()
    if "entities" in fields.unknown and "fields" not in values:
        values["fields"] = _terms(fields.unknown["entities"][1])
    return fields.build(Ontology, values)


def _terms(node: Node) -> tuple[OntologyField, ...]:
    """A list of fields, a list of names, or a mapping from each term to its definition."""
    terms: list[OntologyField] = []
    for item in items(node):
        if not isinstance(item, MappingNode):
            terms.append(OntologyField(name=text(item)))
        elif item is not node and "name" in entries(item):
            readers = {"name": text, "type": text, "description": text, "required": plain}
            fields = Fields(item, readers, aliases={"field_type": "type"})
            terms.append(fields.build(OntologyField, fields.read()))
        else:
            for name, (_, definition) in entries(item).items():
                terms.append(OntologyField(name=name, description=text(definition)))
    return tuple(terms)


def _reference(node: Node) -> ContextReference:
    if not _has_keys(node, "path"):
        return ContextReference(path=text(node))
    fields = Fields(node, {"path": text, "role": text, "summary": text})
    return fields.build(ContextReference, fields.read())


_BROWNFIELD: dict[str, Reader] = {
    "project_type": text,
    "context_references": lambda node: tuple(map(_reference, items(node))),
    "existing_patterns": texts,
    "existing_dependencies": texts,
}


def _brownfield(node: Node) -> Brownfield:
    fields = Fields(node, _BROWNFIELD)
    return fields.build(Brownfield, fields.read())


def _metadata(node: Node) -> Metadata:
    readers: dict[str, Reader] = dict.fromkeys(Metadata.model_fields, text)
    fields = Fields(node, readers | {"ambiguity_score": plain})
    return fields.build(Metadata, fields.read())
