"""What can happen in a run. These types and their fields are a stored format.

An event states a fact, or a decision that was taken. `folding.py` says what it does to the run.
A field whose default is None was added later: `upgrades.py` fills it in for older events.
"""

from pathlib import Path

from ..evaluation.mechanical import Mechanical
from ..evaluation.verdicts import (
    Baseline,
    Checked,
    EarlyFailure,
    Judged,
    Subject,
    Verdict,
    WrittenCheck,
)
from ..runtimes.usage import Usage
from ..seed.model import Criterion, Seed
from ..store.aggregates import Event
from ..workspace.environment import Environment
from ..workspace.origin import Origin
from ..workspace.project import Project
from .failures import Pattern, Persona
from .nodes import PhaseName, Placement, RejectedCheck, Resumable, Tier, Work
from .run import Application, Committed, Denial, Options

Ids = tuple[str, ...]
Verdicts = dict[str, Verdict]


class RunStarted(Event):
    TYPE = "run.started"
    id: str
    started_at: str
    seed: Seed
    seed_file: Path | None = None
    project: Project
    mechanical: Mechanical
    project_checks: tuple[Subject, ...] | None = None
    """The commands of `mechanical`, as criteria."""
    options: Options
    origin: Origin | None = None
    base: str
    head: str | None = None
    """It differs from `base` where the run builds on the work of another."""
    inherited: tuple[str, ...] = ()
    follows: str | None = None


class RunPrepared(Event):
    TYPE = "run.prepared"
    environment: Environment


class RunDenied(Event):
    """Before the work, a guard or an invariant is found unable to guard it. The user is told."""

    TYPE = "run.denied"
    denial: Denial


class CriterionBaselined(Event):
    TYPE = "criterion.baselined"
    criterion: str
    baseline: Baseline
    written: WrittenCheck | None = None
    needs_agent: bool | None = None
    needs_check: bool = False
    """The model is to write one, and another baseline will follow."""
    early_failure: EarlyFailure | None = None


class CheckRejected(Event):
    """A check that the model wrote cannot be used. The model is told why, and asked again."""

    TYPE = "check.rejected"
    criterion: str
    rejected: RejectedCheck


class CheckReviewed(Event):
    """If the check is wrong, the criterion starts again, and the model writes another."""

    TYPE = "check.reviewed"
    criterion: str
    is_wrong: bool
    reason: str


class RunPlanned(Event):
    TYPE = "run.planned"
    placements: dict[str, Placement]


class PhaseCompleted(Event):
    TYPE = "phase.completed"
    criteria: Ids
    phases: dict[PhaseName, str]


class CriterionSplit(Event):
    TYPE = "criterion.split"
    criterion: str
    children: tuple[Criterion, ...]


class CriterionStagnated(Event):
    """The next attempt gets a persona's advice. With no persona, the criterion is given up."""

    TYPE = "criterion.stagnated"
    criterion: str
    pattern: Pattern
    persona: Persona | None
    verdict: Verdict | None = None
    """The one that it is given up with."""


class AttemptStarted(Event):
    TYPE = "attempt.started"
    criteria: Ids
    attempt: int
    base: str
    tier: Tier
    model: str | None
    alone: bool = False
    revealed: Ids = ()
    """The brief shows the assertions of these."""
    values_shown: dict[str, tuple[str, ...]] = {}  # noqa: RUF012 (pydantic copies it)
    hints: tuple[int, ...] = ()
    """Those of the run's that the brief holds, counted from 0."""


class AttemptTaken(Event):
    TYPE = "attempt.taken"
    criteria: Ids
    worker: str


class AttemptFinished(Event):
    TYPE = "attempt.finished"
    criteria: Ids
    work: Work
    usage: Usage
    phases: dict[PhaseName, str]
    resumable: Resumable | None = None


class AttemptAbandoned(Event):
    """The agent could not serve, or is to hear a new hint first. That is no failure."""

    TYPE = "attempt.abandoned"
    criteria: Ids
    usage: Usage
    work: Work | None = None
    """What it had done by then, if anything."""
    is_for_hint: bool = False
    cause: str = ""
    """Where it is neither of those, as when its worker was lost."""


class AttemptBlocked(Event):
    """The agent says that it cannot go on. Its work is kept for a resume, and is not checked."""

    TYPE = "attempt.blocked"
    criteria: Ids
    work: Work
    usage: Usage


class AttemptRevived(Event):
    """After a resume, the checks hold on work that had failed them. It goes on towards landing."""

    TYPE = "attempt.revived"
    criteria: Ids


class CheckFinished(Event):
    TYPE = "check.finished"
    criteria: Ids
    checked: Checked


class JudgeAnswered(Event):
    TYPE = "judge.answered"
    criterion: str
    judged: Judged


class AttemptQueued(Event):
    """The work is good by itself, and waits to be merged. It lands with these verdicts."""

    TYPE = "attempt.queued"
    attempt: int
    verdicts: Verdicts


