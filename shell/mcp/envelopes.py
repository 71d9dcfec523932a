"""OpenCode's plugin mode: a job's requests go to the host, which opens a child session for each."""

import asyncio
import time
from collections.abc import Collection

from ...firewall.call import Caller
from ...kernel.context import Result
from ...kernel.home import Home
from ...kernel.jobs.state import find_job, observe_job
from ...kernel.runtimes.opencode_mailbox import (
    POLL_SECONDS,
    MailboxRequest,
    note_bridge,
    open_requests,
)
from .catalog import Tool
from .schemas import JsonObject

MAX_PAYLOADS = 10
LONG_POLL_SECONDS = 20


def is_envelope(data: JsonObject) -> bool:
    return data.get("dispatch_mode") == "plugin"


def as_envelope(handle: Result, tool: Tool, home: Home) -> Result:
    """Adds the job's open requests, if any. The bridge fetches later ones by `next_children`."""
    job_id = handle.data["job_id"]
    requests = open_requests(home, job_id)[:MAX_PAYLOADS]
    payloads = [_payload(each, tool.name, job_id) for each in requests]
    status = "delegated_to_plugin" if tool.starts_job else "delegated_to_subagent"
    children = {"_subagent": payloads[0]} if len(payloads) == 1 else {"_subagents": payloads}
    usual = {"status": status, "dispatch_mode": "plugin", "next_step": handle.text}
    return Result(handle.data | usual | children, handle.text)


async def next_children(caller: Caller, given: str, known: Collection[str]) -> JsonObject:
    job_id = await find_job(caller.store, given, caller.cwd)
    deadline = time.monotonic() + LONG_POLL_SECONDS
    while True:
        note_bridge(caller.home, job_id)
        job = await observe_job(caller.store, caller.home, job_id)
        requests = [] if job.ending else open_requests(caller.home, job_id)
        has_news = {each.id for each in requests} != set(known)
        if job.ending or has_news or time.monotonic() > deadline:
            payloads = [_payload(each, job.namespace, job_id) for each in requests]
            return {"is_terminal": job.ending is not None, "payloads": [*payloads]}
        await asyncio.sleep(POLL_SECONDS)


def _payload(request: MailboxRequest, tool_name: str, job_id: str) -> JsonObject:
    context: JsonObject = {
        "job_id": job_id,
        "request_id": request.id,
        "directory": request.folder,
        "permission": {**request.permission},
    }
    return {
        "tool_name": tool_name,
        "title": request.title,
        "agent": "general",
        "prompt": request.prompt,
        "model": request.model,
        "context": context,
        "timeout": {"seconds": request.timeout},
    }
