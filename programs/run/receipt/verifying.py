"""Checks a folder against a receipt, without a model or anything that the run left behind."""

import re
from collections.abc import Iterator
from contextlib import AsyncExitStack
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from ....kernel.context import Context
from ....kernel.evaluation.checker import Checker
from ....kernel.evaluation.checks import path_problem
from ....kernel.evaluation.evidence import why_it_guards_nothing
from ....kernel.evaluation.examiner import Examiner
from ....kernel.evaluation.mechanical import project_commands
from ....kernel.evaluation.original_rules import commit_with, rules_outside_a_run
from ....kernel.evaluation.rule_files import is_test_case
from ....kernel.evaluation.tests import TestRun
from ....kernel.evaluation.trees import Trees
from ....kernel.evaluation.verdicts import (
    Baseline,
    Checked,
    CheckResult,
    Findings,
    Proof,
    Subject,
    decide,
)
from ....kernel.files import remove_tree
from ....kernel.seed.model import Check, Criterion, Seed
from ....kernel.seed.patterns import is_covered
from ....kernel.settings import Settings
from ....kernel.store.ids import new_id
from ....kernel.text import listed
from ....kernel.tree.report import CriterionResult, CriterionStatus
from ....kernel.workspace.changes import ABSENT, Entry
from ....kernel.workspace.copies import open_copies
from ....kernel.workspace.project import Project
from ....kernel.workspace.snapshots import take_snapshot
from ....kernel.workspace.surroundings import Surroundings
from ..delivery.storage import copies_folder, repository_of
from .statement import CriterionRecord, Predicate, Statement, digest_of

# What a verdict's evidence says where an earlier run saw the check fail.
_EARLIER_PROOF = re.compile(r"was seen to fail and then pass in ([\w-]+)")


class Examination(NamedTuple):
    same_tree: bool
    changed: list[str]
    checked: dict[str, Checked]
    """By criterion."""
    check_files: dict[Check, list[str]]
    """The files that each check depends on now. A file added since the run can steer it too."""
    has_base: bool
    """Whether the files from before the work were at hand, so that the checks ran on them too."""
    unlisted_guards: list[CriterionResult]
    """The project's own commands that the receipt leaves out."""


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
    for path, mode, blob in receipt.files_before or ():
        if {"", "..", ".git"} & set(path.split("/")) or not re.fullmatch(
            r"\d{6} [0-9a-f]+", f"{mode} {blob}"
        ):
            yield f"`{path}` is no file of a project"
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
) -> Examination:
    receipt = statement.predicate
    recorded = {path: Entry(mode, blob) for path, mode, blob in receipt.files}
    checks = dict.fromkeys(each.check for each in receipt.criteria if each.check)
    surroundings, home = await Surroundings.of(context, context.settings, project), context.home
    id = new_id("eval")
    async with AsyncExitStack() as stack:
        stack.callback(remove_tree, home.run_folder(id))
        await stack.enter_async_context(context.store.leases.hold(id))
        repository = repository_of(home, id)
        seed = Seed.model_validate(receipt.seed)
        commit = await take_snapshot(project, repository, home, seed.artifacts)
        present = await repository.files(commit, project.prefix)
        # A receipt cannot hold its own digest, so its own file is left out of the comparison.
        if file.is_relative_to(project.folder):
            own = str(file.relative_to(project.folder))
            present.pop(own, None)
            present |= {own: recorded[own]} if own in recorded else {}
        present |= {p: recorded[p] for p in receipt.untracked if p in recorded and p not in present}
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
        base = await _base_of(receipt, commit, trees)
        async with opened as copies:
            examiner = Examiner(Checker(copies, timeout), trees, base)
            checked = {
                record.id: await _examined(record, seed, commit, examiner)
                for record in receipt.criteria
                if record.check
            }
            unlisted = await _unlisted_guards(receipt, seed, commit, examiner, context.settings)
        return Examination(
            same_tree=tree == statement.subject[0].digest["gitTree"],
            changed=sorted({path for path, _ in present.items() ^ recorded.items()}),
            checked=checked,
            check_files={check: await trees.check_files(check, commit) for check in checks},
            has_base=base is not None,
            unlisted_guards=unlisted,
        )


