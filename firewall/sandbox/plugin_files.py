"""Answers a plugin's calls about files and programs, and notes what it is denied."""

import errno
import os
import stat
from contextlib import suppress

from . import landlock
from .denials import DenialLog
from .entries import found_in, pinned_entry, place_of
from .file_changes import FileChange
from .guarded_files import GuardedFiles
from .paths import Access
from .paused_call import AT_FDCWD, PausedCall, failure
from .places import Places
from .policy import Policy
from .seccomp import ENTRY_CALLS, MOVES
from .shared_memory import SharedMemory

_MODE_ARGUMENT = {"chmod": 1, "fchmod": 1, "fchmodat": 2}
_LISTABLE = stat.S_IRUSR | stat.S_IXUSR


class PluginFiles:
    def __init__(self, policy: Policy, access: Access, denials: DenialLog) -> None:
        self._policy, self._denials = policy, denials
        self._places = Places(policy, access)
        self._guarded = GuardedFiles(self._places, denials) if policy.guard else None
        self._shared = SharedMemory()
        # Started by name, the loader would run any program that can be read.
        self._programs = {
            str(path) for path in access.entry_programs if not path.name.startswith(("ld-", "ld."))
        }

    def answer(self, name: str, call: PausedCall) -> None:
        number = call.integer
        match name:
            case "open":
                self._open(call, AT_FDCWD, 0, number(1), number(2))
            case "openat":
                self._open(call, number(0), 1, number(2), number(3))
            case "creat":
                self._open(call, AT_FDCWD, 0, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, number(1))
            case "execve":
                self._start_program(call)
            case "unlink" | "unlinkat" if path := self._shared_path(call, int(name != "unlink")):
                self._shared.remove(call, path)
            case "link" | "linkat" if old := self._shared_path(call, int(name != "link")):
                if not (new := self._shared_path(call, 1 if name == "link" else 3)):
                    raise failure(errno.EXDEV)
                self._shared.link(call, old, new)
            case _ if self._guarded and name in (*ENTRY_CALLS, *MOVES):
                self._guarded.change(name, call)
            case "link" | "linkat" if landlock.abi_version() >= landlock.ABI_REFER:
                call.let_through()
            case "unlink" | "unlinkat":
                self._watch_change(call, *((AT_FDCWD, 0) if name == "unlink" else (number(0), 1)))
            case _:
                FileChange(call, lambda file: self._may_change(file, name, call)).carry_out(name)
                call.answer()

    def close(self) -> None:
        self._shared.close()
        if self._guarded:
            self._guarded.close()

    def _open(self, call: PausedCall, start: int, index: int, flags: int, mode: int) -> None:
        if path := self._shared_path(call, index):
            self._shared.open(call, path, flags)
        elif self._guarded:
            self._guarded.open(call, start, call.path(index), flags, mode & 0o777)
        else:
            self._watch_change(call, start, index, creates=bool(flags & os.O_CREAT), follows=True)

    def _shared_path(self, call: PausedCall, index: int) -> bytes | None:
        """Unless the user has granted the real one."""
        with suppress(OSError):
            path = call.path(index)
            if path.rpartition(b"/")[0] == b"/dev/shm":
                is_granted = self._places.why_not_read(os.fsdecode(path), None) is None
                return None if is_granted else path
        return None

    def _watch_change(
        self, call: PausedCall, start: int, index: int, creates: bool = False, follows: bool = False
    ) -> None:
        """Landlock decides. We only look, to tell the user."""
        with suppress(OSError):
            path = call.path(index)
            try:
                place, happens = place_of(call.open_path(start, path, follows)), True
            except FileNotFoundError:
                place, happens = pinned_entry(call, start, path).place, creates
            is_file = place.startswith("/") and place not in self._places.devices
            if happens and is_file and (reason := self._places.why_not_write(place, None)):
                self._denials.note("write", place, reason)
        call.let_through()

    def _may_change(self, pinned: int, name: str, call: PausedCall) -> bool:
        place, found = place_of(pinned), found_in(pinned)
        if reason := self._places.why_not_write(place, found):
            if place.startswith("/"):
                self._denials.note("write", place, reason)
            return False
        if name in _MODE_ARGUMENT and found.is_folder and self._places.is_guarded(place):
            # In a folder that we cannot list, we would not find what is protected.
            return call.integer(_MODE_ARGUMENT[name]) & _LISTABLE == _LISTABLE
        return True

    def _start_program(self, call: PausedCall) -> None:
        """Landlock has the last word, on the path as the kernel reads it."""
        path = b""
        try:
            path = call.path(0)
            pinned = call.open_path(AT_FDCWD, path)
        except OSError as error:
            if error.errno == errno.ENOENT and path:
                self._denials.note("run", os.fsdecode(path), "not on PATH")
            return call.let_through()
        place, found = place_of(pinned), found_in(pinned)
        if not (found.is_file and found.facts.st_mode & 0o111):
            return call.let_through()
        reason = None if place.startswith("/memfd:") else self._places.why_not_read(place, found)
        if not (self._policy.may_start_programs or place in self._programs):
            reason = "not granted"
        if reason is None:
            return call.let_through()
        if reason == "not granted":
            self._denials.note("run", os.fsdecode(path) if path.startswith(b"/") else place)
        else:
            self._denials.note("read", place, reason)
        raise failure(errno.EACCES)
