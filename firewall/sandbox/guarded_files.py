"""Opens, makes, removes and moves every file for a plugin whose grant has protected paths.

Landlock cannot leave a part out of a folder. So it lets such a plugin change nothing, and no call
that opens a file reaches the kernel. Each is judged on pinned files and carried out through those
same descriptors, so rewriting a path or swapping a link after the check gains nothing.
"""

import errno
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import suppress

from .denials import Action, Denial, DenialLog, Reason
from .entries import Entry, found_in, pinned_entry, place_of
from .file_changes import AT_EMPTY_PATH, AT_SYMLINK_FOLLOW, RENAME_EXCHANGE, RENAME_NOREPLACE
from .git_records import without_credentials
from .links import MOST_LINKS
from .linux_calls import call as system_call
from .paused_call import AT_FDCWD, PausedCall, failure
from .places import Found, Places

AT_REMOVEDIR = 0x200
_MOST_WAITING = 64
_LARGEST_RECORD_BYTES = 64 * 1024 * 1024
_ONLY_TO_FIND = os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW


class GuardedFiles:
    def __init__(self, places: Places, denials: DenialLog) -> None:
        self._places, self._denials = places, denials
        self._waiting: dict[threading.Thread, int] = {}

    def open(self, call: PausedCall, start: int, path: bytes, flags: int, mode: int) -> None:
        is_exclusive = flags & os.O_CREAT and flags & os.O_EXCL
        for _ in range(MOST_LINKS):
            try:
                pinned = call.open_path(start, path, not (is_exclusive or flags & os.O_NOFOLLOW))
            except FileNotFoundError:
                if not flags & os.O_CREAT:
                    raise
            else:
                if is_exclusive:
                    raise failure(errno.EEXIST)
                return self._open_pinned(call, pinned, flags, mode)
            entry = pinned_entry(call, start, path)
            if entry.found is None:
                with suppress(FileExistsError):
                    return self._create(call, entry, flags, mode)
            elif entry.found.is_link and not (is_exclusive or flags & os.O_NOFOLLOW):
                target = os.readlink(entry.name, dir_fd=entry.folder)
                path = os.path.join(os.path.dirname(path), target)
        raise failure(errno.ELOOP)

    def change(self, name: str, call: PausedCall) -> None:
        number = call.integer

        def entry(start: int, index: int) -> Entry:
            return pinned_entry(call, start, call.path(index))

        match name:
            case "mkdir":
                self._make_folder(entry(AT_FDCWD, 0), number(1) & ~call.umask())
            case "mkdirat":
                self._make_folder(entry(number(0), 1), number(2) & ~call.umask())
            case "mknod":
                self._make_node(entry(AT_FDCWD, 0), number(1) & ~call.umask())
            case "mknodat":
                self._make_node(entry(number(0), 1), number(2) & ~call.umask())
            case "symlink":
                self._make_link(entry(AT_FDCWD, 1), call.path(0))
            case "symlinkat":
                self._make_link(entry(number(1), 2), call.path(0))
            case "unlink":
                self._remove(entry(AT_FDCWD, 0), 0)
            case "rmdir":
                self._remove(entry(AT_FDCWD, 0), AT_REMOVEDIR)
            case "unlinkat":
                self._remove(entry(number(0), 1), number(2))
            case "rename":
                self._rename(entry(AT_FDCWD, 0), entry(AT_FDCWD, 1), 0)
            case "renameat":
                self._rename(entry(number(0), 1), entry(number(2), 3), 0)
            case "renameat2":
                self._rename(entry(number(0), 1), entry(number(2), 3), number(4))
            case "link":
                self._hard_link(_linked(call, AT_FDCWD, 0, 0), entry(AT_FDCWD, 1))
            case "linkat":
                self._hard_link(_linked(call, number(0), 1, number(4)), entry(number(2), 3))
            case _:
                raise failure(errno.ENOSYS)
        call.answer()

    def close(self) -> None:
        """Ends the waits for named pipes, by being the other end of each."""
        for thread, pinned in self._waiting.items():
            with suppress(OSError):
                other_end = os.open(found_in(pinned).path, os.O_RDWR | os.O_NONBLOCK)
                thread.join(1)
                os.close(other_end)
            os.close(pinned)

    def _open_pinned(self, call: PausedCall, pinned: int, flags: int, mode: int) -> None:
        place, found, places = place_of(pinned), found_in(pinned), self._places
        if found.is_link:
            raise failure(errno.ELOOP)
        if flags & os.O_DIRECTORY and not found.is_folder:
            raise failure(errno.ENOTDIR)
        if flags & os.O_CREAT and found.is_folder:
            raise failure(errno.EISDIR)
        # Only a descriptor that the plugin holds leads to one of these.
        is_nameless = place.startswith(("pipe:", "socket:", "/memfd:"))
        writes = flags & os.O_ACCMODE != os.O_RDONLY
        if writes and not is_nameless and place not in places.devices:
            self._insist("write", place, places.why_not_write(place, found))
        if flags & os.O_ACCMODE != os.O_WRONLY and not is_nameless:
            self._insist("read", place, places.why_not_read(place, found))
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            return call.answer_with(os.open(found.path, flags, mode & ~call.umask()), flags)
        if found.is_file and not writes and places.is_shown_without_credentials(place):
            return call.answer_with(_without_credentials(found), flags)
        if stat.S_ISFIFO(found.facts.st_mode) and not is_nameless:
            return self._open_named_pipe(call, pinned, flags)
        return call.answer_with(_reopened(found.path, flags), flags)

    def _open_named_pipe(self, call: PausedCall, pinned: int, flags: int) -> None:
        """That waits for the other end, which only we can open."""
        for thread in [each for each in self._waiting if not each.is_alive()]:
            os.close(self._waiting.pop(thread))
        if len(self._waiting) >= _MOST_WAITING:
            raise failure(errno.ENFILE)
        kept = os.dup(pinned)

        def wait() -> None:
            with suppress(OSError):
                try:
                    call.answer_with(_reopened(found_in(kept).path, flags), flags)
                except OSError as error:
                    call.answer(error.errno or errno.EIO)

        thread = threading.Thread(target=wait, daemon=True)
        self._waiting[thread] = kept
        thread.start()

    def _create(self, call: PausedCall, entry: Entry, flags: int, mode: int) -> None:
        self._insist("write", entry.place, self._places.why_not_write(entry.place, None))
        new = flags | os.O_EXCL | os.O_NOFOLLOW
        call.answer_with(os.open(entry.name, new, mode & ~call.umask(), dir_fd=entry.folder), flags)

    def _make_folder(self, entry: Entry, mode: int) -> None:
        _insist_on_absence(entry)
        self._insist("write", entry.place, self._places.why_not_write(entry.place, None, True))
        system_call("mkdirat", *entry.at, mode)

    def _make_node(self, entry: Entry, mode: int) -> None:
        _insist_on_absence(entry)
        if stat.S_IFMT(mode) not in (0, stat.S_IFREG, stat.S_IFIFO):
            raise failure(errno.EACCES)
        self._insist("write", entry.place, self._places.why_not_write(entry.place, None))
        system_call("mknodat", *entry.at, mode, 0)

    def _make_link(self, entry: Entry, target: bytes) -> None:
        _insist_on_absence(entry)
        self._insist("write", entry.place, self._places.why_not_replace(entry.place, None))
        reason = self._places.why_not_link(entry.place, os.fsdecode(target))
        self._insist("write", entry.place, reason)
        system_call("symlinkat", target, *entry.at)

    def _remove(self, entry: Entry, flags: int) -> None:
        self._insist("write", entry.place, self._places.why_not_replace(entry.place, _there(entry)))
        system_call("unlinkat", *entry.at, flags)

    def _hard_link(self, pinned: int, new: Entry) -> None:
        """Under its new name the file can be changed, so it must be changeable under its old."""
        _insist_on_absence(new)
        place, found = place_of(pinned), found_in(pinned)
        self._check_move(place, found, new, pinned)
        system_call("linkat", AT_FDCWD, os.fsencode(found.path), *new.at, AT_SYMLINK_FOLLOW)

    def _rename(self, old: Entry, new: Entry, flags: int) -> None:
        if flags & ~(RENAME_NOREPLACE | RENAME_EXCHANGE):
            raise failure(errno.EINVAL)
        found, is_guarded = _there(old), self._places.is_guarded
        if flags & RENAME_NOREPLACE:
            _insist_on_absence(new)
        self._check_move(old.place, found, new, _number_in(found))
        crosses = is_guarded(old.place) != is_guarded(new.place)
        if flags & RENAME_EXCHANGE:
            if crosses:
                raise failure(errno.EXDEV)
            self._check_move(new.place, _there(new), old, _number_in(_there(new)))
        if crosses and is_guarded(new.place):
            _move_in(old, found, new, flags)
        else:
            system_call("renameat2", *old.at, *new.at, flags)

    def _check_move(self, place: str, found: Found, new: Entry, pinned: int) -> None:
        places = self._places
        self._insist("write", place, places.why_not_replace(place, found))
        is_new_folder = found.is_folder and not new.found
        reason = places.why_not_replace(new.place, found if is_new_folder else new.found)
        self._insist("write", new.place, reason)
        is_arriving = not places.is_guarded(place)
        if found.is_link:
            self._check_moved_link(new.place, os.readlink("", dir_fd=pinned), is_arriving)
        if not found.is_folder or (is_arriving and not places.is_guarded(new.place)):
            return
        if is_arriving:
            # Another call of the plugin could still be filling it. Told this, tools copy it.
            raise failure(errno.EXDEV)
        for name, inner in _beneath(found.path):
            before, after = f"{place}/{name}", f"{new.place}/{name}"
            self._insist("write", before, places.why_not_write(before, inner))
            self._insist("write", after, places.why_not_write(after, None, inner.is_folder))
            if inner.is_link:
                self._check_moved_link(after, os.readlink(inner.path), is_arriving=False)

    def _check_moved_link(self, place: str, target: str, is_arriving: bool) -> None:
        # An absolute link that is in the workspace already is the user's, and keeps its meaning.
        if is_arriving or not target.startswith("/"):
            self._insist("write", place, self._places.why_not_link(place, target))

    def _insist(self, action: Action, place: str, refusal: Reason | None) -> None:
        if refusal:
            by_history = self._places.denial_by_history(place) if action == "read" else None
            self._denials.add(by_history or Denial(action, place, refusal))
            raise failure(errno.EACCES)


