"""The `User` behind an MCP host. Questions go to the person by elicitation, never to the model."""

import asyncio
import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from ...kernel.context import Progress
from ...kernel.errors import Refused
from ...kernel.text import one_line
from ..output import showable
from .schemas import JsonObject


class InputNeeded(Refused):
    """In the current protocol we ask by replying with the question; the client then calls again."""

    def __init__(self, result: types.InputRequiredResult) -> None:
        super().__init__("Not yet confirmed: the user is being asked.")
        self.result = result


class HostUser:
    def __init__(
        self, context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> None:
        self._context = context
        self._answers = _answers_in(call)
        self._latest: dict[str | None, str] = {}
        self._progress_lines: asyncio.Queue[str] = asyncio.Queue()

    @property
    def present(self) -> bool:
        capabilities = self._context.session.client_capabilities
        modes = capabilities and capabilities.elicitation
        # A capability that names no mode means forms.
        return modes is not None and (modes.form is not None or modes.url is None)

    def tell(self, text: str) -> None:
        self._report(None, text)

    def show(self, heading: str, progress: Progress) -> None:
        self._report(progress.id, f"{progress.id} {progress.state}: {progress.title}")

    def _report(self, subject: str | None, line: str) -> None:
        if self._latest.get(subject) != line:
            self._latest[subject] = line
            self._progress_lines.put_nowait(one_line(showable(line), 200))

    async def send_progress(self) -> None:
        """Runs until it is cancelled. The SDK sends nothing unless the client asked for it."""
        count = 0
        while True:
            line, count = await self._progress_lines.get(), count + 1
            await self._context.session.report_progress(count, message=line)

    async def confirm(self, question: str) -> bool:
        return (
            await self._ask(question, {"type": "boolean", "title": "Yes", "default": False}) is True
        )

    async def choose(self, question: str, choices: Sequence[str]) -> str | None:
        answer = await self._ask(question, {"type": "string", "enum": [*choices]})
        return next((choice for choice in choices if choice == answer), None)

    async def ask(self, prompt: str) -> str | None:
        answer = await self._ask(prompt, {"type": "string"})
        return answer if isinstance(answer, str) else None

    async def edit(self, path: Path) -> None:
        raise Refused("There is no editor to open here.", f"Edit {path}, then call again.")

    async def _ask(self, question: str, field: JsonObject) -> object:
        message = showable(question)
        form = {"type": "object", "properties": {"answer": field}, "required": ["answer"]}
        if self._context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            with suppress(MCPError):
                session, request = self._context.session, self._context.request_id
                return _answer(await session.elicit_form(message, form, request))
            return None
        # Keyed by the question's text, so that an answer cannot confirm a different question.
        key = hashlib.sha256(message.encode()).hexdigest()[:24]
        if key in self._answers:
            return self._answers[key]
        params = types.ElicitRequestFormParams(message=message, requested_schema=form)
        raise InputNeeded(
            types.InputRequiredResult(
                input_requests={key: types.ElicitRequest(params=params)},
                # It holds only the client's own answers, so it needs no protection from edits.
                request_state=json.dumps(self._answers),
            )
        )


def _answers_in(call: types.CallToolRequestParams) -> dict[str, object]:
    answers: dict[str, object] = {}
    with suppress(ValueError, TypeError, RecursionError):
        answers.update(json.loads(call.request_state or "{}"))
    return answers | {key: _answer(each) for key, each in (call.input_responses or {}).items()}


def _answer(response: object) -> object:
    if isinstance(response, types.ElicitResult) and response.action == "accept":
        return (response.content or {}).get("answer")
    return None
