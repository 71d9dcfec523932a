"""What the calls of one invocation share."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ...kernel.errors import OuroborosError
from ...kernel.text import one_line
from ..call import FirewallContext


class KernelCall(NamedTuple):
    """What is audited of a call. Its texts are redacted, short and on one line.

    Each call gives one record, `allowed` or `blocked`. One that was allowed and could not be
    carried out gives a second, `failed`.
    """

    method: str
    """Empty for a message that was no call."""
    capability: str | None
    """As `name:access`: the one that the call used, or lacked."""
    outcome: Literal["allowed", "blocked", "failed"]
    subject: str = ""
    """What the call names, such as a key or a tool. Never its content."""
    message: str = ""


Audit = Callable[[KernelCall], Awaitable[object]]


class CallSession(NamedTuple):
    plugin: str
    granted: Sequence[str]
    context: FirewallContext
    audit: Audit
    secret_values: Sequence[str]
    assume_yes: bool
    quotas: Mapping[str, int]
    """Those that the user has set, in place of the usual ones."""
    is_denied: Callable[[str], bool]
    """Whether the user keeps it from reading this path of the project."""
    background: list[asyncio.Task[Any]]
    """Work that must not outlive the invocation."""
    closing_notes: list[str]
    """Lines for the user, held back so that the plugin's output can neither bury nor alter them."""

    def tell_later(self, line: str) -> None:
        if line not in self.closing_notes:
            self.closing_notes.append(line)

    def quota(self, name: str) -> int:
        from ...plugins.sdk.ouroboros_plugin import QUOTAS

        return self.quotas.get(name, QUOTAS[name])

    def tell_of_quota(self, name: str) -> None:
        more = f"ooo plugin trust {self.plugin} --quota {name}={2 * self.quota(name) or 1}"
        self.tell_later(f"{self.plugin} has used up its quota of {name}. To raise it: {more}")

    def redacted(self, text: str, limit: int = 300) -> str:
        """The plugin's text without secrets and on one line, so that it can be stored or shown."""
        from ...kernel.redaction import Certainty, redact_text

        return one_line(redact_text(text[:10_000], self.secret_values, Certainty.POSSIBLE), limit)


def error_text(error: Exception) -> str:
    if isinstance(error, OuroborosError):
        return f"{error.message} {error.hint}".strip()
    return str(error) or type(error).__name__
