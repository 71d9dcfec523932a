"""Puts a request to a plugin in one of its roles, and validates the reply."""

import json
from collections.abc import Mapping
from typing import TypeVar

from pydantic import ConfigDict, ValidationError

from .errors import EXIT_PAUSED, OuroborosError
from .extensions import Ended, Extension, Extensions, Placement, Sink
from .frozen import Frozen
from .redaction import redact_text
from .text import one_line

MAX_REPLY_BYTES = 8_000_000
_KEPT_ERROR_BYTES = 20_000


class Reply(Frozen):
    # A misspelt key could turn an objection into silence.
    model_config = ConfigDict(extra="forbid")


R = TypeVar("R", bound=Reply)


class NoReply(OuroborosError):
    """The plugin crashed, hung or answered with something else. That is no verdict on the work."""

    exit_code = EXIT_PAUSED

    def __init__(self, extension: Extension, problem: str, ended: Ended, last_words: str) -> None:
        said = f" It said: {last_words}" if last_words else ""
        message = f"The {extension.role or 'check'} of the plugin `{extension.plugin}` {problem}."
        can_be_left_out = extension.role == "check" and not extension.is_required
        way_out = [f"To go on without it: ooo plugin disable {extension.plugin}"] * can_be_left_out
        super().__init__(message + said, "\n".join([*ended.notes, *way_out]))
        self.ended = ended


async def reply_of(
    extensions: Extensions,
    extension: Extension,
    placement: Placement,
    request: Mapping[str, object],
    shape: type[R],
    log: Sink = lambda _: None,
) -> R:
    """`log` gets its stderr."""
    stdout, stderr = bytearray(), bytearray()

    def keep_reply(data: bytes) -> None:
        stdout.extend(data[: MAX_REPLY_BYTES + 1 - len(stdout)])

    def keep_the_end(data: bytes) -> None:
        stderr[:] = (stderr + data)[-_KEPT_ERROR_BYTES:]
        log(data)

    stdin = json.dumps({"role": extension.role, **request}).encode() + b"\n"
    ended = await extensions.call(extension, placement, stdin, keep_reply, keep_the_end)
    if not (problem := problem_of(ended)) and len(stdout) > MAX_REPLY_BYTES:
        problem = f"replied with more than {MAX_REPLY_BYTES:,} bytes"
    if not problem:
        try:
            return shape.model_validate_json(_well_formed(bytes(stdout)), strict=True)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            place = ".".join(map(str, error["loc"])) or "its stdout"
            problem = f"gave no valid reply ({one_line(place, 80)}: {error['msg']})"
    raise NoReply(extension, problem, ended, _last_line(bytes(stderr), extension))


def _well_formed(reply: bytes) -> bytes:
    """Half a character becomes `?`. One stands in a file name that is not UTF-8, or a cut text."""
    try:
        return json.dumps(json.loads(reply), ensure_ascii=False).encode(errors="replace")
    except (ValueError, RecursionError):
        return reply


def problem_of(ended: Ended) -> str:
    problems = {"timed_out": "ran out of time", "cannot_start": "could not start"}
    return problems.get(ended.ending, f"exited with {ended.exit_code}" if ended.exit_code else "")


def _last_line(output: bytes, extension: Extension) -> str:
    text = redact_text(output.decode(errors="replace"), extension.secrets)
    return one_line(text.strip().rpartition("\n")[2], 300)
