"""How many agents a budget can bear at once. What each has cost is known only at its end.

On one machine a few are under way, so a budget is exceeded by a few attempts. Workers may have
slots for hundreds.
"""

from ....kernel.runtimes.usage import Usage
from ....kernel.settings import Settings

# Until an attempt has ended. The default budget then has room for 100.
_GUESS = Usage.of_call(1_000_000, 0, 0.5)


def has_room_for_another(
    settings: Settings, runtime: str, spent: Usage, attempts: Usage, under_way: int
) -> bool:
    """`attempts` is the sum of those that have ended. The runtime `command` reports no cost."""
    if under_way < Settings.jobs or runtime == "command":
        return True
    seen = attempts if attempts.calls else _GUESS
    times = (under_way + 1) / seen.calls
    return (
        spent.known_cost_usd + times * seen.known_cost_usd <= settings.max_cost
        and spent.tokens + times * seen.tokens <= settings.max_tokens
    )
