"""One budget over all calls to agents and models, checked just before each."""

from collections.abc import Awaitable, Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..context import User
from ..errors import EXIT_PAUSED, OuroborosError
from ..settings import Settings
from .contract import Backend, Turn
from .model import Model
from .patience import Patience
from .usage import Usage


class OverBudget(OuroborosError):
    exit_code = EXIT_PAUSED


def reached_limit(settings: Settings, spent: Usage, calls_under_way: int) -> tuple[str, str] | None:
    """The limit, and the flag that raises it. What a call under way will cost is not known yet."""
    if spent.calls + calls_under_way >= settings.max_calls:
        return f"{settings.max_calls:,} calls", "--max-calls"
    if spent.tokens >= settings.max_tokens:
        return f"{settings.max_tokens:,} tokens", "--max-tokens"
    if spent.known_cost_usd >= settings.max_cost:
        return f"${settings.max_cost:g}", "--max-cost"
    return None


@dataclass
class Meter:
    settings: Settings
    spent: Callable[[], Usage]
    record: Callable[[Sequence[str], Usage], Awaitable[object]]
    """Stores what a call to a model cost, and for which criteria."""
    show_wait: Callable[[Sequence[str], str], None] = lambda _criteria, _text: None
    """Is told when a call waits for its provider, and given an empty text afterwards."""
    _under_way: int = 0

    def reserve(self) -> None:
        """Count a call as under way, until its usage has been recorded."""
        if reached := reached_limit(self.settings, self.spent(), self._under_way):
            limit, flag = reached
            raise OverBudget(f"The budget of {limit} is used up.", f"Go on with a higher {flag}.")
        self._under_way += 1

    def take_up(self) -> None:
        """Count a call that another process has begun, whatever is left of the budget."""
        self._under_way += 1

    def allows_retry(self, unrecorded: Usage) -> bool:
        """Of a call that is under way, and has spent `unrecorded` on its tries so far."""
        return not reached_limit(self.settings, self.spent() + unrecorded, self._under_way - 1)

    def release(self) -> None:
        self._under_way -= 1

    @contextmanager
    def spending(self) -> Generator[None]:
        self.reserve()
        try:
            yield
        finally:
            self.release()

    def patience(self, criteria: Sequence[str] = ()) -> Patience:
        return Patience.of(self.settings, partial(self.show_wait, criteria))

    def metered(self, model: Model, criteria: Sequence[str] = ()) -> Model:
        backend = _Metered(model.backend.name, model.backend, self, criteria)
        return Model(backend, self.patience(criteria), self.settings.judge_part_size)


def told_to(user: User) -> Callable[[Sequence[str], str], None]:
    """A `show_wait` that gives each wait a line."""
    return lambda _criteria, text: user.tell(text) if text else None


@dataclass
class _Metered:
    name: str
    backend: Backend
    meter: Meter
    criteria: Sequence[str]

    async def answer(self, prompt: str, schema: Mapping[str, Any]) -> Turn:
        with self.meter.spending():
            turn = await self.backend.answer(prompt, schema)
            await self.meter.record(self.criteria, turn.usage)
        return turn
