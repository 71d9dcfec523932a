"""Has a worker's agent do an attempt or a study, and sees to it that none is paid for twice.

A job's id follows from the run's events. So after a resume the same job is asked for, and Temporal
answers with the one that it has.
"""

import asyncio
import hashlib
from collections import Counter
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from ....kernel.cluster.jobs import LOOK_SECONDS, Ended, Job
from ....kernel.cluster.roll_call import NoWorker
from ....kernel.errors import OuroborosError
from ....kernel.redaction import Certainty, redact_data, redact_text
from ....kernel.runtimes.usage import UNMETERED_CALL, Usage
from ....kernel.text import listed, one_line
from ....kernel.tree.events import AttemptAbandoned, AttemptTaken
from ....kernel.tree.nodes import Work
from ....kernel.workspace.exchange import commit_name
from ..agent_logs import unused_log
from ..steps.contract import AttemptResult, AttemptStep, DiscoverResult, DiscoverStep, Outage
from ..steps.worker import Worker
from .dispatch import MOST_LOSSES, Dispatcher, WorkerError
from .live_logs import LogCopy
from .messages import SENDING_ONCE_STOPPED_SECONDS, Answer, PaidTask, Progress, Reply, reply_name

_Step = TypeVar("_Step", AttemptStep, DiscoverStep)
# A worker that the server has given up on may be sending its reply just then. It hears of that
# with its next heartbeat.
_GRACES_SECONDS = (1, SENDING_ONCE_STOPPED_SECONDS)
_WORDS = ("situation", "definition", "gates", "message")


class _NoResult(NamedTuple):
    spent: Usage
    error: OuroborosError | None = None
    """With none, the step is simply done again."""

    @property
    def reason(self) -> str:
        return f"{self.error.message} {self.error.hint}".strip() if self.error else ""


