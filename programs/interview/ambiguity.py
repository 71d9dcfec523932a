"""The ambiguity score: one less the weighted clarity of each dimension."""

from ...kernel.frozen import Frozen
from .answers import Clarity


class Dimension(Frozen):
    name: str
    clarity: float
    weight: float
    floor: float


# The weight in a new project, the weight in an existing one, and the floor.
_RULES = {
    "goal_clarity": (0.40, 0.35, 0.75),
    "constraint_clarity": (0.30, 0.25, 0.65),
    "success_criteria_clarity": (0.30, 0.25, 0.70),
    "context_clarity": (0.0, 0.15, 0.60),
}
_MILESTONES = {"ready": 0.2, "refined": 0.3, "progress": 0.4}


def dimensions(clarity: Clarity, brownfield: bool) -> list[Dimension]:
    every = (
        Dimension(
            name=name,
            clarity=getattr(clarity, name),
            weight=existing if brownfield else new,
            floor=floor,
        )
        for name, (new, existing, floor) in _RULES.items()
    )
    return [each for each in every if each.weight]


def ambiguity(clarity: Clarity, brownfield: bool) -> float:
    weighted = sum(each.weight * each.clarity for each in dimensions(clarity, brownfield))
    return abs(round(1 - weighted, 4))


def is_clear(clarity: Clarity, brownfield: bool, gate: float) -> bool:
    """Within the gate, with no weak dimension hidden behind strong ones."""
    floors_hold = all(each.clarity >= each.floor for each in dimensions(clarity, brownfield))
    return floors_hold and ambiguity(clarity, brownfield) <= gate


def milestone(score: float) -> str:
    return next((name for name, most in _MILESTONES.items() if score <= most), "initial")
