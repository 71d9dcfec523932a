"""Takes each step of a plan, or takes it back.

A step that fails has changed nothing. Taking back a step that was never taken changes nothing
either, so after a crash it need not be known how far the plan had come.
"""

import errno
import hashlib
import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .contents import SavedMeanwhile, create, is_torn, read_alone, rewrite
from .plan import Attributes, Step


class Folder(NamedTuple):
    root: Path
    storage: Path
    contents: Mapping[str, bytes]

    def take(self, step: Step) -> None:
        path = self._path(step)
        old, new = self.contents.get(step.old), self.contents.get(step.new, b"")
        match step.action:
            case "hold":
                self._hold(step.path, old)
            case "place":
                _move(self._held(step.source) or self.root / step.source, path)
            case "rewrite":
                _change_mode(path, step.before, step.after)
                try:
                    if old is not None:
                        rewrite(path, old, new)
                except (OSError, SavedMeanwhile):
                    _change_mode(path, step.after, step.before)
                    raise
            case "create":
                create(path, new, step.after.mode if step.after else 0o666)
                _give(path, step.after)
            case "link":
                path.symlink_to(os.fsdecode(new))
                _give(path, step.after)
            case "make_folder":
                _make_folder(path, step.after)
            case "remove_folder":
                _remove_if_empty(path)
            case "respell":
                (self.root / step.source).rename(path)

    def take_back(self, step: Step) -> None:
        if step.action == "hold":
            self._put_back(step.path)
            return
        if not self._is_reached(step.path):
            return  # Its folder is yet to replace a link.
        path = self.root / step.path
        old, new = self.contents.get(step.old), self.contents.get(step.new, b"")
        match step.action:
            case "place":
                self._unplace(path, step.source)
            case "rewrite" if os.path.lexists(path):
                if old is not None and read_alone(path) != old:
                    rewrite(path, new, old, may_be_torn=True)
                _change_mode(path, step.after, step.before)
            case "create" | "link":
                self._uncreate(step, new)
            case "make_folder":
                _remove_if_empty(path)
            case "remove_folder":
                _make_folder(path, step.before)
            case "respell":
                path.rename(self.root / step.source)
            case _:
                pass

    def holds(self, path: str) -> bool:
        return self._held(path) is not None

    def release(self, path: str) -> None:
        if held := self._held(path):
            held.unlink()

    def _path(self, step: Step) -> Path:
        if not self._is_reached(step.path):
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
        return self.root / step.path

    def _is_reached(self, path: str) -> bool:
        """A link that has taken a folder's place must not lead us elsewhere."""
        folder = (self.root / path).parent
        return os.path.realpath(folder) == str(folder)

    def _places(self, path: str) -> list[Path]:
        """Where a file can be held: outside the project, if that is on the same disk."""
        name = f".ouroboros-held-{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"
        return [self.storage / name, self.root / name, (self.root / path).parent / name]

    def _held(self, path: str) -> Path | None:
        return next(filter(os.path.lexists, self._places(path)), None)

    def _hold(self, path: str, expected: bytes | None) -> None:
        """Moved first and read afterwards, so that what was read is what was removed."""
        held = self._move_out(self.root / path, path)
        try:
            if expected is not None and read_alone(held) != expected:
                raise SavedMeanwhile
        except (OSError, SavedMeanwhile):
            self._put_back(path)
            raise

    def _move_out(self, file: Path, held_as: str) -> Path:
        *preferred, beside = self._places(held_as)
        for place in preferred:
            with suppress(OSError):
                return file.rename(place)
        return file.rename(beside)

    def _put_back(self, path: str) -> None:
        held, file = self._held(path), self.root / path
        if held is None:
            return
        if self._is_reached(path):
            with suppress(FileExistsError, NotADirectoryError):
                file.parent.mkdir(parents=True, exist_ok=True)
                _move(held, file)
                return
        if _is_file(file) and read_alone(file) == read_alone(held):
            held.unlink()
            return
        # Something of the user's has taken its place, or that of a folder above it.
        folder = next(each for each in file.parents if each.is_dir() and each.resolve() == each)
        _move(held, folder / f"{file.name}.{held.name[-6:]}.orig")
        raise SavedMeanwhile

    def _unplace(self, path: Path, source: str) -> None:
        original = self.root / source
        if held := self._held(source):
            if _is_same_file(held, path):
                path.unlink()
        elif _is_file(path) and (not _is_file(original) or _is_same_file(original, path)):
            self._move_out(path, source)

    def _uncreate(self, step: Step, content: bytes) -> None:
        path = self.root / step.path
        # A file of the other kind is the one that this step was to replace.
        if not _is_file(path) or path.is_symlink() != (step.action == "link"):
            return
        if not is_torn(read_alone(path) or b"", written=content, over=b""):
            raise SavedMeanwhile
        path.unlink()


def _move(source: Path, target: Path) -> None:
    """Never over another file."""
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:
        # Not every disk has hard links.
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST)) from None
        source.rename(target)
    else:
        source.unlink()


def _is_file(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _is_same_file(one: Path, other: Path) -> bool:
    return _is_file(other) and os.path.samestat(one.lstat(), other.lstat())


def _change_mode(path: Path, before: Attributes | None, after: Attributes | None) -> None:
    if before and after and before != after and stat.S_IMODE(path.lstat().st_mode) == before.mode:
        path.chmod(after.mode)


def _give(path: Path, attributes: Attributes | None) -> None:
    """As far as we have the right to, and the disk keeps such things."""
    if attributes is None:
        return
    with suppress(OSError):
        os.chown(path, attributes.user, attributes.group, follow_symlinks=False)
    with suppress(OSError):
        if attributes.is_exact and not path.is_symlink():
            path.chmod(attributes.mode)


def _make_folder(path: Path, attributes: Attributes | None) -> None:
    if path.is_symlink() or not path.is_dir():
        path.mkdir(attributes.mode if attributes else 0o777)
        _give(path, attributes)


def _remove_if_empty(path: Path) -> None:
    with suppress(OSError):
        path.rmdir()
