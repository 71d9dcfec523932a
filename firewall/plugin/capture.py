"""For a caller with no terminal: what a plugin prints becomes its result."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...kernel.context import Result
from ...kernel.redaction import redact_text
from ..call import Streams

MAX_KEPT_BYTES = 50_000
# More is read than kept, so that a secret that straddles the limit is still recognised.
_READ_BYTES = MAX_KEPT_BYTES + 16_000


class Capture:
    def __init__(self) -> None:
        self._stdout, self._stderr = _StreamStart(), _StreamStart()
        self.streams = Streams(b"", self._stdout.write, self._stderr.write)

    def added_to(self, result: Result, secrets: Sequence[str]) -> Result:
        """A job stores its result, so the secrets are taken out."""
        stdout, stderr = self._stdout.redacted(secrets), self._stderr.redacted(secrets)
        text = "\n".join(each.rstrip() for each in (stdout, stderr) if each)
        return replace(result, data=result.data | {"stdout": stdout, "stderr": stderr}, text=text)


class _StreamStart:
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
