"""Capability `progress`. It prints lines, since the plugin's output would garble a live tree."""

import time

from ...plugins.sdk.ouroboros_plugin import Object
from .session import CallSession

REPEAT_SECONDS = 1


class ProgressReports:
    def __init__(self, session: CallSession) -> None:
        self._session = session
        self._message = ""
        self._shown_at = 0.0

    async def report(
        self, message: str, done: int | None = None, total: int | None = None
    ) -> Object:
        now = time.monotonic()
        is_last = done is not None and done == total
        if message != self._message or is_last or now - self._shown_at >= REPEAT_SECONDS:
            self._message, self._shown_at = message, now
            count = "" if done is None else f" ({done}/{total})" if total else f" ({done})"
            session = self._session
            session.context.user.tell(f"[{session.plugin}] {session.redacted(message)}{count}")
        return {}
