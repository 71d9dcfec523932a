"""Settles which criteria are evaluated, and on which project."""

import json
from collections.abc import Sequence

from ....kernel.context import Context
from ....kernel.errors import BadInput
from ....kernel.files import given_path
from ....kernel.seed.files import parse_seed
from ....kernel.seed.model import Seed
from ....kernel.settings import Settings
from ....kernel.tree.records import RUNS
from ....kernel.workspace.history import ids_in_project
from ...run.delivery.finding import find_run
from ...run.request import RunRequest, read_seed, request_for


async def what_to_evaluate(
    context: Context,
    settings: Settings,
    file: str | None,
    run: str | None,
    criteria: Sequence[str],
    project_dir: str | None,
) -> RunRequest:
    """Beside a Seed or criteria, `run` may be a caller's own label that names no run."""
    seed = read_seed(context, file) if file else None
    if not (seed or criteria or run):
        folder = given_path(context.cwd, project_dir or "")
        run = await anext(ids_in_project(context.store, "run", folder), None)
    if run and not seed and (not criteria or await _names_a_run(context, run)):
        earlier = await RUNS.load(context.store, await find_run(context, run))
        context.user.tell(f"The Seed is that of {earlier.id}.")
        seed, project_dir = earlier.seed, project_dir or str(earlier.project.folder)
    if criteria:
        seed = _narrowed(seed, criteria)
    if seed is None:
        raise BadInput("There is nothing to evaluate.", "Give a Seed, --run RUN or --criterion.")
    return await request_for(context, settings, seed, project_dir)


def _narrowed(seed: Seed | None, descriptions: Sequence[str]) -> Seed:
    """A criterion that the Seed has keeps its check."""
    known = {each.description: each for each in seed.acceptance_criteria} if seed else {}
    document = {"goal": "; ".join(descriptions), "acceptance_criteria": descriptions}
    alone = parse_seed(json.dumps(document, ensure_ascii=False), "--criterion")[0]
    criteria = tuple(
        known.get(each.description, each).but(id=each.id, depends_on=())
        for each in alone.acceptance_criteria
    )
    return (seed or alone).but(acceptance_criteria=criteria)


async def _names_a_run(context: Context, given: str) -> bool:
    try:
        await find_run(context, given)
    except BadInput:
        return False
    return True
