"""Turns an error or Ctrl-C into a result that says why a session stopped and how to resume it."""

import asyncio
from collections.abc import Awaitable
from typing import Literal, TypeVar

from ...kernel.context import Result, User
from ...kernel.errors import EXIT_PAUSED, NotConfirmed, OuroborosError
from ...kernel.frozen import Frozen
from ...kernel.redaction import redact_text

T = TypeVar("T")


class Stopped(Frozen):
    status: Literal["paused", "failed"]
    reason: str
    resume_command: str
    exit_code: int

    @classmethod
    def found_in(cls, result: Result) -> "Stopped | None":
        """For the caller of a command that may return `as_result`."""
        if "resume_command" not in result.data:
            return None
        return cls.model_validate(result.data | {"exit_code": result.exit_code})

    @property
    def text(self) -> str:
        return f"{self.status.capitalize()}. To go on: {self.resume_command}"

    def as_result(self, report: Frozen) -> Result:
        """`report` is the session as far as it came."""
        data = report.to_json() | self.model_dump(exclude={"exit_code"})
        return Result(data, self.text, self.exit_code)


async def until_stopped(user: User, work: Awaitable[T], resume_command: str) -> T | Stopped:
    """If the work stops, the user is told why."""
    try:
        return await work
    except asyncio.CancelledError:
        reason, exit_code = "It was interrupted.", EXIT_PAUSED
    except NotConfirmed:
        raise  # The MCP server may still be able to ask the user, and then calls again.
    except OuroborosError as error:
        reason, exit_code = f"{redact_text(error.message)}\n{error.hint}".strip(), error.exit_code
    user.tell(reason)
    status = "paused" if exit_code == EXIT_PAUSED else "failed"
    return Stopped(status=status, reason=reason, resume_command=resume_command, exit_code=exit_code)
