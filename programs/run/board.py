"""Reports each criterion's progress to the user as the run's state changes."""

from collections.abc import Iterable

from ...kernel.context import Progress, Tone, User
from ...kernel.tree.nodes import Node
from ...kernel.tree.run import Run
from .summary import TONES


class Board:
    def __init__(self, user: User, run: Run) -> None:
        self._user = user
        self._run = run
        self._blocked = run.tree.blocked()
        self.activity(run.tree.nodes, "")

    @property
    def ids(self) -> list[str]:
        return list(self._run.tree.nodes)

    def update(self, run: Run) -> None:
        earlier, was_blocked = self._run.tree.nodes, self._blocked
        self._run, self._blocked = run, run.tree.blocked()
        changed = [id for id, node in run.tree.nodes.items() if node is not earlier.get(id)]
        self.activity([*changed, *sorted(was_blocked ^ self._blocked)], "")

    def activity(self, ids: Iterable[str], text: str) -> None:
        for node in (self._run.tree.nodes[id] for id in ids):
            state, tone = ("blocked", "bad") if node.id in self._blocked else _state(node)
            title, spend = node.criterion.description, node.usage.brief()
            progress = Progress(node.id, title, state, tone, text[:300], spend, node.parent)
            self._user.show(self._run.tree.goal, progress)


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
