"""A `/dev/shm` for one call alone, where the C library keeps locks and shared memory.

The real one holds other programs' data. These files are in memory, and end with the call.
"""

import errno
import os

from .paused_call import PausedCall, failure

MOST_FILES = 512


class SharedMemory:
    def __init__(self) -> None:
        self._files: dict[bytes, int] = {}

    def open(self, call: PausedCall, path: bytes, flags: int) -> None:
        if flags & os.O_CREAT and (flags & os.O_EXCL or path not in self._files):
            self._make_room(path)
            self._files[path] = os.memfd_create("shared")
        kept = flags & (os.O_ACCMODE | os.O_TRUNC | os.O_APPEND)
        call.answer_with(os.open(f"/proc/self/fd/{self._file(path)}", kept), flags)

    def link(self, call: PausedCall, old: bytes, new: bytes) -> None:
        self._make_room(new)
        self._files[new] = os.dup(self._file(old))
        call.answer()

    def remove(self, call: PausedCall, path: bytes) -> None:
        os.close(self._file(path))
        del self._files[path]
        call.answer()

    def close(self) -> None:
        for file in self._files.values():
            os.close(file)

    def _file(self, path: bytes) -> int:
        if path not in self._files:
            raise failure(errno.ENOENT)
        return self._files[path]

    def _make_room(self, path: bytes) -> None:
        if path in self._files:
            raise failure(errno.EEXIST)
        if len(self._files) >= MOST_FILES:
            raise failure(errno.ENOSPC)
