"""What can be told about a folder without git. `ooo status` needs this to import quickly."""

import fcntl
import os
import sys
from contextlib import suppress
from pathlib import Path

_GET_GENERATION = 0x80087601  # FS_IOC_GETVERSION


def identity_of(folder: Path) -> str:
    """What stays when a folder is renamed. Empty where the disk has nothing of the kind.

    The inode alone would not do: that of a deleted folder is soon given to a new one.
    """
    with suppress(OSError):
        status = folder.stat()
        if sys.platform != "linux":
            return f"{status.st_ino}-{status.st_birthtime}"
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            generation = fcntl.ioctl(descriptor, _GET_GENERATION, bytes(8))
        finally:
            os.close(descriptor)
        return f"{status.st_ino}-{generation.hex()}"
    return ""


def folders_around(folder: Path) -> list[Path]:
    """The folder and those above it, as far as the top of its repository."""
    folder = folder.resolve()
    every = [folder, *folder.parents]
    top = next((n for n, each in enumerate(every) if os.path.lexists(each / ".git")), len(every))
    return every[: top + 1]
