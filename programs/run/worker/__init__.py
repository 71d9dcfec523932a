"""`ooo worker`."""

import asyncio
import os
import re
import socket
from contextlib import suppress
from functools import partial

from .... import __version__
from ....kernel.cluster import require_extra
from ....kernel.context import Context, Result
from ....kernel.errors import BadInput
from ....kernel.runtimes.factory import chosen_runtime, create_agent_runtime
from ....kernel.text import counted
from ...sessions.flags import given_flags
from .errands import Errand
from .sites import open_sites


async def serve(
    context: Context,
    *,
    temporal: str | None,
    slots: int | None,
    name: str | None,
    work_remote: str | None,
) -> Result:
    flags = given_flags({"temporal": temporal, "work_remote": work_remote})
    settings = context.settings.with_flags(**flags)
    if not settings.uses_workers:
        hint = "Name it: ooo worker --temporal HOST:PORT"
        raise BadInput("A worker takes its jobs from a Temporal server.", hint)
    if name is not None and not re.fullmatch(r"[\w.@-]{1,80}", name):
        raise BadInput("A worker's name is up to 80 letters, digits, `.`, `@`, `_` and `-`.")
    require_extra()
    from ....kernel.cluster import serving
    from ....kernel.cluster.roll_call import Member
    from ....kernel.cluster.server import connect

    sandbox = await context.work_sandbox()
    member = Member(
        name=name or f"{socket.gethostname()}-{os.getpid()}",
        version=__version__,
        slots=slots or settings.jobs,
        runtime=create_agent_runtime(settings).name if chosen_runtime(settings) else "none",
        sandbox=sandbox.name if sandbox else "none",
    )
    server = await connect(settings)
    async with open_sites(context, settings) as sites:
        context.user.tell(
            f"Worker {member.name} has {counted(member.slots, 'slot')} for {server.name}. "
            f"Agent: {member.runtime}. Sandbox: {member.sandbox}."
        )
        take = partial(Errand, sites, member.name, context.user)
        with suppress(asyncio.CancelledError):
            await serving.serve(server, member, take, sites.tidy_now_and_then)
    return Result({"worker": member.name}, f"Worker {member.name} has stopped.")
