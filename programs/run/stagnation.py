"""Tells when failures have stopped getting anywhere, and which way of thinking may help."""

from collections.abc import Sequence
from itertools import pairwise

from ...kernel.prompts import render_prompt
from ...kernel.tree.failures import Pattern, Persona, Sample

PERSONAS: dict[Pattern, Persona] = {
    "spinning": "hacker",
    "oscillation": "architect",
    "no_drift": "researcher",
    "diminishing_returns": "simplifier",
}


def detect(samples: Sequence[Sample], window: int, least_gain: float) -> Pattern | None:
    prints = [sample.fingerprint for sample in samples]
    if len(samples) < window:
        return None
    if len(set(prints[-window:])) == 1:
        return "spinning"
    if len(prints) >= 4 and prints[-4:-2] == prints[-2:] and prints[-1] != prints[-2]:
        return "oscillation"
    scores = [sample.score for sample in samples[-window:] if sample.score is not None]
    drifts = [sample.drift for sample in samples[-window:] if sample.drift is not None]
    if len(scores) < window or any(round(b - a, 6) >= least_gain for a, b in pairwise(scores)):
        return None
    # Work that is on course has no drift to move, and so this needs some.
    is_stuck_off_course = drifts and min(drifts) > 0 and max(drifts) - min(drifts) < least_gain
    return "no_drift" if is_stuck_off_course else "diminishing_returns"


def advice_of(persona: Persona) -> str:
    return render_prompt(__file__, "personas", persona=persona)
