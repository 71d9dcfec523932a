"""What the model says of an artifact, and the verdict that follows. No I/O."""

from typing import Literal

from ....kernel.runtimes.model import Answer, Share, Text
from ...sessions.consultation import Concluded

WORTH_REVISING = 0.4

QaVerdict = Literal["pass", "revise", "fail"]
_LOOP_ACTIONS: dict[QaVerdict, str] = {"pass": "done", "revise": "continue", "fail": "escalate"}


class QualityScore(Answer):
    name: Text
    score: Share


class Quality(Answer):
    reasoning: Text
    differences: list[str]
    suggestions: list[str]
    dimensions: list[QualityScore]
    meets_the_bar: bool
    score: Share


class Graded(Concluded):
    reasoning: str
    differences: list[str]
    suggestions: list[str]
    dimensions: dict[str, float]
    meets_the_bar: bool
    score: float
    verdict: QaVerdict
    passed: bool
    loop_action: str
    pass_threshold: float


class CriterionGraded(Graded):
    id: str
    description: str


def graded(quality: Quality, threshold: float) -> Graded:
    verdict = "revise" if quality.score >= WORTH_REVISING else "fail"
    if quality.meets_the_bar and quality.score >= threshold:
        verdict = "pass"
    return Graded(
        **quality.model_dump(exclude={"dimensions"}),
        dimensions={each.name: each.score for each in quality.dimensions},
        verdict=verdict,
        passed=verdict == "pass",
        loop_action=_LOOP_ACTIONS[verdict],
        pass_threshold=threshold,
    )
