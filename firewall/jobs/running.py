"""The process of a job: makes the call, records its progress and its end, and obeys a cancel.

It inherits the job's lease, and holds it until it exits.
"""

import asyncio
import traceback
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...kernel.context import Progress, Result
from ...kernel.errors import (
    EXIT_PAUSED,
    NotConfirmed,
    OuroborosError,
    explained,
)
from ...kernel.files import remove_tree
from ...kernel.home import Home
from ...kernel.jobs.events import JobEnding, JobLinked, JobProgressed, JobStarted
from ...kernel.jobs.state import JOBS, Job, JobJournal, end_event
from ...kernel.process.tasks import cancel_on_signals, end_tasks
from ...kernel.redaction import Verbatim, redact_text
from ...kernel.runtimes.opencode_mailbox import mailbox, mailbox_of
from ...kernel.settings import Settings
from ...kernel.store import open_chosen_store
from ...kernel.store.signals import SIGNALS, CancelRequested, cancel_reason, wait_for_cancel
from ...kernel.text import printable
from ...kernel.tree.records import RUNS
from ..bystander import Bystander
from ..call import Call, Caller

BATCH_SECONDS = 0.2


class _AbsentUser(Bystander):
    """Records what a terminal would have shown."""

    def __init__(self, journal: JobJournal) -> None:
        super().__init__()
        self._journal = journal
        self._states: dict[str, str] = {}
        self._changed: dict[str, Progress] = {}
        self._heading = self._message = ""

    def tell(self, text: str) -> None:
        self._message = redact_text(text)
        _log(text)

    def show(self, heading: str, progress: Progress) -> None:
        if self._states.get(progress.id) != progress.state:
            self._states[progress.id] = progress.state
            self._heading = heading
            self._changed[progress.id] = replace(progress, activity="", phase="")

    async def record(self) -> None:
        heading, message, changed = self._heading, self._message, [*self._changed.values()]
        self._heading, self._message, self._changed = "", "", {}
        if message or changed:
            await self._journal.record(
                JobProgressed(heading=heading, message=message, progress=tuple(changed))
            )

    async def keep_recording(self) -> None:
        while True:
            await asyncio.sleep(BATCH_SECONDS)
            await self.record()


def _log(text: str) -> None:
    with suppress(OSError):
        print(printable(redact_text(text)), flush=True)


async def run_job(
    request: Mapping[str, Any], invoke: Callable[[Call, Caller], Coroutine[None, None, Result]]
) -> None:
    cancel_on_signals()
    home, settings = Home(Path(request["home"])), Settings(**request["settings"])
    async with open_chosen_store(home, settings, _log) as store:
        journal = await JOBS.open(store, request["job_id"])
        await journal.record(JobStarted())
        job, user = journal.state, _AbsentUser(journal)
        caller = Caller(
            Path(job.cwd),
            home,
            settings,
            store,
            user,
            request["assume_yes"],
            on_link=lambda links: journal.record(JobLinked(links=links)),
        )
        call = Call(
            job.namespace,
            job.command,
            request["arguments"],
            request["argv"],
            confirmed=request["confirmed"],
        )
        mailbox.set(mailbox_of(home, job.id))
        working = asyncio.create_task(invoke(call, caller))
        listening = asyncio.create_task(_until_cancelled(caller, journal))
        recording = asyncio.create_task(user.keep_recording())
        with suppress(asyncio.CancelledError):
            await asyncio.wait([working, listening], return_when=asyncio.FIRST_COMPLETED)
        with suppress(asyncio.CancelledError):
            await end_tasks([working, listening, recording])
        remove_tree(mailbox_of(home, job.id))
        await user.record()
        is_cancel_requested = await _is_cancel_requested(caller, journal.state)
        await journal.record(end_event(_ending(working), is_cancel_requested))


async def _until_cancelled(caller: Caller, journal: JobJournal) -> None:
    """Passes the cancel on to the job's runs. Otherwise they would be recorded as paused."""
    reason = await wait_for_cancel(caller.store, journal.state.id)
    for run_id in await _linked_runs(caller, journal.state):
        if await caller.store.leases.is_held(run_id):
            await SIGNALS.append(caller.store, run_id, CancelRequested(reason=reason))


async def _linked_runs(caller: Caller, job: Job) -> set[str]:
    return {*job.links.values()} & {*await RUNS.ids(caller.store)}


async def _is_cancel_requested(caller: Caller, job: Job) -> bool:
    ids = [job.id, *await _linked_runs(caller, job)]
    reasons = [await cancel_reason(caller.store, id) for id in ids]
    return any(reason is not None for reason in reasons)


def _ending(working: asyncio.Task[Result]) -> JobEnding:
    if working.cancelled():
        return JobEnding(exit_code=EXIT_PAUSED, error="It was stopped before it had a result.")
    if error := working.exception():
        if not isinstance(error, OuroborosError):
            _log("".join(traceback.format_exception(error)))
        known = explained(error)
        return JobEnding(
            exit_code=known.exit_code,
            error=redact_text(known.message),
            hint=known.hint,
            question=known.question if isinstance(known, NotConfirmed) else "",
        )
    result = working.result()
    ending = JobEnding(exit_code=result.exit_code, data=result.data, text=result.text)
    return ending.but(is_verbatim=isinstance(result.text, Verbatim))
