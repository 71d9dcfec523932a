"""The writing of one Seed, as the fold of its events. The events are a stored format."""

from pathlib import Path
from typing import get_args

from pydantic import Field

from ....kernel.frozen import Frozen
from ....kernel.store.aggregates import Event, Journal
from ...sessions.state import (
    FlagsChanged,
    ModelAsked,
    Session,
    SessionAggregate,
    SessionStarted,
    fold_common,
)
from ...survey.asking import Informed
from ..drafting.findings import SeedFinding
from ..drafting.shapes import DraftCriterion, Term


class Settled(Frozen):
    question: str
    answer: str
    source: str


class Brief(Frozen):
    """What the Seed is written from: a part of what `interview show` reports."""

    session_id: str
    goal: str
    brief: str
    project_dir: Path | None
    is_brownfield: bool
    ambiguity_score: float | None
    ledger: tuple[Settled, ...]
    unresolved: tuple[str, ...] | None = None
    """The open questions, where the gate was forced."""


class Draft(Informed):
    constraints: list[str]
    criteria: list[DraftCriterion]
    terms: list[Term]
    protected: list[str]
    may_change: list[str] = Field(default_factory=list[str])
    how_to_try: str


class DraftingStarted(SessionStarted):
    TYPE = "drafting.started"

    brief: Brief


class DraftingResumed(FlagsChanged):
    TYPE = "drafting.resumed"


class BriefChanged(Event):
    """The interview has gone on since, so the writing starts over."""

    TYPE = "drafting.briefed"

    brief: Brief


class SeedDrafted(Event):
    TYPE = "drafting.drafted"

    draft: Draft
    findings: tuple[SeedFinding, ...]


class SeedReviewed(Event):
    TYPE = "drafting.reviewed"

    findings: tuple[SeedFinding, ...]


class SeedSaved(Event):
    TYPE = "drafting.saved"

    seed_path: Path | None
    """None records that the saved file is gone."""


DraftingEvent = (
    DraftingStarted
    | DraftingResumed
    | ModelAsked
    | BriefChanged
    | SeedDrafted
    | SeedReviewed
    | SeedSaved
)


class Drafting(Session):
    """It has the same id as its interview."""

    brief: Brief
    draft: Draft | None = None
    findings: tuple[SeedFinding, ...] = ()
    reviewed: bool = False
    seed_path: Path | None = None


def fold(drafting: Drafting | None, event: DraftingEvent) -> Drafting:
    if isinstance(event, DraftingStarted):
        return Drafting(**dict(event))
    assert drafting
    match event:
        case DraftingResumed() | ModelAsked():
            return fold_common(drafting, event)
        case BriefChanged():
            return drafting.but(
                brief=event.brief, draft=None, findings=(), reviewed=False, seed_path=None
            )
        case SeedDrafted():
            return drafting.but(draft=event.draft, findings=event.findings, seed_path=None)
        case SeedReviewed():
            return drafting.but(findings=event.findings, reviewed=True)
        case SeedSaved():
            return drafting.but(seed_path=event.seed_path)


DRAFTINGS = SessionAggregate[Drafting, DraftingEvent](
    "drafting", Drafting, get_args(DraftingEvent), fold, flags_changed=DraftingResumed
)
DraftingJournal = Journal[Drafting, DraftingEvent]
