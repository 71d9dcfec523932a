"""Holds a session's calls to the model to its budget, and records what they cost."""

from collections.abc import Callable, Sequence
from typing import Protocol

from ...kernel.context import Context
from ...kernel.runtimes.budget import Meter, reached_limit, told_to
from ...kernel.runtimes.model import Model, ModelRole, create_model
from ...kernel.runtimes.usage import Usage
from ...kernel.settings import Settings
from .state import ModelAsked, Session


class SessionJournal(Protocol):
    """The journal of any kind of session."""

    @property
    def state(self) -> Session: ...

    async def record(self, *events: ModelAsked) -> None: ...


def meter_of(
    context: Context, journal: SessionJournal, spent: Callable[[], Usage] | None = None
) -> Meter:
    """`spent` gives all that counts against the budget. By default, the session's own calls."""

    async def record(_criteria: Sequence[str], usage: Usage) -> None:
        await journal.record(ModelAsked(usage=usage))

    settings = journal.state.settings(context)
    return Meter(settings, spent or (lambda: journal.state.usage), record, told_to(context.user))


def metered_model(
    context: Context,
    journal: SessionJournal,
    role: ModelRole,
    spent: Callable[[], Usage] | None = None,
) -> Model:
    meter = meter_of(context, journal, spent)
    return meter.metered(create_model(meter.settings, role))


def budget_exhausted_note(settings: Settings, spent: Usage) -> str:
    """Names the whole budget, since a subcommand's message names only the part that it was given.

    Empty if some of the budget is left.
    """
    reached = reached_limit(settings, spent, 0)
    return f"That was the rest of a budget of {reached[0]} ({reached[1]})." if reached else ""
