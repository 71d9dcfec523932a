"""What a confined program may do, in terms that hold on every system."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, NamedTuple

from ...kernel.errors import Refused


class Guard(NamedTuple):
    """The folders that are granted without their protected paths, and what the user has denied."""

    workspace: Path
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    named: tuple[Path, ...] = ()
    """Those of them that the user has named, so that no link or setting of git's protects them."""
    no_read: tuple[Path, ...] = ()
    """No writing either. This and the next may hold links, and outweigh every grant."""
    no_write: tuple[Path, ...] = ()
    original: Path | None = None
    """The user's folder, if the workspace is a run's copy of it."""
    histories: tuple[Path, ...] = ()
    """Folders of git's objects that the user has named, so that they may hold secret files."""


class Policy(NamedTuple):
    """Paths are absolute and hold no link: resolve the part that you trust, and only that.

    A path grants all that is beneath it. One that does not exist can be made only under a guard.
    System libraries and the Python that we run on are always readable. Any other program, the
    entrypoint too, must lie in a granted path.
    """

    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    """Readable as well."""
    may_start_programs: bool = False
    """Without it, only the entrypoint and `programs` run, with what their `#!` lines name."""
    hosts: tuple[str, ...] | Literal["any"] = ()
    """Empty for no network. Each is what `parse_host` accepts."""
    may_listen: bool = False
    """On loopback."""
    programs: tuple[Path, ...] = ()
    guard: Guard | None = None


class Rules(NamedTuple):
    """A policy in one system's terms, as the launcher takes it."""

    arguments: tuple[object, ...]
    descriptors: tuple[int, ...] = ()
    supervise: Callable[[int, int], AbstractContextManager[None]] | None = None
    """Given seccomp's listener and the keeper's id, it answers the program's paused calls."""


class CannotEnforce(Refused):
    """The policy cannot be made to hold here, so the program was not run."""
