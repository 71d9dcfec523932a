"""Why a loop should stop, if it should. No I/O."""

from collections.abc import Sequence
from itertools import pairwise

from ....kernel.settings import Settings
from ..state import Generation

SUCCESSES = ("qa passed", "converged")
EXPLANATIONS = {
    "qa passed": "Every criterion has passed, and so has a review of the whole.",
    "converged": "Every criterion has passed.",
    "qa_failed": "Every criterion has passed, but a review of the whole has not.",
    "exhausted": "The lineage has all the generations that it may have.",
    "stagnated": "The generations get nowhere.",
    "oscillation_detected": "The same failures keep coming back.",
    "grade_regressing": "The score keeps falling.",
    "max_generations reached": "The limit of generations is reached.",
    "wall_clock_exhausted": "The loop's time is up (--timeout).",
    "iteration_timeout": "A generation ran past its time (--generation-timeout).",
    "interrupted": "A generation was paused.",
    "failed": "A generation could not be made.",
}


def stop_reason(made: Sequence[Generation], settings: Settings) -> str | None:
    """`made` are the generations of this loop. Success comes first: the last can have it."""
    if not made:
        return None
    last = made[-1]
    if last.action == "converged":
        return "converged" if last.qa is None else "qa passed" if last.qa["passed"] else "qa_failed"
    outcomes = [each.outcome for each in made if each.outcome]
    same = [each.findings for each in outcomes[-settings.oscillation_window :]]
    scores = [each.score for each in outcomes[-settings.regression_window :]]
    reasons = {
        last.action: last.action in ("exhausted", "stagnated"),
        "oscillation_detected": len(same) == settings.oscillation_window and len(set(same)) == 1,
        "grade_regressing": len(scores) == settings.regression_window
        and all(after < before for before, after in pairwise(scores)),
        "max_generations reached": len(made) >= settings.max_generations,
    }
    return next((reason for reason, applies in reasons.items() if applies), None)
