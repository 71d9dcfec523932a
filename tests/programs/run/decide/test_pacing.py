import pytest

from ouroboros.kernel.runtimes.usage import UNMETERED_CALL, Usage
from ouroboros.kernel.settings import Settings
from ouroboros.programs.run.decide.pacing import has_room_for_another


@pytest.mark.parametrize(
    ("limits", "runtime", "ended", "at_once"),
    [
        ({}, "claude", Usage(), 100),
        ({"max_cost": 5}, "claude", Usage(), 10),
        ({"max_cost": 0.1}, "claude", Usage(), 3),
        ({"max_cost": 0.1}, "command", Usage(), 1000),
        ({}, "claude", Usage.of_call(1, 1, 1) + Usage.of_call(1, 1, 3), 23),
        ({"max_tokens": 1000}, "codex", Usage.of_call(90, 10, None), 9),
        ({"max_cost": 1}, "kiro", UNMETERED_CALL, 1000),
    ],
)
def test_as_many_agents_begin_as_the_budget_is_likely_to_bear(limits, runtime, ended, at_once):
    settings = Settings().with_flags(**limits)
    room = [has_room_for_another(settings, runtime, ended, ended, n) for n in range(1000)]

    assert room == [True] * at_once + [False] * (1000 - at_once)
