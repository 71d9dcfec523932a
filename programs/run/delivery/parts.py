"""A part of a run's work: that on some criteria, or that in some files."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ....kernel.context import Context
from ....kernel.errors import BadInput, Refused
from ....kernel.files import given_path
from ....kernel.text import did_you_mean, listed, one_line
from ....kernel.tree.records import RUNS
from ....kernel.tree.run import Run
from ....kernel.workspace.merging import renames, with_entries
from ....kernel.workspace.paths import lies_in
from ....kernel.workspace.repository import Repository
from .screening import Landing, is_rejected, landings_of, replayed
from .storage import work_of


class Choice(NamedTuple):
    """As the user typed it."""

    criteria: Sequence[str]
    paths: Sequence[str]


class Part(NamedTuple):
    commit: str
    """What was applied before, with this part added. The rest is applied from here."""
    criteria: tuple[str, ...]
    """Those whose work is whole in it, and whose checks it must therefore pass."""


def taken_with(
    asked: Iterable[str], needs: Mapping[str, Sequence[str]], attempts: Sequence[Collection[str]]
) -> set[str]:
    """These criteria, those that they depend on, and those that shared an attempt with any."""
    taken, waiting = set[str](), list(asked)
    while waiting:
        if (id := waiting.pop()) not in taken:
            taken.add(id)
            waiting += [*needs[id], *(other for each in attempts if id in each for other in each)]
    return taken


async def part_of(context: Context, run: Run, choice: Choice) -> Part:
    repository, applied = work_of(context.home, run), run.applied or run.base
    landings = [
        each._replace(criteria=tuple(run.tree.top(node).id for node in run.nodes(each.criteria)))
        for each in landings_of(await RUNS.history(context.store, run.id))
    ]
    taken = _criteria_to_take(context, run, choice.criteria, landings)
    paths = await _paths_to_take(context, run, repository, choice.paths)
    paths |= _proof_of(run, {*taken, *run.applied_criteria}, landings) if taken else set[str]()
    commit = applied
    for each in landings if taken else ():
        # With no criteria, it is the earlier run's work that this one builds on.
        is_wanted = {*each.criteria} <= taken
        if is_wanted and not (each.criteria and {*each.criteria} <= {*run.applied_criteria}):
            commit = await _with_landing(run, repository, each, commit)
    rest = await repository.changes(commit, run.offered)
    entries = [(each.path, each.new) for each in rest if each.path in paths]
    tree = await with_entries(repository, commit, entries)
    if tree == await repository.tree_id(applied) or run.applied == run.offered:
        raise Refused(
            f"That part of {run.id} is applied already.",
            f"`ooo undo {run.id}` takes out all of its work. Then you can choose again.",
        )
    missing = {each.path for each in await repository.changes(tree, run.offered)}
    whole = {*taken, *run.applied_criteria}
    whole |= await _whole_in(run, repository, landings, missing)
    message = "A part of the work"
    commit = await repository.commit(tree, applied, message) if missing else run.offered
    return Part(commit, tuple(id for id in run.tree.nodes if id in whole))


def _proof_of(run: Run, criteria: Collection[str], landings: Sequence[Landing]) -> set[str]:
    """Their kept tests. The Seed comes with the last of the work."""
    kept = set(run.kept or ())
    if not all(id in criteria for each in landings for id in each.criteria):
        checks = (node.check for node in run.nodes(criteria) if node.check)
        kept &= {os.path.normpath(file.path) for check in checks for file in check.files}
    return {run.project.prefix + path for path in kept}


def _criteria_to_take(
    context: Context, run: Run, asked: Sequence[str], landings: Sequence[Landing]
) -> set[str]:
    needs = {id: n.criterion.depends_on for id, n in run.tree.nodes.items() if n.parent is None}
    worked_on = {id for each in landings for id in each.criteria}
    have_work = listed((id for id in needs if id in worked_on), 30) or "none"
    for id in asked:
        if id not in needs:
            hint = f"{did_you_mean(id, needs)} The criteria with work to take: {have_work}."
            raise BadInput(f"{run.id} has no criterion `{one_line(id, 80)}`.", hint.strip())
        if id not in worked_on:
            hint = f"The criteria with work to take: {have_work}."
            raise Refused(f"Nothing was applied: no work on {id} has landed.", hint)
    taken = taken_with(asked, needs, [each.criteria for each in landings]) & worked_on
    if rejected := [id for id in sorted(taken) if is_rejected(run.tree.nodes[id])]:
        raise Refused(f"Nothing was applied: a judge rejected the work on {listed(rejected)}.")
    if more := sorted(taken - {*asked, *run.applied_criteria}):
        why = "it is needed, or was done in the same attempt"
        context.user.tell(f"The work on {listed(more, 20)} comes too: {why}.")
    return taken


async def _paths_to_take(
    context: Context, run: Run, repository: Repository, asked: Sequence[str]
) -> set[str]:
    """From the repository's root. Both ends of a rename come, or the file would be lost."""
    changed = [each.path for each in await repository.changes(run.base, run.offered)]
    root, paths = run.project.root, set[str]()
    start = context.cwd.resolve()
    start = start if start.is_relative_to(root) else run.project.folder
    for text in asked:
        full = Path(os.path.normpath(given_path(start, text)))
        top = os.path.relpath(full.parent.resolve() / full.name, root)
        found = {path for path in changed if top == "." or lies_in(path, [top])}
        if not found:
            own = (one_line(os.path.relpath(root / path, start)) for path in changed)
            hint = f"It changes {listed(own, 20) or 'no file'}."
            raise BadInput(f"The work of {run.id} changes nothing at {one_line(text)}.", hint)
        paths |= found
    pairs = (await renames(repository, run.base, run.offered)).items() if paths else ()
    return paths.union(*(pair for pair in pairs if paths.intersection(pair)))


async def _with_landing(run: Run, repository: Repository, landing: Landing, onto: str) -> str:
    """A file that was taken by its path is in its final form already, and is passed over."""
    missing = {each.path for each in await repository.changes(onto, run.offered)}
    changes = await repository.changes(landing.parent, landing.commit)
    done = [(each.path, each.old) for each in changes if each.path not in missing]
    if done and onto != run.base:
        tree = await with_entries(repository, landing.commit, done)
        landing = landing._replace(commit=await repository.commit(tree, landing.parent, "The rest"))
    if commit := await replayed(repository, landing, onto):
        return commit
    whose = f"the work on {listed(landing.criteria)}" if landing.criteria else "the earlier work"
    raise Refused(
        f"Nothing was applied: {whose} changes lines that other work of the run wrote.",
        "Name that criterion too, or choose whole files with --path.",
    )


async def _whole_in(
    run: Run, repository: Repository, landings: Sequence[Landing], missing: Collection[str]
) -> set[str]:
    """The criteria that have work on offer, and none of it in a file that is still missing."""
    offered = {each.path for each in await repository.changes(run.base, run.offered)}
    present, lacking = set[str](), set[str]()
    for each in landings:
        paths = {change.path for change in await repository.changes(each.parent, each.commit)}
        if paths.intersection(missing):
            lacking.update(each.criteria)
        elif paths & offered:
            present.update(each.criteria)
    return present - lacking