async def _unlisted_guards(
    receipt: Predicate, seed: Seed, commit: str, examiner: Examiner, settings: Settings
) -> list[CriterionResult]:
    """They come from the project, so that taking a failed one out of the file hides nothing."""
    if (base := examiner.base) is None:
        return []
    async with examiner.checker.checkouts.borrow(base) as checkout:
        guards = project_commands(checkout.folder, settings, seed).subjects()
    listed_checks = [each.check for each in receipt.criteria if each.check_source == "project"]
    results: list[CriterionResult] = []
    for guard in (each for each in guards if each.check not in listed_checks):
        if await why_it_guards_nothing(guard, base, examiner.checker):
            continue
        rules = await rules_outside_a_run(seed, guard.criterion, base, examiner.trees)
        checked = await examiner.examine(guard, rules, commit)
        subject = guard.but(baseline=Baseline(outcome="no_check"))
        verdict = decide(Findings.of(subject, "", checked), None)
        results.append(
            CriterionResult(
                id=guard.id,
                description=guard.criterion.description,
                status=verdict.status,
                evidence=f"{verdict.evidence} The receipt does not list it.",
                output=verdict.output,
            )
        )
    return results


async def _base_of(receipt: Predicate, commit: str, trees: Trees) -> str | None:
    """The folder without the work, if git still has each file as it was."""
    if receipt.files_before is None:
        return None
    entries = {path: Entry(mode, blob) for path, mode, blob in receipt.files_before}
    blobs = "".join(f"{each.blob}\n" for each in entries.values() if each.mode != ABSENT)
    found = await trees.repository.git("cat-file", "--batch-check", stdin=blobs.encode())
    if not all(b" blob " in line for line in found.splitlines()):
        return None
    return await commit_with(entries, commit, trees)


async def _examined(
    record: CriterionRecord, seed: Seed, commit: str, examiner: Examiner
) -> Checked:
    subject = _subject_of(record, seed)
    rules = await rules_outside_a_run(seed, subject.criterion, examiner.base, examiner.trees)
    return await examiner.examine(subject, rules, commit, reported_before=_reported_before(record))


def _subject_of(record: CriterionRecord, seed: Seed) -> Subject:
    guard = Criterion(id=record.id, description=record.description, invariant=True)
    criterion = next((each for each in seed.acceptance_criteria if each.id == record.id), guard)
    earlier = _EARLIER_PROOF.search(record.evidence) if record.before == "held" else None
    proof = Proof(run_id=earlier[1], weakness="", judged=False) if earlier else None
    return Subject(
        criterion=criterion,
        check=record.check,
        source=record.check_source,
        is_detected=record.is_detected,
        baseline=Baseline(outcome="no_check", proof=proof),
    )


def _reported_before(record: CriterionRecord) -> CheckResult:
    """On the author's word, for where the files from before the work are not at hand."""
    tally = record.tests
    excused = dict.fromkeys(tally.failed_before if tally else (), "")
    outcome = record.before if record.before in ("held", "failed") else "undecided"
    return CheckResult(
        outcome=outcome, tests=TestRun(runners=(), failed=excused) if excused else None
    )


def _build_command(receipt: Predicate) -> str:
    checks = (each.check for each in receipt.criteria if each.id == "@build")
    return next((check.command or "" for check in checks if check), "")


def reassess(receipt: Predicate, found: Examination) -> list[CriterionResult]:
    """Each verdict is reached again. The statuses in the file play no part."""
    seed = Seed.model_validate(receipt.seed)
    return [*(_reassessed(each, seed, found) for each in receipt.criteria), *found.unlisted_guards]


def _reassessed(record: CriterionRecord, seed: Seed, found: Examination) -> CriterionResult:
    def report(status: CriterionStatus, evidence: str, output: str = "") -> CriterionResult:
        named = {"id": record.id, "description": record.description}
        return CriterionResult(**named, status=status, evidence=evidence, output=output)

    subject, checked = _subject_of(record, seed), found.checked.get(record.id)
    # Without the old files, old findings cannot be told from new ones.
    is_opaque = record.check_source == "project" and record.before != "held" and not record.tests
    if is_opaque and not found.has_base and checked and checked.result.outcome != "held":
        return report("preexisting", "It failed before the run already.")
    findings = Findings.of(subject, "", checked)
    verdict = decide(findings.but(doubt=findings.doubt or record.doubt), record.judgement)
    if verdict.status != "passed":
        return report(verdict.status, verdict.evidence, verdict.output)
    # A test that was added since cannot make the others pass.
    steering = (
        p for p in found.check_files.get(record.check or Check(), ()) if not is_test_case(p)
    )
    rests_on = {*record.rests_on, *steering}
    protected = (*seed.protected, *subject.criterion.protected)
    if moved := [p for p in found.changed if p in rests_on or is_covered(p, protected)]:
        return report("unverified", f"Its verdict rests on what has changed: {listed(moved)}.")
    judged = " That is the run's judge, which was not asked again." if record.judgement else ""
    is_earlier = subject.baseline and subject.baseline.proof
    earlier = " That earlier run rests on the receipt's word." if is_earlier else ""
    return report("passed", verdict.evidence + judged + earlier)
