"""Answers one tool call: sets up its caller, and turns the result or error into a reply."""

import asyncio
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import ServerRequestContext

from ...firewall.call import Caller
from ...kernel.config import load_configuration
from ...kernel.context import Result
from ...kernel.errors import EXIT_BAD_INPUT, OuroborosError, explained
from ...kernel.home import Home
from ...kernel.redaction import Certainty, redact_data
from ...kernel.runtimes.factory import chosen_runtime
from ...kernel.runtimes.opencode_mailbox import DELEGATE
from ...kernel.settings import Settings
from ...kernel.store import open_chosen_store
from ...kernel.text import did_you_mean, one_line
from ..output import print_traceback, showable
from .calls import prepare
from .catalog import Tool, first_party_tools, offered_tools
from .envelopes import is_envelope
from .execution import execute
from .options import ServerOptions
from .roots import check_named_projects
from .schemas import JsonObject
from .user import HostUser, InputNeeded

_LONGEST_SHORT_VALUE = 200
LONGEST_VIEW = 40_000


async def reply_to(
    context: ServerRequestContext[Any], request: types.CallToolRequestParams, options: ServerOptions
) -> types.CallToolResult | types.InputRequiredResult:
    home, user = Home.locate(), HostUser(context, request)
    tool = _find_tool(home, request.name)
    reporting = asyncio.create_task(user.send_progress())
    try:
        settings = _settings(home, options)
        home.create()
        async with open_chosen_store(home, settings, user.tell) as store:
            caller = Caller(Path.cwd(), home, settings, store, user)
            prepared = prepare(tool, request.arguments or {}, caller, options.roots)
            await check_named_projects(options.roots, prepared.call, store, prepared.caller.cwd)
            return _reply(tool, await execute(tool, prepared))
    except InputNeeded as needed:
        return needed.result
    except Exception as error:
        if not isinstance(error, OuroborosError | OSError):
            print_traceback(error)
        known = explained(error)
        text = showable(f"{known.message}\n{known.hint}".strip())
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
    finally:
        reporting.cancel()


def _find_tool(home: Home, name: str) -> Tool:
    """Also finds a disabled program's tool, so that the firewall can say why it is refused."""
    if tool := first_party_tools().get(name):
        return tool
    tools = offered_tools(home, Path())
    if name not in tools:
        message = f"There is no tool `{one_line(name, 80)}`. {did_you_mean(name[:80], tools)}"
        raise MCPError(types.INVALID_PARAMS, message.strip())
    return tools[name]


def _settings(home: Home, options: ServerOptions) -> Settings:
    settings = load_configuration(home).settings
    is_chosen = settings.runtime or settings.agent_command
    settings = settings.with_flags(
        runtime=options.runtime or (None if is_chosen else options.default_runtime),
        llm_backend=options.llm_backend,
        opencode_mode=options.opencode_mode,
    )
    # Only OpenCode has the bridge that takes delegated work. `ooo setup` names the host here.
    has_bridge = options.default_runtime in (None, "opencode")
    if has_bridge and settings.opencode_mode == "plugin" and chosen_runtime(settings) == "opencode":
        return settings.with_flags(runtime=DELEGATE)
    return settings


def _reply(tool: Tool, result: Result) -> types.CallToolResult:
    """Some hosts show the model only the text, and others only the structured content.

    So the text is followed by the short values, such as ids, and the structured content
    includes the text.
    """
    result = result if result.form == "text" else _cut(result)
    text, data = showable(result.text), _encodable(_redacted(result.data))
    if is_envelope(data):
        content = types.TextContent(text=json.dumps(data))
        return types.CallToolResult(content=[content], structured_content=data, _meta=data)
    short = {
        key: value
        for key, value in data.items()
        if isinstance(value, str | int | float) and 0 < len(str(value)) <= _LONGEST_SHORT_VALUE
    }
    blocks = [text, json.dumps(short, ensure_ascii=False)]
    return types.CallToolResult(
        content=[types.TextContent(text=block) for block in blocks if block],
        structured_content=data | {"text": text},
        _meta=data,
        # Work that did not pass is a result. Only a call that went wrong is an error.
        is_error=bool(result.exit_code) if tool.plugin else result.exit_code == EXIT_BAD_INPUT,
    )


def _cut(result: Result) -> Result:
    """The start of a patch or the end of a log, without the data that would repeat it."""
    text = showable(result.text)
    if len(text) > LONGEST_VIEW:
        note = f"(Cut to {LONGEST_VIEW:,} of {len(text):,} characters. Ask for one criterion.)"
        start, end = text[:LONGEST_VIEW], text[-LONGEST_VIEW:].partition("\n")[2]
        text = f"{start}\n{note}" if result.form == "patch" else f"{note}\n{end}"
    data = {key: value for key, value in result.data.items() if key not in ("patch", "agents")}
    return replace(result, data=data, text=text)


def _redacted(data: JsonObject) -> JsonObject:
    """An envelope holds agents' prompts, so the user's example passwords must stay in it."""
    return redact_data(data, Certainty.CERTAIN if is_envelope(data) else Certainty.LIKELY)


def _encodable(data: JsonObject) -> JsonObject:
    """A file's name need not be UTF-8, but a message must."""
    return json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace"))
