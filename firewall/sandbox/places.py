"""Decides what a plugin may read and change, place by place.

A place is an absolute path that holds no link. It is a string, since each `open` asks.
"""

import functools
import os
import re
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ...kernel.redaction.secret_files import (
    LARGEST_KEY_BYTES,
    has_secret_name,
    holds_private_key,
    is_program,
    is_source,
)
from ...plugins.protected import is_obeyed
from .aliases import PACKAGE_FOLDERS, Aliases, find_aliases, names_by_inode
from .denials import Denial, Reason
from .git_places import CONTENT_FOLDERS, History, checkouts_around, histories_of
from .git_records import may_hold_credentials
from .links import lineage, places_on_the_way
from .paths import Access
from .policy import Guard, Policy

# Git names files after branches, and a branch may be called `api-token`.
_GIT_DATA = r"(^|/)(refs|logs|objects)/"
_MAY_BE_CONTENT = re.compile(f"/({'|'.join(CONTENT_FOLDERS)})/")
_HAS_SECRET_FOLDER = re.compile(r"(?:^|/)(?:\.|secrets/)", re.I)


class Found(NamedTuple):
    """What is at a place."""

    facts: os.stat_result
    path: str
    """Leads to this very file."""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.facts.st_mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.facts.st_mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.facts.st_mode)


def found_at(path: str) -> Found | None:
    try:
        return Found(os.lstat(path), path)
    except (OSError, ValueError):
        return None


class Places:
    def __init__(self, policy: Policy, access: Access) -> None:
        guard = policy.guard or Guard(Path("/"))
        self._workspace = str(guard.workspace)
        self._named = set(map(str, guard.named))
        self._named_to_write = self._named & set(map(str, guard.writable))
        self.devices = set(map(str, access.devices))
        # Whether each granted path is guarded. The nearest above a place decides for it.
        self._writable = _marked(
            policy.writable if policy.guard else access.writable, guard.writable
        )
        self._readable = _marked(
            (*access.readable, *access.devices, *policy.writable), guard.readable + guard.writable
        )
        self._no_read = _with_links(guard.no_read)
        self._no_write = _with_links(guard.no_write) | self._no_read
        self._guard = policy.guard
        self._by_history: dict[History, Denial | None] = {}

    def why_not_read(self, place: str, found: Found | None) -> Reason | None:
        if self._no_read and not self._no_read.isdisjoint(lineage(place)):
            return "denied"
        if (root := _nearest(self._readable, place)) is None:
            return "not granted"
        if found and found.is_folder:
            return None
        if by_history := self.denial_by_history(place):
            return by_history.reason
        if not self._readable[root]:
            return None
        if self._is_secret(place, found):
            return "secret"
        return self._by_other_names(place, found, writing=False)

    def why_not_write(self, place: str, found: Found | None, folder: bool = False) -> Reason | None:
        """With `folder`, a folder is to be made there."""
        if self._no_write and not self._no_write.isdisjoint(lineage(place)):
            return "denied"
        if (root := _nearest(self._writable, place)) is None:
            return "not granted"
        if not self._writable[root]:
            return None
        if self._is_obeyed(place):
            return "obeyed"
        if folder or (found and found.is_folder):
            # A folder may be called `token`. What counts is whether all in it would be secret.
            return "secret" if self._is_secret(f"{place}/_", None) else None
        if self._is_secret(place, found):
            return "secret"
        return self._by_other_names(place, found, writing=True)

    def why_not_replace(self, place: str, found: Found | None) -> Reason | None:
        """To put something else there also changes what the paths beneath it lead to."""
        if reason := self.why_not_write(place, found):
            return reason
        is_granted_folder = found and found.is_folder and place in self._writable
        if is_granted_folder and self.why_not_write(os.path.dirname(place), None, folder=True):
            return "not granted"
        if place in self._above_denied:
            return "denied"
        return "obeyed" if self.is_guarded(place) and place in self._above_aliases else None

    def why_not_link(self, place: str, target: str) -> Reason | None:
        """A link to a folder of the plugin's own would bring any file into the workspace."""
        if not self.is_guarded(place):
            return None
        # After a name, `..` could come to mean any folder, once that name is a link too.
        if re.search(r"(^|/)(?!\.\.?/)[^/]+/+(\./+)*\.\.(/|$)", target):
            return "link"
        end = os.path.normpath(os.path.join(os.path.dirname(place), target))
        is_ordinary = self._readable.get(_nearest(self._readable, end) or "") and not (
            self._is_obeyed(end) or self._is_secret(end, found_at(end))
        )
        return None if is_ordinary else "link"

    def denial_by_history(self, place: str) -> Denial | None:
        """If git keeps the content of files there, and the plugin may not read one of them."""
        if not (self._guard and _MAY_BE_CONTENT.search(place) and _nearest(self._readable, place)):
            return None
        holders = set(lineage(place))
        found = (each for each in self.histories if not holders.isdisjoint(each.folders))
        return next(filter(None, map(self._search_history, found)), None)

    def is_guarded(self, place: str) -> bool:
        return self._writable.get(_nearest(self._writable, place) or "", False)

    def is_shown_without_credentials(self, place: str) -> bool:
        if not self._readable.get(_nearest(self._readable, place) or ""):
            return False
        inside = self._in_git_folder(place)
        return inside is not None and may_hold_credentials(inside)

    def _search_history(self, history: History) -> Denial | None:
        from .git_history import Search, denial_of_objects

        def is_granted_by_name(place: str) -> bool:
            return self._readable.get(_nearest(self._readable, place) or "") is False

        assert self._guard
        if history not in self._by_history:
            is_named, aliases = Path(history.objects) in self._guard.histories, self._aliases.secret
            search = Search(history, is_named, self._no_read, aliases, is_granted_by_name)
            self._by_history[history] = denial_of_objects(search)
        return self._by_history[history]

    def _is_obeyed(self, place: str) -> bool:
        aliases = self._aliases.obeyed
        return is_obeyed(self._name(place)) or _is_among(aliases, self._named_to_write, place)

    def _is_secret(self, place: str, found: Found | None) -> bool:
        name = self._name(place)
        if _is_among(self._aliases.secret, self._named, place):
            return True
        if (inside := self._in_git_folder(place)) is not None:
            if re.search(_GIT_DATA, inside):
                return False
            if inside.startswith("git-crypt/"):
                return True
        # The rule is slow on a long path, and only such a folder can matter to it.
        file_name = name.rpartition("/")[2]
        by_name = has_secret_name(name if _HAS_SECRET_FOLDER.search(name) else file_name)
        if not PACKAGE_FOLDERS.isdisjoint(name.split("/")):
            # Libraries need their `cacert.pem` and `token.json`, and quote keys in their code.
            return by_name and (file_name.startswith(".") or _holds_key(found))
        return (by_name and not _is_code(name, found)) or _holds_key(found)

    def _by_other_names(self, place: str, found: Found | None, writing: bool) -> Reason | None:
        """Those of its hard links."""
        if not (found and found.is_file and found.facts.st_nlink > 1):
            return None
        for other in self._names_by_inode.get(found.facts.st_ino, ()):
            same = found_at(other)
            if other == place or not (same and os.path.samestat(same.facts, found.facts)):
                continue
            if not (self._no_write if writing else self._no_read).isdisjoint(lineage(other)):
                return "denied"
            if self._is_secret(other, found) or self.is_shown_without_credentials(other):
                return "secret"
            if writing and self._is_obeyed(other):
                return "obeyed"
        return None

    def _in_git_folder(self, place: str) -> str | None:
        """Its path from there, if it lies in one."""
        for folder in self._aliases.git_folders:
            if place.startswith(f"{folder}/"):
                return place[len(folder) + 1 :]
        _, found, inside = place.removeprefix(self._workspace).partition("/.git/")
        return inside if found else None

    def _name(self, place: str) -> str:
        """Its path from the workspace, or from a granted folder that holds the workspace."""
        if place.startswith(f"{self._workspace}/") or place == self._workspace:
            return place[len(self._workspace) + 1 :]
        return place[len(_nearest(self._readable, place) or "") + 1 :]

    @functools.cached_property
    def _aliases(self) -> Aliases:
        return find_aliases(self._workspace)

    @functools.cached_property
    def histories(self) -> list[History]:
        # Git must not be run in a run's copy, whose settings an agent can write.
        if self._guard and self._guard.original:
            return histories_of(checkouts_around(str(self._guard.original)), set())
        return histories_of(self._aliases.checkouts, self._aliases.git_folders)

    @functools.cached_property
    def _names_by_inode(self) -> dict[int, list[str]]:
        return names_by_inode(self._workspace)

    @functools.cached_property
    def _above_denied(self) -> set[str]:
        return {folder for place in self._no_write for folder in lineage(place)}

    @functools.cached_property
    def _above_aliases(self) -> set[str]:
        aliases = self._aliases.obeyed | self._aliases.secret
        return {folder for place in aliases for folder in lineage(os.path.dirname(place))}


