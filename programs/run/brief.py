"""What an agent is told, and what it may not change."""

from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from ...kernel.prompts import render_prompt
from ...kernel.runtimes.contract import Access
from ...kernel.seed.model import Seed
from ...kernel.tree.failures import Persona
from ...kernel.tree.nodes import Node
from ...kernel.tree.run import Run
from ...kernel.workspace.checkouts import is_covered
from .stagnation import advice_of


def protected_paths(run: Run, ids: Collection[str], files_at_start: Collection[str]) -> list[str]:
    """A criterion's protected paths bind every attempt, or another could rewrite its test.

    The exception is a path that did not exist at the start: what the criterion depends on may
    create it.
    """
    owners = {_top(run, run.tree.nodes[id]).id for id in ids}
    dependents = run.tree.downstream_of(lambda node: node.id in owners) - owners
    paths = [*run.seed.protected, *_reference_paths(run.seed)]
    for criterion in run.seed.acceptance_criteria:
        for path in criterion.protected:
            binds = criterion.id not in dependents
            if binds or any(is_covered(file, [path]) for file in files_at_start):
                paths.append(path)
    return list(dict.fromkeys(paths))


def write_brief(run: Run, nodes: Sequence[Node], protected: Sequence[str], access: Access) -> str:
    earlier = next((node.work for node in nodes if node.work), None)
    personas: set[Persona] = {node.persona for node in nodes if node.persona}
    return render_prompt(
        __file__,
        "brief",
        situation=situation(run, nodes),
        definition=nodes[0].current_phase("define"),
        advice=[advice_of(persona) for persona in sorted(personas)],
        earlier=earlier if _setbacks(nodes) and not run.options.in_place else None,
        protected=protected,
        access=access,
        in_place=run.options.in_place,
    )


def situation(run: Run, nodes: Sequence[Node]) -> str:
    """What Discover, Define and the work all start from. The template is given no check."""
    criteria = [
        {
            "description": node.criterion.description,
            "files": node.criterion.expected_artifacts,
            "interface": node.interface,
            "whole": node.parent and _whole(run.tree.nodes[node.parent]),
        }
        for node in nodes
    ]
    terms = [
        field
        for field in run.seed.ontology_schema.fields
        if any(node.placement.terms is None or field.name in node.placement.terms for node in nodes)
    ]
    design = nodes[0].phases.get("design")
    return render_prompt(
        __file__,
        "situation",
        goal=run.seed.goal,
        constraints=run.seed.constraints,
        terms=terms,
        context=run.seed.brownfield_context,
        criteria=criteria,
        has_others=len(nodes) < len(run.seed.acceptance_criteria) or bool(nodes[0].parent),
        setbacks=_setbacks(nodes),
        put_back=nodes[0].work.put_back if nodes[0].work else (),
        earlier_design=design.result if design else "",
        discovery=nodes[0].current_phase("discover"),
    )


def _setbacks(nodes: Sequence[Node]) -> list[tuple[str, str]]:
    verdicts = [node.verdict for node in nodes if node.verdict and node.verdict.status == "failed"]
    return list(dict.fromkeys((verdict.feedback, verdict.output) for verdict in verdicts))


def _whole(parent: Node) -> str:
    return f"{parent.criterion.description} {parent.interface}".strip()


def _top(run: Run, node: Node) -> Node:
    return node if node.parent is None else _top(run, run.tree.nodes[node.parent])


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
