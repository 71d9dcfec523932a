"""Gathers the rest of the evidence that `verdicts.py` decides on: a baseline, and a judgement.

`base` is always the commit from before any work.
"""

import re
from collections.abc import Mapping

from ..errors import WITHIN_A_RUN
from ..runtimes.model import NoUsableAnswer
from ..seed.model import Check
from .checker import Checker
from .comparison import baseline_of
from .judges import Judges
from .material import choose_files, gather
from .memory import Memory
from .plugin_commands import plugin_words
from .trees import Trees
from .verdicts import Baseline, CheckResult, Findings, Judged, Subject

_MISSING_TOOL = re.compile(r"(?m)^\S*python[\d.]*: No module named \S+$")
_PLUGIN_OUT_OF_REACH = re.compile(
    rf"{re.escape(WITHIN_A_RUN)}|There is no command or plugin `\S+`\."
)
# The shell's, for a command that it cannot execute or cannot find.
_CANNOT_START = (126, 127)


async def find_baseline(
    subject: Subject, base: str, checker: Checker, memory: Memory, *, has_judge: bool
) -> Baseline:
    baseline = Baseline(outcome="no_check")
    if subject.check:
        result = await checker.baseline(subject.check, base, is_guard=subject.is_guard)
        baseline = baseline_of(subject, result)
        if subject.is_detected:
            return baseline.but(unusable=why_unusable(result))
        if baseline.outcome != "held" or subject.source == "project":
            return baseline
    return await with_earlier_passes(baseline, subject, base, memory, has_judge=has_judge)


async def with_earlier_passes(
    baseline: Baseline, subject: Subject, commit: str, memory: Memory, *, has_judge: bool
) -> Baseline:
    proof = await memory.proof(subject, commit) if subject.check and not baseline.is_flaky else None
    # A weak pass that no judge saw is not good enough once there is a judge.
    if proof and proof.weakness and not proof.judged and has_judge:
        proof = None
    approval = None if proof else await memory.approval(subject, commit)
    return baseline.but(proof=proof, approval=approval)


def why_it_cannot_start(result: CheckResult) -> str:
    """Empty if the command started, whether or not it then held."""
    if result.outcome == "held" or (result.tests and result.tests.has_results):
        return ""
    if result.outcome == "undecided":
        return result.problem
    if found := _PLUGIN_OUT_OF_REACH.search(result.output):
        return f"{found[0]} As a check, it must be the whole command: `ooo NAMESPACE COMMAND`"
    if result.exit_code in _CANNOT_START or _MISSING_TOOL.search(result.output):
        return result.output.strip().rpartition("\n")[2] or result.problem
    return ""


def why_nothing_is_excused(check: Check, result: CheckResult) -> str:
    """Of a plugin that has failed before the work. With no finding, it may as well have crashed."""
    if result.findings or not plugin_words(check):
        return ""
    return result.output.strip().rpartition("\n")[2] or f"{result.problem}, and named no finding"


def why_unusable(result: CheckResult) -> str:
    """A command that we only guessed at guards a run if it has something to guard."""
    has_results = result.tests.passed if result.tests else result.findings
    if result.outcome == "held" or (result.outcome == "failed" and has_results):
        return ""
    if result.tests and result.outcome == "failed":
        return "no test passes before the work"
    return why_it_cannot_start(result) or result.problem


async def why_it_guards_nothing(guard: Subject, base: str, checker: Checker) -> str:
    """Empty for a command that is declared, or that works on `base`."""
    if not (guard.check and guard.is_detected):
        return ""
    return why_unusable(await checker.baseline(guard.check, base, is_guard=True))


async def ask_judges(
    judges: Judges,
    findings: Findings,
    base: str,
    trees: Trees,
    *,
    lateral: bool = False,
    standalone: bool = False,
    excerpts: Mapping[str, str] | None = None,
) -> Judged:
    """With `standalone` the project is judged as it stands, and not as the work of a run.

    So it is with `excerpts`, which are then the parts of its files that the judge is shown.
    """
    subject, commit, approval = findings.subject, findings.commit, findings.baseline.approval
    also = list(approval.files if approval else ())
    try:
        if not excerpts and (standalone or not (also or await trees.changed(base, commit))):
            model = judges.meter.metered(judges.model, [subject.id])
            also += await choose_files(trees, commit, subject.criterion, model)
        size = judges.settings.judge_part_size
        material = await gather(trees, base, commit, also, excerpts, size=size)
        judgement = await judges.judge(findings, material, lateral)
    except NoUsableAnswer as error:
        return Judged(commit=commit, failure=error.message)
    # With nothing changed, the project can show that work is missing, but not that it was done.
    as_it_stands = standalone or approval or excerpts is not None
    has_evidence = material.has_changes or (as_it_stands and material.files)
    if judgement.approved and not has_evidence:
        return Judged(commit=commit, failure="the judge takes it as met, but no file has changed.")
    return Judged(commit=commit, judgement=judgement)
