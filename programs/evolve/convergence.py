"""When a lineage should end, and which of its generations is the best. No I/O."""

from collections.abc import Sequence
from itertools import pairwise

from ...kernel.seed.model import Seed
from .generations import Action, Generation
from .state import Lineage

MAX_GENERATIONS = 30
WINDOW = 3
SIMILARITY_THRESHOLD = 0.95
MIN_GAIN = 0.01
RECURRING_SHARE = 0.7


def best_generation(lineage: Lineage) -> int | None:
    """Ranked by the user's own criteria first, then by all. A tie goes to the later one."""
    own = {each.id for each in lineage.users_seed.acceptance_criteria}
    ranks = [
        (outcome.approved, len(own.intersection(outcome.passed)), outcome.score, each.number)
        for each in lineage.generations
        if (outcome := each.outcome)
    ]
    return max(ranks)[-1] if ranks else None


def similarity(one: Seed, other: Seed) -> float:
    ours, theirs = ({f.name: f for f in seed.ontology_schema.fields} for seed in (one, other))
    shared = ours.keys() & theirs.keys()
    typed = [name for name in shared if ours[name].type == theirs[name].type]
    same = [name for name in typed if ours[name].description == theirs[name].description]
    total = 0.5 * len(shared) + 0.3 * len(typed) + 0.2 * len(same)
    return round(total / len(ours | theirs), 4) if ours or theirs else 1.0


def next_action(generations: Sequence[Generation]) -> tuple[Action, str]:
    """What the lineage does after the last of these generations, and why."""
    last = generations[-1]
    if last.outcome and last.outcome.approved:
        return "converged", "Every criterion has passed."
    if len(generations) >= MAX_GENERATIONS:
        return "exhausted", f"A lineage has {MAX_GENERATIONS} generations at most."
    if len(generations) < WINDOW:
        return "continue", ""
    if last.outcome is None and _alike(*generations[-2:]):
        return "ontology_stable", "The ontology has stopped changing."
    if pattern := _stagnation(generations):
        return "stagnated", pattern
    return "continue", ""


def _stagnation(generations: Sequence[Generation]) -> str | None:
    recent = generations[-WINDOW:]
    scores = [each.score for each in recent if each.score is not None]
    steps = [after - before for before, after in pairwise(scores)]
    # Checked first. Most Seeds have no ontology, so an unchanged one says little while work gains.
    has_just_begun_work = recent[-1].outcome and not recent[-2].outcome
    if has_just_begun_work or (steps and steps[-1] >= MIN_GAIN):
        return None
    if all(_alike(*pair) for pair in pairwise(recent)):
        return f"The ontology has been the same for {WINDOW} generations, with no gain."
    if len(scores) == WINDOW and all(abs(step) < MIN_GAIN for step in steps):
        return f"The score has not moved in {WINDOW} generations."
    last_four = generations[-4:]
    if all(map(_alike, last_four, last_four[2:])):
        return "The ontology oscillates between two states."
    asked = set(recent[-1].wondering.questions)
    earlier = {question for each in recent[:-1] for question in each.wondering.questions}
    if asked and len(asked & earlier) >= RECURRING_SHARE * len(asked):
        return "The same questions keep coming back."
    return None


def _alike(one: Generation, other: Generation) -> bool:
    return similarity(one.seed, other.seed) >= SIMILARITY_THRESHOLD
