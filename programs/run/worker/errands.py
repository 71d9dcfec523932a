"""One job on a worker: fetches its commits, does its task, and sends what came of it."""

import asyncio
import json
import os
import time
from collections.abc import Coroutine, Generator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from pydantic import ValidationError

from ....kernel.context import User
from ....kernel.errors import Refused, explained
from ....kernel.evaluation.verdicts import CheckResult
from ....kernel.files import remove_tree
from ....kernel.process.tasks import end_tasks
from ....kernel.redaction import Certainty, redact_data, redact_text
from ....kernel.runtimes.budget import Meter
from ....kernel.runtimes.usage import UNMETERED_CALL, Usage
from ....kernel.text import one_line
from ....kernel.workspace.exchange import ExchangeError, commit_name
from ..remote import messages
from ..remote.live_logs import LogSource
from ..remote.messages import Answer, Examined, Order, Progress, Reply, TaskResult
from ..steps.attempt import attempt
from ..steps.contract import AttemptResult, AttemptStep, DiscoverStep, Outage
from ..steps.study import discover
from ..steps.worker import Worker
from .sites import Site, Sites

# For a reply that is paid for, while the work remote is down.
_SENDING_SECONDS = 600
# The copies do not know which job they are being prepared for.
_current: ContextVar["Errand"] = ContextVar("errand")


class Errand:
    def __init__(
        self, sites: Sites, worker: str, user: User, id: str, payload: dict[str, Any]
    ) -> None:
        self._sites, self._worker, self._user = sites, worker, user
        self._id, self._payload = id, payload
        self._logs = sites.folder / "logs" / os.urandom(6).hex()
        self._log = LogSource(self._logs)
        self._activity = self._setup = self._wait = ""
        self._warnings: list[str] = []
        self._spent = Usage()

    def activity(self, ids: Sequence[str], text: str) -> None:
        self._activity = text if text.strip() else self._activity

    def warn(self, text: str) -> None:
        self._warnings.append(redact_text(text))

    def progress(self) -> dict[str, Any]:
        activity = one_line(redact_text((self._setup or self._activity)[:4000]), 200)
        wait, log = redact_text(self._wait), self._log.lately()
        return Progress(worker=self._worker, activity=activity, wait=wait, log=log).to_json()

    async def reply(self) -> dict[str, Any]:
        _current.set(self)
        begun, outcome = time.monotonic(), "done"
        try:
            answer = await self._answer()
        except asyncio.CancelledError:
            answer, outcome = self._without_result(None), "stopped"
        except Exception as error:
            known = explained(error)
            outcome = one_line(redact_text(known.message), 300)
            answer = self._without_result((redact_text(known.message), redact_text(known.hint)))
        finally:
            remove_tree(self._logs)
        self._user.tell(f"{one_line(self._id)} ({time.monotonic() - begun:.1f} s): {outcome}")
        return answer.to_json()

    async def _answer(self) -> Answer:
        try:
            order = Order.model_validate(self._payload)
        except ValidationError:
            hint = "Install the same build of Ouroboros on both sides."
            raise Refused("This worker cannot read the job.", hint) from None
        async with self._sites.use(order.run) as site:
            site.copies.show_setup_by(_showing_setup)
            await site.exchange.fetch(*map(commit_name, order.commits))
            result = await _perform(order.task, site, self._worker_for(order, site))
            reply = Reply(
                worker=self._worker,
                result=result,
                environment=site.environment,
                warnings=tuple(self._warnings),
                log=self._log.whole(),
            )
            text = json.dumps(reply.to_json())
            if isinstance(result, Examined | CheckResult) and len(text) < messages.LARGEST_MESSAGE:
                return Answer(reply=reply)
            await _despite_a_stop(self._send(site, text, _commit_in(result) or order.run.base))
        return Answer()

    def _worker_for(self, order: Order, site: Site) -> Worker:
        async def record(_criteria: Sequence[str], usage: Usage) -> None:
            self._spent += usage

        def show_wait(_criteria: Sequence[str], text: str) -> None:
            self._wait = text

        self._logs.parent.mkdir(exist_ok=True)
        meter = Meter(site.equipment.services.settings, lambda: order.spent, record, show_wait)
        meter.take_up()
        return site.equipment.worker(self._logs, meter, self)

    async def _send(self, site: Site, reply: str, commit: str) -> None:
        repository, deadline = site.equipment.trees.repository, time.monotonic() + _SENDING_SECONDS
        tree = await repository.tree_id(commit)
        carrier = await repository.git.line("commit-tree", "-p", commit, tree, stdin=reply.encode())
        refs = {commit_name(commit): commit, messages.reply_name(self._id): carrier}
        while True:
            try:
                return await site.exchange.send(refs)
            except ExchangeError as error:
                if time.monotonic() > deadline:
                    raise
                self._wait = error.message
                await asyncio.sleep(5)

    def _without_result(self, error: tuple[str, str] | None) -> Answer:
        """An agent that was cut off has cost something that nobody reported."""
        spent = self._spent + UNMETERED_CALL if self._log.has_begun else Usage()
        reply = Reply(worker=self._worker, error=error, spent=spent, log=self._log.lately())
        return Answer(reply=reply)

    @contextmanager
    def showing_setup(self, text: str) -> Generator[None]:
        before, self._setup = self._setup, text
        try:
            yield
        finally:
            self._setup = before


def _showing_setup(text: str) -> AbstractContextManager[None]:
    return _current.get().showing_setup(text)


async def _perform(task: messages.Task, site: Site, worker: Worker) -> TaskResult:
    match task:
        case AttemptStep():
            return await attempt(task, worker)
        case DiscoverStep():
            return await discover(task, worker)
        case messages.BaselineTask():
            check = site.redirected(task.check)
            result = await worker.checker.baseline(check, worker.base, is_guard=task.is_guard)
            return CheckResult.model_validate(redact_data(result.to_json(), Certainty.CERTAIN))
        case messages.ExamineTask():
            examined = await _examine(task, site, worker)
            return Examined.model_validate(redact_data(examined.to_json(), Certainty.CERTAIN))
        case messages.LocksTask():
            commit = await worker.with_fresh_locks(task.commit, task.parent, "Work", task.protected)
            return messages.LockedCommit(with_fresh_locks=commit)


async def _examine(task: messages.ExamineTask, site: Site, worker: Worker) -> Examined:
    assert task.subject.check
    check, checker = site.redirected(task.subject.check), worker.checker
    checked = await worker.examiner.examine(
        task.subject.but(check=check), task.rules, task.commit, task.occasion, again=task.again
    )
    # The checker has both results at hand.
    before = await checker.baseline(check, worker.base, is_guard=task.subject.is_guard)
    after = await checker.run(check, task.commit, task.occasion)
    skipped = {id for each in (before, after) if each.tests for id in each.tests.skipped}
    return Examined(checked=checked, skipped=tuple(sorted(skipped)))


def _commit_in(result: TaskResult) -> str | None:
    if isinstance(result, AttemptResult | Outage):
        return result.work and result.work.commit
    return result.with_fresh_locks if isinstance(result, messages.LockedCommit) else None


async def _despite_a_stop(sending: Coroutine[None, None, None]) -> None:
    task = asyncio.create_task(sending)
    with suppress(asyncio.CancelledError):
        await asyncio.wait([task])
    await asyncio.wait([task], timeout=messages.SENDING_ONCE_STOPPED_SECONDS)
    await end_tasks([task])
    task.result()
