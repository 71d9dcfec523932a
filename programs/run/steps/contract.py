"""What each step is given, and what it returns. All of it can travel as JSON."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ....kernel.evaluation.verdicts import (
    Baseline,
    Checked,
    EarlyFailure,
    Findings,
    Judged,
    Rules,
    Subject,
    WrittenCheck,
)
from ....kernel.frozen import Frozen
from ....kernel.runtimes.contract import Access
from ....kernel.runtimes.usage import Usage
from ....kernel.seed.model import Brownfield, CheckFile, OntologyField, Seed
from ....kernel.tree.failures import Persona
from ....kernel.tree.nodes import Node, PhaseName, Placement, RejectedCheck, Resumable, Tier, Work

# Of each part of an agent's account of its work.
KEPT_CHARACTERS = 4000


class Demand(Frozen):
    """A criterion as an agent is shown it, which is without its check."""

    description: str
    files: tuple[str, ...]
    interface: str
    whole: str
    """The criterion that it was split from, if any."""
    has_held: bool = False
    """The last attempt did not fail on it, but on a criterion that shared that attempt."""


class Situation(Frozen):
    """What studying and working both start from. `situation.prompt.md` words it."""

    goal: str
    constraints: tuple[str, ...]
    terms: tuple[OntologyField, ...]
    context: Brownfield
    criteria: tuple[Demand, ...]
    has_others: bool
    invariants: tuple[str, ...] = ()
    hints: dict[int, str] = {}  # noqa: RUF012 (pydantic copies it)
    """The user's, by their number in the run."""
    blocked: str = ""
    """Why the last attempt said that it could not go on."""
    setbacks: tuple[tuple[str, str], ...]
    """The feedback and the output of each failure in the last attempt."""
    put_back: tuple[str, ...]
    earlier_design: str
    discovery: str


class Protection(Frozen):
    """The paths that an attempt may not change."""

    always: tuple[str, ...]
    if_present: tuple[str, ...]
    """These hold only if they were there before any work."""
    unmentioned: tuple[str, ...] = ()
    """The files that say what the work is held to. The brief does not point the agent at them."""


class _Step(Frozen):
    ACTIVITY: ClassVar[str] = ""
    """For the live view."""

    criteria: tuple[str, ...]
    """No other step is begun for these until this one has ended."""


class BaselineStep(_Step):
    ACTIVITY = "checking before the work"
    kind: Literal["baseline"] = "baseline"
    subject: Subject


class BaselineResult(Frozen):
    baseline: Baseline
    written: WrittenCheck | None = None
    """An earlier run's check, which the baseline is of."""
    early_failure: EarlyFailure | None = None
    denial: str = ""
    """The line of a project command's output that tells of a denied access."""
    cannot_start: str = ""


class WriteChecksStep(_Step):
    ACTIVITY = "writing a check"
    kind: Literal["write_checks"] = "write_checks"
    seed: Seed
    nodes: tuple[Node, ...]
    others: tuple[Node, ...]
    hidden: str | None


class WriteChecksResult(Frozen):
    checks: dict[str, WrittenCheck | RejectedCheck]
    failure: str = ""
    """Why the model gave no answer at all."""


class ReviewCheckStep(_Step):
    ACTIVITY = "reviewing the check"
    kind: Literal["review_check"] = "review_check"
    seed: Seed
    node: Node


class ReviewCheckResult(Frozen):
    is_wrong: bool
    reason: str


class PlanStep(_Step):
    ACTIVITY = "grouping and ordering the criteria"
    kind: Literal["plan"] = "plan"
    seed: Seed
    nodes: tuple[Node, ...]
    hidden: str | None


class PlanResult(Frozen):
    placements: dict[str, Placement]


class DiscoverStep(_Step):
    ACTIVITY = "reading the project"
    kind: Literal["discover"] = "discover"
    commit: str
    situation: Situation
    failed_work: Work | None
    model: str | None
    log_name: str
    hidden: str | None


class DiscoverResult(Frozen):
    text: str
    usage: Usage | None = None
    """None if no agent was called."""
    outage: str = ""
    """Why the agent cannot serve for now, and what to do about it."""


