"""Finds what an environment has installed of the project, and where the sources of that are."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from .ignored import is_compiled
from .python_environments import Distribution


@dataclass(frozen=True)
class OwnCode:
    distributions: Sequence[Distribution]
    folders: tuple[Path, ...]
    """In the user's project, to import from in place of the installed files."""
    modules: tuple[str, ...]
    scripts: dict[str, Path]
    """The project's files that were installed as commands, by name. Even `-e` copies them."""

    def installed_copies(self) -> list[Path]:
        """The files that would be tested in place of the work."""
        return [
            each.metadata.parent / entry
            for each in self.distributions
            if not each.is_editable
            for entry in each.top_entries() - {each.metadata.name}
            if _module_of(entry) in self.modules
        ]

    def built_files(self) -> list[Path]:
        """Installed files that a compiler made, or that load such from a build folder."""
        found: list[Path] = []
        for each in self.distributions:
            names = (name for name in each.files() if name.endswith((".so", "_editable_loader.py")))
            found += [each.metadata.parent / name for name in names]
            found += filter(is_compiled, each.programs())
        return [path for path in found if path.exists()]


def own_code(own: Sequence[Distribution], root: Path, files: Collection[str]) -> OwnCode:
    """`files` are the project's, from `root`."""
    folders: dict[str, Path] = {}
    scripts: dict[str, Path] = {}
    for each in own:
        start = "".join(f"{part}/" for part in (each.source or root).relative_to(root).parts)
        for name in _module_names(each):
            # A namespace package has no `__init__.py`, so any module counts.
            folder = _nearest_folder(start, name, r"(\.py|/.*\.py)", files)
            if folder is not None:
                folders[name] = root / folder
        for name in (file.name for file in each.programs() if not is_compiled(file)):
            if (folder := _nearest_folder(start, name, "", files)) is not None:
                scripts[name] = root / folder / name
    return OwnCode(own, tuple(dict.fromkeys(folders.values())), tuple(folders), scripts)


def _module_names(distribution: Distribution) -> list[str]:
    declared = distribution.metadata / "top_level.txt"
    names = {distribution.name.replace("-", "_"), *map(_module_of, distribution.top_entries())}
    names |= {*declared.read_text().split()} if declared.is_file() else set()
    return sorted(filter(str.isidentifier, names))


def _module_of(entry: str) -> str:
    return entry.partition(".")[0] if entry.endswith((".py", ".so")) else entry


def _nearest_folder(start: str, name: str, ending: str, files: Collection[str]) -> str | None:
    """Of those from `start` down that hold a file of that name. `ending` is a pattern."""
    pattern = re.compile(rf"({re.escape(start)}(?:[^/]+/)*?){re.escape(name)}{ending}")
    found = {each[1] for path in files if name in path and (each := pattern.fullmatch(path))}
    return min(found, key=lambda folder: (folder.count("/"), folder), default=None)
