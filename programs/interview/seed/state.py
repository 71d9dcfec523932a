"""The writing of one Seed, as the fold of its events."""

from pathlib import Path

from ....kernel.frozen import Frozen
from ....kernel.runtimes.model import Answer
from ....kernel.store.journal import Payload
from ...sessions import Session
from ..drafting.findings import Finding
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


class Draft(Answer):
    constraints: list[str]
    criteria: list[DraftCriterion]
    terms: list[Term]
    protected: list[str]
    how_to_try: str


class Drafting(Session):
    """It has its interview's id."""

    KIND = "drafting"

    brief: Brief
    draft: Draft | None = None
    findings: tuple[Finding, ...] = ()
    reviewed: bool = False
    seed_path: Path | None = None

    def changes(self, event: str, payload: Payload) -> Payload | None:
        match event:
            case "briefed":
                fresh = {"draft": None, "findings": (), "reviewed": False, "seed_path": None}
                return {**payload, **fresh}
            case "drafted":
                return {**payload, "seed_path": None}
            case "reviewed":
                return {**payload, "reviewed": True}
            case "saved":
                return payload
            case _:
                return None
