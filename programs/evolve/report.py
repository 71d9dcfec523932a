"""A lineage, and one step of it, as their callers receive them."""

from typing import Any

from ...kernel.frozen import Frozen
from ...kernel.runtimes.usage import Usage
from ...kernel.seed.differences import differences
from .convergence import best_generation, similarity
from .generations import Generation
from .state import Lineage


class StepReport(Frozen):
    """In the result of `evolve step`, these stand beside the keys of `generation_json`."""

    lineage_id: str
    status: str
    generation: int
    action: str
    """The generation's own, or `interrupted` or `failed` if the step did not complete one."""
    converged: bool
    next_generation: int
    frozen_ac_indices: tuple[int, ...]
    """The positions of the criteria that have passed."""
    active_ac_indices: tuple[int, ...]
    usage: Usage


def report_step(lineage: Lineage, action: str) -> StepReport:
    count = len(lineage.generations)
    outcome = lineage.generations[-1].outcome if count else None
    statuses = list(enumerate(outcome.statuses.values())) if outcome else []
    return StepReport(
        lineage_id=lineage.id,
        status=lineage.status,
        generation=count,
        action=action,
        converged=lineage.status == "converged",
        next_generation=count + 1,
        frozen_ac_indices=tuple(index for index, status in statuses if status == "passed"),
        active_ac_indices=tuple(index for index, status in statuses if status != "passed"),
        usage=lineage.spent_besides(),
    )


def lineage_json(lineage: Lineage) -> dict[str, Any]:
    parents = [None, *lineage.generations]
    return {
        "lineage_id": lineage.id,
        "status": lineage.status,
        "goal": lineage.users_seed.goal,
        "project_dir": str(lineage.project.folder),
        "generations": [*map(generation_json, lineage.generations, parents)],
        "set_aside": [generation_json(each, None) for each in lineage.set_aside],
        "best_generation": best_generation(lineage),
        "usage": lineage.spent_besides().to_json(),
    }


def last_generation_json(lineage: Lineage) -> dict[str, Any]:
    if not lineage.generations:
        return {}
    return generation_json(lineage.generations[-1], [None, *lineage.generations][-2])


def generation_json(generation: Generation, parent: Generation | None) -> dict[str, Any]:
    outcome = generation.outcome
    changed = differences(parent.seed, generation.seed) if parent else []
    return {
        "generation": generation.number,
        "action": generation.action,
        "reason": generation.reason,
        "seed_path": str(generation.seed_path),
        "session_id": generation.run_id,
        "executed": outcome is not None,
        "score": generation.score,
        "statuses": outcome.statuses if outcome else {},
        "findings_hash": outcome and outcome.findings,
        "similarity": similarity(parent.seed, generation.seed) if parent else None,
        "changes": [each.to_json() | {"change": each.change} for each in changed],
        "questions": list(generation.wondering.questions),
        "withheld": list(generation.withheld),
        "qa": generation.qa and generation.qa.to_json(),
    }
