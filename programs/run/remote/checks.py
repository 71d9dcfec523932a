"""Has workers run checks, unless what they lack could change the result. Those run here."""

import asyncio
import json
import re
from collections import defaultdict
from collections.abc import Hashable

from ....kernel.evaluation.plugin_commands import plugin_words
from ....kernel.evaluation.verdicts import Checked, CheckResult, Rules, Subject
from ....kernel.redaction import redact_data, redact_prompt
from ....kernel.seed.model import Check, Criterion
from ....kernel.text import listed, one_line
from ....kernel.workspace.copies import Copies
from ..steps.worker import Worker
from .dispatch import Dispatcher, WorkerError
from .messages import LARGEST_MESSAGE, BaselineTask, ExamineTask

# A worker has neither the user's history and index, nor the project's neighbours.
_LOOKS_BEYOND_THE_FILES = re.compile(r"(?<![\w./-])(git\s|\.\./)")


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
        self._said: set[str] = set()

    async def baseline(self, check: Check, *, is_guard: bool) -> CheckResult:
        async with self._locks[check]:
            if check not in self._baselines:
                self._baselines[check] = await self._baseline(check, is_guard)
        return self._baselines[check]

    async def examine(
        self, subject: Subject, rules: Rules, commit: str, occasion: Hashable, *, again: bool
    ) -> Checked:
        async def here() -> Checked:
            async with self._room_here:
                examiner = self._here.examiner
                checked = await examiner.examine(subject, rules, commit, occasion, again=again)
            await self._dispatcher.recorder.add_environment(self._copies.environment)
            return checked

        assert subject.check
        if await self._must_stay(subject.check, commit):
            return await here()
        there = await self._examine_there(subject, rules, commit, occasion, again)
        has_held = there.result.outcome == "held"
        if (has_held and not there.is_excused) or not self._lacks_lent_files():
            return there
        checked = await here()
        return checked if has_held or checked.result.outcome == "held" else there

    async def _baseline(self, check: Check, is_guard: bool) -> CheckResult:
        here = self._here
        if not await self._must_stay(check, here.base):
            reply = await self._dispatcher.ask(BaselineTask(check=check, is_guard=is_guard))
            result = reply.result
            assert isinstance(result, CheckResult)
            self._note_baseline(check, result.outcome, result.is_flaky, reply.worker)
            if result.outcome == "held" or not is_guard or not self._lacks_lent_files():
                return result
        async with self._room_here:
            result = await here.checker.baseline(check, here.base, is_guard=is_guard)
        await self._dispatcher.recorder.add_environment(self._copies.environment)
        return result

    async def _examine_there(
        self, subject: Subject, rules: Rules, commit: str, occasion: Hashable, again: bool
    ) -> Checked:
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
        checked = reply.result
        assert isinstance(checked, Checked) and checked.before
        before = checked.before
        self._note_baseline(check, before.outcome, before.is_flaky, reply.worker)
        is_red = before.outcome != "held" and not before.is_flaky
        if subject.is_guard and is_red and check in self._held_on:
            # Its failures would be excused as old ones, and so hide whatever the work broke.
            raise WorkerError(
                f"Before any work, `{one_line(check.command or '', 80)}` holds on worker "
                f"{self._held_on[check]}, but not on {reply.worker}.",
                "Give all workers the same tools and services, and resume.",
            )
        if not (subject.is_guard or checked.doubt) and self._varies(check):
            checked = checked.but(doubt="before the work it both held and failed, on the workers")
        return checked.but(commit=commit)

    def _note_baseline(self, check: Check, outcome: str, is_flaky: bool, worker: str) -> None:
        self._seen_before[check] |= {True, False} if is_flaky else {outcome == "held"}
        if outcome == "held" and not is_flaky:
            self._held_on.setdefault(check, worker)

    def _varies(self, check: Check) -> bool:
        """Each worker sees only its own runs, so luck can look like proof to it."""
        return len(self._seen_before[check]) > 1

    async def _must_stay(self, check: Check, commit: str) -> bool:
        if plugin_words(check):
            self._say("Plugins check the work here, since their grants are yours.")
            return True
        withheld = (await self._dispatcher.stand_ins.of(commit)).withheld
        if secrets := sorted({*withheld, *self._copies.lent_secrets}):
            names = listed(map(one_line, secrets))
            self._say(f"Checks run here, since what looks like a secret stays here: {names}.")
            return True
        if _LOOKS_BEYOND_THE_FILES.search(check.command or ""):
            self._say(
                "A check that calls git or names `../` runs here, where it finds all of yours."
            )
            return True
        fields = check.to_json()
        if redact_data(fields) != fields or len(json.dumps(fields)) > LARGEST_MESSAGE:
            self._say("A check that holds a secret, or a megabyte of files, runs here.")
            return True
        return False

    def _lacks_lent_files(self) -> bool:
        if lent := self._copies.lent:
            names = listed(map(one_line, lent))
            self._say(f"A check that fails on a worker is run here too, with your {names}.")
        return bool(lent)

    def _say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._dispatcher.onlooker.user.tell(text)


def _without_words(subject: Subject) -> Subject:
    """No check depends on what the user or a judge wrote, which may hold a secret."""
    own = {name: getattr(subject, name) for name in Subject.model_fields}
    criterion = Criterion.model_validate(redact_data(subject.criterion.to_json()))
    baseline = subject.baseline and subject.baseline.but(approval=None)
    return Subject(**own).but(criterion=criterion, baseline=baseline, judgement=None)
