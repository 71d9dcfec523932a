"""Reads and writes one file of the user's, without losing a save that comes at the same time.

A file is written where it is and never replaced, so its owner, mode, hard links and extended
attributes stay, and so does what a program that has it open writes later.
"""

import fcntl
import os
import stat
import sys
import time
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

_TIMEOUT_SECONDS = 0.25
_SECTOR_BYTES = 512


class SavedMeanwhile(Exception):
    """The path is not as it was when the plan was made, and the two cannot be merged."""


def read_alone(path: Path) -> bytes | None:
    """A file's content or a link's target, once nobody is writing it. None for anything else."""
    if path.is_symlink():
        return os.fsencode(path.readlink())
    if not path.is_file():
        return None
    with _opened_alone(path, os.O_RDONLY) as descriptor:
        return _read(descriptor)


def create(path: Path, content: bytes, mode: int) -> None:
    with _opened_alone(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode) as descriptor:
        if _read(descriptor):
            raise SavedMeanwhile
        try:
            _write(descriptor, content)
        except OSError:
            path.unlink()
            raise


def rewrite(path: Path, old: bytes, new: bytes, *, may_be_torn: bool = False) -> None:
    """Change `old` to `new`. Whatever else the file has gained meanwhile stays."""
    if path.is_symlink() or not path.is_file():
        raise SavedMeanwhile
    with _opened_alone(path, os.O_RDWR) as descriptor:
        found, wanted = _read(descriptor), new
        if found == new:
            return
        if found != old and not (may_be_torn and is_torn(found, written=old, over=new)):
            wanted = _merged(old, found, new)
            if wanted is None or _read(descriptor) != found:
                raise SavedMeanwhile
        try:
            _write(descriptor, wanted)
        except OSError:
            _write(descriptor, found)
            raise


def is_torn(found: bytes, *, written: bytes, over: bytes) -> bool:
    """Whether it is what a write leaves that a kill has cut off, or left untruncated."""
    sectors = (slice(at, at + _SECTOR_BYTES) for at in range(0, len(written), _SECTOR_BYTES))
    cut = next((each.start for each in sectors if found[each] != written[each]), len(written))
    return any(found == written[:at] + over[at:] for at in (cut, len(written)))


def _merged(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    # Seldom needed, and slow to import.
    import asyncio

    from .lines import merge_lines

    return asyncio.run(merge_lines(base=base, ours=ours, theirs=theirs))


@contextmanager
def _opened_alone(path: Path, flags: int, mode: int = 0) -> Generator[int]:
    descriptor = _open(path, flags | os.O_NOFOLLOW, mode)
    try:
        _keep_others_out(descriptor)
        yield descriptor
    finally:
        os.close(descriptor)


def _open(path: Path, flags: int, mode: int) -> int:
    """Git changes a read-only file too, and it stays read-only."""
    try:
        return os.open(path, flags, mode)
    except PermissionError:
        if not path.is_file() or path.stat().st_uid != os.geteuid():
            raise
    own = stat.S_IMODE(path.stat().st_mode)
    path.chmod(own | stat.S_IWUSR)
    try:
        return os.open(path, flags, mode)
    finally:
        path.chmod(own)


def _keep_others_out(descriptor: int) -> None:
    """A lease is granted once nobody else has the file open, and makes them wait to open it.

    Where there is none to be had, only the instant between a read and a write is unguarded.
    """
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while sys.platform == "linux" and time.monotonic() < deadline:
        try:
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except BlockingIOError:
            time.sleep(0.002)
            continue
        except OSError:
            pass
        return


def _read(descriptor: int) -> bytes:
    with os.fdopen(descriptor, "rb", closefd=False) as file:
        file.seek(0)
        return file.read()


def _write(descriptor: int, content: bytes) -> None:
    done = 0
    while done < len(content):
        done += os.pwrite(descriptor, memoryview(content)[done:], done)
    os.ftruncate(descriptor, len(content))
