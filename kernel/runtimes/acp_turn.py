"""One turn with any agent that speaks the Agent Client Protocol."""

import asyncio
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import acp
from acp import schema
from acp.connection import Connection
from pydantic import BaseModel

from .acp_wire import run_connected
from .contract import Access, Task, Turn
from .faults import Fault, provider_fault
from .usage import UNMETERED_CALL, Usage

# Kiro is known to hang while it loads a session.
LOAD_SECONDS = 120
_LOGIN_REQUIRED = -32000

_READING = {"read", "search", "think"}
_EDITING = {"edit", "delete", "move"}
_KINDS: dict[Access, set[str]] = {
    "read": _READING,
    "edit": _READING | _EDITING,
    "full": _READING | _EDITING | {"execute", "fetch", "other"},
}

PermissionRule = Callable[[Task, schema.ToolCallUpdate], bool]
"""Decides whether the agent may make a tool call for which it asks permission."""


def allow_within_access(task: Task, call: schema.ToolCallUpdate) -> bool:
    if task.access == "unrestricted":
        return True
    kind = call.kind or "other"
    # The protocol has no field for a tool's server. Agents name it in one of these.
    named = f"{call.tool_call_id} {call.title}"
    if kind == "other" and any(server in named for server in task.mcp_servers):
        return True
    folder = task.folder.resolve()
    paths = [Path(folder, place.path).resolve() for place in call.locations or ()]
    stays_inside = all(path.is_relative_to(folder) for path in paths)
    return kind in _KINDS[task.access] and (stays_inside or kind not in _EDITING)


def allow_nothing(task: Task, call: schema.ToolCallUpdate) -> bool:
    return False


async def take_turn(
    argv: Sequence[str], task: Task, rule: PermissionRule = allow_within_access
) -> Turn:
    """Selects `task.model` through the protocol. Leave it unset if a flag in `argv` selects it."""
    client = _Client(task, rule)
    fault = await run_connected(argv, task, client.handle, client.talk)
    client.turn.fault = client.turn.fault or fault
    return client.turn


class _Client:
    def __init__(self, task: Task, rule: PermissionRule) -> None:
        self.turn = Turn()
        self._task = task
        self._permission_rule = rule
        self._is_prompted = False
        self._cost: float | None = None
        self._announced: dict[str, dict[str, Any]] = {}

    async def talk(self, agent: Connection) -> None:
        try:
            await self._prompt(agent, await self._open_session(agent))
        except acp.RequestError as error:
            self.turn.fault, self.turn.usage = _fault(error), self._usage(None)
        except TimeoutError:
            self.turn.fault = Fault("crashed", f"it did not load its session in {LOAD_SECONDS} s")
        except (ValueError, LookupError, TypeError, AttributeError):
            self.turn.fault = Fault("crashed", "its reply does not follow the protocol")

    async def _open_session(self, agent: Connection) -> str:
        task = self._task
        hello = schema.InitializeRequest(protocol_version=acp.PROTOCOL_VERSION)
        abilities = (await _ask(agent, "initialize", hello)).get("agentCapabilities", {})
        servers: Any = [
            schema.McpServerStdio(name=name, command=argv[0], args=argv[1:], env=[])
            for name, argv in task.mcp_servers.items()
        ]
        place: dict[str, Any] = {"cwd": str(task.folder), "mcp_servers": servers}
        if task.resume and abilities.get("loadSession"):
            id, session = task.resume.id, await _load(agent, task.resume.id, place)
        else:
            session = await _ask(agent, "session/new", schema.NewSessionRequest(**place))
            id = session["sessionId"]
        if task.model and (option := _model_option(session)):
            choice = {"sessionId": id, "configId": option, "value": task.model}
            await agent.send_request("session/set_config_option", choice)
        elif task.model:
            # The older request. It makes Hermes forget its MCP servers, so the session is reloaded.
            await agent.send_request("session/set_model", {"sessionId": id, "modelId": task.model})
            if servers and abilities.get("loadSession"):
                await _load(agent, id, place)
        return id

    async def _prompt(self, agent: Connection, id: str) -> None:
        self.turn.session_id, self._is_prompted = id, True
        text = schema.TextContentBlock(type="text", text=self._task.prompt)
        request = schema.PromptRequest(session_id=id, prompt=[text])
        reply = await _ask(agent, "session/prompt", request)
        self.turn.usage = self._usage(reply.get("usage"))
        if reply["stopReason"] != "end_turn":
            self.turn.fault = Fault("crashed", f"it stopped early ({reply['stopReason']})")

    def _usage(self, reported: Any) -> Usage:
        """The tokens are this turn's, and the cost is the whole session's."""
        if not reported and self._cost is None:
            return UNMETERED_CALL
        total, output = (reported["totalTokens"], reported["outputTokens"]) if reported else (0, 0)
        cost = self._cost
        if cost and self._task.resume and self._task.resume.id == self.turn.session_id:
            cost = max(0, cost - self._task.spent_before.known_cost_usd)
        # Agents differ on whether cached tokens are among their input tokens. The total has all.
        return Usage.of_call(max(0, total - output), output, cost)

    async def handle(self, method: str, params: Any, is_notification: bool) -> Any:
        if method == "session/request_permission":
            return _as_json(self._permission(params))
        if not is_notification:
            raise acp.RequestError.method_not_found(method)
        # Loading a session replays its old messages.
        if method == "session/update" and self._is_prompted:
            self._read_update(params["update"])
        return None

    def _read_update(self, update: Any) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                self.turn.text += text
                self._task.on_activity(self.turn.text[-200:])
            case {"sessionUpdate": "tool_call", "toolCallId": str(id), "title": str(title)}:
                self.turn.text, self.turn.used_tools = "", True
                self._announced[id] = update
                self._task.on_activity(title)
            case {"cost": {"amount": int(amount) | float(amount), "currency": "USD"}}:
                self._cost = amount
            case _:
                pass

    def _permission(self, params: Any) -> schema.RequestPermissionResponse:
        # A request may name no more than the id of a call that was announced before.
        asked, self.turn.used_tools = params["toolCall"], True
        call = self._announced.get(asked["toolCallId"], {}) | asked
        is_allowed = self._permission_rule(self._task, schema.ToolCallUpdate.model_validate(call))
        # Never "always", which an agent would write into the user's settings.
        wanted = "allow_once" if is_allowed else "reject_once"
        for option in params["options"]:
            if option["kind"] == wanted:
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option["optionId"])
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))


def _model_option(session: Any) -> str | None:
    options: Any = session.get("configOptions") or []
    return next((each["id"] for each in options if each.get("category") == "model"), None)


async def _load(agent: Connection, id: str, place: dict[str, Any]) -> Any:
    async with asyncio.timeout(LOAD_SECONDS):
        return await _ask(agent, "session/load", schema.LoadSessionRequest(session_id=id, **place))


async def _ask(agent: Connection, method: str, request: BaseModel) -> Any:
    return await agent.send_request(method, _as_json(request)) or {}


def _as_json(message: BaseModel) -> Any:
    return message.model_dump(mode="json", by_alias=True, exclude_none=True)


def _fault(error: acp.RequestError) -> Fault:
    message = f"{error} {json.dumps(error.data)}" if error.data else str(error)
    # Gemini gives the provider's status as the error's code.
    return provider_fault(message, 401 if error.code == _LOGIN_REQUIRED else error.code)
