"""What an agent printed, as a person reads it: its words, its tool calls and their output. No I/O.

An event is known by its shape, so one reader serves every runtime.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from ..redaction import redact_text

OUTPUT_LINES = 8
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# The argument that says most about a tool call, by the names that agents give it.
_SUBJECTS = ("command", "pattern", "file_path", "filePath", "path", "url", "query", "description")


class Deed(NamedTuple):
    kind: Literal["said", "tool", "output", "error", "printed"]
    """`printed` is a line that is no event."""
    text: str


class Transcript:
    def __init__(self, *, keeps_unknown_events: bool) -> None:
        self._keeps_unknown_events = keeps_unknown_events
        self._words: list[str] = []
        """An ACP message comes in pieces, and a piece may end within a secret."""
        self._is_replaying = False

    def read(self, lines: Iterable[str]) -> list[Deed]:
        return _tidied(deed for line in lines for deed in self._read_line(line))

    def finish(self) -> list[Deed]:
        return _tidied(self._said())

    def _read_line(self, line: str) -> list[Deed]:
        try:
            event: Any = json.loads(line) if line.startswith("{") else {}
            if "jsonrpc" in event:
                return self._read_acp(event)
            deeds = list(_deeds_in(event))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return [Deed("printed", line)]
        is_event = "type" in event and not self._keeps_unknown_events
        return deeds if deeds or is_event else [Deed("printed", line)]

    def _read_acp(self, message: Any) -> list[Deed]:
        if "result" in message:
            # Between its greeting and its next reply, an agent replays the session that it loads.
            self._is_replaying = "protocolVersion" in (message["result"] or {})
            return self._said()
        if "error" in message:
            return [*self._said(), Deed("error", str(message["error"]["message"]))]
        if self._is_replaying or message["method"] != "session/update":
            return []
        update = message["params"]["update"]
        if update["sessionUpdate"] == "agent_message_chunk":
            self._words.append(str(update["content"].get("text", "")))
            return []
        deeds = list(_acp_deeds(update))
        return [*self._said(), *deeds] if deeds else []

    def _said(self) -> list[Deed]:
        words, self._words = self._words, []
        return [Deed("said", "".join(words))]


def _deeds_in(event: Any) -> Iterator[Deed]:
    match event:
        # Claude Code
        case {"type": "assistant" | "user", "message": {"content": [*_]}}:
            for block in event["message"]["content"]:
                yield from _claude_deeds(block)
        case {"type": "result", "is_error": True}:
            yield Deed("error", str(event.get("result") or event["subtype"]))
        # Codex
        case {"type": "item.started", "item": {"command": str(command)}}:
            yield Deed("tool", f"shell {command}")
        case {"type": "item.completed"}:
            yield from _codex_deeds(event["item"])
        case {"type": "turn.failed", "error": {"message": str(text)}}:
            yield Deed("error", text)
        # OpenCode
        case {"type": "text", "part": {"text": str(text)}}:
            yield Deed("said", text)
        case {"type": "tool_use", "part": {"tool": str(name)}}:
            state = event["part"]["state"]
            yield _tool(name, state["input"])
            yield _output(state.get("output") or state.get("error"))
        case {"type": "error", "error": {"data": {"message": str(text)}}}:
            yield Deed("error", text)
        # Copilot
        case {"type": "assistant.message", "data": {"content": str(text)}}:
            yield Deed("said", text)
        case {"type": "tool.execution_start", "data": {"toolName": str(name)}}:
            yield _tool(name, event["data"].get("arguments"))
        case {"type": "tool.execution_complete", "data": {"result": {"content": str(text)}}}:
            yield _output(text)
        case {"type": "session.error", "data": {"message": str(text)}}:
            yield Deed("error", text)
        case _:
            pass


def _claude_deeds(block: Any) -> Iterator[Deed]:
    if block["type"] == "text":
        yield Deed("said", str(block["text"]))
    elif block["type"] == "tool_use":
        yield _tool(block["name"], block["input"])
    elif block["type"] == "tool_result":
        content = block.get("content")
        parts: Any = [{"text": content}] if isinstance(content, str) else content or []
        yield _output("\n".join(part.get("text", "") for part in parts))


def _codex_deeds(item: Any) -> Iterator[Deed]:
    if item["type"] == "agent_message":
        yield Deed("said", str(item["text"]))
    elif item["type"] == "command_execution":
        yield _output(item.get("aggregated_output"))
    elif item["type"] == "file_change":
        yield from (Deed("tool", f"{each['kind']} {each['path']}") for each in item["changes"])
    elif item["type"] in ("mcp_tool_call", "web_search"):
        yield _tool(item.get("tool") or item["type"], item.get("arguments") or item)


def _acp_deeds(update: Any) -> Iterator[Deed]:
    if update["sessionUpdate"] == "tool_call":
        yield Deed("tool", str(update["title"]))
    if update.get("status") in ("completed", "failed"):
        parts: Any = update.get("content") or []
        texts = (part["content"].get("text", "") for part in parts if part["type"] == "content")
        yield _output("\n".join(texts))


def _tool(name: str, arguments: Any) -> Deed:
    is_named = hasattr(arguments, "get")
    subjects: list[Any] = [arguments.get(key) for key in _SUBJECTS] if is_named else [arguments]
    subject = next((str(each) for each in subjects if each), "")
    return Deed("tool", f"{name} {subject}")


def _output(text: object) -> Deed:
    """Its end. It is redacted first, since the end of a key does not look like one."""
    lines = redact_text(str(text or "")).strip().split("\n")
    skipped = len(lines) - OUTPUT_LINES
    note = [f"({skipped:,} lines before these)"] if skipped > 1 else []
    return Deed("output", "\n".join([*note, *lines[-OUTPUT_LINES:]] if note else lines))


def _tidied(deeds: Iterable[Deed]) -> list[Deed]:
    texts = (Deed(kind, _COLOUR.sub("", text).rstrip()) for kind, text in deeds)
    return [deed for deed in texts if deed.text]
