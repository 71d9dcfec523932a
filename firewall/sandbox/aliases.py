"""Finds the paths of a workspace that are protected though their own names are ordinary.

`.git/hooks/pre-commit` may be a link to `scripts/check`, `core.hooksPath` may name any folder, and
a virtual environment may have any name. Paths are strings, since there may be very many.
"""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...kernel.redaction.secret_files import has_secret_name
from ...plugins.protected import GIT_MARKER, is_obeyed
from .git_places import checkouts_around, git_folders_of, obeyed_by_git
from .links import lineage, places_on_the_way

PACKAGE_FOLDERS = frozenset({"node_modules", "site-packages"})
# Links in these lead to the project's ordinary files, or were made by plugins.
_NOT_ENTERED = PACKAGE_FOLDERS | {"plugin-artifacts"}
_OF_AN_ENVIRONMENT = ("bin", "lib", "lib64")


class Aliases(NamedTuple):
    secret: set[str]
    obeyed: set[str]
    git_folders: set[str]
    checkouts: list[str]
    """The tops of those around the workspace, the nearest first, and then of those in it."""


def find_aliases(workspace: str) -> Aliases:
    checkouts = checkouts_around(workspace)
    around = _around(workspace, checkouts[0]) if checkouts else []
    git_folders, obeyed, links = set[str](), set[str](), list[str]()
    for folder, entries in listings(workspace):
        if _is_git_folder(entries):
            git_folders.add(folder)
        if ".git" in entries and folder != workspace:
            checkouts.append(folder)
        if "pyvenv.cfg" in entries:
            obeyed.update(f"{folder}/{part}" for part in _OF_AN_ENVIRONMENT)
        links += _links_among(entries)
    of_checkouts = {top: git_folders_of(top) for top in checkouts}
    in_use = {folder for folders in of_checkouts.values() for folder in folders}
    for top, folders in (of_checkouts | {bare: [bare] for bare in git_folders - in_use}).items():
        obeyed.update(obeyed_by_git(top, folders))
    # From outside the workspace, a hook or a file at the checkout's top can lead into it.
    outside = (each for each in (*around, *obeyed) if workspace not in lineage(each))
    links += [link for folder in outside for link in _links_among(_entries_of(folder))]
    # A bare repository may hold its worktrees.
    git_folders |= in_use - set(lineage(workspace))
    obeyed = _with_targets(obeyed, links, is_obeyed, workspace) | git_folders
    if around and is_obeyed(workspace.removeprefix(around[-1])):
        obeyed.add(workspace)
    secret = _with_targets(set(), links, has_secret_name, workspace)
    return Aliases(secret, obeyed, git_folders, checkouts)


def _around(workspace: str, top: str) -> list[str]:
    """The folders above it in its checkout. Settings kept in git make no project of a home."""
    if top == os.path.realpath(os.path.expanduser("~")):
        return []
    return [each for each in lineage(workspace) if each != workspace and len(each) >= len(top)]


def _with_targets(
    known: set[str], links: list[str], by_name: Callable[[str], bool], workspace: str
) -> set[str]:
    """Adds where protected links lead. There, further links may lead on."""
    # A link to the whole project does not make all of it a setting.
    above = set(lineage(workspace))
    places, waiting = known - above, set(links)
    reached = {link for link in links if by_name(_name_of(link, workspace))}
    while reached := reached | {link for link in waiting if not places.isdisjoint(lineage(link))}:
        places |= {place for link in reached for place in places_on_the_way(link)} - above
        waiting -= reached
        reached = set[str]()
    return places


def _name_of(link: str, workspace: str) -> str:
    name = link.removeprefix(f"{workspace}/")
    return os.path.basename(link) if name == link else name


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
        entries = _entries_of(folder)
        yield folder, entries
        skipped = {"objects"} if _is_git_folder(entries) else _NOT_ENTERED
        waiting += [
            entry.path
            for name, entry in entries.items()
            if entry.is_dir(follow_symlinks=False) and name not in skipped
        ]


def _entries_of(folder: str) -> dict[str, os.DirEntry[str]]:
    try:
        with os.scandir(folder) as found:
            return {entry.name: entry for entry in found}
    except OSError:
        return {}


def _links_among(entries: dict[str, os.DirEntry[str]]) -> list[str]:
    return [entry.path for entry in entries.values() if entry.is_symlink()]


def _is_git_folder(entries: dict[str, os.DirEntry[str]]) -> bool:
    return GIT_MARKER in entries and "objects" in entries and "refs" in entries
