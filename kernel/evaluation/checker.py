"""Runs checks on commits, as seldom as a trustworthy result allows."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Collection, Hashable
from contextlib import asynccontextmanager

from ..errors import Refused
from ..seed.model import Check
from ..workspace.checkouts import Checkouts
from .luck import steady
from .memory import PassingRuns
from .ports import check_commit
from .verdicts import CheckResult

_BASELINE = object()
# Each test that is asked for gets a result, whatever else fails.
_ALL_TESTS = ("*",)


class Checker:
    """A result with no failure stands for its commit. A failure stands only for its `occasion`.

    So criteria that share a check share its runs, and each new attempt gets a new one.
    """

    def __init__(
        self,
        checkouts: Checkouts,
        timeout: int,
        base: str | None = None,
        passing_runs: PassingRuns | None = None,
    ) -> None:
        """A setup that fails on `base` is an error: no work is to blame, and none could pass."""
        self.checkouts = checkouts
        self.timeout = timeout
        self._base = base
        self._passing_runs = passing_runs
        self._results: dict[tuple[Check, str, Hashable], CheckResult] = {}
        self._recalled: set[tuple[Check, str]] = set()
        self._forgotten: set[tuple[Check, str]] = set()
        self._locks = defaultdict[Check, asyncio.Lock](asyncio.Lock)
        self._turns = _Turns()

    async def baseline(self, check: Check, commit: str, *, is_guard: bool = False) -> CheckResult:
        """On a commit from before the work. A guard's may come from an earlier run."""
        async with self._locks[check]:
            if (key := (check, commit, _BASELINE)) not in self._results:
                recalled = await self._recall(check, commit) if is_guard else None
                self._results[key] = recalled or await self._run(check, commit, None, is_guard)
        return self._results[key]

    def forget_recalled(self, check: Check, commit: str) -> bool:
        """Whether the baseline came from an earlier run. The next one is then a new one."""
        if (check, commit) not in self._recalled - self._forgotten:
            return False
        self._forgotten.add((check, commit))
        self._results.pop((check, commit, _BASELINE), None)
        return True

    async def run(
        self,
        check: Check,
        commit: str,
        occasion: Hashable = None,
        *,
        excused: CheckResult | None = None,
        is_guard: bool = False,
        again: bool = False,
    ) -> CheckResult:
        """With `again`, a result that stands is not enough."""
        occasion = ("again", occasion) if again else occasion
        async with self._locks[check]:
            clean = None if again else self._results.get((check, commit, "clean"))
            if known := self._results.get((check, commit, occasion), clean):
                return known
            result = await self._run(check, commit, excused, is_guard, is_work=True)
            self._results[check, commit, occasion] = result
            if not result.is_clean:
                self._results.pop((check, commit, "clean"), None)
            return result

    async def run_tests(self, check: Check, commit: str, ids: tuple[str, ...]) -> CheckResult:
        """Only these, where the runner allows it."""
        async with self._locks[check]:
            if (key := (check, commit, ids)) not in self._results:
                self._results[key] = await self._run_once(check, commit, ids)
        return self._results[key]

    async def _run_once(self, check: Check, commit: str, ids: Collection[str]) -> CheckResult:
        async with self._turns.beside_others():
            return await check_commit(self.checkouts, check, commit, self.timeout, ids)

    async def _recall(self, check: Check, commit: str) -> CheckResult | None:
        if self._passing_runs is None or (check, commit) in self._recalled:
            return None
        if recalled := await self._passing_runs.recall(check, commit):
            self._recalled.add((check, commit))
        return recalled

    async def _run(
        self,
        check: Check,
        commit: str,
        excused: CheckResult | None,
        is_guard: bool,
        is_work: bool = False,
    ) -> CheckResult:
        async def run_again(ids: Collection[str]) -> CheckResult:
            # Work is not blamed for what another check's load may have caused.
            async with self._turns.alone() if is_work else self._turns.beside_others():
                result = await check_commit(self.checkouts, check, commit, self.timeout, ids)
            return result if ids else await completed(result)

        async def completed(result: CheckResult) -> CheckResult:
            """A failure that may be excused must not hide the tests after it, as `-x` would."""
            tests, may_be_excused = result.tests, excused is not None or not is_work
            if may_be_excused and tests and tests.has_stopped_early and "pytest" in tests.runners:
                whole = await self._run_once(check, commit, _ALL_TESTS)
                return result.but(tests=whole.tests or tests)
            return result

        result = await completed(await self._run_once(check, commit, ()))
        if result.setup_failed and commit == self._base:
            hint = "Mend it, give another with --setup, or pass `--setup none`."
            raise Refused(f"Before any work, {result.problem}.", hint)
        # No pass rests on a guard that hung before the work, so it need not hang twice.
        is_final = result.setup_failed or (is_guard and result.timed_out and not is_work)
        if check.command and not is_final and not result.command_held:
            result = await steady(result, run_again, excused)
        if result.is_clean:
            self._results[check, commit, "clean"] = result
            if is_guard and self._passing_runs:
                await self._passing_runs.remember(check, commit, result)
        return result


class _Turns:
    """Lets checks run side by side, until one has to run alone."""

    def __init__(self) -> None:
        self._entry = asyncio.Lock()
        self._running = 0
        self._idle = asyncio.Event()
        self._idle.set()

    @asynccontextmanager
    async def beside_others(self) -> AsyncGenerator[None]:
        async with self._entry:
            self._running += 1
            self._idle.clear()
        try:
            yield
        finally:
            self._running -= 1
            if not self._running:
                self._idle.set()

    @asynccontextmanager
    async def alone(self) -> AsyncGenerator[None]:
        async with self._entry:
            await self._idle.wait()
            yield
