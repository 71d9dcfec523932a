"""Turns what the steps do into what the board shows."""

from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from ...kernel.context import User
from .board import Board
from .steps.contract import BaselineStep, CheckStep, Step

# An attempt has none, since its criterion's state says it already.
_PHASES = {
    "baseline": "baseline",
    "write_checks": "drafting",
    "review_check": "reviewing",
    "plan": "planning",
    "discover": "studying",
    "define": "studying",
    "check": "checking",
    "judge": "judging",
    "merge": "merging",
    "keep": "keeping",
}
# Each step is a task of its own. The copies do not know which one they are being prepared for.
_criteria: ContextVar[Sequence[str]] = ContextVar("criteria", default=())


class BoardOnlooker(NamedTuple):
    user: User
    board: Board

    def activity(self, ids: Sequence[str], text: str) -> None:
        self.board.activity(ids, text)

    def warn(self, text: str) -> None:
        self.user.tell(f"Warning: {text}")

    def show_wait(self, ids: Sequence[str], text: str) -> None:
        """A call that names no criterion, such as for the plan, holds up those of its step."""
        self.board.wait(ids or _criteria.get(), text)
        if text:
            self.user.tell(text)

    def show_worker(self, worker: str, activity: str, wait: str = "") -> None:
        """For the step that calls it. With no worker, only a wait is ended."""
        if worker:
            self.board.activity(
                _criteria.get(), ": ".join(filter(None, [f"on {worker}", activity]))
            )
        self.board.wait(_criteria.get(), wait)

    def showing_setup(self, text: str) -> AbstractContextManager[None]:
        return self.board.doing(_criteria.get(), "setup", text)

    @contextmanager
    def showing(self, step: Step) -> Generator[None]:
        _criteria.set(step.criteria)
        check = step.subject.check if isinstance(step, BaselineStep | CheckStep) else None
        text = (check and check.command) or step.ACTIVITY
        with self.board.doing(step.criteria, _PHASES.get(step.kind, ""), text):
            yield
