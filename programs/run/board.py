"""Reports each criterion's progress to the user: its state, and what is being done for it."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ...kernel.context import Progress, Tone, User
from ...kernel.tree.nodes import Node
from ...kernel.tree.run import Run
from .summary import TONES

# Far more than a row shows, so that no secret is cut before it is found.
_KEPT_CHARACTERS = 4000

Doings = Mapping[str, tuple[str, str]]
"""By criterion: the phase, and the activity."""


@dataclass(eq=False)
class _Doing:
    phase: str
    text: str


class Board:
    def __init__(self, user: User, run: Run) -> None:
        self.on_doing: Callable[[], None] = lambda: None
        self._user = user
        self._run = run
        self._blocked = run.tree.blocked()
        self._doings: defaultdict[str, list[_Doing]] = defaultdict(list)
        """A step comes first, and then what it waits for, such as a setup command."""
        self._waits: dict[str, str] = {}
        self._show(run.tree.nodes)

    @property
    def ids(self) -> list[str]:
        return list(self._run.tree.nodes)

    @property
    def doings(self) -> Doings:
        return {id: doing for id in self.ids if any(doing := self._doing(id))}

    def update(self, run: Run) -> None:
        earlier, was_blocked = self._run.tree.nodes, self._blocked
        self._run, self._blocked = run, run.tree.blocked()
        changed = [id for id, node in run.tree.nodes.items() if node is not earlier.get(id)]
        self._show([*changed, *sorted(was_blocked ^ self._blocked)])

    @contextmanager
    def doing(self, ids: Sequence[str], phase: str, text: str) -> Generator[None]:
        doing = _Doing(phase, text)
        for id in ids:
            self._doings[id].append(doing)
        self._show(ids)
        try:
            yield
        finally:
            for id in ids:
                self._doings[id].remove(doing)
            self._show(ids)

    def activity(self, ids: Sequence[str], text: str) -> None:
        for id in ids:
            if self._doings[id] and text.strip():
                self._doings[id][0].text = text[:_KEPT_CHARACTERS]
        self._show(ids)

    def wait(self, ids: Sequence[str], text: str) -> None:
        """For a provider. An empty text ends the wait."""
        self._waits |= dict.fromkeys(ids, text)
        self._show(ids)

    def adopt(self, doings: Doings) -> None:
        """For an onlooker: what the board of the run's owner shows."""
        changed = [id for id in self.ids if doings.get(id, ("", "")) != self._doing(id)]
        for id in changed:
            self._doings[id] = [_Doing(*doings[id])] if id in doings else []
        self._show(changed)

    def _doing(self, id: str) -> tuple[str, str]:
        if wait := self._waits.get(id):
            return "on hold", wait
        doings = self._doings[id]
        return (doings[-1].phase, doings[-1].text) if doings else ("", "")

    def _show(self, ids: Iterable[str]) -> None:
        for node in self._run.nodes(ids):
            state, tone = ("blocked", "bad") if node.id in self._blocked else _state(node)
            title, spend = node.criterion.description, node.usage.brief()
            phase, text = self._doing(node.id)
            progress = Progress(node.id, title, state, tone, text, spend, node.parent, phase)
            self._user.show(self._run.tree.goal, progress)
        self.on_doing()


def _state(node: Node) -> tuple[str, Tone]:
    if node.stage == "working":
        return ("working" if node.attempts == 1 else f"attempt {node.attempts}"), "active"
    if node.stage in ("checking", "split"):
        return node.stage, "active"
    if node.is_unusable:
        return "not used", "waiting"
    if node.verdict is None:
        return "waiting", "waiting"
    if node.stage == "open":
        return ("conflict" if node.conflicted else "to retry"), "doubtful"
    return node.verdict.status, TONES[node.verdict.status]
