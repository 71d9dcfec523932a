"""A system call that seccomp has paused, and the ways to look into the process that made it."""

import errno
import fcntl
import os
import re
import struct
from contextlib import ExitStack

from .linux_calls import call

AT_FDCWD = -100
RESOLVE_NO_MAGICLINKS = 2
_PATH_MAX = 4096
_OWN_DESCRIPTOR = re.compile(rb"/(?:proc/self|proc/thread-self|dev)/fd/([0-9]{1,9})")

NOTIF_RECV, NOTIF_SEND, NOTIF_ID_VALID, NOTIF_ADDFD = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_NOTIFICATION = struct.Struct("=QI4xi12x6Q")
_FLAG_CONTINUE = 1
_FLAG_SETFD = 1


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))


class PausedCall(ExitStack):
    """Leaving the `with` block closes all that was opened for the call."""

    def __init__(self, listener: int) -> None:
        super().__init__()
        self._listener = listener
        notification = bytearray(_NOTIFICATION.size)
        fcntl.ioctl(listener, NOTIF_RECV, notification)
        fields: tuple[int, ...] = _NOTIFICATION.unpack(notification)
        self._id, self.thread, self.number, *self.arguments = fields

    def integer(self, index: int) -> int:
        """An argument as the kernel reads an `int`."""
        return struct.unpack_from("=i", struct.pack("=Q", self.arguments[index]))[0]

    def memory(self, index: int, size: int) -> bytes:
        """What an argument points at."""
        content = self._read(index, size)
        if len(content) < size:
            raise failure(errno.EFAULT)
        return content

    def path(self, index: int) -> bytes:
        path, ended, _ = self._read(index, _PATH_MAX).partition(b"\0")
        if not ended:
            raise failure(errno.ENAMETOOLONG)
        return path

    def open_path(self, folder: int, path: bytes, follow: bool = True) -> int:
        """Pin the file that `path` means to the caller, from its descriptor `folder`."""
        # This is how the C library changes a file without following a link.
        if follow and (own := _OWN_DESCRIPTOR.fullmatch(path)):
            return self.open_descriptor(int(own[1]))
        start = AT_FDCWD if path.startswith(b"/") else self.open_descriptor(folder)
        flags = os.O_PATH | os.O_CLOEXEC | (0 if follow else os.O_NOFOLLOW)
        # /proc/PID/root could lead us into a container, where a granted path means other files.
        how = struct.pack("=QQQ", flags, 0, RESOLVE_NO_MAGICLINKS)
        return self._kept(call("openat2", start, path, how, len(how)))

    def open_descriptor(self, descriptor: int) -> int:
        try:
            return self._open_own(
                "cwd" if descriptor == AT_FDCWD else f"fd/{descriptor}", os.O_PATH
            )
        except FileNotFoundError:
            raise failure(errno.EBADF) from None

    def replace_descriptor(self, descriptor: int, replacement: int) -> None:
        """Put a file of ours in its place, as blocking and as inheritable as the caller's was."""
        facts = os.read(self._open_own(f"fdinfo/{descriptor}", os.O_RDONLY), 256)
        flags = int(facts.partition(b"flags:")[2].split()[0], 8)
        os.set_blocking(replacement, not flags & os.O_NONBLOCK)
        request = (self._id, _FLAG_SETFD, replacement, descriptor, flags & os.O_CLOEXEC)
        fcntl.ioctl(self._listener, NOTIF_ADDFD, struct.pack("=QIIII", *request))

    def answer(self, error: int = 0) -> None:
        """End the call without the kernel running it."""
        fcntl.ioctl(self._listener, NOTIF_SEND, struct.pack("=QqiI", self._id, 0, -error, 0))

    def let_through(self) -> None:
        """Only if the decision read none of the caller's memory, which a thread could rewrite."""
        fcntl.ioctl(
            self._listener, NOTIF_SEND, struct.pack("=QqiI", self._id, 0, 0, _FLAG_CONTINUE)
        )

    def _read(self, index: int, size: int) -> bytes:
        memory = self._open_own("mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, self.arguments[index])
        except (OSError, OverflowError):
            raise failure(errno.EFAULT) from None

    def _open_own(self, name: str, flags: int) -> int:
        opened = self._kept(os.open(f"/proc/{self.thread}/{name}", flags))
        # While the call still waits, its thread's id cannot have gone to another process.
        fcntl.ioctl(self._listener, NOTIF_ID_VALID, struct.pack("=Q", self._id))
        return opened

    def _kept(self, opened: int) -> int:
        self.callback(os.close, opened)
        return opened
