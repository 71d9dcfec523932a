"""The start of a job, as `invoke` runs and audits it."""

from collections.abc import Mapping
from dataclasses import replace

from ...kernel.context import Result
from ...plugins.manifest import Command
from ..call import Call, Caller, CallRecord
from .detach import detach


class JobStart:
    """None of the command's code runs here, so no scope is in force and no hook fires."""

    granted = ()

    def __init__(self, command: Command, call: Call, record: CallRecord, caller: Caller) -> None:
        provenance = {**record.trail.provenance, "starts_job": "true"}
        self.trail = replace(record.trail, provenance=provenance)
        self._command, self._call, self._record, self._caller = command, call, record, caller

    async def before(self) -> None:
        pass

    async def run(self) -> tuple[Result, Mapping[str, object]]:
        result = await detach(self._command, self._call, self._record.redacted_argv, self._caller)
        return result, {"job_id": result.data["job_id"]}

    async def after(self, result: Result) -> None:
        pass
