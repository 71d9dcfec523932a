"""A lineage: the generations of one Seed, as the fold of its events."""

from typing import get_args

from ...kernel.runtimes.usage import Usage
from ...kernel.seed.model import Seed
from ...kernel.store.aggregates import Journal
from ...kernel.tree.run import Options
from ...kernel.workspace.project import Project
from ..sessions.state import ModelAsked, Session, SessionAggregate, fold_common
from .events import (
    GenerationCompleted,
    GenerationStarted,
    LineageEvent,
    LineageMoved,
    LineageResumed,
    LineageStarted,
    LoopStarted,
    LoopStopped,
    Rewound,
    Spent,
    UsersSeedChanged,
    Wondered,
)
from .generations import Generation, Wondering


class Lineage(Session):
    project: Project
    users_seed: Seed
    """What the user has asked for, or agreed to. No generation may ask for less."""
    run_options: Options | None = None
    is_amended: bool = False
    """The user has handed in a new Seed, which the next generation runs as it is."""
    generations: tuple[Generation, ...] = ()
    wondering: Wondering | None = None
    """For the next generation. It is kept so that a resume does not pay for it again."""
    pending: Generation | None = None
    """The generation that has started and not completed."""
    loop_began_after: int | None = None
    """The number of generations before the current loop of `ralph`. None outside a loop."""
    set_aside: tuple[Generation, ...] = ()
    rewound_to: int = 0
    in_folder: str | None = None
    """The run whose work was in the user's folder after the last rewind."""
    spent: dict[str, Usage] = {}  # noqa: RUF012 (pydantic copies it)
    """By the id of the run or review."""

    @property
    def status(self) -> str:
        """A stagnated lineage stays active, since the user may know a way on."""
        is_open = self.pending or self.is_amended or len(self.generations) in (0, self.rewound_to)
        action = "continue" if is_open else self.generations[-1].action
        return action if action in ("converged", "exhausted") else "active"

    @property
    def last_run(self) -> str | None:
        return next((each.run_id for each in reversed(self.generations) if each.run_id), None)

    def spent_besides(self, id: str | None = None) -> Usage:
        """All that it has spent, less what the run or review with this id has."""
        return sum((usage for name, usage in self.spent.items() if name != id), self.usage)


def fold(lineage: Lineage | None, event: LineageEvent) -> Lineage:
    if isinstance(event, LineageStarted):
        return Lineage(**dict(event))
    assert lineage
    match event:
        case LineageResumed() | ModelAsked():
            return fold_common(lineage, event)
        case LineageMoved():
            return lineage.but(project=event.project)
        case UsersSeedChanged(is_amended=True):
            return lineage.but(users_seed=event.users_seed, pending=None, is_amended=True)
        case UsersSeedChanged():
            return lineage.but(users_seed=event.users_seed)
        case Wondered():
            return lineage.but(wondering=event.wondering)
        case GenerationStarted():
            return lineage.but(pending=event.pending)
        case GenerationCompleted():
            generations = (*lineage.generations, event.generation)
            return lineage.but(
                generations=generations, pending=None, wondering=None, is_amended=False
            )
        case Spent():
            return lineage.but(spent=lineage.spent | event.totals)
        case LoopStarted() | LoopStopped():
            return lineage.but(loop_began_after=event.loop_began_after)
        case Rewound(to_generation=kept):
            return lineage.but(
                generations=lineage.generations[:kept],
                set_aside=lineage.set_aside + lineage.generations[kept:],
                pending=None,
                wondering=None,
                loop_began_after=None,
                rewound_to=kept,
                in_folder=event.in_folder,
            )


LINEAGES = SessionAggregate[Lineage, LineageEvent](
    "lineage",
    Lineage,
    get_args(LineageEvent),
    fold,
    flags_changed=LineageResumed,
    hint="`ooo lineage status` lists them.",
)
LineageJournal = Journal[Lineage, LineageEvent]
