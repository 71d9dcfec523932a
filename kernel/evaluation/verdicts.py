"""What the evidence amounts to. No I/O: values in, a verdict out."""

from typing import Literal

from ..frozen import Frozen
from ..process.denials import DENIAL_ADVICE
from ..redaction import redact_text
from ..seed.model import Check, Criterion
from ..text import listed, one_line

CheckOutcome = Literal["held", "failed", "undecided"]
# Whether a judge is asked: never, only where the check cannot decide alone, or in any case.
Scrutiny = Literal["mechanical", "as_needed", "full"]


class CheckResult(Frozen):
    outcome: CheckOutcome
    """`undecided`: it timed out or could not start, which before the work is no evidence."""
    problem: str = ""
    """Never quotes the command, for the agent is shown this."""
    output: str = ""
    only_empty_files: bool = False
    """Its artifacts are there, with nothing in them."""
    command_held: bool = False
    """It failed for missing artifacts alone."""
    setup_failed: bool = False
    denial: str = ""
    """Of a confined check that failed: the line of its output that tells of a denied access."""


class Checked(Frozen):
    """How a check went on a commit that holds work."""

    commit: str
    result: CheckResult
    altered_tests: tuple[str, ...] = ()
    """Tests and runner settings, of those that the check relies on, changed by the work."""


class Vote(Frozen):
    voter: str
    approved: bool | None
    """None where it gave no usable answer."""
    reason: str


class Judgement(Frozen):
    approved: bool
    reason: str
    commit: str
    files: tuple[str, ...]
    """The files that it rests on."""
    score: float
    drift: float
    consensus: Literal["models", "roles"] | None = None
    """Where a consensus decided: whether of several models, or of one model in three roles."""
    trigger: str | None = None
    votes: tuple[Vote, ...] = ()

    @property
    def author(self) -> str:
        if self.consensus is None:
            return "The judge"
        voters = "one model as advocate, devil and judge"
        if self.consensus == "models":
            voters = listed(vote.voter for vote in self.votes)
        return f"A consensus of {voters} (for {self.trigger})"


class Judged(Frozen):
    """What came of seeking a judgement of a commit."""

    commit: str
    judgement: Judgement | None = None
    failure: str = ""
    """Why a judge that was asked gave none."""


class Proof(Frozen):
    """A fail-then-pass that an earlier run saw."""

    run_id: str
    weakness: str
    judged: bool


class Baseline(Frozen):
    """How a criterion stood before any work."""

    outcome: CheckOutcome | Literal["no_check"]
    command_held: bool = False
    """It failed for missing artifacts alone."""
    proof: Proof | None = None
    approval: Judgement | None = None
    """An earlier run's, on files that are still as they were."""
    in_empty_folder: bool = False
    """No state from before the work was at hand in which the check fails."""


class WrittenCheck(Frozen):
    """The check of a criterion that the Seed gives in prose. With none, a judge decides."""

    check: Check | None
    source: Literal["model", "user"]
    interface: str = ""
    """What the check relies on, for the agent's brief."""
    note: str = ""
    """Why no check could be written."""


class Subject(Frozen):
    """A criterion, with the check that stands for it."""

    criterion: Criterion
    check: Check | None
    source: Literal["seed", "model", "user", "project"] = "seed"
    """Who wrote the check. `project` is a command of `mechanical.toml`."""
    baseline: Baseline | None = None
    judgement: Judgement | None = None
    """The latest."""

    @property
    def id(self) -> str:
        return self.criterion.id


class Verdict(Frozen):
    status: Literal["passed", "failed", "unverified", "preexisting"]
    """`preexisting`: one of the project's own commands fails, as it did before the work."""
    evidence: str
    commit: str | None
    """The tree that it was reached on. None once it is to be reached anew."""
    check: CheckOutcome | None = None
    feedback: str = ""
    """For the next attempt: why this one failed."""
    output: str = ""
    weakness: str = ""
    judgement: Judgement | None = None
    awaits_judge: bool = False
    """The check is enough to land the work. A judge is still to see the final tree."""


