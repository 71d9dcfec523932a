"""Checks a folder against a receipt, without a model or anything that the run left behind."""

from collections.abc import Collection, Iterator
from contextlib import AsyncExitStack
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from ....kernel.context import Context
from ....kernel.evaluation.checks import path_problem
from ....kernel.evaluation.ports import check_commit
from ....kernel.evaluation.trees import Trees
from ....kernel.evaluation.verdicts import CheckResult
from ....kernel.files import remove_tree
from ....kernel.seed.model import Check, Seed
from ....kernel.store.ids import new_id
from ....kernel.text import listed
from ....kernel.tree.report import CriterionResult, CriterionStatus
from ....kernel.workspace.changes import Entry
from ....kernel.workspace.checkouts import is_covered
from ....kernel.workspace.copies import open_copies
from ....kernel.workspace.project import Project
from ....kernel.workspace.snapshots import take_snapshot
from ....kernel.workspace.surroundings import Surroundings
from ..delivery.storage import copies_folder, repository_of
from .statement import CriterionRecord, Predicate, Statement, digest_of


class Findings(NamedTuple):
    same_tree: bool
    changed: list[str]
    results: dict[Check, CheckResult]
    check_files: dict[Check, list[str]]
    """The files that each check depends on now. A file added since the run can steer it too."""


def contradictions(receipt: Predicate) -> Iterator[str]:
    """Yields each way in which the receipt's checks are not those of the Seed that it holds."""
    if digest_of(receipt.seed) != receipt.seed_digest["sha256"]:
        yield "its Seed does not match its digest"
    try:
        seed = Seed.model_validate(receipt.seed)
    except ValidationError:
        yield "its Seed cannot be read"
        return
    records = {each.id: each for each in receipt.criteria}
    for criterion in seed.acceptance_criteria:
        record = records.get(criterion.id)
        # Only a project's own commands are excused for having failed before the run.
        if (
            record is None
            or record.check_source == "project"
            or criterion.check not in (None, record.check)
        ):
            yield f"criterion {criterion.id} is not as its Seed has it"
    for check in filter(None, (each.check for each in receipt.criteria)):
        paths = [*check.artifacts, *(file.path for file in check.files)]
        yield from (
            f"a check {problem.rstrip('.')}" for problem in map(path_problem, paths) if problem
        )


async def examine(
    context: Context,
    statement: Statement,
    project: Project,
    file: Path,
    setup: str | None,
    timeout: int,
) -> Findings:
    receipt = statement.predicate
    recorded = {path: Entry(mode, blob) for path, mode, blob in receipt.files}
    checks = dict.fromkeys(each.check for each in receipt.criteria if each.check)
    surroundings, home = await Surroundings.of(context, context.settings, project), context.home
    id = new_id("eval")
    async with AsyncExitStack() as stack:
        stack.callback(remove_tree, home.run_folder(id))
        await stack.enter_async_context(context.store.leases.hold(id))
        repository = repository_of(home, id)
        artifacts = Seed.model_validate(receipt.seed).artifacts
        commit = await take_snapshot(project, repository, home, artifacts)
        present = await repository.files(commit, project.prefix)
        # A receipt cannot hold its own digest, so its own file is left out of the comparison.
        if file.is_relative_to(project.folder):
            own = str(file.relative_to(project.folder))
            present.pop(own, None)
            present |= {own: recorded[own]} if own in recorded else {}
        tree = await repository.tree_of(present)
        trees = Trees(repository, project)
        opened = open_copies(
            surroundings,
            repository,
            commit,
            copies_folder(home, id),
            setup=setup,
            build=_build_command(receipt),
        )
        async with opened as copies:
            results = {each: await check_commit(copies, each, commit, timeout) for each in checks}
        return Findings(
            same_tree=tree == statement.subject[0].digest["gitTree"],
            changed=sorted({path for path, _ in present.items() ^ recorded.items()}),
            results=results,
            check_files={check: await trees.check_files(check, commit) for check in checks},
        )


def _build_command(receipt: Predicate) -> str:
    checks = (each.check for each in receipt.criteria if each.id == "@build")
    return next((check.command or "" for check in checks if check), "")


def reassess(receipt: Predicate, findings: Findings) -> list[CriterionResult]:
    seed = Seed.model_validate(receipt.seed)
    protected = {each.id: each.protected for each in seed.acceptance_criteria}
    return [
        _reassessed(each, findings, (*seed.protected, *protected.get(each.id, ())))
        for each in receipt.criteria
    ]


def _reassessed(
    record: CriterionRecord, findings: Findings, protected: Collection[str]
) -> CriterionResult:
    def report(status: CriterionStatus, evidence: str, output: str = "") -> CriterionResult:
        named = {"id": record.id, "description": record.description}
        return CriterionResult(**named, status=status, evidence=evidence, output=output)

    result = findings.results[record.check] if record.check else None
    if record.status == "preexisting" and record.check_source == "project":
        return report("preexisting", "It failed before the run already.")
    if record.status != "passed":
        return report("failed", f"In the run it was {record.status}.")
    if result and result.outcome != "held":
        return report("failed", f"Its check now fails: {result.problem}.", result.output)
    rests_on = {*record.rests_on, *(findings.check_files[record.check] if record.check else ())}
    if moved := [p for p in findings.changed if p in rests_on or is_covered(p, protected)]:
        return report("unverified", f"Its verdict rests on what has changed: {listed(moved)}.")
    held = "Its check holds." if result else "It has no check."
    judged = " The run's judge approved it, and was not asked again." if record.judgement else ""
    return report("passed", held + judged)
