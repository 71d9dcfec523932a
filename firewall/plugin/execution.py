"""One run of a plugin's command, with its hooks around it and its kernel calls served."""

import asyncio
import shlex
import signal
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from ...kernel.context import Result
from ...kernel.process import CannotStart
from ...kernel.text import one_line
from ...plugins.digest import checksum
from ...plugins.grants import Grant, denied_reads, items_of
from ...plugins.manifest import Command
from ..call import Caller, CallRecord, FirewallContext
from ..calls import KernelCall, kernel_calls
from ..sandbox.denials import Denial
from .capture import Capture
from .hooks import HookRunner, compact_json
from .launch import PluginLauncher
from .relay import OutputRelay

EXIT_TIMED_OUT = 124
EXIT_CANNOT_START = 126
EXIT_NOT_FOUND = 127
_EXIT_READER_LEFT = 128 + signal.SIGPIPE
# For all `on_cancel` hooks together. It is short because the user has pressed Ctrl-C.
CANCEL_SECONDS = 5


class PluginExecution:
    def __init__(
        self,
        launcher: PluginLauncher,
        command: Command,
        argv: Sequence[str],
        record: CallRecord,
        caller: Caller,
        context: FirewallContext,
        whole_grant: Grant,
    ) -> None:
        """The launcher has the part of `whole_grant` that applies to this command."""
        self.trail, self.granted = record.trail, items_of(launcher.grant)
        self._launcher, self._command, self._argv, self._record = launcher, command, argv, record
        self._caller, self._context, self._whole_grant = caller, context, whole_grant
        self._hooks = HookRunner(
            launcher, record.trail, caller.user, record.secrets, whole_grant, command
        )
        self._measured: dict[str, object] = {}
        self._denials: list[Denial] = []

    async def before(self) -> None:
        await self._hooks.fire("before_invocation")

    async def run(self) -> tuple[Result, Mapping[str, object]]:
        await self._fire_tool_hook(
            "before_tool_call",
            args_digest=checksum(compact_json([self._command.name, *self._argv]).encode()),
            args_preview=shlex.join(self._record.redacted_argv)[:256],
            permissions=list(self._launcher.grant.scopes),
        )
        capture = Capture()
        streams = self._caller.streams or capture.streams
        with OutputRelay(streams, digest=bool(self._hooks.named("after_tool_call"))) as relay:
            began = time.monotonic()
            exit_code, ending = await self._launch(streams.stdin, relay)
            duration_ms = round((time.monotonic() - began) * 1000)
            self._measured = {"duration_ms": duration_ms, "output_digest": relay.digest()}
        denied = await self._record_denials()
        data = {"exit_code": exit_code, "ending": ending, "denied": denied}
        # To meet a file that is hidden on purpose is ordinary, for a tool that reads them all.
        data["lacks_grant"] = any(d.reason not in ("secret", "denied") for d in self._denials)
        result = Result(data, exit_code=exit_code)
        if self._caller.streams is None:
            result = capture.added_to(result, self._record.secrets)
        reason = "" if ending == "exited" else ending
        return result, {"reason": reason, "duration_ms": duration_ms, **relay.sizes}

    async def after(self, result: Result) -> None:
        code = result.exit_code
        status = "failed" if code else "success"
        await self._fire_tool_hook(
            "after_tool_call", status=status, exit_code=code, **self._measured
        )
        await self._hooks.fire("after_invocation")
        if code:
            await self._hooks.fire("on_error")
        if denied := result.data["denied"]:
            self._caller.user.tell("\n".join(denied))

    async def after_cancel(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._hooks.fire("on_cancel"), CANCEL_SECONDS)

    async def _record_denials(self) -> list[str]:
        if not self._denials:
            return []
        from .advice import Adviser

        adviser = Adviser(self._launcher, self._whole_grant, self._command, self._record.secrets)
        return await adviser.record(self._denials, self.trail, self._caller.user)

    async def _fire_tool_hook(self, name: str, **payload: object) -> None:
        tool, id = f"{self._command.namespace}.{self._command.name}", self.trail.correlation_id
        ids = {"tool": tool, "correlation_id": id, "invocation_id": id}
        await self._hooks.fire(name, ids | payload)

    async def _launch(self, stdin: bytes | None, relay: OutputRelay) -> tuple[int, str]:
        """The exit code, and how the command ended."""
        manifest, command, user = self._launcher.manifest, self._command, self._caller.user
        capabilities = (each.partition(":") for each in self._launcher.grant.capabilities)
        try:
            async with kernel_calls(
                manifest.name,
                [(name, access) for name, _, access in capabilities],
                self._context,
                self._audit_kernel_call,
                secret_values=self._record.secrets,
                assume_yes=self._caller.assume_yes,
                quotas=self._launcher.grant.quotas,
                is_denied=denied_reads(self._launcher.grant, self._caller.cwd.resolve()),
            ) as channel:
                finished = await self._launcher.run(
                    manifest.entrypoint,
                    [command.name, *self._argv],
                    timeout=command.timeout,
                    stdin=stdin,
                    on_stdout=relay.stdout,
                    on_stderr=relay.stderr,
                    variables=channel.environment,
                    pass_fds=[channel.descriptor],
                    on_denial=self._denials.append,
                )
        except BrokenPipeError:
            return _EXIT_READER_LEFT, "reader_left"
        except CannotStart as error:
            advice = (
                f"Once it is installed, run `ooo plugin trust {manifest.name}` so that it is found."
            )
            user.tell(f"Error: {one_line(error.message)}" + f"\n{advice}" * error.not_found)
            return EXIT_NOT_FOUND if error.not_found else EXIT_CANNOT_START, "cannot_start"
        if finished.ending == "timed_out":
            user.tell(f"`{manifest.name}` was stopped: it ran past its {command.timeout} s.")
            return EXIT_TIMED_OUT, "timed_out"
        reader_left = finished.exit_code == _EXIT_READER_LEFT
        return finished.exit_code, "reader_left" if reader_left else "exited"

    async def _audit_kernel_call(self, call: KernelCall) -> None:
        used = [call.capability] if call.capability and call.outcome != "blocked" else []
        await replace(self.trail, capabilities=used).record(
            "kernel_call",
            "success" if call.outcome == "allowed" else call.outcome,
            call.message,
            method=call.method,
            capability=call.capability or "",
            subject=call.subject,
        )
