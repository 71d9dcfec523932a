"""Sends a task and its commits to the workers, and brings the reply back."""

import asyncio
import json
import os
from collections.abc import Collection, Generator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ....kernel.cluster.jobs import Ended, Job, OnProgress, Queue
from ....kernel.cluster.roll_call import NoWorker
from ....kernel.errors import OuroborosError
from ....kernel.text import one_line
from ....kernel.workspace.exchange import Exchange, ExchangeError, commit_name
from ....kernel.workspace.repository import Repository
from ....kernel.workspace.stand_ins import StandIns
from ..onlooker import BoardOnlooker
from ..recorder import Recorder
from .messages import Answer, Order, Progress, Reply, RunFacts, Task, reply_name

# A step that ends its worker, as by using up the memory, must not end all of them.
MOST_LOSSES = 3
_LOOK_AT_A_CHECK_SECONDS = 3


class WorkerError(OuroborosError):
    @classmethod
    def of(cls, reply: Reply) -> "WorkerError":
        assert reply.error
        message, hint = reply.error
        return cls(f"On worker {one_line(reply.worker)}: {message}", hint)

    @classmethod
    def of_losses(cls) -> "WorkerError":
        message = f"One step has lost its worker {MOST_LOSSES} times."
        return cls(message, "See what ends the workers, or raise OUROBOROS_WORKER_TIMEOUT.")


@dataclass(frozen=True)
class Dispatcher:
    queue: Queue
    facts: RunFacts
    repository: Repository
    exchange: Exchange
    stand_ins: StandIns
    recorder: Recorder
    onlooker: BoardOnlooker

    async def send(self, commit: str) -> str:
        """Returns its stand-in, once that is on the work remote."""
        stand_in = (await self.stand_ins.of(commit)).commit
        await self.exchange.send({commit_name(stand_in): stand_in})
        return stand_in

    async def ask(self, task: Task, commits: Collection[str] = ()) -> Reply:
        """For a task that costs nothing, so that a resume need not find it again."""
        for _ in range(MOST_LOSSES):
            job = self.job(f"{task.kind}-{os.urandom(6).hex()}")
            try:
                ended = await self.see_through(
                    job, task, commits, self._show, _LOOK_AT_A_CHECK_SECONDS
                )
            except (asyncio.CancelledError, NoWorker):
                with suppress(TimeoutError):
                    await job.stop()
                raise
            reply = await self.reply_of(job, ended)
            if reply and reply.error:
                raise WorkerError.of(reply)
            if reply and reply.result:
                return reply
        raise WorkerError.of_losses()

    def job(self, name: str) -> Job:
        return Job(self.queue, f"{self.facts.key}-{name}")

    async def see_through(
        self, job: Job, task: Task, commits: Collection[str], show: OnProgress, every: float
    ) -> Ended:
        spent = self.recorder.run.usage
        order = Order(run=self.facts, task=task, commits=tuple(commits), spent=spent)
        return await job.see_through(order.to_json(), show, every)

    async def reply_of(self, job: Job, ended: Ended) -> Reply | None:
        if ended.reply is None:
            return None
        with _reading():
            reply = Answer.model_validate(ended.reply).reply
        return await self._noted(reply) if reply else await self.reply_on_remote(job)

    async def reply_on_remote(self, job: Job) -> Reply | None:
        """This fetches the commit that it names too."""
        name = reply_name(job.id)
        try:
            await self.exchange.fetch(name)
        except ExchangeError:
            if name in await self.exchange.names():
                raise
            return None
        commit = await self.repository.git("cat-file", "commit", self.exchange.ref(name))
        with _reading():
            reply = Reply.model_validate(json.loads(commit.partition(b"\n\n")[2]))
        return await self._noted(reply)

    async def _noted(self, reply: Reply) -> Reply:
        reply = reply.but(worker=one_line(reply.worker, 100))
        for warning in reply.warnings:
            self.onlooker.warn(f"on worker {reply.worker}, {warning}")
        if theirs := reply.environment:
            borrowed = tuple(f"{each}, on workers" for each in theirs.borrowed)
            await self.recorder.add_environment(
                theirs.but(workers=(reply.worker,), borrowed=borrowed)
            )
        return reply

    async def _show(self, content: object) -> None:
        progress = Progress.model_validate(content)
        self.onlooker.show_worker(progress.worker, progress.activity)


@contextmanager
def _reading() -> Generator[None]:
    try:
        yield
    except ValueError:
        hint = "Install the same build of Ouroboros on both sides."
        raise WorkerError("A worker's reply cannot be read.", hint) from None
