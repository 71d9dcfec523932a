"""The listeners' process: follows a run's events, and calls each listener with those it wants."""

import asyncio
import json
import os
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ...kernel.errors import OuroborosError
from ...kernel.extensions import Extension, Extensions, Placement
from ...kernel.home import Home
from ...kernel.redaction.project import learn_project_secrets
from ...kernel.settings import Settings
from ...kernel.store import EventStore, open_chosen_store
from ...kernel.store.aggregates import Observed
from ...kernel.tree.events import RunEvent, RunPaused
from ...kernel.tree.records import RUNS
from ...kernel.tree.report import brief_report, shown_run
from ...kernel.tree.run import Run
from ..bystander import Bystander
from ..call import Caller
from .extensions import Invoke, PluginExtensions

POLL_SECONDS = 0.25
# For all calls that are left when the run has stopped.
LINGER_SECONDS = 600

Notices = asyncio.Queue[bytes | None]


async def follow(request: Mapping[str, Any], invoke: Invoke) -> None:
    home, folder = Home(Path(request["home"])), Path(request["cwd"])
    learn_project_secrets(folder)
    settings, user = Settings(**request["settings"]), Bystander()
    async with open_chosen_store(home, settings, user.tell) as store:
        caller = Caller(folder, home, settings, store, user)
        extensions = PluginExtensions(home, folder, (caller, invoke))
        # One queue each, so that a slow listener holds up no other.
        queues = {each: Notices() for each in extensions.granted_listeners()}
        calls = [asyncio.create_task(_tell(extensions, *each)) for each in queues.items()]
        events = _events(store, request["run_id"], request["after"], request["pipe"])
        async for event, run, time in events:
            for queue in (q for each, q in queues.items() if event.TYPE in each.events):
                queue.put_nowait(_notice(event, run, time))
        for queue in queues.values():
            queue.put_nowait(None)
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*calls), LINGER_SECONDS)


async def _events(
    store: EventStore, run_id: str, after: int, pipe: int
) -> AsyncGenerator[tuple[RunEvent, Run, str]]:
    """Each with the run as it then stood. A run whose process was killed ends as paused."""
    run, sequence, last = None, 0, None
    while last is None:
        await asyncio.sleep(POLL_SECONDS if sequence else 0.01)
        stored = await store.replay(RUNS.stream(run_id), after=sequence)
        # Asked second, so that we never take in the events of a resume, which has its own follower.
        if (last := _last_sequence(pipe)) is not None:
            stored = await store.replay(RUNS.stream(run_id), after=sequence)
        for each in (each for each in stored if not last or each.sequence <= last):
            run, sequence = RUNS.fold(run, event := RUNS.parse(each)), each.sequence
            if sequence > after:
                yield event, run, each.timestamp
    if run and not last and run.status == "running":
        run = shown_run(Observed(run, has_owner=False))
        yield RunPaused(reason=run.reason), run, datetime.now(UTC).isoformat()


def _last_sequence(pipe: int) -> int | None:
    """None while the run's process is at work, and 0 if it died."""
    os.set_blocking(pipe, False)
    try:
        return int(os.read(pipe, 64) or 0)
    except BlockingIOError:
        return None


def _notice(event: RunEvent, run: Run, time: str) -> bytes:
    about = [*getattr(event, "criteria", ()), *getattr(event, "verdicts", ())]
    notice = {"role": "listener", "event": event.TYPE, "occurred_at": time, "criteria": about}
    return json.dumps(notice | {"run": brief_report(run)}).encode() + b"\n"


async def _tell(extensions: Extensions, listener: Extension, notices: Notices) -> None:
    """The audit log has each call that failed or was refused."""
    while notice := await notices.get():
        with suppress(OuroborosError, OSError):
            await extensions.call(listener, Placement(), notice, _ignore, _ignore)


def _ignore(_: bytes) -> None:
    pass
