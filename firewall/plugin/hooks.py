"""Runs a plugin's hooks, in the sandbox of the command that they surround."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...kernel.context import User
from ...kernel.process import CannotStart
from ...kernel.redaction import redact_text
from ...kernel.text import one_line
from ...plugins.audit_trail import Blocked, Trail
from ...plugins.grants import Grant
from ...plugins.manifest import Command, Hook
from ..sandbox.denials import Denial
from .launch import PluginLauncher

_KEPT_OUTPUT = 10_000


class HookRunner(NamedTuple):
    launcher: PluginLauncher
    trail: Trail
    user: User
    secret_values: Sequence[str]
    whole_grant: Grant
    command: Command | None = None
    """The one that they surround. The launcher has only its part of the grant."""

    def named(self, name: str) -> list[Hook]:
        return [hook for hook in self.launcher.manifest.hooks if hook.name == name]

    async def fire(self, name: str, payload: Mapping[str, object] | None = None) -> None:
        """Runs them in the manifest's order. Raises Blocked if a `fail_closed` hook fails."""
        for hook in self.named(name):
            await self._fire(hook, payload)

    async def _fire(self, hook: Hook, payload: Mapping[str, object] | None) -> None:
        policy = "fail_closed" if hook.fails_closed else "fail_open"
        facts = {"hook_name": hook.name, "failure_policy": policy}
        started, completed, blocked = _event_kinds(hook)
        await self.trail.record(started, **facts)
        denials: list[Denial] = []
        failure, last_line = await self._run(hook, payload, denials)
        denied = await self._record_denials(denials)
        if not failure:
            return await self.trail.record(completed, **facts)
        message = f"The {hook.name} hook of `{self.launcher.manifest.name}` {failure}."
        said = f"It said: {last_line}" if last_line else ""
        said = "\n".join(filter(None, [said, *denied]))
        if hook.fails_closed:
            await self.trail.record(blocked, "blocked", message, **facts)
            raise Blocked("hook", f"{message} The command was not run.", said)
        await self.trail.record("hook.failed", "failed", message, **facts)
        return self.user.tell(f"Warning: {message} {said}".strip())

    async def _record_denials(self, denials: list[Denial]) -> list[str]:
        if not denials:
            return []
        from .advice import Adviser

        adviser = Adviser(self.launcher, self.whole_grant, self.command, self.secret_values)
        return await adviser.record(denials, self.trail, self.user)

    async def _run(
        self, hook: Hook, payload: Mapping[str, object] | None, denials: list[Denial]
    ) -> tuple[str, str]:
        """How it failed, if it did, and the last line that it printed."""
        output = bytearray()

        def keep_the_end(data: bytes) -> None:
            output[:] = (output + data)[-_KEPT_OUTPUT:]

        try:
            finished = await self.launcher.run(
                hook.entrypoint,
                (),
                timeout=hook.timeout,
                stdin=b"",
                on_stdout=keep_the_end,
                on_stderr=keep_the_end,
                variables=_variables(hook, payload),
                on_denial=denials.append,
            )
        except CannotStart as error:
            return f"failed: {one_line(error.message, 200).rstrip('.')}", ""
        if finished.succeeded:
            return "", ""
        text = redact_text(output.decode(errors="replace"), self.secret_values)
        last_line = one_line(text.strip().rpartition("\n")[2], 300)
        if finished.ending == "timed_out":
            return f"ran past its limit of {hook.timeout} s", last_line
        return f"exited with {finished.exit_code}", last_line


def _variables(hook: Hook, payload: Mapping[str, object] | None) -> dict[str, str | None]:
    if hook.name != "on_rewind":
        return {"OUROBOROS_PLUGIN_TOOL_CALL_PAYLOAD": compact_json(payload) if payload else None}
    return {
        "OUROBOROS_PLUGIN_REWIND_PAYLOAD": compact_json(payload),
        "OUROBOROS_PLUGIN_WORKDIR": None,
        "OUROBOROS_PLUGIN_OUTPUT_DIR": None,
    }


def compact_json(data: object) -> str:
    return json.dumps(data, sort_keys=True, separators=(",", ":"))


def _event_kinds(hook: Hook) -> tuple[str, str, str]:
    """The audit events for: the hook starts, it succeeds, it blocks the command."""
    if not hook.name.endswith("_tool_call"):
        return "hook.invoked", "hook.completed", "hook.blocked"
    if hook.name == "before_tool_call" and "plugin:tool:intercept" in hook.scopes:
        return "tool.intercept.requested", "tool.intercept.completed", "tool.intercept.blocked"
    return "hook.invoked", "tool.observe.recorded", "hook.blocked"
