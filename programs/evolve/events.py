"""What can happen to a lineage. These types and fields are a stored format."""

from typing import Any, Self

from ...kernel.runtimes.usage import Usage
from ...kernel.seed.model import Seed
from ...kernel.store.aggregates import Event
from ...kernel.tree.run import Options
from ...kernel.workspace.project import Project
from ..sessions.state import FlagsChanged, ModelAsked, SessionStarted
from .generations import Generation, Wondering


class LineageStarted(SessionStarted):
    TYPE = "lineage.started"

    project: Project
    users_seed: Seed
    pending: Generation | None = None
    """For a lineage that starts from a finished run: that run, as the first generation."""
    run_options: Options | None = None
    """That run's, if the later generations are to have them too."""


class LineageResumed(FlagsChanged):
    TYPE = "lineage.resumed"


class LineageMoved(Event):
    TYPE = "lineage.moved"

    project: Project


class UsersSeedChanged(Event):
    TYPE = "lineage.amended"

    users_seed: Seed
    is_amended: bool = False
    """True if the user handed this Seed in. False if they accepted the model's proposal."""


class Wondered(Event):
    TYPE = "lineage.wondered"

    wondering: Wondering


class GenerationStarted(Event):
    TYPE = "lineage.generation.started"

    pending: Generation


class GenerationCompleted(Event):
    TYPE = "lineage.generation.completed"

    generation: Generation


class Spent(Event):
    """The payload is `totals` itself."""

    TYPE = "lineage.spent"

    totals: dict[str, Usage]
    """By the id of a run or a review. Each replaces the earlier figure for that id."""

    @classmethod
    def from_json(cls, payload: dict[str, Any]) -> Self:
        return cls(totals=payload)

    def to_json(self) -> dict[str, Any]:
        return super().to_json()["totals"]


class LoopStarted(Event):
    TYPE = "lineage.loop.started"

    loop_began_after: int


class LoopStopped(Event):
    TYPE = "lineage.loop.stopped"

    loop_began_after: None = None
    stop_reason: str


class Rewound(Event):
    TYPE = "lineage.rewound"

    lineage_id: str
    from_generation: int
    to_generation: int
    rewind_event_id: str
    rewind_occurred_at: str
    in_folder: str | None
    """The run whose work is in the user's folder afterwards."""


LineageEvent = (
    LineageStarted
    | LineageResumed
    | ModelAsked
    | LineageMoved
    | UsersSeedChanged
    | Wondered
    | GenerationStarted
    | GenerationCompleted
    | Spent
    | LoopStarted
    | LoopStopped
    | Rewound
)
