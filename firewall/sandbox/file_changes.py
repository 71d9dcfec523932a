"""Carries out the changes to files that Landlock cannot judge, inside writable grants alone.

Each file is first pinned by a descriptor. Where it lies is asked of that descriptor, and the
change is made through it. So a program gains nothing by rewriting a path or swapping a link
between the check and the change, and Landlock keeps it from moving a file across the boundary.
"""

import errno
import os
import stat
from collections.abc import Callable, Sequence
from pathlib import Path

from .linux_calls import call, path_of
from .paused_call import AT_FDCWD, PausedCall, failure

AT_SYMLINK_NOFOLLOW, AT_SYMLINK_FOLLOW, AT_EMPTY_PATH = 0x100, 0x400, 0x1000
RENAME_NOREPLACE, RENAME_EXCHANGE = 1, 2
_TWO_TIMESPECS = 32


class FileChange:
    def __init__(self, paused: PausedCall, may_change: Callable[[int], bool]) -> None:
        """`may_change` is asked about each pinned file."""
        self._paused = paused
        self._may_change = may_change

    def carry_out(self, name: str) -> None:
        number = self._paused.integer
        match name:
            case "chmod":
                _change_mode(self._file(AT_FDCWD, 0), number(1))
            case "fchmod":
                _change_mode(self._open_file(number(0)), number(1))
            case "fchmodat":
                _change_mode(self._file(number(0), 1), number(2))
            case "chown":
                _change_owner(self._file(AT_FDCWD, 0), number(1), number(2))
            case "lchown":
                _change_owner(self._file(AT_FDCWD, 0, AT_SYMLINK_NOFOLLOW), number(1), number(2))
            case "fchown":
                _change_owner(self._open_file(number(0)), number(1), number(2))
            case "fchownat":
                _change_owner(self._file(number(0), 1, number(4)), number(2), number(3))
            case "utimensat":
                self._change_times()
            case "truncate":
                call("truncate", self._file(AT_FDCWD, 0), self._paused.arguments[1])
            case "rename":
                _rename(self._entry(AT_FDCWD, 0), self._entry(AT_FDCWD, 1), 0)
            case "renameat":
                _rename(self._entry(number(0), 1), self._entry(number(2), 3), 0)
            case "renameat2":
                _rename(self._entry(number(0), 1), self._entry(number(2), 3), number(4))
            case "link":
                self._link(AT_FDCWD, 0, self._entry(AT_FDCWD, 1), 0)
            case "linkat":
                self._link(number(0), 1, self._entry(number(2), 3), number(4))
            case _:
                raise failure(errno.ENOSYS)

    def _change_times(self) -> None:
        paused = self._paused
        _, has_path, has_times, *_ = paused.arguments
        folder = paused.integer(0)
        file = self._file(folder, 1, paused.integer(3)) if has_path else self._open_file(folder)
        times = paused.memory(2, _TWO_TIMESPECS) if has_times else None
        call("utimensat", AT_FDCWD, file, times, 0)

    def _link(self, folder: int, index: int, new: tuple[int, bytes], flags: int) -> None:
        following = 0 if flags & AT_SYMLINK_FOLLOW else AT_SYMLINK_NOFOLLOW
        file = self._file(folder, index, flags & AT_EMPTY_PATH | following)
        call("linkat", AT_FDCWD, file, *new, AT_SYMLINK_FOLLOW)

    def _file(self, folder: int, index: int, flags: int = 0) -> bytes:
        """The file that argument `index` names, from the caller's descriptor `folder`."""
        path = self._paused.path(index)
        if not path and flags & AT_EMPTY_PATH:
            return self._open_file(folder)
        follow = not flags & AT_SYMLINK_NOFOLLOW
        return self._checked(self._paused.open_path(folder, path, follow))

    def _open_file(self, descriptor: int) -> bytes:
        return self._checked(self._paused.open_descriptor(descriptor))

    def _entry(self, folder: int, index: int) -> tuple[int, bytes]:
        """A pinned folder, and one name in it."""
        path = self._paused.path(index)
        name_starts = path.rstrip(b"/").rfind(b"/") + 1
        parent = self._paused.open_path(folder, path[:name_starts] or b".")
        self._checked(parent)
        return parent, path[name_starts:]

    def _checked(self, pinned: int) -> bytes:
        """A path that leads to the pinned file itself, even if that is a link."""
        if not self._may_change(pinned):
            raise failure(errno.EACCES)
        return f"/proc/self/fd/{pinned}".encode()


def change_within(writable: Sequence[Path], name: str, paused: PausedCall) -> None:
    def is_inside(pinned: int) -> bool:
        return any(map(path_of(pinned).is_relative_to, writable))

    FileChange(paused, is_inside).carry_out(name)
    paused.answer()


def _change_mode(file: bytes, mode: int) -> None:
    if mode & (stat.S_ISUID | stat.S_ISGID) and not Path(os.fsdecode(file)).is_dir():
        raise failure(errno.EPERM)
    call("fchmodat", AT_FDCWD, file, mode)


def _change_owner(file: bytes, user: int, group: int) -> None:
    call("fchownat", AT_FDCWD, file, user, group, 0)


def _rename(old: tuple[int, bytes], new: tuple[int, bytes], flags: int) -> None:
    if flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE):
        raise failure(errno.EINVAL)
    call("renameat2", *old, *new, flags)
