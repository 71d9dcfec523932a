"""A job's requests to the host that it was called from, and the replies, as files in a folder.

They are not stored as events, because a resumed run simply asks again.
"""

import os
import re
import time
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

from pydantic import ValidationError

from ..errors import BadInput
from ..files import write_atomically
from ..frozen import Frozen
from ..home import Home
from ..settings import Settings

DELEGATE = "opencode_plugin"
"""The runtime that works this way."""
POLL_SECONDS = 0.1

mailbox: ContextVar[Path | None] = ContextVar("mailbox", default=None)
"""The folder of the job that this process carries out."""


class MailboxRequest(Frozen):
    id: str
    title: str
    prompt: str
    folder: str | None
    """None for a question, which needs no files."""
    permission: dict[str, str]
    model: str | None
    timeout: int


class Reply(Frozen):
    text: str = ""
    error: str | None = None
    status: int | None = None
    """The provider's HTTP status, with an error."""
    retry_at: float | None = None
    """If the session was stopped as it waited to try again: when it would have, as Unix time."""
    attempt: int = 0
    """The number of that retry."""
    session_id: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None


def is_delegating(settings: Settings) -> bool:
    return (settings.runtime or "").lower().replace("-", "_") == DELEGATE


def mailbox_of(home: Home, job_id: str) -> Path:
    return home.path / "delegated" / _checked(job_id)


def post(folder: Path, request: MailboxRequest) -> None:
    write_atomically(folder / f"{request.id}.request", request.model_dump_json().encode())


def withdraw(folder: Path, request: MailboxRequest) -> None:
    for suffix in ("request", "reply"):
        (folder / f"{request.id}.{suffix}").unlink(missing_ok=True)


def reply_to(folder: Path, request: MailboxRequest) -> Reply | None:
    with suppress(FileNotFoundError):
        return Reply.model_validate_json((folder / f"{request.id}.reply").read_bytes())
    return None


def open_requests(home: Home, job_id: str) -> list[MailboxRequest]:
    requests: list[MailboxRequest] = []
    for path in sorted(mailbox_of(home, job_id).glob("*.request")):
        with suppress(FileNotFoundError):
            if not path.with_suffix(".reply").exists():
                requests.append(MailboxRequest.model_validate_json(path.read_bytes()))
    return requests


def submit_reply(home: Home, job_id: str, request_id: str, content: bytes) -> None:
    path = mailbox_of(home, job_id) / f"{_checked(request_id)}.request"
    if not path.exists():
        raise BadInput(f"{job_id} is not waiting for a reply to {request_id}.")
    try:
        reply = Reply.model_validate_json(content)
    except ValidationError as invalid:
        raise BadInput(f"The reply is not valid: {invalid.errors()[0]['msg']}.") from None
    write_atomically(path.with_suffix(".reply"), reply.model_dump_json().encode())


def note_bridge(home: Home, job_id: str) -> None:
    with suppress(FileNotFoundError):
        os.utime(mailbox_of(home, job_id))


def seconds_unattended(folder: Path) -> float:
    """Since the bridge last looked in, or a request was posted."""
    return time.time() - folder.stat().st_mtime


def _checked(id: str) -> str:
    if not re.fullmatch(r"\w+", id, re.ASCII):
        raise BadInput("An id is letters, digits and `_`.")
    return id
