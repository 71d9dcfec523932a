"""An interview as its callers receive it."""

from typing import Literal

from ...kernel.frozen import Frozen
from ...kernel.runtimes.usage import Usage
from .ambiguity import Dimension, dimensions, milestone
from .answers import Gap
from .ledger import LedgerEntry
from .state import Interview


class InterviewReport(Frozen):
    session_id: str
    status: Literal["in_progress", "completed", "paused", "failed"]
    completed: bool
    seed_ready: bool
    created_at: str
    goal: str
    brief: str
    project_dir: str | None
    is_brownfield: bool
    round: int
    ambiguity_score: float | None
    ambiguity_breakdown: tuple[Dimension, ...]
    milestone: str | None
    questions: tuple[Gap, ...]
    gaps: tuple[Gap, ...]
    ledger: tuple[LedgerEntry, ...]
    assumptions: tuple[str, ...]
    usage: Usage


def report_interview(interview: Interview, gate: float) -> InterviewReport:
    score, clarity = interview.ambiguity, interview.clarity
    completed = interview.mode == "completed"
    return InterviewReport(
        session_id=interview.id,
        status="completed" if completed else "in_progress",
        completed=completed,
        seed_ready=completed or interview.passes(gate),
        created_at=interview.created_at,
        goal=interview.goal,
        brief=interview.brief,
        project_dir=interview.project and str(interview.project.folder),
        is_brownfield=interview.brownfield,
        round=interview.rounds,
        ambiguity_score=score,
        ambiguity_breakdown=tuple(dimensions(clarity, interview.brownfield)) if clarity else (),
        milestone=None if score is None else milestone(score),
        questions=interview.questions,
        gaps=interview.gaps,
        ledger=interview.ledger,
        assumptions=tuple(each.answer for each in interview.ledger if each.source == "assumption"),
        usage=interview.usage,
    )