class RemoteAgents:
    def __init__(self, dispatcher: Dispatcher, here: Worker, on_remote: Collection[str]) -> None:
        """`on_remote` are the names that the work remote had when the run was resumed."""
        self._dispatcher = dispatcher
        self._recorder = dispatcher.recorder
        self._here = here
        self._on_remote = on_remote
        self._losses = Counter[tuple[str, ...]]()

    async def attempt(self, step: AttemptStep) -> AttemptResult | Outage:
        async def cut_off(spent: Usage) -> None:
            event = AttemptAbandoned(criteria=step.criteria, usage=spent, cause="It was cut off")
            await self._recorder.record(event)

        name = f"attempt-{step.number}"
        job, log = self._dispatcher.job(name), self._here.agent.logs / f"{name}.log"
        async with self._stopping(job, cut_off):
            earlier, commits = await self._sent(step.commit, step.earlier_work)
            # As protected paths, the agent is told to leave them, and may move nothing into them.
            always = (*step.protection.always, *await self._withheld(step.commit))
            protection = step.protection.but(always=always)
            task = _redacted(step).but(
                commit=commits[0], earlier_work=earlier, protection=protection
            )
            found = await self._call(job, task, commits, log)
        if isinstance(found, _NoResult):
            cause = "" if found.error else "Its worker was lost"
            return Outage(reason=found.reason, usage=found.spent, cause=cause)
        result = found.result
        if isinstance(result, Outage):
            work = result.work and await self._received(step, result.work)
            return result.but(reason=f"On worker {found.worker}: {result.reason}", work=work)
        assert isinstance(result, AttemptResult)
        work = await self._received(step, result.work)
        theirs, ours = result.work.commit[:12], work.commit[:12]
        phases = {name: text.replace(theirs, ours) for name, text in result.phases.items()}
        return result.but(work=work, phases=phases)

    async def discover(self, step: DiscoverStep) -> DiscoverResult:
        async def record(spent: Usage) -> None:
            await self._recorder.record_usage(step.criteria, spent)

        failed, commits = await self._sent(step.commit, step.failed_work)
        task = _redacted(step).but(commit=commits[0], failed_work=failed)
        while True:
            job = self._dispatcher.job(self._study_name(step))
            log = unused_log(self._here.agent.logs, step.log_name)
            async with self._stopping(job, record):
                found = await self._call(job, task, commits, log)
            if isinstance(found, Reply):
                assert isinstance(found.result, DiscoverResult)
                return found.result
            # Even if nothing was spent, since the next job's id follows from this record.
            await record(found.spent)
            if found.error:
                raise found.error

    def _study_name(self, step: DiscoverStep) -> str:
        """No event marks a study's start, but one is recorded for its criteria at each end."""
        nodes = self._recorder.run.nodes(step.criteria)
        about = repr([(node.id, node.attempts, node.charges) for node in nodes])
        return f"study-{hashlib.sha256(about.encode()).hexdigest()[:12]}"

    @asynccontextmanager
    async def _stopping(
        self, job: Job, record: Callable[[Usage], Awaitable[None]]
    ) -> AsyncGenerator[None]:
        """If the run is interrupted, the job is stopped, and what it has cost is recorded."""
        try:
            yield
        except asyncio.CancelledError:
            # The machine that has taken the run over is waiting for this very job.
            is_ours = not (self._is_done(job) or self._recorder.is_taken_over)
            if is_ours and (spent := await _spent_until_stopped(job)) is not None:
                await record(spent)
            raise

    def _is_done(self, job: Job) -> bool:
        """The server may no longer know."""
        return reply_name(job.id) in self._on_remote

    async def _call(
        self, job: Job, task: PaidTask, commits: Sequence[str], log: Path
    ) -> Reply | _NoResult:
        dispatcher, copy = self._dispatcher, LogCopy(log, task.criteria)

        async def show(content: object) -> None:
            progress = Progress.model_validate(content)
            copy.take(progress.log)
            await self._note_worker(task, progress.worker)
            dispatcher.onlooker.show_worker(progress.worker, progress.activity, progress.wait)

        ended, error = Ended(Answer().to_json()), None
        try:
            if not self._is_done(job):
                ended = await dispatcher.see_through(job, task, commits, show, LOOK_SECONDS)
        except NoWorker as absence:
            if (spent := await _spent_until_stopped(job)) is None:
                raise
            return _NoResult(spent, absence)
        finally:
            dispatcher.onlooker.show_worker("", "")
        reply = await dispatcher.reply_of(job, ended) if ended.reply else await self._left(job)
        if reply:
            copy.take(reply.log)
            await self._note_worker(task, reply.worker)
            if reply.result:
                return reply
            error = WorkerError.of(reply) if reply.error else None
        spent = reply.spent if reply else UNMETERED_CALL if ended.was_begun else Usage()
        return _NoResult(spent, error or self._count_loss(task.criteria))

    async def _left(self, job: Job) -> Reply | None:
        """It may have finished while the server was down."""
        for seconds in _GRACES_SECONDS:
            await asyncio.sleep(seconds)
            if reply_name(job.id) in await self._dispatcher.exchange.names():
                return await self._dispatcher.reply_on_remote(job)
        return None

    def _count_loss(self, criteria: tuple[str, ...]) -> WorkerError | None:
        self._losses[criteria] += 1
        if self._losses[criteria] >= MOST_LOSSES:
            return WorkerError.of_losses()
        worker = self._recorder.run.tree.nodes[criteria[0]].worker
        who = f"worker {worker}" if worker else "a worker"
        self._dispatcher.onlooker.warn(f"{who} was lost. {listed(criteria)} will be begun again.")
        return None

    async def _note_worker(self, task: PaidTask, worker: str) -> None:
        worker, node = one_line(worker, 100), self._recorder.run.tree.nodes[task.criteria[0]]
        if isinstance(task, AttemptStep) and node.worker != worker:
            await self._recorder.record(AttemptTaken(criteria=task.criteria, worker=worker))

    async def _sent(self, commit: str, work: Work | None) -> tuple[Work | None, list[str]]:
        """Stand-ins: for the earlier work, and for all of the commits, `commit` first."""
        wanted = [commit, *([work.base, work.commit] if work else [])]
        sent = [await self._dispatcher.send(each) for each in wanted]
        return work and Work(attempt=work.attempt, base=sent[1], commit=sent[2]), sent

    async def _withheld(self, commit: str) -> list[str]:
        paths = (await self._dispatcher.stand_ins.of(commit)).withheld
        prefix = self._here.trees.project.prefix
        return sorted(path.removeprefix(prefix) for path in paths if path.startswith(prefix))

    async def _received(self, step: AttemptStep, work: Work) -> Work:
        dispatcher, message = self._dispatcher, redact_text(step.message)
        dispatcher.exchange.note_on_remote(commit_name(work.commit))
        commit, barred = await dispatcher.stand_ins.receive(
            work.commit, work.base, step.commit, message
        )
        if await self._withheld(step.commit):
            # The worker's installer may have lacked a registry's login.
            protected = await self._here.protected_paths(step.protection)
            commit = await self._here.with_fresh_locks(commit, step.commit, message, protected)
        return work.but(base=step.commit, commit=commit, put_back=(*work.put_back, *barred))


async def _spent_until_stopped(job: Job) -> Usage | None:
    """None if it has finished or may still be at work. A resume then takes it up."""
    with suppress(TimeoutError):
        ended = await job.stop()
        if ended.reply is None:
            return None if ended.was_begun else Usage()
        reply = Answer.model_validate(ended.reply).reply
        return reply.spent if reply else None
    return None


def _redacted(step: _Step) -> _Step:
    """As its prompt will be. Only this machine knows the values in the user's secret files."""
    fields = step.to_json()
    return step.but(**{k: redact_data(fields[k], Certainty.CERTAIN) for k in _WORDS if k in fields})
