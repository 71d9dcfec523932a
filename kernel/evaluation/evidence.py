"""Gathers the evidence that `verdicts.py` decides on: a baseline, a check's result, a judgement.

`base` is always the commit from before any work.
"""

from ..runtimes.model import NoUsableAnswer
from ..seed.model import Check
from .checker import Checker
from .judges import Judges
from .material import choose_files, gather
from .memory import Memory
from .trees import Trees
from .verdicts import Baseline, Checked, Findings, Judged, Judgement, Subject


async def find_baseline(
    subject: Subject, base: str, checker: Checker, memory: Memory, *, has_judge: bool
) -> Baseline:
    result = await checker.run(subject.check, base) if subject.check else None
    if result and (result.outcome != "held" or subject.source == "project"):
        return Baseline(outcome=result.outcome, command_held=result.command_held)
    proof = await memory.proof(subject, base) if subject.check else None
    # A weak pass that no judge saw is not good enough once there is a judge.
    if proof and proof.weakness and not proof.judged and has_judge:
        proof = None
    approval = None if proof else await memory.approval(subject, base)
    return Baseline(outcome="held" if result else "no_check", proof=proof, approval=approval)


async def examine(check: Check, base: str, commit: str, checker: Checker, trees: Trees) -> Checked:
    result = await checker.run(check, commit)
    altered = await trees.altered_tests(check, base, commit) if result.outcome == "held" else []
    return Checked(commit=commit, result=result, altered_tests=tuple(altered))


async def still_stands(judgement: Judgement, findings: Findings, trees: Trees) -> bool:
    """An approval stands until a file that it rests on changes, a rejection until any file does."""
    rests_on = {*judgement.files, *findings.altered_tests} if judgement.approved else None
    return not await trees.changed(judgement.commit, findings.commit, rests_on)


async def ask_judges(
    judges: Judges,
    findings: Findings,
    base: str,
    trees: Trees,
    *,
    lateral: bool = False,
    standalone: bool = False,
) -> Judged:
    """With `standalone` the project is judged as it stands, and not as the work of a run."""
    subject, commit = findings.subject, findings.commit
    also = list(findings.baseline.approval.files if findings.baseline.approval else ())
    try:
        if standalone or not await trees.changed(base, commit):
            model = judges.meter.metered(judges.model, [subject.id])
            also += await choose_files(trees, commit, subject.criterion, model)
        material = await gather(trees, base, commit, also)
        judgement = await judges.judge(findings, material, lateral)
    except NoUsableAnswer as error:
        return Judged(commit=commit, failure=error.message)
    # With nothing changed, the project can show that work is missing, but not that it was done.
    has_evidence = material.has_changes or (standalone and material.files)
    if judgement.approved and not has_evidence:
        return Judged(commit=commit, failure="the judge takes it as met, but no file has changed.")
    return Judged(commit=commit, judgement=judgement)
