"""Finds the paths of a workspace that are protected though their own names are ordinary.

`.git/hooks/pre-commit` may be a link to `scripts/check`, `core.hooksPath` may name any folder, and
a virtual environment may have any name. Paths are strings, since there may be very many.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from ...kernel.redaction.secret_files import has_secret_name
from ...plugins.protected import GIT_MARKER, is_obeyed

PACKAGE_FOLDERS = frozenset({"node_modules", "site-packages"})
# Links in these lead to the project's ordinary files, or were made by plugins.
_NOT_ENTERED = PACKAGE_FOLDERS | {"plugin-artifacts"}
_OF_AN_ENVIRONMENT = ("bin", "lib", "lib64")
_GIT_SETTING = r'(?im)^(?:\[.*?\])?[ \t]*(hookspath|path|fsmonitor)[ \t]*=[ \t]*"?([^"\r\n#;]+)'
_MOST_LINKS = 40
_LARGEST_SETTINGS_BYTES = 1024 * 1024


class Aliases(NamedTuple):
    secret: set[str]
    obeyed: set[str]
    git_folders: set[str]


def find_aliases(workspace: str) -> Aliases:
    git_folders, obeyed, links = set[str](), set[str](), list[str]()
    for folder, entries in listings(workspace):
        if _is_git_folder(entries):
            git_folders.add(folder)
        if "pyvenv.cfg" in entries:
            obeyed.update(f"{folder}/{part}" for part in _OF_AN_ENVIRONMENT)
        links += [entry.path for entry in entries.values() if entry.is_symlink()]
    for folder in {*git_folders, *(f"{each}/.git" for each in lineage(workspace))}:
        obeyed.update(_named_by_git(folder))
    return Aliases(
        _with_targets(set(), links, has_secret_name, workspace),
        _with_targets(obeyed, links, is_obeyed, workspace) | git_folders,
        git_folders,
    )


def _with_targets(
    known: set[str], links: list[str], by_name: Callable[[str], bool], workspace: str
) -> set[str]:
    """Adds where protected links lead. There, further links may lead on."""
    # A link to the whole project does not make all of it a setting.
    above = set(lineage(workspace))
    places, waiting = known - above, set(links)
    reached = {link for link in links if by_name(link[len(workspace) + 1 :])}
    while reached := reached | {link for link in waiting if not places.isdisjoint(lineage(link))}:
        places |= {place for link in reached for place in places_on_the_way(link)} - above
        waiting -= reached
        reached = set[str]()
    return places


def names_by_inode(workspace: str) -> dict[int, list[str]]:
    names: dict[int, list[str]] = {}
    for _, entries in listings(workspace):
        for entry in entries.values():
            names.setdefault(entry.inode(), []).append(entry.path)
    return names


def listings(top: str) -> Iterator[tuple[str, dict[str, os.DirEntry[str]]]]:
    """Each folder with its entries, but for installed packages and git's objects."""
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        try:
            with os.scandir(folder) as found:
                entries = {entry.name: entry for entry in found}
        except OSError:
            continue
        yield folder, entries
        skipped = {"objects"} if _is_git_folder(entries) else _NOT_ENTERED
        waiting += [
            entry.path
            for name, entry in entries.items()
            if entry.is_dir(follow_symlinks=False) and name not in skipped
        ]


def places_on_the_way(path: str) -> list[str]:
    """Each link that `path` passes through, and where it ends, whether or not that exists."""
    links: list[str] = []
    place, waiting = "/", path.split("/")[::-1]
    while waiting and len(links) < _MOST_LINKS:
        step = os.path.normpath(os.path.join(place, waiting.pop()))
        try:
            target = os.readlink(step)
        except OSError:
            place = step
            continue
        links.append(step)
        place = "/" if target.startswith("/") else place
        waiting += target.split("/")[::-1]
    return [*links, place]


def lineage(place: str) -> Iterator[str]:
    """The place, and then each folder above it."""
    while place:
        yield place
        place = place.rpartition("/")[0]
    yield "/"


def _is_git_folder(entries: dict[str, os.DirEntry[str]]) -> bool:
    return GIT_MARKER in entries and "objects" in entries and "refs" in entries


def _named_by_git(git_folder: str) -> list[str]:
    """Its folder of hooks, its file monitor and the settings that it includes."""
    text, file = "", f"{git_folder}/config"
    if os.path.isfile(file):
        with suppress(OSError), open(file, "rb") as settings:
            text = os.fsdecode(settings.read(_LARGEST_SETTINGS_BYTES))
    places: list[str] = []
    for key, value in re.findall(_GIT_SETTING, text):
        start = git_folder if key.lower() == "path" else os.path.dirname(git_folder)
        if value.strip().lower() not in ("true", "false"):
            places += places_on_the_way(os.path.join(start, os.path.expanduser(value.strip())))
    return places
