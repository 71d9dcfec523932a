"""Checks a call against the grant, audits it, and only then carries it out."""

import importlib
from typing import Any

from ...plugins.sdk.ouroboros_plugin import (
    PROTOCOL,
    QUOTAS,
    Denied,
    Gate,
    KernelError,
    Object,
    OverQuota,
)
from .session import CallSession, KernelCall, error_text

# Method `state.get` is `get` of the class listed under `state`. A class is imported when it is
# first called, since some need libraries that are slow to load.
_AREAS = {
    "kernel": ("dispatch", "About"),
    "state": ("records", "State"),
    "ledger": ("records", "Ledger"),
    "provenance": ("records", "Provenance"),
    "progress": ("progress", "ProgressReports"),
    "seed": ("seeds", "Seeds"),
    "handoff": ("seeds", "Handoff"),
    "runtime": ("runtime", "Runtime"),
    "run": ("runs", "Runs"),
    "program": ("programs", "Programs"),
    "secrets": ("secrets", "Secrets"),
    "mcp": ("tools", "Tools"),
}
_SUBJECTS = ("key", "type", "id", "name", "session_id", "server", "tool", "program", "command")


class About:
    def __init__(self, session: CallSession) -> None:
        self._session = session

    async def info(self) -> Object:
        session = self._session
        about = {"protocol": PROTOCOL, "plugin": session.plugin, "capabilities": session.granted}
        return about | {"quotas": {**QUOTAS, **session.quotas}}


class Dispatcher:
    def __init__(self, session: CallSession) -> None:
        self._session = session
        self._gate = Gate(session.granted, session.quotas)
        self._areas: dict[str, Any] = {}

    async def call(self, method: str, params: Object) -> Object:
        """Raises KernelError for the plugin. Any other exception means that auditing failed."""
        session = self._session
        record = KernelCall(
            session.redacted(method, 100), self._gate.capability_for(method, params), "allowed"
        )
        try:
            params = self._gate.admit(method, params)
        except KernelError as error:
            message = session.redacted(str(error))
            await session.audit(record._replace(outcome="blocked", message=message))
            if isinstance(error, Denied):
                session.tell_later(f"{session.plugin} was not granted `{record.capability}`.")
            if isinstance(error, OverQuota):
                session.tell_of_quota(method)
            raise
        subject = " ".join(params[name] for name in _SUBJECTS if name in params)
        record = record._replace(subject=session.redacted(subject))
        await session.audit(record)
        try:
            return await self._carry_out(method, params)
        except Exception as error:
            message = session.redacted(error_text(error), 600)
            await session.audit(record._replace(outcome="failed", message=message))
            if isinstance(error, KernelError):
                raise
            # Our own errors may quote a path, a server or a key, so only the user sees them.
            session.tell_later(f"{session.plugin}'s call of {method} failed: {message}")
            raise KernelError(f"{method} failed. The user is told why.") from error

    async def _carry_out(self, method: str, params: Object) -> Object:
        area, _, verb = method.partition(".")
        if area not in self._areas:
            module, name = _AREAS[area]
            kind = getattr(importlib.import_module(f".{module}", __package__), name)
            self._areas[area] = kind(self._session)
        return await getattr(self._areas[area], verb)(**params)
