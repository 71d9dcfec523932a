"""Which workers there are. The server lists those that polled lately; an answer proves life."""

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from temporalio.api.enums.v1 import DescribeTaskQueueMode, TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import ActivityFailureError
from temporalio.common import RetryPolicy
from temporalio.service import RPCError

from ... import __version__
from ..errors import OuroborosError
from ..text import listed, one_line
from .server import Server

ROLL_CALL = "ouroboros.roll_call"
ANSWER_SECONDS = 5
# A worker renews its poll each minute. The server goes on listing a dead one for five.
_LISTED_SECONDS = 75


class NoWorker(OuroborosError):
    pass


class Member(NamedTuple):
    """Every release reads `line`, so it can only grow at its end."""

    name: str
    version: str
    slots: int
    runtime: str
    """The one that it would choose, or `none`."""
    sandbox: str

    @property
    def line(self) -> str:
        return " ".join(str(field).replace(" ", "-") for field in self)

    @classmethod
    def read(cls, line: str) -> "Member | None":
        match one_line(line).split(" "):
            case [name, version, slots, runtime, sandbox, *_] if slots.isdecimal():
                return cls(name, version, int(slots), runtime, sandbox)
            case _:
                return None


async def call_roll(server: Server, seconds: float = ANSWER_SECONDS) -> list[Member]:
    """Of every release. Empty unless one of them answers in time."""
    answering, members = await _first_answer(server, seconds), await _listed(server)
    if members and not answering:
        # They may be alive, and only short of processor time.
        answering = await _first_answer(server, ANSWER_SECONDS)
    return sorted({answering, *members}) if answering else []


def usable(server: Server, members: Sequence[Member]) -> list[Member]:
    """Those of our release. Raises if there is none."""
    if ours := [each for each in members if each.version == __version__]:
        return ours
    if members:
        others = listed(f"{each.name} has {each.version}" for each in members)
        hint = "Install the same version on both sides."
        raise NoWorker(f"No worker has this version of Ouroboros, {__version__}: {others}.", hint)
    settings = server.settings
    raise NoWorker(
        f"No worker answers on the queue `{settings.temporal_queue}` of {server.name}.",
        f"Start one: ooo worker --temporal {settings.temporal}",
    )


async def _first_answer(server: Server, seconds: float) -> Member | None:
    id = f"roll-call-{os.urandom(8).hex()}"

    async def call() -> Member | None:
        with suppress(ActivityFailureError):
            line: str = await server.client.execute_activity(  # pyright: ignore[reportUnknownMemberType]
                ROLL_CALL,
                id=id,
                task_queue=server.roll_call_queue,
                schedule_to_close_timeout=timedelta(seconds=seconds),
                # It costs nothing, so another worker may answer for one that has just died.
                start_to_close_timeout=timedelta(seconds=min(seconds, ANSWER_SECONDS)),
                retry_policy=RetryPolicy(backoff_coefficient=1),
            )
            return Member.read(line)
        return None

    return await server.ask(call, seconds + server.settings.outage_patience + 1)


async def _listed(server: Server) -> list[Member]:
    """Asked in both ways: the usual one sees a single partition, and the other is deprecated."""
    namespace, queue = server.client.namespace, TaskQueue(name=server.roll_call_queue)
    kind, service = TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY, server.client.workflow_service
    usual = DescribeTaskQueueRequest(namespace=namespace, task_queue=queue, task_queue_type=kind)
    pollers = list((await server.ask(lambda: service.describe_task_queue(usual))).pollers)
    whole = DescribeTaskQueueRequest(
        namespace=namespace,
        task_queue=queue,
        api_mode=DescribeTaskQueueMode.DESCRIBE_TASK_QUEUE_MODE_ENHANCED,
        task_queue_types=[kind],
        report_pollers=True,
    )
    with suppress(RPCError):
        for version in (await service.describe_task_queue(whole)).versions_info.values():
            pollers += [each for info in version.types_info.values() for each in info.pollers]
    # By the server's clock, which may differ from ours.
    latest = max((each.last_access_time.seconds for each in pollers), default=0)
    recent = (p for p in pollers if p.last_access_time.seconds >= latest - _LISTED_SECONDS)
    return [member for each in recent if (member := Member.read(each.identity))]
