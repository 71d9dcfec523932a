"""Reads files that the tested code could have replaced with anything."""

import os
import stat
from contextlib import suppress
from pathlib import Path

LARGEST_FILE = 256 * 1024 * 1024


def read_plain_file(path: Path, limit: int = LARGEST_FILE) -> bytes:
    """Its first bytes. A link, a pipe or a folder is read as empty."""
    with suppress(OSError, ValueError):
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode):
                with open(descriptor, "rb", closefd=False) as file:
                    return file.read(min(limit, status.st_size))
        finally:
            os.close(descriptor)
    return b""


def read_lines(path: Path) -> list[str]:
    return read_plain_file(path).decode(errors="replace").split("\n")


def has_ended(log: Path) -> bool:
    """Of a command whose output a shim has copied."""
    return os.path.lexists(f"{log}.end")


def is_inside(path: Path, folder: Path) -> bool:
    """Also once its links are followed."""
    with suppress(ValueError):
        return Path(os.path.realpath(path)).is_relative_to(folder)
    return False
