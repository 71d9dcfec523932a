"""The choke point: every call to a program or a plugin passes through `invoke`."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..kernel.context import Result, User
from ..kernel.errors import BadInput
from ..kernel.extensions import Extensions, offering
from ..kernel.text import did_you_mean
from ..plugins.audit_trail import Blocked, audited, record_end
from ..plugins.manifest import NO_WAIT, Command, Manifest
from .arguments import validated_arguments
from .call import Call, Caller, CallRecord, Execution, Target
from .first_party import first_party_program
from .program import ProgramTarget
from .recording import command_line, record_of

if TYPE_CHECKING:
    from ..kernel.process.confinement import Sandbox


async def invoke(call: Call, caller: Caller) -> Result:
    """Check, validate and confirm the call. Then run it, or start a job that does.

    Every outcome is audited, a refusal too. A job makes its call through here again.
    """
    async with AsyncExitStack() as held:
        target = _find_target(call, caller, held)
        record = record_of(call, target)
        async with audited(record.trail, caller.user, record.secrets):
            manifest = target.check()
            command = _find_command(manifest, call, record)
            target.check_command(command)
            call = replace(call, arguments=validated_arguments(manifest, command, call))
            if command.needs_confirmation:
                await _confirm(command, call, record, caller)
                # The question may have been open for any length of time.
                target.check_unchanged()
            execution = await _prepare(target, command, call, record, caller, held)
        return await _execute(execution, record, caller.user)


def _find_target(call: Call, caller: Caller, held: AsyncExitStack) -> Target:
    if manifest := first_party_program(call.namespace):
        return ProgramTarget(manifest, caller)
    from .plugin.target import open_plugin

    return held.enter_context(open_plugin(call.namespace, caller, call.placement))


def _find_command(manifest: Manifest, call: Call, record: CallRecord) -> Command:
    if command := manifest.command(call.command):
        return command
    redacted_name = str(record.trail.command["name"])
    nearest = did_you_mean(redacted_name, (each.name for each in manifest.commands))
    hint = f"{nearest} `ooo {manifest.namespace} --help` lists its commands."
    raise BadInput(f"`{manifest.name}` has no command `{redacted_name}`.", hint.strip())


async def _confirm(command: Command, call: Call, record: CallRecord, caller: Caller) -> None:
    if call.confirmed or caller.assume_yes:
        return
    line = command_line(command, record.redacted_argv)
    kind = "is destructive" if command.risk == "destructive" else "needs confirmation"
    if not caller.user.present:
        raise Blocked(
            "not_confirmed",
            f"`{line}` {kind}, and there is no way to ask the user here.",
            f"To confirm it beforehand: ooo --yes {command.namespace} {command.name} ...",
        )
    if not await caller.user.confirm(f"This command {kind}:\n  {line}\nRun it?"):
        raise Blocked("declined", "Declined; nothing was run.")


async def _prepare(
    target: Target,
    command: Command,
    call: Call,
    record: CallRecord,
    caller: Caller,
    held: AsyncExitStack,
) -> Execution:
    arguments = dict(call.arguments)
    no_wait = arguments.pop(NO_WAIT.keyword, False)
    call = replace(call, arguments=arguments)
    if no_wait or call.job_key:
        from .jobs.execution import JobStart

        return JobStart(command, call, record, caller)
    context = ProgramContext.of(caller)
    held.enter_context(context.offering_plugins())
    prepared = target.prepared(command, call, record, context)
    return await held.enter_async_context(prepared)


async def _execute(execution: Execution, record: CallRecord, user: User) -> Result:
    """If `plugin.invoked` cannot be stored, the command does not run."""
    trail = execution.trail
    async with audited(trail, user, record.secrets):
        await execution.before()
        invoked = trail.event("invoked", granted=" ".join(execution.granted))
        used = [trail.event("permission_used", scope=scope) for scope in trail.permissions]
        await trail.sink([invoked, *used])
        result, facts = await execution.run()
    kind, status = ("failed", "failed") if result.exit_code else ("completed", "success")
    await record_end(trail, user, kind, status, returncode=result.exit_code, **facts)
    await execution.after(result)
    return result


class ProgramContext(Caller):
    """The kernel's `Context`: the caller, and the ways in which a command can call further."""

    @classmethod
    def of(cls, caller: Caller) -> "ProgramContext":
        return cls(**vars(caller))

    async def call(self, namespace: str, command: str, /, **arguments: object) -> Result:
        return await invoke(Call(namespace, command, arguments), self)

    async def invoke(self, call: Call) -> Result:
        return await invoke(call, replace(self, streams=None))

    def extensions(self, folder: Path) -> Extensions:
        from .roles.extensions import PluginExtensions

        return PluginExtensions(self.home, folder, (self, invoke))

    def offering_plugins(self) -> AbstractContextManager[None]:
        """Within the block, a plugin can be chosen as the runtime or the model."""
        return offering(lambda: self.extensions(self.cwd))

    async def work_sandbox(self) -> "Sandbox | None":
        from .sandbox.work import proven_sandbox

        return await proven_sandbox(self.home) if self.settings.confine else None

    async def announce_rewind(self, rewind: Mapping[str, Any]) -> None:
        from .plugin.rewind import fire_rewind_hooks

        await fire_rewind_hooks(rewind, self)

    async def link(self, **ids: str) -> None:
        if self.on_link:
            await self.on_link(ids)
