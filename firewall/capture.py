"""For a caller with no terminal: what a plugin prints becomes its result."""

from collections.abc import Iterable
from dataclasses import replace

from ..kernel.context import Result
from ..kernel.redaction import redact_text
from ..plugins.installed import load_plugin, require_entry
from .first_party import first_party_programs
from .invoke import Call, Caller, Streams, invoke
from .plugin_call import secrets_of

MAX_KEPT_BYTES = 50_000
# A secret that the cut would pass through has to be seen whole.
_READ_BYTES = MAX_KEPT_BYTES + 16_000


class _Beginning:
    """Keeps the start of a stream, and counts the rest."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._size = 0

    def write(self, data: bytes) -> None:
        self._size += len(data)
        self._kept += data[: _READ_BYTES - len(self._kept)]

    def redacted(self, secrets: Iterable[str]) -> str:
        text = redact_text(self._kept.decode(errors="replace"), secrets).encode()
        dropped = self._size - len(self._kept) + len(text[MAX_KEPT_BYTES:])
        note = f"\n[{dropped:,} more bytes were cut off]" if dropped else ""
        return text[:MAX_KEPT_BYTES].decode(errors="ignore") + note


async def invoke_capturing(call: Call, caller: Caller) -> Result:
    """A job stores its result, so secrets are taken out of it."""
    if call.namespace in first_party_programs():
        return await invoke(call, caller)
    plugin = load_plugin(caller.home, require_entry(caller.home, call.namespace))
    secrets = secrets_of(plugin, call)
    output, errors = _Beginning(), _Beginning()
    result = await invoke(call, replace(caller, streams=Streams(b"", output.write, errors.write)))
    stdout, stderr = output.redacted(secrets), errors.redacted(secrets)
    text = "\n".join(each.rstrip() for each in (stdout, stderr) if each)
    return replace(result, data=result.data | {"stdout": stdout, "stderr": stderr}, text=text)
