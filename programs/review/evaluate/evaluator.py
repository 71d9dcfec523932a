"""Reaches a verdict on each criterion of a project as it stands, by the rules of a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from ....kernel.evaluation.evidence import ask_judges, with_earlier_passes
from ....kernel.evaluation.examiner import Examiner
from ....kernel.evaluation.judges import Judges
from ....kernel.evaluation.memory import Memory
from ....kernel.evaluation.original_rules import rules_outside_a_run
from ....kernel.evaluation.verdicts import Baseline, Findings, Subject, Verdict, decide
from ....kernel.seed.model import Criterion, Seed


@dataclass(frozen=True)
class Evaluator:
    examiner: Examiner
    commit: str
    """The snapshot of the folder."""
    seed: Seed
    memory: Memory
    judges: Judges | None

    async def subject_of(self, criterion: Criterion) -> Subject:
        """A criterion in prose gets the check that an earlier run wrote for it, if there is one."""
        written = None if criterion.check else await self.memory.written_check(criterion)
        if written and written.check:
            return Subject(criterion=criterion, check=written.check, source=written.source)
        return Subject(criterion=criterion, check=criterion.check)

    async def verdicts(self, subjects: Sequence[Subject]) -> list[tuple[Subject, Verdict]]:
        """No judge is paid for work that breaks a command of the project's, and so must change."""
        found = [await self._findings(each) for each in subjects]
        verdicts = [decide(findings, None) for findings in found]
        guards = [v for f, v in zip(found, verdicts, strict=True) if f.subject.source == "project"]
        if self.judges and not any(verdict.status == "failed" for verdict in guards):
            for index, findings in enumerate(found):
                if findings.subject.source != "project" and findings.calls_for_judge("full"):
                    findings = findings.but(guards=[verdict.evidence for verdict in guards])
                    verdicts[index] = await self._judged(self.judges, findings)
        return [(f.subject, verdict) for f, verdict in zip(found, verdicts, strict=True)]

    async def _findings(self, subject: Subject) -> Findings:
        if subject.check is None:
            subject = subject.but(baseline=Baseline(outcome="no_check"))
            return Findings.of(subject, self.commit, None)
        base, trees = self.examiner.base, self.examiner.trees
        rules = await rules_outside_a_run(self.seed, subject.criterion, base, trees)
        checked = await self.examiner.examine(
            subject, rules, self.commit, again=not subject.is_guard
        )
        assert checked.before
        baseline = checked.before
        if not subject.is_guard:
            has_judge = self.judges is not None
            baseline = await with_earlier_passes(
                baseline, subject, self.commit, self.memory, has_judge=has_judge
            )
        return Findings.of(subject.but(baseline=baseline.but(approval=None)), self.commit, checked)

    async def _judged(self, judges: Judges, findings: Findings) -> Verdict:
        trees = self.examiner.trees
        base = self.examiner.base or await trees.repository.empty_tree()
        judged = await ask_judges(judges, findings, base, trees, standalone=True)
        return decide(findings, judged.judgement, judged.failure)
