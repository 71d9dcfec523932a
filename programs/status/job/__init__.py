"""`ooo job`."""

import shlex
from datetime import datetime

from ....kernel.context import MARKS, Context, Result
from ....kernel.errors import EXIT_PAUSED, Refused
from ....kernel.jobs.keys import mark_collected
from ....kernel.jobs.report import report_job, result_of
from ....kernel.jobs.state import JOBS, Job, find_job, observe_job
from ....kernel.store.signals import SIGNALS, CancelRequested
from ....kernel.text import one_line

_HINT = "`ooo job` lists the jobs."
LISTED = 20
CANCEL_TIMEOUT_SECONDS = 10


async def status(context: Context, *, job: str | None) -> Result:
    if job is not None:
        state = await _observe(context, job)
        return Result(report_job(state), _describe(state))
    ids = (await JOBS.ids(context.store))[:LISTED]
    jobs = [await observe_job(context.store, context.home, id) for id in ids]
    text = "\n".join(map(_summary, jobs)) or "No jobs yet. `--no-wait` makes a command one."
    return Result([report_job(each) for each in jobs], text)


async def wait(
    context: Context, *, job: str, cursor: int | None, until_end: bool, timeout_seconds: int | None
) -> Result:
    def has_moved(state: Job) -> bool:
        for progress in state.progress.values():
            context.user.show(state.heading, progress)
        return not until_end and cursor is not None and state.cursor > cursor

    job_id = await find_job(context.store, job, context.cwd, _HINT)
    state = await observe_job(
        context.store, context.home, job_id, until=has_moved, timeout=timeout_seconds
    )
    data = report_job(state) | {"changed": state.cursor > (cursor or 0), "result": None}
    if state.ending is None:
        return Result(data, _describe(state), EXIT_PAUSED)
    await mark_collected(context.store, state)
    text = state.ending.text if state.ending.error is None else _describe(state)
    return Result(data | {"result": state.ending.data}, text, state.ending.exit_code)


async def result(context: Context, *, job: str) -> Result:
    state = await _observe(context, job)
    if state.ending is None:
        message = f"{state.id} is {state.status}, and has no result yet."
        raise Refused(message, f"To wait for it: ooo job wait {state.id}")
    await mark_collected(context.store, state)
    return result_of(state.ending)


async def cancel(context: Context, *, job: str, reason: str) -> Result:
    state = await _observe(context, job)
    if state.ending is None:
        await SIGNALS.append(context.store, state.id, CancelRequested(reason=reason))
        state = await observe_job(
            context.store,
            context.home,
            state.id,
            until=lambda _: False,
            timeout=CANCEL_TIMEOUT_SECONDS,
        )
    if state.status not in ("cancelled", "cancel_requested"):
        raise Refused(f"{state.id} has already ended: it is {state.status}.")
    return Result(report_job(state), f"{state.id} {state.status.replace('_', ' ')}.")


async def _observe(context: Context, given: str) -> Job:
    job_id = await find_job(context.store, given, context.cwd, _HINT)
    return await observe_job(context.store, context.home, job_id)


def _summary(job: Job) -> str:
    created = datetime.fromisoformat(job.created_at).astimezone()
    command = one_line(shlex.join(["ooo", job.namespace, job.command, *job.argv]), 60)
    return f"{job.id}  {created:%Y-%m-%d %H:%M}  {job.status:<11}  {command}"


def _describe(job: Job) -> str:
    lines = [_summary(job), *(f"{name}: {id}" for name, id in job.links.items())]
    lines += [
        f"{MARKS[each.tone]} {one_line(f'{each.id} {each.state}: {each.title}', 120)}"
        for each in job.progress.values()
    ]
    if job.ending is None:
        lines.append(one_line(job.message))
    elif job.ending.error is None:
        lines.append(f"For its result: ooo job result {job.id}")
    else:
        lines += [job.ending.error, job.ending.hint]
    return "\n".join(filter(None, lines))
