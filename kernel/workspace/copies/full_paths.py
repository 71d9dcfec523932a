"""Tracked files that hold a full path: into the user's folder, or into the copy."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from ...files import write_atomically
from ..redirect import Redirect
from .cloning import LARGEST_TEXT_BYTES
from .layout import is_real


class RedirectedLinks:
    """Links that led into the user's folder, and that we made lead into the copy."""

    def __init__(self, root: Path, redirect: Redirect) -> None:
        self._root = root
        self._redirect = redirect
        self._targets: dict[str, str] = {}

    @property
    def paths(self) -> Collection[str]:
        return self._targets.keys()

    def redirect(self, paths: Iterable[str]) -> None:
        for path in paths:
            link = self._root / path
            if link.is_symlink() and is_real(link.parent):
                old = str(link.readlink())
                is_done = Path(old).is_relative_to(self._root)
                if not is_done and (new := self._redirect.path(old)) != old:
                    link.unlink()
                    link.symlink_to(new)
                    self._targets[path] = new
        self._targets = {p: t for p, t in self._targets.items() if (self._root / p).is_symlink()}

    def is_as_redirected(self, path: str) -> bool:
        link = self._root / path
        return link.is_symlink() and self._targets.get(path) == str(link.readlink())


def remove_copys_path(file: Path, tree: Path) -> None:
    """Work that names the copy would pass its check, and lead nowhere once it is applied.

    `tree` is the copy's folder that stands for `/`.
    """
    if not is_real(file.parent):
        return
    if file.is_symlink():
        if (target := file.readlink()).is_relative_to(tree):
            file.unlink()
            file.symlink_to(os.path.relpath(target, file.parent))
    elif file.is_file():
        _remove_from_text(file, os.fsencode(tree))


def _remove_from_text(file: Path, unwanted: bytes) -> None:
    content = file.read_bytes() if file.stat().st_size <= LARGEST_TEXT_BYTES else b""
    if unwanted in content and b"\0" not in content:
        write_atomically(file, content.replace(unwanted, b""), file.stat().st_mode & 0o777)
