"""Why a loop should stop, if it should. No I/O."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from ....kernel.frozen import Frozen
from ....kernel.runtimes.usage import Usage
from ....kernel.settings import Settings
from ..generations import Generation

StopReason = Literal[
    "qa passed",
    "converged",
    "qa_failed",
    "exhausted",
    "stagnated",
    "oscillation_detected",
    "grade_regressing",
    "max_generations reached",
    "wall_clock_exhausted",
    "iteration_timeout",
    "interrupted",
    "failed",
]
LoopStatus = Literal["completed", "paused", "failed"]

# These leave a generation unfinished, so the loop is not over.
RESUMABLE = ("interrupted", "iteration_timeout", "wall_clock_exhausted", "failed")
EXPLANATIONS: dict[StopReason, str] = {
    "qa passed": "Every criterion has passed, and so has a review of the whole.",
    "converged": "Every criterion has passed.",
    "qa_failed": "Every criterion has passed, but a review of the whole has not.",
    "exhausted": "The lineage has all the generations that it may have.",
    "stagnated": "The generations have stopped improving.",
    "oscillation_detected": "The same failures keep coming back.",
    "grade_regressing": "The score keeps falling.",
    "max_generations reached": "The limit of generations is reached.",
    "wall_clock_exhausted": "The loop's time is up (--timeout).",
    "iteration_timeout": "A generation ran past its time (--generation-timeout).",
    "interrupted": "A generation was paused.",
    "failed": "A generation could not be made.",
}


class LoopReport(Frozen):
    """In the result of `ralph`, these stand beside the keys of the lineage."""

    status: LoopStatus
    stop_reason: StopReason
    iterations: int
    max_generations: int
    session_id: str | None
    """The run of the best generation."""
    usage: Usage


def loop_status(reason: StopReason) -> LoopStatus:
    if reason in ("qa passed", "converged"):
        return "completed"
    return "paused" if reason in RESUMABLE and reason != "failed" else "failed"


def stop_reason(made: Sequence[Generation], settings: Settings) -> StopReason | None:
    """`made` are this loop's generations. Success counts even on the last one allowed."""
    if not made:
        return None
    last = made[-1]
    if last.action == "converged":
        return "converged" if last.qa is None else "qa passed" if last.qa.passed else "qa_failed"
    if last.action in ("exhausted", "stagnated"):
        return last.action
    outcomes = [each.outcome for each in made if each.outcome]
    findings = [each.findings for each in outcomes[-settings.oscillation_window :]]
    if len(findings) == settings.oscillation_window and len(set(findings)) == 1:
        return "oscillation_detected"
    scores = [each.score for each in outcomes[-settings.regression_window :]]
    is_falling = all(after < before for before, after in pairwise(scores))
    if len(scores) == settings.regression_window and is_falling:
        return "grade_regressing"
    return "max_generations reached" if len(made) >= settings.max_generations else None
