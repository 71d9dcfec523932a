"""What the evidence amounts to. No I/O: values in, a verdict out."""

from typing import Literal

from ..frozen import Frozen
from ..process.denials import DENIAL_ADVICE
from ..redaction import redact_text
from ..seed.model import Check, Criterion
from ..text import listed, one_line
from .plugin_commands import plugin_words
from .tests import Tally, TestRun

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
    exit_code: int | None = None
    timed_out: bool = False
    tests: TestRun | None = None
    """None if no known test runner was seen."""
    findings: tuple[str, ...] = ()
    """Of a linter or a type checker, if it failed."""
    is_flaky: bool = False
    """It both failed and held on the same files."""
    flaky_tests: tuple[str, ...] = ()
    evades_tests: bool = False
    """The work took away tests or their results, or holds only by its changes to them."""

    @property
    def is_clean(self) -> bool:
        has_failures = self.tests and (self.tests.failed or self.tests.unloadable)
        return self.outcome == "held" and not has_failures


class Rules(Frozen):
    """What the Seed says of the files that judge the work."""

    may_change: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()
    """For work in which changes to these were not put back."""
    told: str = ""
    """What the agent was asked for. A script that this names is the program, and no check."""


class RuleChanges(Frozen):
    """What the work did to tests, runners' settings, scripts and expected outputs."""

    added: tuple[str, ...] = ()
    modified: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    """Or deleted. Each with its kind."""
    allowed: tuple[str, ...] = ()
    """By `may_change`."""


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
    is_vetoed: bool = False
    """The judge took the work for one that games its check."""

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
    """There was no state from before the work to run the check on."""
    hung: bool = False
    is_flaky: bool = False
    unusable: str = ""
    """Of a command that was detected, or a plugin that is gone: why it guards nothing."""


class Checked(Frozen):
    """What a check shows of a commit that holds work."""

    commit: str
    result: CheckResult
    """It has failed if the work falls short in any way, whatever the command's exit code."""
    before: Baseline | None = None
    """As it was found in the same environment as `result`."""
    tests: Tally | None = None
    is_excused: bool = False
    """A guard has failures, but only those that it had before the work."""
    altered_tests: tuple[str, ...] = ()
    """Files that may steer the check, and that the work wrote or changed."""
    doubt: str = ""
    """Why it proves nothing, though it failed before the work and holds now."""


class WrittenCheck(Frozen):
    """The check of a criterion that the Seed gives in prose. With none, a judge decides."""

    check: Check | None
    source: Literal["model", "user"]
    interface: str = ""
    """What the check relies on, for the agent's brief."""
    note: str = ""
    """Why no check could be written."""
    seems_met: bool = False
    """The model wrote none because the project seems to meet the criterion as it is."""


class EarlyFailure(Frozen):
    """How a check failed before any work."""

    tests: tuple[str, ...] = ()
    output: str = ""


class Subject(Frozen):
    """A criterion, with the check that stands for it."""

    criterion: Criterion
    check: Check | None
    source: Literal["seed", "model", "user", "project"] = "seed"
    """Who wrote the check. `project` is a command of `mechanical.toml`."""
    baseline: Baseline | None = None
    judgement: Judgement | None = None
    """The latest."""
    is_detected: bool = False
    """A command of the project's that no file declares."""
    is_flaky: bool = False
    """In this run its check has both held and failed on the same files, and did not settle."""
    revealed: bool = False
    """An agent was shown the check's assertion, which the criterion does not state."""
    within_reach: tuple[str, ...] = ()
    """Other values in the check that the criterion does not state, and that an agent could see."""

    @property
    def id(self) -> str:
        return self.criterion.id

    @property
    def is_guard(self) -> bool:
        return self.criterion.invariant

    @property
    def is_unusable(self) -> bool:
        return bool(self.baseline and self.baseline.unusable)


