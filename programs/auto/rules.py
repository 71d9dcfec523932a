"""What an auto session does next, and what it makes of each program's report. No I/O."""

from pathlib import Path
from typing import Literal

from ...kernel.settings import Settings
from ...kernel.store.aggregates import Observed
from ...kernel.tree.run import RunStatus
from ..interview.report import InterviewReport
from ..interview.seed.report import SeedReport
from .events import Interviewed, Seeded
from .state import Auto

AutoStep = Literal["interview", "write_seed", "approve", "run", "evolve"]


def next_step(auto: Auto) -> AutoStep:
    """A complete session calls its last program again, which only repeats its report."""
    if auto.phase == "interview":
        return "interview"
    if auto.phase == "seed_generation":
        return "write_seed"
    if auto.run_id is None:
        return "approve"
    return "run" if auto.lineage_id is None else "evolve"


def after_interview(report: InterviewReport) -> Interviewed:
    return Interviewed(
        phase="seed_generation" if report.completed else "interview",
        questions=report.questions if report.status == "in_progress" else (),
        rounds=report.round,
        ambiguity=report.ambiguity_score,
        ledger=report.ledger,
        spent={"interview": report.usage},
    )


def after_seed(report: SeedReport) -> Seeded:
    """Only a Seed of grade A goes on to a run."""
    is_ready = report.status == "completed" and report.grade == "A"
    return Seeded(
        phase="run" if is_ready else "seed_generation",
        grade=report.grade,
        seed_path=Path(report.seed_path) if report.seed_path else None,
        how_to_try=report.how_to_try,
        spent={"seed": report.usage},
    )


def should_evolve(status: RunStatus, settings: Settings) -> bool:
    """Not in place, because each generation builds on the one before it in a copy."""
    return status == "failed" and settings.auto_generations > 1 and not settings.auto_works_in_place


def shown_session(observed: Observed[Auto]) -> Auto:
    """The stored status is that of the last call that ended. The lease says if one is under way."""
    auto = observed.state
    if observed.has_owner:
        return auto.but(status="running", blocker=None)
    if auto.status == "running":
        return auto.but(status="paused", blocker="Its process ended before it did.")
    return auto
