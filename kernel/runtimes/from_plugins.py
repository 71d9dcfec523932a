"""A plugin as the agent, or as the model."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from pydantic import Field

from ..errors import OuroborosError
from ..extensions import Extension, Extensions, Placement
from ..redaction import redact_text
from ..replies import NoReply, Reply, reply_of
from ..settings import Settings
from .contract import Task, Turn
from .faults import Fault, provider_fault
from .headless import AgentOutput, GiveUp
from .usage import UNMETERED_CALL, Usage


class Spent(Reply):
    input_tokens: int = Field(default=0, ge=0)
    output_tokens: int = Field(default=0, ge=0)
    cost_usd: float | None = Field(default=None, ge=0, allow_inf_nan=False)


class ProviderError(Reply):
    message: str
    status: int | None = None


class TurnReply(Reply):
    text: str = ""
    usage: Spent | None = None
    error: ProviderError | None = None


class PluginRuntime:
    def __init__(self, extensions: Extensions, extension: Extension) -> None:
        self.name, self.can_read_only = extension.plugin, extension.is_sandboxed
        self._extensions, self._extension = extensions, extension

    async def work(self, task: Task) -> Turn:
        request = {
            "prompt": task.prompt,
            "model": task.model,
            "criteria": task.criteria,
            "read_only": task.access == "read",
            "blocked_file": task.variables.get("OUROBOROS_BLOCKED_FILE"),
        }
        placement = Placement(task.folder, (), task.access != "read", task.timeout)
        with closing(AgentOutput(task, task.on_activity)) as log:
            try:
                reply = await reply_of(
                    self._extensions, self._extension, placement, request, TurnReply, log.on_stdout
                )
            except GiveUp as stop:
                return Turn(fault=stop.fault)
            except OuroborosError as error:
                return Turn(fault=_fault_of(error))
        return _turn_of(reply, self._extension)


class PluginBackend:
    def __init__(self, extensions: Extensions, extension: Extension, settings: Settings) -> None:
        self.name = extension.plugin
        self._extensions, self._extension, self._settings = extensions, extension, settings

    async def answer(self, prompt: str, schema: Mapping[str, Any]) -> Turn:
        request = {"prompt": prompt, "schema": schema, "model": self._settings.model}
        placement = Placement(timeout=self._settings.model_timeout)
        try:
            reply = await reply_of(self._extensions, self._extension, placement, request, TurnReply)
        except OuroborosError as error:
            return Turn(fault=_fault_of(error))
        return _turn_of(reply, self._extension)


def _turn_of(reply: TurnReply, extension: Extension) -> Turn:
    spent, error = reply.usage, reply.error
    usage = Usage.of_call(**dict(spent)) if spent else UNMETERED_CALL
    said = redact_text(error.message, extension.secrets) if error else ""
    return Turn(reply.text, usage, provider_fault(said, error.status) if error else None)


def _fault_of(error: OuroborosError) -> Fault:
    """A refusal or a denial is for the user to mend, so it uses up no attempt."""
    ended = error.ended if isinstance(error, NoReply) else None
    if ended is None or ended.lacks_grant or ended.ending == "cannot_start":
        return Fault("not_granted", f"{error.message} {error.hint}".strip())
    return Fault("timed_out" if ended.ending == "timed_out" else "crashed", error.message)
