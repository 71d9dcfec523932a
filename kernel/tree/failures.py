"""What is kept of each failure, so that one can tell whether they repeat."""

import hashlib
import re
from typing import Literal

from ..frozen import Frozen

Pattern = Literal["spinning", "oscillation", "no_drift", "diminishing_returns"]
Persona = Literal["hacker", "researcher", "simplifier", "architect"]

# Durations, addresses and temporary names differ between runs of the very same failure.
_INCIDENTAL = re.compile(r"\d+(\.\d+)? ?m?s\b|\b(0x)?[0-9a-f]{8,}\b|/tmp\S+|duration_ms\S* \S+")


class Sample(Frozen):
    """One failure."""

    fingerprint: str
    score: float | None = None
    drift: float | None = None
    """This and the score are a judge's. A failing check has neither."""


def fingerprint(output: str) -> str:
    return hashlib.sha256(_INCIDENTAL.sub("", output).encode(errors="replace")).hexdigest()[:16]
