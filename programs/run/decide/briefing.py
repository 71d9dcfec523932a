"""What an agent is told, and what it may not change."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from posixpath import normpath

from ....kernel.evaluation.mechanical import MECHANICAL_FILE
from ....kernel.evaluation.plugin_commands import plugin_words
from ....kernel.extensions import PINS_FILE
from ....kernel.seed.model import Seed
from ....kernel.seed.patterns import is_covered
from ....kernel.text import one_line
from ....kernel.tree.nodes import Node
from ....kernel.tree.run import Run
from ..steps.contract import Demand, Protection, Situation
from .hints import hints_for

SEEDS_FOLDER = ".ouroboros/seeds"
PLUGIN_SETTINGS_FOLDER = ".ouroboros/plugins"


def protection_of(run: Run, nodes: Sequence[Node]) -> Protection:
    """A criterion's protected paths bind every attempt, or another could rewrite its test.

    The exception is a path that did not exist at the start: what the criterion depends on may
    create it.
    """
    owners = {run.tree.top(node).id for node in nodes}
    dependents = run.tree.downstream_of(lambda node: node.id in owners) - owners
    always, if_present = [*run.seed.protected, *_reference_paths(run.seed)], list[str]()
    for criterion in run.seed.acceptance_criteria:
        (if_present if criterion.id in dependents else always).extend(criterion.protected)
    wanted = [*run.seed.changeable, *run.seed.artifacts]
    # An earlier run may have delivered these, and a check would lay its own copy over them.
    if_present += [
        normpath(f.path) for n in run.tree.nodes.values() if n.check for f in n.check.files
    ]
    rules = [str(MECHANICAL_FILE), str(PINS_FILE), *filter(None, [run.seed_path])]
    rules += [
        folder
        for folder in (SEEDS_FOLDER, PLUGIN_SETTINGS_FOLDER)
        if not any(PurePosixPath(path).is_relative_to(folder) for path in wanted)
    ]
    unmentioned = tuple(path for path in rules if not is_covered(path, wanted))
    return Protection(always=tuple(always), if_present=tuple(if_present), unmentioned=unmentioned)


def kept_seed_path(run: Run) -> str:
    name = re.sub(r"[^\w-]", "_", run.seed.metadata.seed_id)[:100]
    return f"{SEEDS_FOLDER}/{name}.yaml"


def hidden_file(run: Run) -> str | None:
    path = run.seed_path or (kept_seed_path(run) if run.options.keeps_seed else None)
    return path if path and not is_covered(path, run.seed.changeable) else None


def situation_of(run: Run, nodes: Sequence[Node]) -> Situation:
    first = nodes[0]
    terms = (
        field
        for field in run.seed.ontology_schema.fields
        if any(node.placement.terms is None or field.name in node.placement.terms for node in nodes)
    )
    verdicts = (node.verdict for node in nodes if node.verdict and not _was_spared(node))
    failed = [verdict for verdict in verdicts if verdict.status == "failed"]
    design = first.phases.get("design")
    return Situation(
        goal=run.seed.goal,
        constraints=run.seed.constraints,
        terms=tuple(terms),
        context=run.seed.brownfield_context,
        criteria=tuple(_demand(run, node) for node in nodes),
        has_others=len(nodes) < len(run.seed.acceptance_criteria) or bool(first.parent),
        invariants=tuple(
            each.description
            for each in run.seed.acceptance_criteria
            if each.invariant and all(node.id != each.id for node in nodes)
        ),
        hints=hints_for(run, nodes),
        blocked=first.work.blocked if first.work else "",
        setbacks=tuple(dict.fromkeys((verdict.feedback, verdict.output) for verdict in failed)),
        put_back=first.work.put_back if first.work else (),
        earlier_design=design.result if design else "",
        discovery=first.current_phase("discover") or "",
    )


def gates_of(run: Run) -> tuple[str, ...]:
    guards = (n for n in run.tree.nodes.values() if n.source == "project" and not n.is_unusable)
    # An agent cannot call a plugin.
    checks = (node.check for node in guards if node.check and not plugin_words(node.check))
    commands = (check.command for check in checks if check.command)
    return (*commands, *run.mechanical.repeated)


def commit_message(nodes: Sequence[Node]) -> str:
    body = "\n".join(f"Criterion {node.id}: {node.criterion.description}" for node in nodes)
    return f"{one_line(nodes[0].criterion.description, 72)}\n\n{body}\n"


def _demand(run: Run, node: Node) -> Demand:
    parent = run.tree.nodes[node.parent] if node.parent else None
    return Demand(
        description=node.criterion.description,
        files=node.criterion.expected_artifacts,
        interface=node.interface,
        whole=f"{parent.criterion.description} {parent.interface}".strip() if parent else "",
        has_held=_was_spared(node),
    )


def _was_spared(node: Node) -> bool:
    """Its latest work did not land, and yet has no verdict."""
    if node.work is None or node.work.is_unfinished:
        return False
    return node.verdict.commit != node.work.commit if node.verdict else not node.replaced_check


def _reference_paths(seed: Seed) -> list[str]:
    """Those that the Seed gives for reading only, unless it gives a part of one for editing."""
    roles = {
        PurePosixPath(each.path): each.role for each in seed.brownfield_context.context_references
    }
    editable = [path for path, role in roles.items() if role != "reference"]
    return [
        str(path)
        for path, role in roles.items()
        if role == "reference"
        and path.parts
        and not any(each.is_relative_to(path) for each in editable)
    ]
