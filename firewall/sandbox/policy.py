"""What a confined program may do, in terms that hold on every system."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, NamedTuple

from ...kernel.errors import Refused


class Policy(NamedTuple):
    """Paths are absolute and hold no link: resolve the part that you trust, and only that.

    A path grants all that is beneath it, and one that does not exist grants nothing. System
    libraries and the Python that we run on are always readable. Any other program, the entrypoint
    too, must lie in a granted path.
    """

    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    """Readable as well."""
    may_start_programs: bool = False
    """Without it, only the entrypoint runs, through the interpreter that its `#!` line names."""
    hosts: tuple[str, ...] | Literal["any"] = ()
    """Empty for no network. Each is what `parse_host` accepts."""


class Rules(NamedTuple):
    """A policy in one system's terms, as the launcher takes it."""

    arguments: tuple[object, ...]
    descriptors: tuple[int, ...] = ()
    supervise: Callable[[int, int], AbstractContextManager[None]] | None = None
    """Given seccomp's listener and the keeper's id, it answers the program's paused calls."""


class CannotEnforce(Refused):
    """The policy cannot be made to hold here, so the program was not run."""
