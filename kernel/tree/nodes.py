"""The AC tree: the goal at its root, and under it how far each criterion has come. Immutable."""

import graphlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

from ..evaluation.verdicts import Checked, EarlyFailure, Judged, Subject, Verdict
from ..frozen import Frozen
from ..runtimes.usage import Usage
from ..seed.model import Check
from .failures import Persona, Sample

Tier = Literal["frugal", "standard", "frontier"]
WorkKind = Literal["code", "document", "review"]
Stage = Literal["open", "working", "checking", "split", "landed", "given_up"]
PhaseName = Literal["discover", "define", "design", "deliver"]


class Work(Frozen):
    """What one attempt produced."""

    attempt: int
    base: str
    commit: str
    fault: str = ""
    """How the agent's process went wrong, if it did. Its files are checked all the same."""
    put_back: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    """Some of what it wrote outside the project, or at ignored paths that were taken for output."""
    denial: str = ""
    """The line of the agent's output that tells of a denied access."""
    dispute: str = ""
    """What the agent holds against a check that a model wrote."""
    blocked: str = ""
    """Why the agent says that it cannot go on, if it does."""
    agent_session: str | None = None
    """The agent's own id for the conversation."""
    is_interrupted: bool = False
    """By an outage."""
    is_dead_end: bool = False
    """As the verdict of any criterion that shared it says."""

    @property
    def is_unfinished(self) -> bool:
        """It was never checked, and is kept only for the next attempt to go on from."""
        return bool(self.blocked) or self.is_interrupted


class Resumable(Frozen):
    """An agent's conversation, which it can continue in the same copy with the same model."""

    criteria: tuple[str, ...]
    session: str
    usage: Usage
    folder: Path
    model: str | None


class Merged(Frozen):
    """Work that was merged onto the head, or onto other work of its batch."""

    onto: str
    commit: str


class RejectedCheck(Frozen):
    draft: str
    """The model's answer, as JSON. Empty if it gave none."""
    problem: str


class ReplacedCheck(Frozen):
    """A check that the model wrote, and on review found wrong."""

    check: Check
    reason: str


class Placement(Frozen):
    """What the plan says of a criterion. Unlike `depends_on`, none of it can block one."""

    group: str | None = None
    """Criteria of one group are tried in one attempt."""
    after: tuple[str, ...] = ()
    complexity: float | None = None
    role: WorkKind = "code"
    terms: tuple[str, ...] | None = None
    """The fields of the ontology that bear on it. None stands for all."""


class Phase(Frozen):
    """The result of one step of the Double Diamond."""

    result: str
    after_failures: int


class Node(Subject):
    stage: Stage = "open"
    parent: str | None = None
    children: tuple[str, ...] = ()
    placement: Placement = Placement()
    interface: str = ""
    """What a written check relies on, for the agent's brief."""
    note: str = ""
    """Why no check could be written."""
    seems_met: bool = False
    """The model wrote no check because the project seems to meet the criterion as it is."""
    early_failure: EarlyFailure | None = None
    is_steered: bool = False
    """It was reopened for a hint, so what had landed for it is no longer enough."""
    needs_recheck: bool = False
    """Since a resume, its check is to be tried before any agent is called."""
    needs_check: bool = False
    """The model is still to write one."""
    rejected_check: RejectedCheck | None = None
    is_reviewed: bool = False
    """Whether the model has looked again at a check that it wrote."""
    replaced_check: ReplacedCheck | None = None
    holds: int = 0
    """How often in a row its check has held since its latest attempt began."""
    checked: Checked | None = None
    """The latest run of its check since the run was started or resumed."""
    judged: Judged | None = None
    """The latest, until a verdict takes it in."""
    queued: Verdict | None = None
    """On its work by itself, while that waits to land."""
    merged: Merged | None = None
    alone: bool = False
    """Whether its latest attempt was to have none beside it."""
    resumable: Resumable | None = None
    phases: dict[PhaseName, Phase] = {}  # noqa: RUF012 (pydantic copies it)
    verdict: Verdict | None = None
    """The latest. Until the run has ended, later work can overturn it."""
    work: Work | None = None
    """The latest."""
    tiers: tuple[Tier, ...] = ()
    """Of each attempt."""
    failures: int = 0
    reopenings: int = 0
    conflicted: bool = False
    """Whether its latest work clashed with what had landed meanwhile."""
    samples: tuple[Sample, ...] = ()
    persona: Persona | None = None
    persona_after_failures: int = 0
    usage: Usage = Usage()
    charges: int = 0
    """How often its usage has been added to."""
    worker: str | None = None
    """The one that has taken its latest attempt."""

    @property
    def attempts(self) -> int:
        return len(self.tiers)

    @property
    def has_failed_its_check(self) -> bool:
        """By its latest verdict, as opposed to a judge's rejection or a conflict."""
        return self.verdict is not None and self.verdict.check not in (None, "held")

    @property
    def has_failed_twice_alike(self) -> bool:
        last_two = [sample.fingerprint for sample in self.samples[-2:]]
        return len(last_two) == 2 and last_two[0] == last_two[1]

    @property
    def has_fresh_advice(self) -> bool:
        """It has not failed since it was given a persona."""
        return self.persona is not None and self.persona_after_failures == self.failures

    def current_phase(self, name: PhaseName) -> str | None:
        """Its result, unless the criterion has failed since."""
        phase = self.phases.get(name)
        return phase.result if phase and phase.after_failures == self.failures else None

    @property
    def decides_the_run(self) -> bool:
        """Children only help their parent along: its own check decides."""
        return self.parent is None and not self.is_unusable


class ACTree(Frozen):
    goal: str
    nodes: dict[str, Node]
    order: tuple[str, ...]
    """The ids, each after all that it depends on."""

    def grown(self, nodes: Iterable[Node]) -> "ACTree":
        every = self.nodes | {node.id: node for node in nodes}
        needs = {id: node.criterion.depends_on for id, node in every.items()}
        return self.but(nodes=every, order=tuple(graphlib.TopologicalSorter(needs).static_order()))

    def changed(self, ids: Iterable[str], change: Callable[[Node], Node]) -> "ACTree":
        return self.but(nodes=self.nodes | {id: change(self.nodes[id]) for id in ids})

    def depth(self, node: Node) -> int:
        """0 for a criterion of the Seed."""
        return 0 if node.parent is None else 1 + self.depth(self.nodes[node.parent])

    def top(self, node: Node) -> Node:
        """The criterion of the Seed that it is, or is a part of."""
        return node if node.parent is None else self.top(self.nodes[node.parent])

    def downstream_of(self, matches: Callable[[Node], bool]) -> set[str]:
        """The criteria that depend, directly or not, on one that matches."""
        found: set[str] = set()
        for id in self.order:
            dependencies = self.nodes[id].criterion.depends_on
            if any(each in found or matches(self.nodes[each]) for each in dependencies):
                found.add(id)
        return found

    def blocked(self) -> set[str]:
        behind_failure = self.downstream_of(lambda node: node.stage == "given_up")
        return {id for id in behind_failure if self.nodes[id].stage in ("open", "split")}
