"""The main loop: asks what is next, has it done, and records what came of it.

Steps write no events. A model's cost and a copy's setup are the exceptions: they reach the
`Recorder` while their step is under way, so that they outlast a crash.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from ...kernel.errors import EXIT_PAUSED, OuroborosError
from ...kernel.process.tasks import end_tasks
from ...kernel.runtimes.budget import Meter, OverBudget
from ...kernel.runtimes.usage import Usage
from ...kernel.store.signals import POLL_SECONDS, HintSent
from ...kernel.tree.events import RunSteered
from ...kernel.tree.run import Run
from .decide.decision import Decision, Record
from .decide.next_step import finishes_paid_work, next_step
from .decide.pacing import has_room_for_another
from .decide.results import at_end, at_start
from .recorder import Recorder
from .steps.contract import AttemptResult, AttemptStep, DiscoverStep, Step, StepResult


class Paused(OuroborosError):
    exit_code = EXIT_PAUSED


class Engine:
    def __init__(
        self,
        recorder: Recorder,
        perform: Callable[[Step], Awaitable[StepResult]],
        meter: Meter,
        hints_sent: Callable[[], Awaitable[Sequence[HintSent]]],
    ) -> None:
        self._hints_sent = hints_sent
        self._recorder = recorder
        self._perform = perform
        self._meter = meter
        self._active: dict[asyncio.Future[StepResult], Step] = {}
        self._broken: list[Step] = []
        """They count as active, so that they are not begun again."""
        self._pause: OuroborosError | None = None
        self._reasons: list[str] = []
        self._attempts = Usage()
        """Of those that this process has seen end."""

    def take_up(self, step: AttemptStep) -> None:
        """An attempt that an earlier process began, and whose start is recorded."""
        self._meter.take_up()
        self._active[asyncio.ensure_future(self._perform(step))] = step

    async def drive(self, until: Callable[[Run], bool] = lambda _: False) -> None:
        """Raises what pauses the run, once the work that is paid for has been seen through."""
        try:
            await self._take_hints()
            while True:
                while not until(self._recorder.run) and (decision := self._decide()):
                    await self._begin(decision)
                if not self._active:
                    break
                done, _ = await asyncio.wait(
                    self._active, timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                if not done or any(_calls_agent(self._active[task]) for task in done):
                    await self._take_hints()
                for task in [task for task in self._active if task in done]:
                    await self._finish(task)
        finally:
            await end_tasks(self._active)
        if self._pause:
            raise self._pause

    async def _take_hints(self) -> None:
        new = (await self._hints_sent())[len(self._recorder.run.hints) :]
        await self._recorder.record(*(RunSteered(**dict(hint)) for hint in new))

    def _decide(self) -> Decision | None:
        run = self._recorder.run
        decision = next_step(run, [*self._active.values(), *self._broken])
        is_held_back = decision and self._pause and not finishes_paid_work(run, decision)
        return None if is_held_back or self._must_wait_for_costs(decision) else decision

    def _must_wait_for_costs(self, decision: Decision | None) -> bool:
        run = self._recorder.run
        if not (run.options.on_workers and _calls_agent(decision)):
            return False
        under_way = sum(map(_calls_agent, self._active.values()))
        return not has_room_for_another(
            self._meter.settings, run.options.runtime, run.usage, self._attempts, under_way
        )

    async def _begin(self, decision: Decision) -> None:
        if isinstance(decision, Record):
            return await self._record(decision)
        if _calls_agent(decision):
            try:
                self._meter.reserve()
            except OverBudget as error:
                self._pause = error
                return None
        await self._recorder.record(*at_start(self._recorder.run, decision))
        self._active[asyncio.ensure_future(self._perform(decision))] = decision
        return None

    async def _finish(self, task: asyncio.Future[StepResult]) -> None:
        step = self._active.pop(task)
        try:
            result = task.result()
        except OuroborosError as error:
            self._broken.append(step)
            self._pause = self._pause or error
        else:
            await self._record(at_end(self._recorder.run, step, result))
            if isinstance(result, AttemptResult):
                self._attempts += result.usage
        if _calls_agent(step):
            self._meter.release()

    async def _record(self, record: Record) -> None:
        await self._recorder.record(*record.events)
        if record.pause and record.pause not in self._reasons:
            # A resume takes each of them as told, so none may be dropped.
            self._reasons.append(record.pause)
            if self._pause is None or isinstance(self._pause, Paused):
                self._pause = Paused("\n".join(self._reasons))


def _calls_agent(step: Decision | None) -> bool:
    """A step that asks a model reserves each of its calls itself, through a metered model."""
    return isinstance(step, AttemptStep | DiscoverStep)
