"""Turns "all but the hidden paths" into grants, which is all that Landlock knows."""

import os
from collections.abc import Collection, Iterable, Iterator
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
    readable: tuple[Path, ...]
    writable: tuple[Path, ...]
    devices: tuple[Path, ...]
    sockets: tuple[Path, ...]
    """Where it may connect to a Unix socket that it did not make itself."""


def plan_work_access(bounds: Bounds, state: Path) -> WorkAccess:
    """`state` is the Ouroboros home, which stays closed under any grant that contains it."""
    hidden = [path for path in (*bounds.hidden, state, Path("/dev")) if os.path.lexists(path)]
    writable = _without(bounds.writable, [state])
    return WorkAccess(
        readable=(*_without([Path("/")], hidden), *_without(bounds.readable, [state])),
        writable=(*writable, *_without(bounds.shared_temp, [state])),
        devices=_matches(Path("/dev"), _DEVICES),
        sockets=(*writable, *_matches(Path("/"), _SERVICES)),
    )


def _without(paths: Iterable[Path], hidden: Collection[Path]) -> tuple[Path, ...]:
    holders = {parent for path in hidden for parent in path.parents}
    return tuple(part for path in paths for part in _parts(path, set(hidden), holders))


def _parts(path: Path, hidden: set[Path], holders: set[Path]) -> Iterator[Path]:
    """A link needs no grant: what it leads to is judged where that lies."""
    if path in hidden:
        return
    if path not in holders:
        yield path
        return
    with suppress(OSError), os.scandir(path) as entries:
        for entry in entries:
            if not entry.is_symlink():
                yield from _parts(Path(entry.path), hidden, holders)


def _matches(folder: Path, patterns: str) -> tuple[Path, ...]:
    found = (path for pattern in patterns.split() for path in folder.glob(pattern))
    # Anyone can put a link in /tmp.
    return tuple(path for path in found if not path.is_symlink())
