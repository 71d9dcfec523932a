"""Starts a job: a process of its own, which makes the same call through `invoke`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime

from ...kernel.context import Result
from ...kernel.jobs.events import JobCreated
from ...kernel.jobs.keys import claim_key, job_for_key
from ...kernel.jobs.report import report_job, result_of
from ...kernel.jobs.state import JOBS, log_file, observe_job
from ...kernel.process.detached import start_detached
from ...kernel.store.ids import new_id
from ...kernel.utf8 import own_module
from ...plugins.manifest import Command
from ..call import Call, Caller

FIRST_PROGRESS_SECONDS = 5
KEYS_TIMEOUT_SECONDS = 20


async def detach(
    command: Command, call: Call, redacted_argv: Sequence[str], caller: Caller
) -> Result:
    """Waits briefly for the job's first step, so that an early error reaches the caller."""
    earlier = None
    if call.job_key is None:
        job_id = await _start(command, call, redacted_argv, caller)
    else:
        async with caller.store.local_leases.hold("job-keys", KEYS_TIMEOUT_SECONDS):
            earlier = await job_for_key(caller.store, caller.home, call.job_key)
            job_id = earlier.id if earlier else await _start(command, call, redacted_argv, caller)
    job = await observe_job(
        caller.store,
        caller.home,
        job_id,
        until=lambda job: job.links or job.progress,
        timeout=FIRST_PROGRESS_SECONDS,
    )
    if job.ending and job.ending.error is not None and not earlier:
        return result_of(job.ending)
    caller.user.tell(f"Started. To follow it: ooo job wait {job_id}")
    return Result(report_job(job) | {"repeated": earlier is not None}, job_id)


async def _start(command: Command, call: Call, redacted_argv: Sequence[str], caller: Caller) -> str:
    job_id = new_id("job")
    # The lease comes first: a recorded job without one would look as if its process had died.
    async with caller.store.local_leases.hold(job_id) as lease:
        created = JobCreated(
            id=job_id,
            namespace=command.namespace,
            command=command.name,
            argv=tuple(word for word in redacted_argv if word != "--no-wait"),
            cwd=str(caller.cwd),
            created_at=datetime.now(UTC).isoformat(timespec="seconds"),
        )
        await JOBS.create(caller.store, job_id, created)
        if call.job_key:
            await claim_key(caller.store, call.job_key, job_id)
        # Sent through a pipe, because arguments and settings may hold secrets.
        request = {
            "job_id": job_id,
            "home": str(caller.home.path),
            "arguments": call.arguments,
            "argv": call.argv,
            "settings": asdict(caller.settings),
            "assume_yes": caller.assume_yes,
            "confirmed": command.needs_confirmation,
        }
        await start_detached(
            own_module("ouroboros.firewall.job_main"),
            cwd=caller.cwd,
            stdin=json.dumps(request).encode(),
            log=log_file(caller.home, job_id),
            pass_fds=lease.descriptors,
        )
    return job_id
