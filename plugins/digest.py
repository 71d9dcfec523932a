"""The digest of a plugin's folder, and a quick way to tell that it still holds."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..kernel.errors import BadInput
from ..kernel.text import one_line

Entry = tuple[str, os.stat_result]
"""A path within the tree, and what `lstat` says of it."""


def walk(folder: Path, skip: Callable[[Path], bool] | None = None) -> Iterator[Entry]:
    """All that is beneath `folder`, each folder before its content. No link is followed."""
    pending = [""]
    while pending:
        prefix = pending.pop()
        with os.scandir(folder / prefix) as children:
            for child in children:
                if skip and skip(Path(child)):
                    continue
                status = child.stat(follow_symlinks=False)
                yield prefix + child.name, status
                if stat.S_ISDIR(status.st_mode):
                    pending.append(f"{prefix}{child.name}/")


def tree_digest(folder: Path) -> str:
    """The formula of `ouroboros-ai`; see rfcs/lock-and-trust.md."""
    return digest_of(folder, walk(folder))


def checksum(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def check_entry(folder: Path, name: str, status: os.stat_result) -> None:
    """Refuses special files and links that lead outside, since a digest cannot cover them."""
    path = folder / name
    if stat.S_ISLNK(status.st_mode):
        target = path.readlink()
        as_written = Path(os.path.normpath(Path(name).parent / target))
        leaves = target.is_absolute() or as_written.parts[:1] == ("..",)
        if leaves or not Path(os.path.realpath(path)).is_relative_to(folder.resolve()):
            raise BadInput(
                f"{one_line(str(path))} is a link that leads out of the plugin's folder.",
                "Replace it with a copy, or move it out of the folder.",
            )
    elif not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
        raise BadInput(f"{one_line(str(path))} is not a file, folder or link.", "Remove it.")


def stamp_of(folder: Path) -> Path:
    return folder.with_name(folder.name + ".stamp")


def still_matches(folder: Path, digest: str) -> bool:
    """Whether the folder still has this digest.

    A stamp file records what `lstat` said when the files last matched, and they are hashed again
    only if that differs. It includes the change time, which every write updates and no ordinary
    call can set back.
    """
    stamp = stamp_of(folder)
    try:
        if stamp.is_file() and stamp.read_text(errors="replace") == _stamp(digest, walk(folder)):
            return True
        began = _file_system_time(stamp)
        entries = list(walk(folder))
        if digest_of(folder, entries) != digest:
            return False
    except (OSError, BadInput):
        return False
    # A file written within the present tick of the clock could change again and keep its times.
    if all(status.st_ctime_ns < began for _, status in entries):
        with suppress(OSError):
            stamp.write_text(_stamp(digest, entries))
    return True


def _file_system_time(stamp: Path) -> int:
    try:
        stamp.touch()
        return stamp.stat().st_ctime_ns
    except OSError:
        return 0


def _stamp(digest: str, entries: Iterable[Entry]) -> str:
    facts = "".join(
        f"{name}\0{at.st_mode} {at.st_size} {at.st_ino} {at.st_mtime_ns} {at.st_ctime_ns}\0"
        for name, at in entries
    )
    return checksum(os.fsencode(digest + facts))


def digest_of(folder: Path, entries: Iterable[Entry]) -> str:
    files = (entry for entry in entries if not stat.S_ISDIR(entry[1].st_mode))
    return checksum(b"".join(sorted(_record(folder, *entry) for entry in files)))


def _record(folder: Path, name: str, status: os.stat_result) -> bytes:
    check_entry(folder, name, status)
    if stat.S_ISLNK(status.st_mode):
        target = os.readlink(folder / name)  # noqa: PTH115 (a Path would tidy the text)
        mode, content = "0777", hashlib.sha256(os.fsencode(target))
    else:
        mode = "0755" if status.st_mode & stat.S_IXUSR else "0644"
        with (folder / name).open("rb", buffering=0) as file:
            content = hashlib.file_digest(file, "sha256")
    return os.fsencode(f"{mode}\0{name}\0{content.hexdigest()}\0")
