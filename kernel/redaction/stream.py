"""Redacts output that arrives in pieces, any of which may end within a secret."""

from collections.abc import Callable

from .hiding import redact_text

# More than the longest private key.
_HELD_BYTES = 16_000
_LONGEST_LINE = 1_000_000


class RedactingStream:
    """Passes whole lines on to `sink`. Bytes that are not UTF-8 stay as they are."""

    def __init__(self, sink: Callable[[bytes], object]) -> None:
        self._sink = sink
        self._held = bytearray()

    def write(self, data: bytes) -> None:
        self._held += data
        if b"\n" in data or len(self._held) > _LONGEST_LINE:
            self._pass_on(_safe_end(self._held))

    def close(self) -> None:
        self._pass_on(len(self._held))

    def _pass_on(self, end: int) -> None:
        text = self._held[:end].decode(errors="surrogateescape")
        del self._held[:end]
        if text:
            self._sink(redact_text(text).encode(errors="surrogateescape"))


def _safe_end(held: bytearray) -> int:
    end = held.rfind(b"\n") + 1
    if len(held) - end > _LONGEST_LINE:
        latest = len(held) - _HELD_BYTES
        end = held.rfind(b" ", latest - _HELD_BYTES, latest) + 1 or latest
    key = held.rfind(b"-----BEGIN ", max(end - _HELD_BYTES, 0), end)
    is_open = key >= 0 and held.find(b"-----END ", key, end) < 0
    return (held.rfind(b"\n", max(key - _HELD_BYTES, 0), key) + 1 or key) if is_open else end