class DefineStep(_Step):
    ACTIVITY = "defining the problem"
    kind: Literal["define"] = "define"
    commit: str
    situation: Situation
    failed_work: Work | None
    may_split: bool
    hidden: str | None


class Part(Frozen):
    description: str
    depends_on: tuple[int, ...]
    """Other parts, by their index from zero."""


class DefineResult(Frozen):
    problem: str
    parts: tuple[Part, ...] = ()


class AttemptStep(_Step):
    ACTIVITY = "the agent is at work"
    kind: Literal["attempt"] = "attempt"
    number: int
    commit: str
    """All that has landed."""
    alone: bool
    situation: Situation
    definition: str | None
    """The problem, if a study has defined it."""
    is_studied: bool
    personas: tuple[Persona, ...]
    earlier_work: Work | None
    """The agent starts with this applied, if it still fits."""
    gates: tuple[str, ...]
    """The project's own commands, which the work will be held to."""
    protection: Protection
    may_change: tuple[str, ...]
    may_dispute: bool
    hidden: str | None
    """The Seed's file, which has the checks."""
    artifacts: tuple[str, ...]
    """Taken as work even if git ignores them."""
    message: str
    access: Access
    tier: Tier
    model: str | None
    resume: Resumable | None


class AttemptResult(Frozen):
    work: Work
    usage: Usage
    phases: dict[PhaseName, str]
    resumable: Resumable | None


class Outage(Frozen):
    """The agent cannot serve for now, as with a bad login or a rate limit."""

    reason: str
    """With none, the run does not pause, and the attempt is begun again."""
    usage: Usage
    work: Work | None = None
    cause: str = ""
    """For the log, if it was not the agent."""


class CheckStep(_Step):
    ACTIVITY = "running the check"
    kind: Literal["check"] = "check"
    subject: Subject
    rules: Rules
    commit: str
    occasion: int
    """The number of attempts so far. A failure is not taken over from another occasion."""
    again: bool = False
    """It has held on this commit, and is to show that this was no luck."""


class JudgeStep(_Step):
    ACTIVITY = "a judge reads the work"
    kind: Literal["judge"] = "judge"
    findings: Findings
    lateral: bool
    """The work came of a lateral persona's advice."""
    as_it_stands: str = ""
    """If the diff need not hold what meets the criterion: the words that lead to that code."""
    hidden: str | None = None


class MergePart(Frozen):
    criteria: tuple[str, ...]
    work: Work
    protection: Protection
    message: str


class MergeStep(_Step):
    ACTIVITY = "onto the work that has landed"
    kind: Literal["merge"] = "merge"
    onto: str
    parts: tuple[MergePart, ...]


class MergeResult(Frozen):
    """By attempt. A part that is in neither clashes only with a part before it."""

    commits: dict[int, str]
    """Each is the parent of the next."""
    conflicts: dict[int, tuple[str, ...]]
    """The paths at which it clashes with `onto`."""


class KeepStep(_Step):
    ACTIVITY = "checking again, with the tests and the Seed added"
    kind: Literal["keep"] = "keep"
    commit: str
    tests: tuple[tuple[CheckFile, ...], ...]
    """The files of each check, which are kept together or not at all."""
    seed: Seed | None
    seed_path: str
    protected: tuple[str, ...]
    checks: tuple[CheckStep, ...]
    """These must still hold."""


class KeepResult(Frozen):
    commit: str
    paths: tuple[str, ...]


WorkerStep = CheckStep | AttemptStep | MergeStep | DiscoverStep | KeepStep
WorkerResult = Checked | AttemptResult | Outage | MergeResult | DiscoverResult | KeepResult
Step = (
    WorkerStep
    | BaselineStep
    | WriteChecksStep
    | ReviewCheckStep
    | PlanStep
    | DefineStep
    | JudgeStep
)
StepResult = (
    WorkerResult
    | BaselineResult
    | WriteChecksResult
    | ReviewCheckResult
    | PlanResult
    | DefineResult
    | Judged
)
TaggedStep = Annotated[Step, Field(discriminator="kind")]
"""For reading a step from JSON."""