class AttemptMerged(Event):
    """The work fits as `commit`. Its checks are still to hold there, or on its batch's last."""

    TYPE = "attempt.merged"
    attempt: int
    commit: str
    verdicts: Verdicts
    onto: str | None = None
    """The head, or the commit of the attempt before it in its batch."""


class BatchHalved(Event):
    """The checks of `failed` fail on these attempts together. That counts against none of them."""

    TYPE = "batch.halved"
    attempts: tuple[int, ...]
    failed: Ids
    size: int
    """Of the next batch."""


class AttemptFailed(Event):
    TYPE = "attempt.failed"
    attempt: int
    verdicts: Verdicts
    spared: Ids
    """These only shared the attempt, and use up no retry."""
    given_up: Ids | None = None
    ungrouped: Ids | None = None
    """These leave the group that the plan put them in."""


class AttemptConflicted(Event):
    TYPE = "attempt.conflicted"
    attempt: int
    verdicts: Verdicts


class AttemptLanded(Event):
    TYPE = "attempt.landed"
    attempt: int
    verdicts: Verdicts
    head: str


class CriterionEvaluated(Event):
    """A verdict that leads to no attempt. A criterion that failed is given up."""

    TYPE = "criterion.evaluated"
    verdicts: Verdicts


class CriterionReopened(Event):
    TYPE = "criterion.reopened"
    verdicts: Verdicts


class CriterionSteered(Event):
    """No attempt was left to take up these hints, so the criteria share a new one."""

    TYPE = "criterion.steered"
    criteria: Ids
    hints: tuple[int, ...]


class RunSteered(Event):
    TYPE = "run.steered"
    text: str
    criterion: str | None


class ProofKept(Event):
    """Every check holds on `head` too, which is the passed work with these files added."""

    TYPE = "run.proof_kept"
    head: str
    paths: tuple[str, ...]


class ModelCalled(Event):
    TYPE = "model.called"
    criteria: Ids
    usage: Usage


class RunResumed(Event):
    TYPE = "run.resumed"
    options: Options
    retried: Ids | None = None
    """These were given up, and start again with all of their retries."""
    reevaluated: Ids | None = None
    """The verdicts of these are to be reached again."""
    rechecked: Ids = ()
    """The checks of these are to be tried before any agent is called."""
    attempts_go_on: bool = False
    """Those under way are on workers, and are taken up again."""


class RunAdopted(Event):
    """In place: the user changed the folder while the run was stopped, and `head` has that."""

    TYPE = "run.adopted"
    head: str


class RunScreened(Event):
    TYPE = "run.screened"
    head: str
    commit: str
    left_out: tuple[str, ...]


class RunPaused(Event):
    TYPE = "run.paused"
    reason: str
    attempts_go_on: bool = False
    """Those under way are on workers, which were not seen to stop them."""


class RunCancelled(Event):
    TYPE = "run.cancelled"
    reason: str


class RunCompleted(Event):
    TYPE = "run.completed"


class RunFailed(Event):
    TYPE = "run.failed"


class RunPublished(Event):
    TYPE = "run.published"
    branch: str | None


class RunApplied(Event):
    TYPE = "run.applied"
    commit: str
    paths: tuple[str, ...]
    application: Application | None = None
    set_aside: tuple[str, ...] | None = None
    """Given for work in place."""
    transaction: str | None = None


class RunUndone(Event):
    TYPE = "run.undone"
    transaction: str | None = None


class RunCommitted(Event):
    TYPE = "run.committed"
    committed: Committed


class RunMoved(Event):
    TYPE = "run.moved"
    project: Project


class RunTakenOver(Event):
    """It belongs to `machine` from now on, and these are as they are there."""

    TYPE = "run.taken_over"
    machine: str
    project: Project
    seed_file: Path | None
    options: Options


class RunCleaned(Event):
    TYPE = "run.cleaned"
    branch: str | None


CriterionEvent = (
    CriterionBaselined
    | CheckRejected
    | CheckReviewed
    | PhaseCompleted
    | CriterionSplit
    | CriterionStagnated
    | CheckFinished
    | JudgeAnswered
    | CriterionEvaluated
    | CriterionReopened
    | CriterionSteered
)
AttemptEvent = (
    AttemptStarted
    | AttemptTaken
    | AttemptFinished
    | AttemptAbandoned
    | AttemptBlocked
    | AttemptRevived
    | AttemptQueued
    | AttemptMerged
    | BatchHalved
    | AttemptFailed
    | AttemptConflicted
    | AttemptLanded
)
ProgressEvent = (
    RunPrepared
    | RunDenied
    | RunPlanned
    | RunSteered
    | ProofKept
    | ModelCalled
    | RunResumed
    | RunPaused
    | RunCancelled
    | RunCompleted
    | RunFailed
)
DeliveryEvent = (
    RunAdopted
    | RunScreened
    | RunPublished
    | RunApplied
    | RunUndone
    | RunCommitted
    | RunMoved
    | RunTakenOver
    | RunCleaned
)
RunEvent = RunStarted | CriterionEvent | AttemptEvent | ProgressEvent | DeliveryEvent