def _there(entry: Entry) -> Found:
    if entry.found is None:
        raise failure(errno.ENOENT)
    if entry.name.rstrip(b"/") in (b"", b".", b".."):
        raise failure(errno.EBUSY)
    return entry.found


def _insist_on_absence(entry: Entry) -> None:
    if entry.found:
        raise failure(errno.EEXIST)


def _number_in(found: Found) -> int:
    return int(found.path.rpartition("/")[2])


def _linked(call: PausedCall, start: int, index: int, flags: int) -> int:
    path = call.path(index)
    if not path and flags & AT_EMPTY_PATH:
        return call.open_descriptor(start)
    return call.open_path(start, path, follow=bool(flags & AT_SYMLINK_FOLLOW))


def _move_in(old: Entry, found: Found, new: Entry, flags: int) -> None:
    """Moves the file that was judged: by now its name could be that of a folder."""
    between = (new.folder, f".ouroboros-{os.urandom(8).hex()}.tmp".encode())
    system_call("linkat", AT_FDCWD, os.fsencode(found.path), *between, AT_SYMLINK_FOLLOW)
    try:
        system_call("renameat2", *between, *new.at, flags)
    finally:
        with suppress(FileNotFoundError):
            system_call("unlinkat", *between, 0)
    system_call("unlinkat", *old.at, 0)


def _beneath(top: str) -> Iterator[tuple[str, Found]]:
    """Raises OSError if any of it cannot be listed."""
    waiting = [top]
    while waiting:
        with os.scandir(waiting.pop()) as entries:
            for entry in entries:
                found = Found(entry.stat(follow_symlinks=False), entry.path)
                yield entry.path[len(top) + 1 :], found
                waiting += [entry.path] if found.is_folder else []


def _reopened(path: str, flags: int) -> int:
    return os.open(path, flags & ~_ONLY_TO_FIND | os.O_NOCTTY)


def _without_credentials(found: Found) -> int:
    if found.facts.st_size > _LARGEST_RECORD_BYTES:
        raise failure(errno.EFBIG)
    with open(found.path, "rb") as file, open(os.memfd_create("git"), "wb") as copy:
        copy.write(without_credentials(file.read()))
        copy.flush()
        return os.open(found_in(copy.fileno()).path, os.O_RDONLY)
