"""A first-party program as a target of `invoke`. It runs in our process, with the user's rights."""

import importlib
from collections.abc import AsyncGenerator, Mapping
from contextlib import asynccontextmanager

from ..kernel.context import Context, Result
from ..plugins.audit_trail import Trail, disabled, plugin_field
from ..plugins.manifest import Command, Manifest
from ..plugins.trust import disabled_programs
from .call import Call, Caller, CallRecord, Execution


class ProgramTarget:
    secrets = ()

    def __init__(self, manifest: Manifest, caller: Caller) -> None:
        self.manifest, self.namespace = manifest, manifest.namespace
        self._caller = caller
        self._is_disabled = manifest.name in disabled_programs(caller.home)

    def trail(self, command_field: Mapping[str, object]) -> Trail:
        manifest = self.manifest
        program = plugin_field(manifest.name, manifest.version, manifest.source_type)
        state = "disabled" if self._is_disabled else "first_party"
        return Trail(self._caller.audit, program, command_field, state)

    def check(self) -> Manifest:
        if self._is_disabled:
            raise disabled(self.manifest.name)
        return self.manifest

    def check_command(self, command: Command) -> None:
        """It needs no grant."""

    def check_unchanged(self) -> None:
        ProgramTarget(self.manifest, self._caller).check()

    @asynccontextmanager
    async def prepared(
        self, command: Command, call: Call, record: CallRecord, context: Context
    ) -> AsyncGenerator[Execution]:
        yield _ProgramExecution(self.manifest.entrypoint, command, call, record.trail, context)


class _ProgramExecution:
    granted = ()

    def __init__(
        self, module: str, command: Command, call: Call, trail: Trail, context: Context
    ) -> None:
        self.trail = trail
        self._module, self._command, self._call, self._context = module, command, call, context

    async def before(self) -> None:
        """It has no hooks."""

    async def run(self) -> tuple[Result, Mapping[str, object]]:
        """The entrypoint is a module with a coroutine named after each command."""
        module = importlib.import_module(self._module)
        coroutine = getattr(module, self._command.name.replace("-", "_"))
        return await coroutine(self._context, **self._call.arguments), {}

    async def after(self, result: Result) -> None:
        """It has no hooks."""
