"""Passes a plugin's output on as it comes, keeping only its size and, for a hook, its digest."""

import hashlib
from typing import Self

from ..call import Streams


class OutputRelay:
    def __init__(self, streams: Streams, *, digest: bool) -> None:
        self.sizes = {"stdout_bytes": 0, "stderr_bytes": 0}
        self._streams = streams
        self._hash = hashlib.sha256()
        # The digest covers all of stdout and then all of stderr, so stderr is kept on disk.
        self._spool = None
        if digest:
            import tempfile  # Slow to import, and few plugins have a hook that needs it.

            self._spool = tempfile.TemporaryFile()  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._spool:
            self._spool.close()

    def stdout(self, data: bytes) -> None:
        self.sizes["stdout_bytes"] += len(data)
        if self._spool:
            self._hash.update(data)
        self._streams.stdout(data)

    def stderr(self, data: bytes) -> None:
        self.sizes["stderr_bytes"] += len(data)
        if self._spool:
            self._spool.write(data)
        self._streams.stderr(data)

    def digest(self) -> str | None:
        if not self._spool:
            return None
        self._spool.seek(0)
        return "sha256:" + hashlib.file_digest(self._spool, self._hash.copy).hexdigest()