class Findings(Frozen):
    """All that is known of a criterion on a commit, before any judge is asked."""

    subject: Subject
    commit: str
    result: CheckResult | None = None
    altered_tests: tuple[str, ...] = ()

    @classmethod
    def of(cls, subject: Subject, commit: str, checked: Checked | None) -> "Findings":
        if checked is None:
            return cls(subject=subject, commit=commit)
        return cls(subject=subject, **dict(checked))

    @property
    def baseline(self) -> Baseline:
        assert self.subject.baseline
        return self.subject.baseline

    @property
    def check_failed(self) -> bool:
        return self.result is not None and self.result.outcome != "held"

    @property
    def check_proves(self) -> bool:
        if self.result is None or self.check_failed:
            return False
        if self.subject.criterion.invariant or self.baseline.proof:
            return True
        return self.baseline.outcome == "failed" and not self.rests_on_empty_files

    @property
    def rests_on_artifacts(self) -> bool:
        check = self.subject.check
        command_is_news = check is not None and check.command and not self.baseline.command_held
        return self.baseline.outcome == "failed" and not command_is_news

    @property
    def rests_on_empty_files(self) -> bool:
        return self.rests_on_artifacts and bool(self.result and self.result.only_empty_files)

    @property
    def weakness(self) -> str:
        if self.altered_tests:
            return f"the work wrote or changed {listed(self.altered_tests)}"
        if self.rests_on_artifacts:
            why = ", for its command held before the work" if self.baseline.command_held else ""
            return f"it rests on artifacts alone{why}"
        return "it was not seen to fail on this project" if self.baseline.in_empty_folder else ""

    @property
    def needs_judge(self) -> bool:
        was_rejected = self.subject.judgement is not None and not self.subject.judgement.approved
        return not self.check_proves or bool(self.weakness) or was_rejected

    def calls_for_judge(self, scrutiny: Scrutiny) -> bool:
        """No model overrules a failing check, so none is paid to try."""
        is_wanted = scrutiny == "full" or (scrutiny == "as_needed" and self.needs_judge)
        return is_wanted and not self.check_failed


def decide(findings: Findings, judgement: Judgement | None, judge_failure: str = "") -> Verdict:
    """`judge_failure` says why a judge that was asked gave no judgement."""
    facts, result = _facts(findings), findings.result
    verdict = Verdict(
        status="unverified",
        evidence=facts,
        commit=findings.commit,
        check=result.outcome if result else None,
        weakness=findings.weakness,
        judgement=judgement,
    )
    if result and findings.check_failed:
        verdict = verdict.but(feedback=f"The check failed: {result.problem}.", output=result.output)
        if findings.subject.source == "project" and findings.baseline.outcome != "held":
            return verdict.but(
                status="preexisting", evidence=f"{facts} It did before the work too."
            )
        return verdict.but(status="failed")
    if judgement and not judgement.approved:
        return verdict.but(
            status="failed",
            evidence=f"{facts} {judgement.author} rejected it: {judgement.reason}",
            feedback=f"A reviewer rejected the work: {judgement.reason}",
        )
    if judgement:
        evidence = f"{facts} {judgement.author} approved it: {judgement.reason}"
        return verdict.but(status="passed", evidence=evidence)
    if judge_failure:
        status = "unverified" if findings.needs_judge else "passed"
        return verdict.but(status=status, evidence=f"{facts} No usable judgement: {judge_failure}")
    if findings.check_proves:
        return verdict.but(status="passed")
    return verdict.but(evidence=f"{facts} No judge was at hand.")


def _facts(findings: Findings) -> str:
    check, result = findings.subject.check, findings.result
    if check is None or result is None:
        return "It has no check."
    name = {"model": "The model-written check", "user": "Your check"}.get(
        findings.subject.source, "The check"
    )
    name += (
        f" `{one_line(redact_text(check.command), 80)}`"
        if check.command
        else f" for {listed(check.artifacts)}"
    )
    if findings.check_failed:
        advice = f" {DENIAL_ADVICE}." if result.denial else ""
        return f"{name} failed: {result.problem}.{advice}"
    proof = findings.baseline.proof
    weakness = findings.weakness or (proof.weakness if proof else "")
    if findings.rests_on_empty_files and not findings.check_proves:
        weakness = "the artifacts are empty"
    caution = f" This is weak evidence: {weakness}." if weakness else ""
    return f"{name} {_history(findings)}.{caution}"


def _history(findings: Findings) -> str:
    baseline = findings.baseline
    if baseline.proof:
        judged = ", where a judge approved it" if baseline.proof.judged else ""
        return f"holds, and was seen to fail and then pass in {baseline.proof.run_id}{judged}"
    if baseline.in_empty_folder:
        return "fails in an empty folder, and holds here"
    if baseline.outcome == "failed":
        return "failed before the work, and holds now"
    if findings.subject.criterion.invariant:
        return "holds" if findings.subject.source == "project" else "is an invariant, and holds"
    if baseline.outcome == "held":
        return "holds, but already held before the work, so it proves nothing new"
    return "holds, but timed out or could not start before the work, so it proves nothing"
