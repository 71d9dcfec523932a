"""The choke point: every call to a program or a plugin passes through `invoke`."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..kernel.context import Result, User
from ..kernel.errors import BadInput
from ..kernel.home import Home
from ..kernel.settings import Settings
from ..kernel.store import EventStore
from ..plugins.manifest import NO_WAIT, Manifest
from ..plugins.trust import disabled_programs
from . import gate
from .arguments import as_argv, command_field, marked_secrets, redacted
from .audit import Trail, plugin_field
from .first_party import call_program, first_party_programs

if TYPE_CHECKING:
    from ..kernel.jobs.keys import JobKey
    from ..kernel.process.confinement import Sandbox


@dataclass(frozen=True)
class Call:
    namespace: str
    """For a plugin, its name will do as well."""
    command: str
    arguments: Mapping[str, Any] = field(default_factory=dict[str, Any])
    """For a first-party program: values by the keywords that its manifest declares."""
    argv: Sequence[str] = ()
    """For a plugin: the words after its command, which it parses itself."""
    job_key: "JobKey | None" = None
    """Make the call in a job, or get the job that has this key already."""
    confirmed: bool = False
    """The user has agreed to this very call. Unlike `--yes`, it covers nothing more."""


def _discard(_: bytes) -> None:
    pass


@dataclass(frozen=True)
class Streams:
    """Where a plugin's input comes from, and where its output goes."""

    stdin: bytes | None = b""
    """None hands over our own."""
    stdout: Callable[[bytes], object] = _discard
    stderr: Callable[[bytes], object] = _discard


@dataclass(frozen=True)
class Caller:
    """Who is calling, and from where. A first-party program receives it as its `Context`."""

    cwd: Path
    home: Home
    settings: Settings
    store: EventStore
    user: User
    assume_yes: bool = False
    """The user has confirmed beforehand, with `ooo --yes`."""
    streams: Streams = field(default_factory=Streams)
    on_link: Callable[[dict[str, str]], Awaitable[None]] | None = None

    async def call(self, namespace: str, command: str, /, **arguments: Any) -> Result:
        return await invoke(Call(namespace, command, arguments), self)

    async def work_sandbox(self) -> "Sandbox | None":
        from .sandbox.work import proven_sandbox

        return await proven_sandbox(self.home) if self.settings.confine else None

    async def announce_rewind(self, rewind: Mapping[str, Any]) -> None:
        from .rewind_hooks import fire_rewind_hooks

        await fire_rewind_hooks(rewind, self)

    async def link(self, **ids: str) -> None:
        if self.on_link:
            await self.on_link(ids)


async def invoke(call: Call, caller: Caller) -> Result:
    """Check, confirm, audit, run. If `plugin.invoked` cannot be stored, nothing runs."""
    if manifest := first_party_programs().get(call.namespace):
        return await _invoke_program(manifest, call, caller)
    from .plugin_call import call_plugin

    return await call_plugin(call, caller)


async def _invoke_program(manifest: Manifest, call: Call, caller: Caller) -> Result:
    command = manifest.command(call.command)
    if command is None:
        raise BadInput(f"`{manifest.name}` has no command `{call.command}`.")
    argv = as_argv(command, call.arguments)
    secrets = marked_secrets(command, argv)
    shown = redacted(command, argv, secrets)
    is_disabled = manifest.name in disabled_programs(caller.home)
    trail = Trail(
        caller.store,
        plugin_field(manifest.name, manifest.version, manifest.source_type),
        command_field(command.namespace, command.name, shown),
        "disabled" if is_disabled else "first_party",
    )
    async with gate.audited(trail, caller.user, secrets):
        if is_disabled:
            raise gate.disabled(manifest.name)
        await gate.confirm(command, call, shown, caller)
        await trail.record("invoked")
        arguments = dict(call.arguments)
        if arguments.pop(NO_WAIT.keyword, False) or call.job_key:
            from .detach import detach

            result = await detach(command, replace(call, arguments=arguments), shown, caller)
        else:
            result = await call_program(manifest, command, arguments, caller)
    await gate.record_exit(trail, caller.user, result.exit_code)
    return result
