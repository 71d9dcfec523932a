"""Gathers the evidence on a project as it stands, one criterion at a time."""

from dataclasses import dataclass

from ....kernel.evaluation.checker import Checker
from ....kernel.evaluation.evidence import ask_judges, examine, find_baseline
from ....kernel.evaluation.judges import Judges
from ....kernel.evaluation.memory import Memory
from ....kernel.evaluation.trees import Trees
from ....kernel.evaluation.verdicts import (
    Baseline,
    CheckResult,
    Findings,
    Scrutiny,
    Subject,
    Verdict,
    decide,
)
from ....kernel.seed.model import Check


@dataclass(frozen=True)
class Evaluator:
    trees: Trees
    base: str
    """The commit from before any work."""
    checker: Checker
    memory: Memory
    judges: Judges | None

    async def check(self, check: Check, commit: str) -> CheckResult:
        return await self.checker.run(check, commit)

    async def baseline(self, subject: Subject) -> Baseline:
        has_judge = self.judges is not None
        return await find_baseline(
            subject, self.base, self.checker, self.memory, has_judge=has_judge
        )

    async def evaluate(self, subject: Subject, commit: str, scrutiny: Scrutiny) -> Verdict:
        check = subject.check
        checked = check and await examine(check, self.base, commit, self.checker, self.trees)
        findings = Findings.of(subject, commit, checked)
        if self.judges is None or not findings.calls_for_judge(scrutiny):
            return decide(findings, None)
        judged = await ask_judges(self.judges, findings, self.base, self.trees, standalone=True)
        return decide(findings, judged.judgement, judged.failure)
