"""Runs a failure again before anything rests on it, and tells a flaky result from a real one."""

from collections.abc import Awaitable, Callable, Collection

from .verdicts import CheckResult

RunAgain = Callable[[Collection[str]], Awaitable[CheckResult]]
"""Runs the check again on the same files: these tests alone, or with none named all of it."""

# A command that fails and then holds is taken to hold if it does so this often in a row.
HOLDS_AFTER_A_FAILURE = 3
WHOLE_RUNS_FOR_FLAKY_TESTS = 2


async def steady(first: CheckResult, again: RunAgain, before: CheckResult | None) -> CheckResult:
    """What failed in `before` too is excused, and so is not worth another run."""
    if first.tests and first.tests.failed:
        known = before.tests.failed if before and before.tests else {}
        suspects = first.tests.failed.keys() - known
        alone = (await again(suspects)).tests if suspects else first.tests
        if alone and suspects <= alone.failed.keys():
            return first
        return await _without_flaky_tests(first, again)
    if first.outcome == "held" or (before and before.outcome != "held"):
        return first
    latest = first
    for holds in range(HOLDS_AFTER_A_FAILURE):
        if (latest := await again(())).outcome != "held":
            return latest.but(is_flaky=holds > 0)
    return latest.but(is_flaky=True)


async def _without_flaky_tests(first: CheckResult, again: RunAgain) -> CheckResult:
    """A test that passes alone may still be broken by the others, so all are run together again."""
    assert first.tests
    passed, failed, latest = set(first.tests.passed), set(first.tests.failed), first
    for _ in range(WHOLE_RUNS_FOR_FLAKY_TESTS):
        if (latest := await again(())).tests is None:
            return latest
        assert latest.tests
        passed |= set(latest.tests.passed)
        failed |= set(latest.tests.failed)
        if passed.isdisjoint(latest.tests.failed):
            break
    assert latest.tests
    flaky = passed & failed
    tests = latest.tests.but(
        passed=[id for id in latest.tests.passed if id not in flaky],
        failed={id: text for id, text in latest.tests.failed.items() if id not in flaky},
    )
    return latest.but(tests=tests, flaky_tests=sorted(flaky))
