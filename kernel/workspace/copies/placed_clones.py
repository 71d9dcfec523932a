"""The clones that one copy holds beside its commit's files, and what has become of them."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..changes import ABSENT, Change
from ..paths import folder_of, folders_above
from ..project import Project
from ..redirect import Redirect
from .cloning import CloneSource, Cloning, Manifest, is_unchanged, manifest_of
from .layout import is_real, make_parent, path_in

Clones = Mapping[str, CloneSource]
"""What a copy is to hold beside its commit's files, by path from the root."""


class _Placed(NamedTuple):
    source: CloneSource
    manifest: Manifest


class PlacedClones:
    def __init__(self, place: Path, project: Project, redirect: Redirect, pnpm_store: Path) -> None:
        self._place = place
        self._project = project
        self._redirect = redirect
        self._pnpm_store = pnpm_store
        self._placed: dict[str, _Placed] = {}
        self._work: Sequence[Change] = ()

    @property
    def paths(self) -> Collection[str]:
        return self._placed.keys()

    def expect(self, work: Sequence[Change]) -> None:
        """`work` is how the next commit differs from the snapshot."""
        # Where the last work took the place of a cloned file, that must be cloned anew.
        for path in [path for path in self._placed if self._tracked_in(path)]:
            self._placed[path] = _Placed(self._placed[path].source, {})
        self._work = work

    def forget(self) -> None:
        self._placed = {}

    def place(self, clones: Clones) -> None:
        """Remove all others, and mend whatever was changed in these."""
        unwanted = [path for path, each in self._placed.items() if clones.get(path) != each.source]
        for path in unwanted:
            source = self._placed.pop(path).source
            if is_real(self._path_of(path).parent):
                self._cloning(path, source).remove()
        for path, source in clones.items():
            if make_parent(self._path_of(path)):
                known = self._placed[path].manifest if path in self._placed else {}
                self._placed[path] = _Placed(source, self._cloning(path, source).update(known))

    def changed(self) -> list[str]:
        return [
            path
            for path, each in self._placed.items()
            if not is_unchanged(self._path_of(path), each.manifest, self._tracked_in(path))
        ]

    def save(self, store: Path, made: Iterable[str]) -> dict[str, CloneSource]:
        """Clone what was `made` here to `store`, for other copies. Returns all that is here now."""
        store.mkdir(parents=True)
        unmoved = Redirect(self._place, self._place)
        for number, path in enumerate(made):
            self._placed.pop(path, None)
            here, tracked = self._path_of(path), self._tracked_in(path)
            if os.path.lexists(here) and is_real(here.parent):
                # Under its own name, by which cloning tells an installed package from other files.
                saved = CloneSource(store / str(number) / here.name, made_in=self._place)
                saved.path.parent.mkdir()
                cloning = Cloning(CloneSource(here), saved.path, unmoved, tracked, self._pnpm_store)
                cloning.update({})
                self._placed[path] = _Placed(saved, manifest_of(here, tracked))
        return {path: each.source for path, each in self._placed.items()}

    def is_new_in_users_folder(self, path: str) -> bool | None:
        """None unless it lies in a folder that was cloned from the user's."""
        for top in (above[:-1] for above in folders_above(folder_of(path))):
            if top in self._placed and not self._placed[top].source.made_in:
                return path.removeprefix(top) not in self._placed[top].manifest
        return None

    def _cloning(self, path: str, source: CloneSource) -> Cloning:
        redirect = Redirect(source.made_in, self._place) if source.made_in else self._redirect
        tracked = self._tracked_in(path)
        return Cloning(source, self._path_of(path), redirect, tracked, self._pnpm_store)

    def _path_of(self, path: str) -> Path:
        return path_in(self._place, self._project, path)

    def _tracked_in(self, top: str) -> Collection[str]:
        """The snapshot has nothing in a clone, but the work may have added something."""
        added = (c.path for c in self._work if c.new.mode != ABSENT and c.path.startswith(top))
        return {below for path in added if (below := path.removeprefix(top))[:1] in ("", "/")}
