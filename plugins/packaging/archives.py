"""Unpacks a stranger's tar or zip file: within limits, and with nothing written outside."""

import gzip
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from ...kernel.errors import Refused
from ...kernel.text import one_line
from .contents import LIMITS, MAX_BYTES, MAX_FILES, plain_mode

MAX_DEPTH = 64
MAX_PATH_BYTES = 1024
# `tarfile` reads a member's extended headers into memory, however long they claim to be.
_HEADER_BYTES = 64_000
# A package holds its envelope and one folder beside the plugin's own entries.
_MAX_ENTRIES = MAX_FILES + 2
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error),
    *(EOFError, ValueError, RuntimeError, NotImplementedError),
)


@dataclass(frozen=True)
class _Member:
    name: str
    mode: int
    """With its kind, as `stat` has it."""
    size: int
    link: str
    open: Callable[[], IO[bytes] | None]


class _Unsafe(Exception):
    pass


def extract(archive: Path, folder: Path, shown: str) -> None:
    """`folder` is new. `shown` names the archive in errors. Empty folders are dropped."""
    folder.mkdir()
    try:
        with archive.open("rb") as file:
            magic = file.read(2)
        members = _zip_members(archive) if magic == b"PK" else _tar_members(archive, magic)
        with closing(members):
            _write(members, folder)
    except _Unsafe as error:
        raise Refused(f"{shown} is refused: {error}.") from None
    except (FileExistsError, NotADirectoryError):
        raise Refused(f"{shown} is refused: two of its entries claim the same path.") from None
    except _DAMAGE as error:
        raise Refused(
            f"{shown} is damaged, or is no tar or zip archive: {one_line(str(error), 100)}.",
            "Fetch it again.",
        ) from None


def _write(members: Generator[_Member], folder: Path) -> None:
    links: list[tuple[PurePosixPath, str]] = []
    paths: set[PurePosixPath] = set()
    size = 0
    for count, member in enumerate(members, start=1):
        path = _checked_path(member.name)
        paths.update([path, *path.parents[:-1]])
        size += member.size
        if max(count, len(paths)) > _MAX_ENTRIES or size > MAX_BYTES:
            raise _Unsafe(f"it is past {LIMITS}")
        if stat.S_ISDIR(member.mode):
            continue
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISLNK(member.mode):
            links.append((path, member.link))
        elif stat.S_ISREG(member.mode) and (content := member.open()):
            with content, (folder / path).open("xb") as file:
                shutil.copyfileobj(content, file)
            (folder / path).chmod(plain_mode(member.mode))
        else:
            raise _Unsafe(f"{_quoted(member.name)} is not a plain file, folder or symbolic link")
    # Links come last, so that nothing is ever written through one.
    for path, target in links:
        if not 0 < len(os.fsencode(target)) <= MAX_PATH_BYTES or target.startswith("/"):
            raise _leads_out(path)
        (folder / path).symlink_to(target)
    for path, _ in links:
        if not Path(os.path.realpath(folder / path)).is_relative_to(folder.resolve()):
            raise _leads_out(path)


def _checked_path(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in name.replace("\\", "/").split("/"):
        raise _Unsafe(f"the path {_quoted(name)} leads out of the plugin's folder")
    if len(path.parts) > MAX_DEPTH or len(os.fsencode(name)) > MAX_PATH_BYTES:
        limit = f"{MAX_DEPTH} folders and {MAX_PATH_BYTES:,} bytes"
        raise _Unsafe(f"the path {_quoted(name)} is past the limit of {limit}")
    return path


def _leads_out(link: PurePosixPath) -> _Unsafe:
    return _Unsafe(f"the link {_quoted(str(link))} leads out of the plugin's folder")


def _quoted(name: str) -> str:
    return f"`{one_line(name, 100)}`"


class _LimitedStream:
    """A stream of which only `room` more bytes may be read."""

    def __init__(self, stream: IO[bytes] | gzip.GzipFile) -> None:
        self._stream = stream
        self.room = _HEADER_BYTES

    def read(self, size: int) -> bytes:
        self.room -= size
        if self.room < 0:
            raise _Unsafe("it has an overlong header, or data past its end")
        return self._stream.read(size)


def _tar_members(archive: Path, magic: bytes) -> Generator[_Member]:
    with gzip.open(archive) if magic == b"\x1f\x8b" else archive.open("rb") as stream:
        metered: Any = _LimitedStream(stream)
        with tarfile.open(fileobj=metered, mode="r|") as tar:
            for each in tar:
                metered.room = each.size + _HEADER_BYTES
                mode = _tar_kind(each) | each.mode & 0o777
                size = max(each.size, 0)
                yield _Member(each.name, mode, size, each.linkname, partial(tar.extractfile, each))
        # gzip compares its checksum only at the end.
        metered.room = _HEADER_BYTES * 20
        while metered.read(tarfile.RECORDSIZE):
            pass


def _tar_kind(member: tarfile.TarInfo) -> int:
    if member.isreg() and not member.issparse():
        return stat.S_IFREG
    return {tarfile.DIRTYPE: stat.S_IFDIR, tarfile.SYMTYPE: stat.S_IFLNK}.get(member.type, 0)


def _zip_members(archive: Path) -> Generator[_Member]:
    with zipfile.ZipFile(archive) as opened:
        for each in opened.infolist():
            # `zipfile` bounds what one read can yield only for these two.
            if each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise _Unsafe("it is compressed by another method than deflate")
            mode = each.external_attr >> 16
            kind = stat.S_IFDIR if each.is_dir() else stat.S_IFMT(mode) or stat.S_IFREG
            link = ""
            if kind == stat.S_IFLNK:
                with opened.open(each) as content:
                    link = os.fsdecode(content.read(MAX_PATH_BYTES + 1))
            mode = kind | mode & 0o777
            yield _Member(each.filename, mode, each.file_size, link, partial(opened.open, each))
