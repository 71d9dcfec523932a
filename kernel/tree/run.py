"""A run, as its events leave it."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from ..evaluation.mechanical import Mechanical
from ..frozen import Frozen, StoredFlags
from ..runtimes.usage import UNMETERED_CALL, Usage
from ..seed.model import Seed
from ..settings import SETTINGS, Settings
from ..workspace.environment import Environment
from ..workspace.origin import Origin
from ..workspace.project import Project
from .nodes import ACTree, Node

RunStatus = Literal["running", "paused", "completed", "failed", "cancelled"]
# The id of a guard or an invariant, and the settings `allow_read` and `allow_write`.
Denial = tuple[str, str, str]


class Options(Frozen):
    """What a run was started with, and is resumed with unless a flag says otherwise."""

    runtime: str
    jobs: int
    retries: int
    flags: StoredFlags
    """Further settings, by their names in `Settings`."""
    apply: bool
    in_place: bool
    consensus: bool
    keeps_seed: bool = False
    has_planner: bool = False
    has_judge: bool = False
    workers_key: str | None = None
    """Set while workers do its steps. It is random, since two users may each have a `nightly`."""
    recorded: StoredFlags = {}  # noqa: RUF012 (pydantic copies it)
    """The value of each setting that the run's decisions and verdicts depend on."""

    @property
    def on_workers(self) -> bool:
        return self.workers_key is not None

    @property
    def settings(self) -> Settings:
        """Those that are not recorded are the machine's own, and have their defaults here."""
        return Settings().with_flags(**{k: v for k, v in self.recorded.items() if k in SETTINGS})


class Application(Frozen):
    """One apply: what it changed in the folder, which may differ from the work by a merge."""

    before: str
    after: str
    attributes: tuple[tuple[str, int, int, int], ...] = ()
    """Path, mode, user and group of what it touched, as they were before."""
    is_inferred: bool = False
    """The event named only the commit, as in release 0.1.0 and for work in place."""
    criteria: tuple[str, ...] = ()
    """Where it took a part of the work: those whose work was then whole in the folder."""


class Committed(Frozen):
    commit: str
    """In the user's repository."""
    applications: int
    """How many of the run's applications are in it, or in commits before it."""


class Screening(Frozen):
    """The part of `head` that passes the guards."""

    head: str
    commit: str
    left_out: tuple[str, ...]
    """Whose work is not in it, and why."""


class Hint(Frozen):
    """The user's word to the agents. No check and no judge is ever told of it."""

    text: str
    criterion: str | None
    """None for all of them."""
    is_taken_up: bool = False
    """An attempt has begun with it, or criteria were reopened for it."""


class Run(Frozen):
    id: str
    seed: Seed
    project: Project
    mechanical: Mechanical
    """As it was at the start, so that no agent can change what it is held to."""
    options: Options
    started_at: str
    base: str
    """The snapshot of the user's folder."""
    head: str
    """All that has landed."""
    tree: ACTree
    applications: tuple[Application, ...]
    """Those not undone, oldest first. Having no default, they outdate a checkpoint of 0.1.0."""
    origin: Origin | None = None
    """Release 0.1.0 did not record it."""
    seed_file: Path | None = None
    environment: Environment | None = None
    denials: tuple[Denial, ...] = ()
    """It has paused over each of these once."""
    screening: Screening | None = None
    set_aside: tuple[str, ...] = ()
    """In place: the paths of which a version was taken out of the folder."""
    status: RunStatus = "running"
    reason: str = ""
    """Why it is paused or cancelled."""
    inherited: tuple[str, ...] = ()
    """The descriptions of what had passed in the run whose work this one builds on."""
    follows: str | None = None
    """The earlier run whose applied work is part of `base`."""
    hints: tuple[Hint, ...] = ()
    kept: tuple[str, ...] | None = None
    """The tests and the Seed that were added to the work. None until that is settled."""
    planned: bool = False
    attempts: int = 0
    agents_at_work: int = 0
    successes_in_a_row: int = 0
    halved_to: int | None = None
    """The size of the batch after the latest that failed."""
    landed_since_halving: int = 0
    usage: Usage = Usage()
    branch: str | None = None
    applied: str | None = None
    """The commit that was last applied to the user's folder."""
    committed: Committed | None = None
    """The latest `ooo commit`, unless the work has been undone since."""
    is_undone: bool = False
    """The user has taken its work out of the folder, and has not applied it since."""
    cleaned: bool = False
    """Its work and its logs are removed. Its events remain."""

    @property
    def setup(self) -> str | None:
        """The command that installs dependencies, unless they are borrowed."""
        return str(self.options.flags.get("setup") or "") or self.mechanical.setup

    @property
    def seed_path(self) -> str | None:
        """From the project's folder, if the Seed's file lies in it."""
        file, folder = self.seed_file, self.project.folder
        return str(file.relative_to(folder)) if file and file.is_relative_to(folder) else None

    @property
    def left_out(self) -> tuple[str, ...]:
        return self.screening.left_out if self.offered != self.head and self.screening else ()

    @property
    def undelivered(self) -> list[str]:
        """What the agents whose work has landed wrote besides, and what went with their copies."""
        landed = (n.work for n in self.tree.nodes.values() if n.work and n.stage == "landed")
        return sorted({path for work in landed for path in work.left_out})

    @property
    def offered(self) -> str:
        """The commit that an apply takes."""
        is_current = self.screening and self.screening.head == self.head
        return self.screening.commit if self.screening and is_current else self.head

    @property
    def applied_criteria(self) -> tuple[str, ...]:
        """Those that have been applied as a part."""
        return tuple(dict.fromkeys(id for each in self.applications for id in each.criteria))

    def changed(self, ids: Iterable[str], change: Callable[[Node], Node]) -> "Run":
        return self.but(tree=self.tree.changed(ids, change))

    def with_nodes(self, ids: Iterable[str], **fields: object) -> "Run":
        return self.changed(ids, lambda node: node.but(**fields))

    def nodes(self, ids: Iterable[str]) -> list[Node]:
        return [self.tree.nodes[id] for id in ids]

    def stopped(self, status: RunStatus, reason: str = "") -> "Run":
        """Agents that were cut off leave no work behind, and a cost that nobody reported."""
        usage = sum([UNMETERED_CALL] * self.agents_at_work, self.usage)
        working = [node.id for node in self.tree.nodes.values() if node.stage == "working"]
        run = self.but(status=status, reason=reason, usage=usage, agents_at_work=0)
        return run.with_nodes(working, stage="open")
