"""Has workers run checks, and runs those here that `placing.py` does not leave to them."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from typing import TypeVar

from ....kernel.errors import Refused
from ....kernel.evaluation.evidence import why_it_cannot_start
from ....kernel.evaluation.verdicts import Checked, CheckResult, Rules, Subject
from ....kernel.redaction import redact_data, redact_prompt
from ....kernel.seed.model import Check, Criterion
from ....kernel.text import one_line
from ....kernel.workspace.copies import Copies
from ..steps.worker import Worker
from .dispatch import Dispatcher, WorkerError
from .messages import BaselineTask, Examined, ExamineTask
from .placing import clears, is_partial_pass, sees_more, why_it_stays

T = TypeVar("T")


class RemoteChecks:
    def __init__(self, dispatcher: Dispatcher, here: Worker, copies: Copies, at_once: int) -> None:
        """`at_once` bounds the checks on this machine, which has fewer slots than the workers."""
        self._dispatcher = dispatcher
        self._here = here
        self._copies = copies
        self._room_here = asyncio.Semaphore(at_once)
        self._baselines: dict[Check, CheckResult] = {}
        self._locks = defaultdict[Check, asyncio.Lock](asyncio.Lock)
        self._held_on: dict[Check, str] = {}
        """A worker on which it held before the work."""
        self._seen_before = defaultdict[Check, set[bool]](set)
        """Whether it held before the work, in each run of it."""
        self._needing_this_machine: set[Check] = set()
        self._is_set_up_here = True
        """Until the project's setup is seen to fail on this machine."""
        self._said: set[str] = set()

    async def baseline(self, check: Check, *, is_guard: bool) -> CheckResult:
        async with self._locks[check]:
            if check not in self._baselines:
                self._baselines[check] = await self._baseline(check, is_guard)
        return self._baselines[check]

    async def examine(
        self, subject: Subject, rules: Rules, commit: str, occasion: Hashable, *, again: bool
    ) -> Checked:
        check = subject.check
        assert check
        examine_here = partial(self._here.examiner.examine, subject, rules, commit, occasion)
        if await self._must_stay(check, commit):
            return await self._run_here(partial(examine_here, again=again))
        there, skipped = await self._examine_there(subject, rules, commit, occasion, again)
        if there.result.outcome == "held":
            if not await self._may_have_missed_a_failure(subject, there, skipped):
                return there
            return await self._try_here(partial(examine_here, again=again)) or there
        if there.result.is_flaky:
            return there
        # It must hold twice, or a check that holds by luck would have one more chance.
        here = await self._try_here(partial(examine_here, again=True))
        if not (here and clears(here, there)):
            return there
        self._keep_here(check)
        return here

    async def _baseline(self, check: Check, is_guard: bool) -> CheckResult:
        if await self._must_stay(check, self._here.base):
            return await self._run_here(partial(self._baseline_here, check, is_guard))
        reply = await self._dispatcher.ask(BaselineTask(check=check, is_guard=is_guard))
        there = reply.result
        assert isinstance(there, CheckResult)
        self._note_baseline(check, there.outcome, there.is_flaky, reply.worker)
        if there.outcome == "held" or there.is_flaky or not is_guard:
            return there
        # A guard that fails before the work is dropped or excused.
        here = await self._try_here(partial(self._baseline_here, check, is_guard))
        if here is None or why_it_cannot_start(here):
            return there
        if here.outcome == "held" or why_it_cannot_start(there):
            self._keep_here(check)
        return here

    async def _may_have_missed_a_failure(
        self, subject: Subject, there: Checked, skipped: tuple[str, ...]
    ) -> bool:
        assert subject.check
        if not is_partial_pass(subject, there, skipped, lacks_files=bool(self._copies.lent)):
            return False
        before = await self._try_here(partial(self._baseline_here, subject.check, subject.is_guard))
        return before is not None and sees_more(before, there, skipped)

    async def _baseline_here(self, check: Check, is_guard: bool) -> CheckResult:
        return await self._here.checker.baseline(check, self._here.base, is_guard=is_guard)

    async def _run_here(self, run: Callable[[], Awaitable[T]]) -> T:
        async with self._room_here:
            result = await run()
        await self._dispatcher.recorder.add_environment(self._copies.environment)
        return result

    async def _try_here(self, run: Callable[[], Awaitable[T]]) -> T | None:
        """None if the project cannot be set up here, which a run on workers does not need."""
        try:
            return await self._run_here(run) if self._is_set_up_here else None
        except Refused as refusal:
            self._is_set_up_here = False
            self._say(f"The workers' results stand unconfirmed. Here: {refusal.message}")
            return None

    async def _examine_there(
        self, subject: Subject, rules: Rules, commit: str, occasion: Hashable, again: bool
    ) -> tuple[Checked, tuple[str, ...]]:
        """With the tests that were skipped."""
        check, stand_in = subject.check, await self._dispatcher.send(commit)
        assert check
        task = ExamineTask(
            subject=_without_words(subject).but(is_flaky=subject.is_flaky or self._varies(check)),
            rules=rules.but(told=redact_prompt(rules.told)),
            commit=stand_in,
            occasion=repr(occasion),
            again=again,
        )
        reply = await self._dispatcher.ask(task, [stand_in])
        assert isinstance(reply.result, Examined)
        checked, before = reply.result.checked, reply.result.checked.before
        assert before
        self._note_baseline(check, before.outcome, before.is_flaky, reply.worker)
        is_red = before.outcome != "held" and not before.is_flaky
        if subject.is_guard and is_red and check in self._held_on:
            # Its failures would be excused as old ones, and so hide whatever the work broke.
            raise WorkerError(
                f"Before any work, {_named(check)} holds on worker "
                f"{self._held_on[check]}, but not on {reply.worker}.",
                "Give all workers the same tools and services, and resume.",
            )
        if not (subject.is_guard or checked.doubt) and self._varies(check):
            checked = checked.but(doubt="before the work it both held and failed, on the workers")
        return checked.but(commit=commit), reply.result.skipped

    def _note_baseline(self, check: Check, outcome: str, is_flaky: bool, worker: str) -> None:
        self._seen_before[check] |= {True, False} if is_flaky else {outcome == "held"}
        if outcome == "held" and not is_flaky:
            self._held_on.setdefault(check, worker)

    def _varies(self, check: Check) -> bool:
        """Each worker sees only its own runs, so luck can look like proof to it."""
        return len(self._seen_before[check]) > 1

    async def _must_stay(self, check: Check, commit: str) -> bool:
        withheld = (await self._dispatcher.stand_ins.of(commit)).withheld
        if reason := why_it_stays(check, {*withheld, *self._copies.lent_secrets}):
            self._say(reason)
        return bool(reason) or check in self._needing_this_machine

    def _keep_here(self, check: Check) -> None:
        self._needing_this_machine.add(check)
        self._say(f"Workers lack something that {_named(check)} needs, so it runs here.")

    def _say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._dispatcher.onlooker.user.tell(text)


def _named(check: Check) -> str:
    return f"`{one_line(check.command, 80)}`" if check.command else "a check"


def _without_words(subject: Subject) -> Subject:
    """No check depends on what the user or a judge wrote, which may hold a secret."""
    own = {name: getattr(subject, name) for name in Subject.model_fields}
    criterion = Criterion.model_validate(redact_data(subject.criterion.to_json()))
    baseline = subject.baseline and subject.baseline.but(approval=None)
    return Subject(**own).but(criterion=criterion, baseline=baseline, judgement=None)