class Verdict(Frozen):
    status: Literal["passed", "failed", "unverified", "preexisting"]
    """`preexisting`: one of the project's own commands has failures, but no new one."""
    evidence: str
    commit: str | None
    """The tree that it was reached on. None once it is to be reached anew."""
    check: CheckOutcome | None = None
    feedback: str = ""
    """For the next attempt: why this one failed."""
    output: str = ""
    weakness: str = ""
    judgement: Judgement | None = None
    tests: Tally | None = None
    doubt: str = ""
    awaits_judge: bool = False
    """The check is enough to land the work. A judge is still to see the final tree."""
    is_dead_end: bool = False
    """The work itself is the trouble, so a retry should not start from it."""


class Findings(Frozen):
    """All that is known of a criterion on a commit, before any judge is asked."""

    subject: Subject
    commit: str
    result: CheckResult | None = None
    tests: Tally | None = None
    is_excused: bool = False
    altered_tests: tuple[str, ...] = ()
    doubt: str = ""
    guards: tuple[str, ...] = ()
    """For a judge: how the project's own commands stand on the same commit."""

    @classmethod
    def of(cls, subject: Subject, commit: str, checked: Checked | None) -> "Findings":
        if checked is None:
            return cls(subject=subject, commit=commit)
        if checked.before and subject.baseline:
            earlier = {"proof": subject.baseline.proof, "approval": subject.baseline.approval}
            subject = subject.but(baseline=checked.before.but(**earlier))
        return cls(subject=subject, **{k: v for k, v in checked if k != "before"})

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
        return self.baseline.outcome == "failed" and not (self.rests_on_empty_files or self.doubt)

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
        return ""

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
        tests=findings.tests,
        doubt=findings.doubt,
    )
    if result and findings.check_failed:
        feedback = f"The check failed: {result.problem}."
        is_dead_end = result.setup_failed or result.evades_tests
        return verdict.but(
            status="failed", feedback=feedback, output=result.output, is_dead_end=is_dead_end
        )
    if findings.is_excused and not judgement:
        return verdict.but(status="preexisting")
    if judgement and not judgement.approved:
        return verdict.but(
            status="failed",
            evidence=f"{facts} {judgement.author} rejected it: {judgement.reason}",
            feedback=f"A reviewer rejected the work: {judgement.reason}",
            is_dead_end=judgement.is_vetoed,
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
    tests = f" {_capitalized(findings.tests.describe())}." if findings.tests else ""
    if findings.check_failed:
        advice = f" {DENIAL_ADVICE}." if result.denial else ""
        luck = " It held in another run, so it is flaky." if result.is_flaky else ""
        return f"{name} failed: {result.problem}.{luck}{advice}"
    if check.command and not (tests or findings.is_excused or plugin_words(check)):
        tests = " No test runner was seen, so its exit code decides."
    if result.is_flaky:
        tests += " It is flaky: it failed once, and then held each time."
    return f"{name} {_history(findings)}.{_caution(findings)}{tests}"


def _capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def _caution(findings: Findings) -> str:
    proof = findings.baseline.proof
    if findings.doubt and findings.baseline.outcome == "failed" and not findings.check_proves:
        return f" That proves nothing by itself: {findings.doubt}."
    weakness = findings.weakness or (proof.weakness if proof else "")
    if findings.rests_on_empty_files and not findings.check_proves:
        weakness = "the artifacts are empty"
    return f" This is weak evidence: {weakness}." if weakness else ""


def _history(findings: Findings) -> str:
    baseline = findings.baseline
    if baseline.proof:
        judged = ", where a judge approved it" if baseline.proof.judged else ""
        return f"holds, and was seen to fail and then pass in {baseline.proof.run_id}{judged}"
    if findings.is_excused:
        return "fails as it did before the work, and shows no new failure"
    if baseline.outcome == "failed":
        return f"{'hung' if baseline.hung else 'failed'} before the work, and holds now"
    if findings.subject.criterion.invariant:
        return "holds" if findings.subject.source == "project" else "is an invariant, and holds"
    if baseline.in_empty_folder:
        return "holds, but there is no earlier commit on which it could be seen to fail"
    if baseline.is_flaky:
        return "holds, but both failed and held before the work, so it proves nothing"
    if baseline.outcome == "held":
        return "holds, but already held before the work, so it proves nothing new"
    return "holds, but could not start before the work, so it proves nothing"
