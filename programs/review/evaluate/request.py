"""Settles which criteria are evaluated, and on which project."""

import json
from collections.abc import Sequence

from ....kernel.context import Context
from ....kernel.errors import BadInput
from ....kernel.files import given_path
from ....kernel.seed.differences import differences
from ....kernel.seed.files import load_seed, parse_seed
from ....kernel.seed.model import Seed
from ....kernel.seed.patterns import is_covered
from ....kernel.settings import Settings
from ....kernel.tree.records import RUNS
from ....kernel.workspace.git import Git
from ....kernel.workspace.history import ids_in_project
from ....kernel.workspace.project import Project, last_commit
from ...run.delivery.finding import find_run
from ...run.request import RunRequest, read_seed, request_for


async def what_to_evaluate(
    context: Context,
    settings: Settings,
    file: str | None,
    run: str | None,
    criteria: Sequence[str],
    project_dir: str | None,
    base: str | None,
) -> tuple[RunRequest, str | None]:
    """With the commit from before the work, if there is one.

    Beside a Seed or criteria, `run` may be a caller's own label that names no run.
    """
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
    request = await request_for(context, settings, seed, project_dir)
    commit = await _commit_before(request.project, base)
    if file and commit and (earlier_seed := await _seed_at(commit, request, context, file)):
        context.user.tell(f"{file} has changed since {base or 'HEAD'}, whose Seed is used.")
        seed = _narrowed(earlier_seed, criteria) if criteria else earlier_seed
        request = await request_for(context, settings, seed, project_dir)
    return request, commit


def without_may_change(seed: Seed) -> Seed:
    criteria = tuple(each.but(may_change=()) for each in seed.acceptance_criteria)
    return seed.but(may_change=(), acceptance_criteria=criteria)


async def _commit_before(project: Project, base: str | None) -> str | None:
    commit = await last_commit(project, base or "HEAD")
    if base and not commit:
        raise BadInput(f"--base: `{base}` is no commit of a git repository at {project.root}.")
    return commit


async def _seed_at(commit: str, request: RunRequest, context: Context, file: str) -> Seed | None:
    """The Seed as it was before the work, if the work has changed it without leave."""
    path, project = given_path(context.cwd, file).resolve(), request.project
    if not path.is_relative_to(project.folder):
        return None
    stored = await Git(project.root).attempt(
        "cat-file", "blob", f"{commit}:{path.relative_to(project.root)}"
    )
    if not stored.succeeded or stored.stdout == path.read_bytes():
        return None
    earlier = parse_seed(
        stored.stdout.decode("utf-8-sig", errors="replace"), f"{file} in {commit[:12]}"
    ).seed
    is_allowed = is_covered(str(path.relative_to(project.folder)), earlier.changeable)
    return None if is_allowed or not differences(earlier, load_seed(path).seed) else earlier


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
