"""Gathers the evidence on a commit: runs checks, reads what changed, and asks the judges."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from ..errors import Refused
from ..runtimes.model import NoUsableAnswer
from ..seed.model import Check
from ..workspace.checkouts import Checkouts
from .judges import Judges
from .material import choose_files, gather
from .memory import Memory
from .ports import check_commit
from .trees import Trees
from .verdicts import Baseline, CheckResult, Findings, Judgement, Subject, Verdict, decide

# Whether a judge is asked: never, only where the check cannot decide alone, or in any case.
Scrutiny = Literal["mechanical", "as_needed", "full"]


@dataclass
class Evaluator:
    trees: Trees
    base: str
    """The commit from before any work."""
    checkouts: Checkouts
    """For checks: nothing that an agent did is left in these."""
    memory: Memory
    judges: Judges | None
    check_timeout: int
    standalone: bool = False
    """The project is judged as it stands, rather than as the work of a run."""
    _results: dict[tuple[Check, str], CheckResult] = field(init=False)
    _locks: defaultdict[Check, asyncio.Lock] = field(init=False)

    def __post_init__(self) -> None:
        self._results, self._locks = {}, defaultdict(asyncio.Lock)

    async def check(self, check: Check, commit: str) -> CheckResult:
        """Criteria that share a check share its one run on a commit."""
        async with self._locks[check]:
            if (check, commit) not in self._results:
                result = await check_commit(self.checkouts, check, commit, self.check_timeout)
                if result.setup_failed and commit == self.base and not self.standalone:
                    hint = "Mend it, give another with --setup, or pass `--setup none`."
                    raise Refused(f"Before any work, {result.problem}.", hint)
                self._results[check, commit] = result
        return self._results[check, commit]

    async def baseline(self, subject: Subject) -> Baseline:
        result = await self.check(subject.check, self.base) if subject.check else None
        if result and (result.outcome != "held" or subject.source == "project"):
            return Baseline(outcome=result.outcome, command_held=result.command_held)
        proof = await self.memory.proof(subject, self.base) if subject.check else None
        # A weak pass that no judge saw is not good enough once there is a judge.
        if proof and proof.weakness and not proof.judged and self.judges:
            proof = None
        approval = None if proof else await self.memory.approval(subject, self.base)
        return Baseline(outcome="held" if result else "no_check", proof=proof, approval=approval)

    async def evaluate(
        self,
        subject: Subject,
        commit: str,
        scrutiny: Scrutiny,
        *,
        standing: Judgement | None = None,
        lateral: bool = False,
    ) -> Verdict:
        """`standing` holds unless a file that it rests on has changed since."""
        result = await self.check(subject.check, commit) if subject.check else None
        findings = Findings(subject, commit, result)
        if findings.check_failed:
            return decide(findings, None)
        if subject.check:
            altered = await self.trees.altered_tests(subject.check, self.base, commit)
            findings = Findings(subject, commit, result, tuple(altered))
        if standing and await self._still_stands(standing, findings):
            return decide(findings, standing)
        if self.judges is None or scrutiny == "mechanical":
            return decide(findings, None)
        if scrutiny == "as_needed" and not findings.needs_judge:
            return decide(findings, None).but(awaits_judge=True)
        try:
            return await self._judged(self.judges, findings, lateral)
        except NoUsableAnswer as error:
            return decide(findings, None, error.message)

    async def _still_stands(self, judgement: Judgement, findings: Findings) -> bool:
        # What a judge missed may have been added in any file.
        rests_on = {*judgement.files, *findings.altered_tests} if judgement.approved else None
        return not await self.trees.changed(judgement.commit, findings.commit, rests_on)

    async def _judged(self, judges: Judges, findings: Findings, lateral: bool) -> Verdict:
        subject, commit = findings.subject, findings.commit
        also = list(findings.baseline.approval.files if findings.baseline.approval else ())
        if self.standalone or not await self.trees.changed(self.base, commit):
            model = judges.meter.metered(judges.model, [subject.id])
            also += await choose_files(self.trees, commit, subject.criterion, model)
        material = await gather(self.trees, self.base, commit, also)
        judgement = await judges.judge(findings, material, lateral)
        # With nothing changed, the project can show that work is missing, but not that it was done.
        has_evidence = material.has_changes or (self.standalone and material.files)
        if judgement.approved and not has_evidence:
            return decide(findings, None, "the judge takes it as met, but no file has changed.")
        return decide(findings, judgement)
