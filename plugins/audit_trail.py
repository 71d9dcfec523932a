"""The events that record a call or a change of trust. rfcs/firewall-and-audit.md lists them.

They go to a sink, which the firewall provides: it chains and stores them.
"""

import asyncio
import os
import shlex
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from ..kernel.context import User
from ..kernel.errors import OuroborosError, Refused
from ..kernel.redaction import redact_text
from ..kernel.text import one_line
from .lock import LockEntry
from .stored import now

AuditEvent = dict[str, Any]
"""As JSON, which is the form that is hashed and stored."""
AuditSink = Callable[[Sequence[AuditEvent]], Awaitable[None]]

_OLDEST_EVENTS = {"invoked", "permission_used", "completed", "failed", "installed", "trusted"}


@dataclass(frozen=True)
class Trail:
    """Records the events of one call or change, and holds what they share, already redacted."""

    sink: AuditSink
    plugin: Mapping[str, str]
    command: Mapping[str, Any]
    trust_state: str
    permissions: Sequence[str] = ()
    capabilities: Sequence[str] = ()
    provenance: Mapping[str, str] = field(default_factory=dict[str, str])
    correlation_id: str = field(default_factory=lambda: os.urandom(8).hex())
    observation: Mapping[str, str] | None = None
    """What a hook reacts to, such as a rewind, when no command of its plugin was called."""

    def event(
        self, kind: str, status: str = "success", message: str = "", /, **provenance: object
    ) -> AuditEvent:
        facts = {"correlation_id": self.correlation_id, **self.provenance, **provenance}
        return {
            "schema_version": "0.6" if self.observation else _schema_version(kind),
            "event_type": f"plugin.{kind}",
            "occurred_at": now(),
            "plugin": self.plugin,
            "command": self.command,
            **({"observation": self.observation} if self.observation else {}),
            "trust_state": self.trust_state,
            "capabilities_used": list(self.capabilities),
            "permissions_used": list(self.permissions),
            "result": {"status": status} | ({"message": message} if message else {}),
            "provenance": {key: str(value) for key, value in facts.items() if value != ""},
        }

    async def record(
        self, kind: str, status: str = "success", message: str = "", /, **provenance: object
    ) -> None:
        await self.sink([self.event(kind, status, message, **provenance)])


def plugin_field(name: str, version: str, source_type: str) -> dict[str, str]:
    return {"name": name, "version": version, "source_type": source_type}


class Blocked(Refused):
    """A refusal, with the reason that the audit log gives for it."""

    def __init__(self, reason: str, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.reason = reason


def disabled(name: str) -> Blocked:
    return Blocked("disabled", f"`{name}` is disabled.", f"To enable it: ooo plugin trust {name}")


def modified(entry: LockEntry) -> Blocked:
    source = one_line(shlex.quote(entry.source_identity))
    remedies = {
        "editable": f"To take the changes: ooo plugin install --editable {source}",
        "local": f"To restore it: ooo plugin install {source}",
    }
    return Blocked(
        "modified",
        f"The files of `{entry.name}` have changed since it was installed: its digest differs.",
        remedies.get(entry.source_kind, "To restore it: ooo plugin sync"),
    )


@asynccontextmanager
async def audited(trail: Trail, user: User, secrets: Collection[str] = ()) -> AsyncGenerator[None]:
    """An error or a cancel in the block is recorded as `plugin.failed`."""
    try:
        yield
    except asyncio.CancelledError:
        await record_end(trail, user, "failed", "failed", "Cancelled.", reason="cancelled")
        raise
    except Exception as error:
        reason = error.reason if isinstance(error, Blocked) else ""
        status = "blocked" if isinstance(error, Refused) else "failed"
        status = "trust_subject_changed" if reason == "modified" else status
        message = one_line(redact_text(str(error), secrets), 500)
        await record_end(trail, user, "failed", status, message, reason=reason)
        raise


async def record_end(
    trail: Trail, user: User, kind: str, status: str, message: str = "", /, **provenance: object
) -> None:
    """The work is over by now, so a failing store only warns, and the outcome stands."""
    try:
        await trail.record(kind, status, message, **provenance)
    except OuroborosError as error:
        user.tell(f"Warning: the end of this call is missing from the audit log. {error.message}")


def _schema_version(kind: str) -> str:
    """The version of the audit schema that introduced this kind of event."""
    family = {"hook": "0.3", "tool": "0.4"}.get(kind.partition(".")[0])
    return family or ("0.1" if kind in _OLDEST_EVENTS else "1.0")
