"""Turns "all but the hidden paths" into grants, which is all that Landlock knows.

There are hundreds of them for each command, so they are strings: pathlib would take most of the
time that a command needs to start.
"""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...kernel.process.confinement import Bounds

# Not the disks, which root could read whole.
_DEVICES = "null zero full random urandom tty ptmx pts dri kfd dxg nvidia*"
# Name lookup, the system's log, and databases, which tests use as they use the network.
_SERVICES = """
    run/nscd run/systemd/resolve run/systemd/userdb run/systemd/journal var/lib/sss/pipes
    run/postgresql run/mysqld run/redis var/lib/mysql/mysql.sock tmp/.s.PGSQL.* tmp/mysql.sock
"""


@dataclass(frozen=True)
class WorkAccess:
    readable: tuple[str, ...]
    writable: tuple[str, ...]
    devices: tuple[str, ...]
    sockets: tuple[str, ...]
    """Where it may connect to a Unix socket that it did not make itself."""


def plan_work_access(bounds: Bounds, state: Path) -> WorkAccess:
    """`state` is the Ouroboros home, which stays closed under any grant that contains it."""
    hidden = [path for path in (*bounds.hidden, state, Path("/dev")) if os.path.lexists(path)]
    writable = _without(bounds.writable, [state])
    return WorkAccess(
        readable=(*_without([Path("/")], hidden), *_without(bounds.readable, [state])),
        writable=(*writable, *_without(bounds.shared_temp, [state])),
        devices=_matches("/dev/", _DEVICES),
        sockets=(*writable, *_matches("/", _SERVICES)),
    )


def _without(paths: Iterable[Path], hidden: Iterable[Path]) -> tuple[str, ...]:
    names = set(map(str, hidden))
    holders = {name[:end] or "/" for name in names for end in _slashes_in(name)}
    return tuple(part for path in paths for part in _parts(str(path), names, holders))


def _slashes_in(path: str) -> Iterator[int]:
    return (slash.start() for slash in re.finditer("/", path))


def _parts(path: str, hidden: set[str], holders: set[str]) -> Iterator[str]:
    """A link needs no grant: what it leads to is judged where that lies."""
    if path in hidden:
        return
    if path not in holders:
        yield path
        return
    with suppress(OSError), os.scandir(path) as entries:
        for entry in entries:
            if not entry.is_symlink():
                yield from _parts(entry.path, hidden, holders)


def _matches(folder: str, patterns: str) -> tuple[str, ...]:
    found = (path for pattern in patterns.split() for path in glob.iglob(folder + pattern))
    # Anyone can put a link in /tmp.
    return tuple(path for path in found if not os.path.islink(path))
