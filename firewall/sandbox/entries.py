"""The files and names that a paused call is about, pinned so that they stay what was judged."""

import os
from typing import NamedTuple

from .linux_calls import name_of
from .paused_call import PausedCall
from .places import Found


class Entry(NamedTuple):
    """One name in a pinned folder."""

    folder: int
    name: bytes
    """With any slashes that followed it."""
    place: str
    found: Found | None

    @property
    def at(self) -> tuple[int, bytes]:
        return self.folder, self.name


def pinned_entry(call: PausedCall, start: int, path: bytes) -> Entry:
    name_starts = path.rstrip(b"/").rfind(b"/") + 1
    folder = call.open_path(start, path[:name_starts] or (b"." if path else b""))
    name = path[name_starts:]
    bare = name.rstrip(b"/") or b"/"
    try:
        found = found_in(call.kept(os.open(bare, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)))
    except FileNotFoundError:
        found = None
    place = os.path.normpath(os.path.join(place_of(folder), os.fsdecode(bare)))
    return Entry(folder, name, place, found)


def found_in(pinned: int) -> Found:
    return Found(os.fstat(pinned), f"/proc/self/fd/{pinned}")


def place_of(pinned: int) -> str:
    """A file that was removed meanwhile is judged by the name that it had."""
    name = name_of(pinned)
    if name.endswith(" (deleted)"):
        try:
            is_its_name = os.path.samestat(os.lstat(name), os.fstat(pinned))
        except OSError:
            is_its_name = False
        return name if is_its_name else name.removesuffix(" (deleted)")
    return name
