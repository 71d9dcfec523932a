"""Executes a prepared call. Slow work continues as a job, so that the host does not time out."""

import time
from dataclasses import replace

from pydantic import JsonValue

from ...firewall.invoke import invoke
from ...kernel.context import Result
from ...kernel.errors import NotConfirmed, Refused
from ...kernel.jobs.keys import mark_collected
from ...kernel.jobs.report import report_job, result_of
from ...kernel.jobs.state import Job, observe_job
from ...kernel.redaction import Verbatim
from ...kernel.runtimes.opencode_mailbox import is_delegating, open_requests
from .calls import Prepared
from .catalog import PREFIX, Tool, is_detachable
from .envelopes import as_envelope
from .schemas import JsonObject

JOB_TOOLS = {f"{verb}_tool": f"{PREFIX}job_{verb}" for verb in ("status", "wait", "result")}


async def execute(tool: Tool, prepared: Prepared) -> Result:
    """A job cannot ask the user. If it needs a confirmation, we ask here and start it again."""
    try:
        result = await _result(tool, prepared)
    except NotConfirmed as refusal:
        user, call = prepared.caller.user, prepared.call
        has_flag = any(each.name == "yes" for each in prepared.route.command.options)
        if not (refusal.question and has_flag and user.present):
            message = f"{refusal.message} Only the user can agree to this:\n{refusal.question}"
            raise Refused(message, "They can run it in a terminal.") from None
        # Not redacted, because a harmful command could hide by looking like a secret.
        if not await user.confirm(Verbatim(refusal.question)):
            raise Refused("Declined; nothing was run.") from None
        agreed = replace(call, arguments={**call.arguments, "yes": True})
        result = await _result(tool, replace(prepared, call=agreed))
    return replace(
        result, data=_as_object(result.data, prepared.route.items) | dict(prepared.extra_result)
    )


async def _result(tool: Tool, prepared: Prepared) -> Result:
    caller = prepared.caller
    if not (tool.plugin or is_detachable(prepared.route.command)):
        return await invoke(prepared.call, caller)
    delegates = is_delegating(caller.settings) and not tool.plugin
    waits = delegates or not tool.starts_job
    deadline = time.monotonic() + (caller.settings.mcp_patience if waits else 0)
    started = (await invoke(replace(prepared.call, job_key=prepared.key), caller)).data

    def report(job: Job) -> bool:
        for progress in job.progress.values():
            caller.user.show(job.heading, progress)
        if job.message:
            caller.user.tell(job.message)
        return delegates and bool(open_requests(caller.home, job.id))

    job = await observe_job(
        caller.store,
        caller.home,
        started["job_id"],
        until=report,
        timeout=max(0, deadline - time.monotonic()),
    )
    if tool.starts_job or job.ending is None:
        handle = _job_handle(job, started["repeated"])
        return as_envelope(handle, tool, caller.home) if delegates and not job.ending else handle
    await mark_collected(caller.store, job)
    result = result_of(job.ending)
    # The job's last message says why the work did not pass, or what a plugin produced.
    adds_message = (result.exit_code or tool.plugin) and job.message not in result.text
    text = f"{result.text}\n{job.message}".strip() if adds_message else result.text
    job_keys = {"job_id": job.id, "repeated": started["repeated"]}
    return Result(_as_object(result.data, prepared.route.items) | job_keys, text, result.exit_code)


def _job_handle(job: Job, repeated: bool) -> Result:
    state = "has ended" if job.ending else "goes on in the background"
    lines = [
        f"The same call was made before, and its work is {job.id}." if repeated else "",
        f"{job.id} {state}. Call {JOB_TOOLS['wait_tool']} with this job_id, cursor {job.cursor} "
        f"and timeout_seconds 20 until is_terminal. In a terminal: ooo job wait {job.id}",
    ]
    data = report_job(job) | JOB_TOOLS | {"repeated": repeated, "launched": True}
    return Result(data, "\n".join(filter(None, lines)))


def _as_object(data: JsonValue, items: str) -> JsonObject:
    """MCP's structured content must be an object, so a list goes under the key `items`."""
    if isinstance(data, dict):
        return data
    return {items: data, f"total_{items}": len(data)} if isinstance(data, list) else {}
