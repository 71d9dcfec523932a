"""What can be decided: to do a step, or to record what follows from the evidence at hand."""

from dataclasses import dataclass

from ....kernel.tree.events import RunEvent
from ..steps.contract import Step


@dataclass(frozen=True)
class Record:
    events: list[RunEvent]
    pause: str = ""
    """Why the run cannot go on after these, and what the user can do about it."""


Decision = Step | Record
