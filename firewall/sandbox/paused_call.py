"""A system call that seccomp has paused, and the ways to look into the process that made it."""

import errno
import fcntl
import os
import re
import struct
from typing import Self

from .linux_calls import call

AT_FDCWD = -100
RESOLVE_NO_MAGICLINKS = 2
_PATH_MAX = 4096
_OWN_DESCRIPTOR = re.compile(rb"(?s)/(?:proc/self|proc/thread-self|dev)/fd/([0-9]{1,9})(/.*)?")
_OWN_FOLDER = re.compile(rb"(?s)/proc/(?:self|thread-self)/cwd(/.*)")
_STREAMS = {b"/dev/stdin": 0, b"/dev/stdout": 1, b"/dev/stderr": 2}

NOTIF_RECV, NOTIF_SEND, NOTIF_ID_VALID, NOTIF_ADDFD = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_NOTIFICATION = struct.Struct("=QI4xi12x6Q")
_FLAG_CONTINUE = 1
_FLAG_SETFD, _FLAG_SEND = 1, 2


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))


class PausedCall:
    """Leaving the `with` block closes all that was opened for the call."""

    def __init__(self, listener: int) -> None:
        self._listener = listener
        self._opened: list[int] = []
        self._paths: dict[int, bytes] = {}
        notification = bytearray(_NOTIFICATION.size)
        fcntl.ioctl(listener, NOTIF_RECV, notification)
        fields: tuple[int, ...] = _NOTIFICATION.unpack(notification)
        self._id, self.thread, self.number, *self.arguments = fields

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for descriptor in self._opened:
            os.close(descriptor)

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
        """It is read once, so every check sees the same."""
        if index not in self._paths:
            path, ended, _ = self._read(index, _PATH_MAX).partition(b"\0")
            if not ended:
                raise failure(errno.ENAMETOOLONG)
            self._paths[index] = path
        return self._paths[index]

    def umask(self) -> int:
        return self._octal_field("status", b"Umask")

    def open_path(self, folder: int, path: bytes, follow: bool = True) -> int:
        """Pin the file that `path` means to the caller, from its descriptor `folder`."""
        # Opened by us, these would be our own descriptors.
        if follow and path in _STREAMS:
            return self.open_descriptor(_STREAMS[path])
        if follow and path == b"/proc/self/exe":
            return self._open_own("exe", os.O_PATH)
        if own := _OWN_FOLDER.fullmatch(path):
            folder, path = AT_FDCWD, b"." + own[1]
        elif (own := _OWN_DESCRIPTOR.fullmatch(path)) and own[2]:
            folder, path = int(own[1]), b"." + own[2]
        elif own and follow:
            return self.open_descriptor(int(own[1]))
        start = AT_FDCWD if path.startswith(b"/") else self.open_descriptor(folder)
        flags = os.O_PATH | os.O_CLOEXEC | (0 if follow else os.O_NOFOLLOW)
        # /proc/PID/root could lead us into a container, where a granted path means other files.
        how = struct.pack("=QQQ", flags, 0, RESOLVE_NO_MAGICLINKS)
        return self.kept(call("openat2", start, path, how, len(how)))

    def open_descriptor(self, descriptor: int) -> int:
        try:
            return self._open_own(
                "cwd" if descriptor == AT_FDCWD else f"fd/{descriptor}", os.O_PATH
            )
        except FileNotFoundError:
            raise failure(errno.EBADF) from None

    def replace_descriptor(self, descriptor: int, replacement: int) -> None:
        """Put a file of ours in its place, as blocking and as inheritable as the caller's was."""
        flags = self._octal_field(f"fdinfo/{descriptor}", b"flags")
        os.set_blocking(replacement, not flags & os.O_NONBLOCK)
        request = (self._id, _FLAG_SETFD, replacement, descriptor, flags & os.O_CLOEXEC)
        fcntl.ioctl(self._listener, NOTIF_ADDFD, struct.pack("=QIIII", *request))

    def answer(self, error: int = 0, result: int = 0) -> None:
        """End the call without the kernel running it."""
        fcntl.ioctl(self._listener, NOTIF_SEND, struct.pack("=QqiI", self._id, result, -error, 0))

    def answer_with(self, file: int, flags: int) -> None:
        """Its result is a descriptor of this file of ours, which is closed."""

        def add(how: int) -> int:
            request = struct.pack("=QIIII", self._id, how, file, 0, flags & os.O_CLOEXEC)
            return fcntl.ioctl(self._listener, NOTIF_ADDFD, bytearray(request))

        try:
            add(_FLAG_SEND)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            self.answer(result=add(0))  # Linux 5.13 takes two steps.
        finally:
            os.close(file)

    def let_through(self) -> None:
        """Only if the decision read none of the caller's memory, which a thread could rewrite."""
        fcntl.ioctl(
            self._listener, NOTIF_SEND, struct.pack("=QqiI", self._id, 0, 0, _FLAG_CONTINUE)
        )

    def kept(self, opened: int) -> int:
        self._opened.append(opened)
        return opened

    def _octal_field(self, file: str, name: bytes) -> int:
        facts = os.read(self._open_own(file, os.O_RDONLY), 512)
        if not (field := re.search(rb"\n%b:\s+([0-7]+)" % name, facts)):
            raise failure(errno.ESRCH)  # It was killed just now.
        return int(field[1], 8)

    def _read(self, index: int, size: int) -> bytes:
        memory = self._open_own("mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, self.arguments[index])
        except (OSError, OverflowError):
            raise failure(errno.EFAULT) from None

    def _open_own(self, name: str, flags: int) -> int:
        opened = self.kept(os.open(f"/proc/{self.thread}/{name}", flags))
        # While the call still waits, its thread's id cannot have gone to another process.
        fcntl.ioctl(self._listener, NOTIF_ID_VALID, struct.pack("=Q", self._id))
        return opened
