"""OpenCode's plugin mode: the OpenCode that called us does the work, in child sessions."""

import asyncio
import time
from collections.abc import Mapping
from typing import Any

from ..errors import Refused
from ..settings import Settings
from ..store.ids import new_id
from . import opencode_mailbox as delegation
from .contract import Task, Turn
from .faults import Fault, provider_fault
from .headless import question, with_schema
from .opencode import LIMITED, fault_of_retry
from .opencode_mailbox import MailboxRequest, Reply
from .usage import Usage

BRIDGE_SILENCE_SECONDS = 90
# A child session does not get the variable that marks our agents, so nesting is denied here.
_NO_NESTING = {"ouroboros_*": "deny", "task": "deny", "question": "deny"}


class OpenCodePlugin:
    name = delegation.DELEGATE
    can_read_only = True

    def __init__(self, settings: Settings) -> None:
        if (folder := delegation.mailbox.get()) is None:
            message = "Only a call from OpenCode can hand work to OpenCode's own sessions."
            raise Refused(message, "From here, pass --runtime opencode.")
        self._folder = folder
        self._settings = settings

    async def work(self, task: Task) -> Turn:
        confined = {} if task.access == "unrestricted" else {"external_directory": "deny"}
        permission = LIMITED.get(task.access, confined) | _NO_NESTING
        title = f"Criterion {task.variables.get('OUROBOROS_CRITERION', '')}"
        return await self._delegate(task, title.strip(), str(task.folder), permission)

    async def answer(self, prompt: str, schema: Mapping[str, Any]) -> Turn:
        with question(with_schema(prompt, schema), self._settings) as task:
            return await self._delegate(task, schema.get("title", "Question"), None, {"*": "deny"})

    async def _delegate(
        self, task: Task, title: str, folder: str | None, permission: dict[str, str]
    ) -> Turn:
        request = MailboxRequest(
            id=new_id("child"),
            title=f"Ouroboros: {title}",
            prompt=task.prompt,
            folder=folder,
            permission=permission,
            model=task.model,
            timeout=task.timeout,
        )
        delegation.post(self._folder, request)
        try:
            return await self._await_reply(request, task)
        finally:
            delegation.withdraw(self._folder, request)

    async def _await_reply(self, request: MailboxRequest, task: Task) -> Turn:
        deadline = time.monotonic() + task.timeout
        while (reply := delegation.reply_to(self._folder, request)) is None:
            if time.monotonic() > deadline:
                return Turn(fault=Fault("timed_out", f"it gave no reply in {task.timeout} s"))
            if delegation.seconds_unattended(self._folder) > BRIDGE_SILENCE_SECONDS:
                silent = "OpenCode has closed, or lacks the bridge that `ooo setup` installs"
                return Turn(fault=Fault("not_installed", silent))
            # The watchdog cannot see into the host, so the bridge's presence is the sign of life.
            task.pulse.output_bytes += 1
            await asyncio.sleep(delegation.POLL_SECONDS)
        return _turn(reply)


def _turn(reply: Reply) -> Turn:
    usage = Usage.of_call(reply.input_tokens, reply.output_tokens, reply.cost_usd)
    return Turn(reply.text, usage, _fault(reply), reply.session_id)


def _fault(reply: Reply) -> Fault | None:
    if not reply.error:
        return None
    if reply.retry_at is None:
        return provider_fault(reply.error, reply.status)
    fault = fault_of_retry(reply.error, reply.attempt, reply.retry_at)
    return fault or provider_fault(reply.error, otherwise="unreachable")