def _marked(whole: Iterable[Path], guarded: Iterable[Path]) -> dict[str, bool]:
    return dict.fromkeys(map(str, whole), False) | dict.fromkeys(map(str, guarded), True)


def _nearest(roots: dict[str, bool], place: str) -> str | None:
    while place and place not in roots:
        place = place.rpartition("/")[0]
    return place or None


def _is_among(aliases: set[str], named: set[str], place: str) -> bool:
    """Unless the user has named the alias, or a path in it that leads to the place."""
    for each in lineage(place) if aliases else ():
        if each in named:
            return False
        if each in aliases:
            return True
    return False


def _with_links(paths: Iterable[Path]) -> set[str]:
    return {place for path in paths for place in places_on_the_way(str(path))}


def _is_code(name: str, found: Found | None) -> bool:
    if not is_source(name):
        return False
    if found is None or not found.facts.st_size:
        return True
    return found.is_file and is_program(name, (_start_of(found) or b"").decode(errors="replace"))


def _holds_key(found: Found | None) -> bool:
    """A file that we cannot look into might."""
    if not (found and found.is_file and 0 < found.facts.st_size <= LARGEST_KEY_BYTES):
        return False
    content = _start_of(found)
    return content is None or holds_private_key(content)


def _start_of(found: Found) -> bytes | None:
    try:
        file = os.open(found.path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:
        return None
    try:
        return os.read(file, min(found.facts.st_size, LARGEST_KEY_BYTES))
    finally:
        os.close(file)
