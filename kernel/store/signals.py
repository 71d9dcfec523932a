"""Messages to the owner of a run or a job. Any process can send them through the store.

They have a stream of their own, so that the owner stays the only writer of its stream.
"""

import asyncio
from typing import get_args

from ..frozen import Frozen
from .aggregates import Aggregate, Event
from .events import EventStore

POLL_SECONDS = 0.2


class CancelRequested(Event):
    TYPE = "cancel.requested"

    reason: str


class HintSent(Event):
    """For the agents of a run."""

    TYPE = "hint.sent"

    text: str
    criterion: str | None


class ResultCollected(Event):
    """A caller has fetched the job's result."""

    TYPE = "result.collected"


class AgentStopRequested(Event):
    """No longer sent, but stored runs have it."""

    TYPE = "agent.stop_requested"


Signal = CancelRequested | HintSent | ResultCollected | AgentStopRequested


class Signals(Frozen):
    cancel_reason: str | None = None
    """That of the first request. None if there was no request."""
    hints: tuple[HintSent, ...] = ()
    is_collected: bool = False


def fold(signals: Signals | None, event: Signal) -> Signals:
    signals = signals or Signals()
    match event:
        case CancelRequested():
            is_first = signals.cancel_reason is None
            return signals.but(cancel_reason=event.reason) if is_first else signals
        case HintSent():
            return signals.but(hints=(*signals.hints, event))
        case ResultCollected():
            return signals.but(is_collected=True)
        case AgentStopRequested():
            return signals


SIGNALS = Aggregate[Signals, Signal]("signal", Signals, get_args(Signal), fold)


async def cancel_reason(store: EventStore, id: str) -> str | None:
    """None if nobody has asked to cancel this run or job."""
    signals = await SIGNALS.find(store, id)
    return signals.cancel_reason if signals else None


async def hints_sent(store: EventStore, id: str) -> tuple[HintSent, ...]:
    signals = await SIGNALS.find(store, id)
    return signals.hints if signals else ()


async def wait_for_cancel(store: EventStore, id: str) -> str:
    """Returns the reason that was given."""
    while (reason := await cancel_reason(store, id)) is None:
        await asyncio.sleep(POLL_SECONDS)
    return reason
