"""How long a call waits for a provider that is down or limited, before its command pauses."""

import asyncio
import math
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from ..settings import Settings
from .faults import Fault
from .resets import describe_time

# In a row, for a provider that names a time, and then another.
MAX_RESETS = 5
_LONGEST_BACK_OFF = 60
# A provider that fails again sooner than this, after serving, is still in the same outage.
_RECOVERY_SECONDS = 10
# The clock of `asyncio.sleep` stands still while a laptop sleeps.
_LOOK_AT_THE_CLOCK_SECONDS = 30


@dataclass
class TimeBudget:
    ends_at: float
    """By `time.monotonic`."""
    _outage: str = ""
    _outage_ends_at: float = 0

    def note(self, outage: str, wait: float) -> None:
        self._outage, self._outage_ends_at = outage, time.monotonic() + wait

    @property
    def recent_outage(self) -> str:
        """What has held the work up within the last two minutes, if anything."""
        return self._outage if time.monotonic() < self._outage_ends_at + 120 else ""


_budget: ContextVar[TimeBudget | None] = ContextVar("time_budget", default=None)


@contextmanager
def time_budget(seconds: float) -> Generator[TimeBudget]:
    """No wait that begins inside, or in a command that is called from inside, ends after it."""
    budget = TimeBudget(time.monotonic() + min(seconds, _seconds_left()))
    token = _budget.set(budget)
    try:
        yield budget
    finally:
        _budget.reset(token)


def _seconds_left() -> float:
    budget = _budget.get()
    return budget.ends_at - time.monotonic() if budget else math.inf


@dataclass(frozen=True)
class Patience:
    back_off: float = Settings.outage_patience
    """Seconds for which an outage of unknown length is tried again."""
    longest_wait: float = Settings.outage_patience
    """Seconds that a reset may lie ahead."""
    show: Callable[[str], None] = lambda _: None
    """Is told of each wait, and given an empty text at its end."""

    @classmethod
    def of(cls, settings: Settings, show: Callable[[str], None]) -> "Patience":
        return cls(settings.outage_patience, settings.timeout, show)


def seconds_to_wait(
    fault: Fault, failures: int, lasted: float, patience: Patience, now: float
) -> float | None:
    """None for a pause. `failures` came in a row, and the first of them `lasted` seconds ago."""
    if not fault.may_pass:
        return None
    wait = min(2 ** (failures - 1), _LONGEST_BACK_OFF)
    if fault.resets_at is not None:
        wait = max(wait, fault.resets_at - now)
        is_worth_it = failures <= MAX_RESETS or lasted + wait <= patience.back_off
    else:
        is_worth_it = not fault.was_retried and lasted + wait <= patience.back_off
    return wait if is_worth_it and wait <= patience.longest_wait else None


class Waiter:
    """Follows the tries of one call."""

    def __init__(self, who: str, patience: Patience) -> None:
        self._who = who
        self._patience = patience
        self._failed_at: list[float] = []
        self._tried_at = time.monotonic()

    def note_progress(self) -> None:
        """The last try was served for a while, so its fault may be a new outage."""
        if time.monotonic() - self._tried_at > _RECOVERY_SECONDS:
            self._failed_at.clear()

    async def wait_out(self, fault: Fault) -> bool:
        """Whether to try again now."""
        if (outage := fault.outage(self._who)) is None:
            return False
        self._failed_at.append(time.monotonic())
        now, lasted = time.time(), self._failed_at[-1] - self._failed_at[0]
        wait = seconds_to_wait(fault, len(self._failed_at), lasted, self._patience, now)
        # The next try must have the time to fail, or the time limit would get the blame.
        for_next_try = 1 + min(self._failed_at[-1] - self._tried_at, 30)
        if wait is not None and wait + for_next_try > _seconds_left():
            wait = None
        if budget := _budget.get():
            budget.note(outage.message, wait or 0)
        if wait is None:
            return False
        self._patience.show(f"Waiting until {describe_time(now + wait, now)}. {outage.message}")
        while (left := now + wait - time.time()) > 0:
            await asyncio.sleep(min(left, _LOOK_AT_THE_CLOCK_SECONDS))
        self._patience.show("")
        self._tried_at = time.monotonic()
        return True
