"""Keeps Cargo's `target/` folders through the resets of a copy: a cold build takes minutes.

Agents and checks have separate ones. Cargo rebuilds by the sources' times, which a reset keeps
true.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from ..caches import CacheUser
from .layout import is_real


class CargoTargets:
    def __init__(self, root: Path, place: Path) -> None:
        self._root = root
        self._place = place
        self._in_use: list[tuple[str, CacheUser]] = []

    def restore(self, folders: Iterable[str], role: CacheUser) -> set[str]:
        """`folders` are those with a `Cargo.toml`. Returns the paths that are newly in use."""
        restored: set[str] = set()
        for path in (f"{folder}target" for folder in folders):
            target, saved = self._root / path, self._place / role / path
            is_free = is_real(target.parent) and not os.path.lexists(target)
            if is_free and (path, role) not in self._in_use:
                self._in_use.append((path, role))
                restored.add(path)
                if saved.is_dir():
                    saved.rename(target)
        return restored

    def save(self) -> None:
        """Move them out of the project, before a reset."""
        while self._in_use:
            path, role = self._in_use.pop()
            target, saved = self._root / path, self._place / role / path
            if is_real(target) and (target / "CACHEDIR.TAG").exists():
                # A check could start one of these without a build. Cargo links them again.
                for file in (*target.glob("debug/*"), *target.glob("release/*")):
                    if is_real(file.parent) and not file.is_dir():
                        file.unlink()
                saved.parent.mkdir(parents=True, exist_ok=True)
                target.rename(saved)
