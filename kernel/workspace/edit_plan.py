"""Turns an edit of the user's folder into the steps of a transaction.

Git knows only a file's content and whether it is executable. The rest is kept here: a renamed
file is moved, and what was private stays so.
"""

import os
import stat
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..errors import Refused
from ..redaction.secret_files import has_secret_name, holds_private_key
from ..text import listed
from .applying import Edit, is_folder
from .blobs import read_blobs
from .changes import ABSENT, EXECUTABLE, SYMLINK, Change, Entry
from .git import GitError
from .merging import renames
from .repository import Repository
from .transaction.plan import Attributes, Plan, Step

_SHORTEST_TELLING_LINE = 8


async def plan_edit(
    repository: Repository, root: Path, edit: Edit, remembered: Mapping[str, Attributes]
) -> Plan:
    """`remembered` is how files and folders were before an edit that this one takes back."""
    changes = await repository.changes(*edit)
    blobs = {side.blob for each in changes for side in each[1:] if side.mode != ABSENT}
    contents = await read_blobs(repository.git, blobs)
    if blobs - contents.keys():
        raise GitError(f"Nothing was changed: files are missing from {repository.path}.")
    _refuse_parted_links(root, changes)
    sources = _sources(changes, await renames(repository, *edit))
    planner = _Planner(root, {each.path: each for each in changes}, contents, sources, remembered)
    return Plan(list(planner.steps()), contents, planner.emptied())


def attributes_around(root: Path, paths: Iterable[str]) -> dict[str, Attributes]:
    """Of those paths that exist, and of the folders above them."""
    every = {each for path in paths for each in (path, *_folders_above(path))}
    return {path: found for path in sorted(every) if (found := _attributes(root / path))}


@dataclass
class _Planner:
    root: Path
    changes: Mapping[str, Change]
    contents: Mapping[str, bytes]
    sources: Mapping[str, str]
    """The old path of each renamed file, by its new one."""
    remembered: Mapping[str, Attributes]

    def steps(self) -> Iterator[Step]:
        moved = set(self.sources.values())
        added = [each for each in self.changes.values() if _is_replaced(each, each.new)]
        for each in self.changes.values():
            if _is_replaced(each, each.old):
                yield Step("hold", each.path, old="" if each.path in moved else each.old.blob)
        for path in self._folders_in_the_way(added):
            yield Step("remove_folder", path, before=_attributes(self.root / path))
        yield from self._respell_folders(added)
        yield from self._make_folders(added)
        private_lines = self._private_lines()
        for each in added:
            if source := self.sources.get(each.path):
                yield Step("place", each.path, source=source)
                yield from self._rewrite(each.path, source, self.changes[source].old, each.new)
            else:
                yield self._create(each, private_lines)
        for path, old, new in self.changes.values():
            if not {old.mode, new.mode} & {ABSENT, SYMLINK}:
                yield from self._rewrite(path, path, old, new)

    def emptied(self) -> list[str]:
        """Folders to remove if empty: never the current one, or one that the user had before."""
        folders = self._folders_left() - self.remembered.keys()
        return sorted((each for each in folders if self.root / each != _cwd()), reverse=True)

    def _folders_left(self) -> set[str]:
        removed = (path for path, each in self.changes.items() if each.new.mode == ABSENT)
        return {each for path in removed for each in _folders_above(path)}

    def _folders_in_the_way(self, added: Sequence[Change]) -> list[str]:
        """Those that become a file."""
        found = {
            str(Path(folder).relative_to(self.root))
            for each in added
            if is_folder(self.root / each.path)
            for folder, _, _ in os.walk(self.root / each.path)
        }
        return sorted(found, reverse=True)

    def _respell_folders(self, added: Sequence[Change]) -> Iterator[Step]:
        """On a disk that ignores case, `ui` stays `ui` when its files move to `UI`."""
        needed = {folder for each in added for folder in _folders_above(each.path)}
        former = {folder.casefold(): folder for folder in self._folders_left() - needed}
        for folder in sorted(needed):
            old, new = former.get(folder.casefold()), self.root / folder
            if old and _is_real_folder(new) and new.samefile(self.root / old):
                yield Step("respell", folder, source=old)

    def _make_folders(self, added: Sequence[Change]) -> Iterator[Step]:
        namesakes: dict[str, str | None] = {}
        for each in added:
            former = iter(_folders_above(self.sources.get(each.path, "")))
            for folder in _folders_above(each.path):
                namesake = next(former, None)
                namesakes[folder] = namesakes.get(folder) or namesake
        for folder, namesake in sorted(namesakes.items()):
            if not _is_real_folder(self.root / folder):
                known = self.remembered.get(folder)
                known = known if known and known.mode & stat.S_IXUSR else None
                known = known or (_attributes(self.root / namesake) if namesake else None)
                yield Step("make_folder", folder, after=known or self._fresh(folder, 0o777))

    def _rewrite(self, path: str, found_at: str, old: Entry, new: Entry) -> Iterator[Step]:
        before = after = _attributes(self.root / found_at)
        if before and old.mode != new.mode:
            after = before._replace(mode=self._recalled(path, new, before).mode)
        if old.blob != new.blob:
            yield Step("rewrite", path, old.blob, new.blob, before=before, after=after)
        elif before != after:
            yield Step("rewrite", path, before=before, after=after)

    def _create(self, change: Change, private_lines: set[bytes]) -> Step:
        path, _, new = change
        if new.mode == SYMLINK:
            return Step("link", path, new=new.blob, after=self._fresh(path, 0o777))
        content = self.contents[new.blob]
        is_private = has_secret_name(path) or holds_private_key(content)
        is_private = is_private or bool(private_lines and private_lines & _lines(content))
        fresh = self._fresh(path, 0o600 if is_private else 0o666)
        return Step("create", path, new=new.blob, after=self._recalled(path, new, fresh))

    def _recalled(self, path: str, entry: Entry, otherwise: Attributes) -> Attributes:
        is_executable = entry.mode == EXECUTABLE
        known = self.remembered.get(path)
        if known and bool(known.mode & stat.S_IXUSR) == is_executable:
            return known
        plain = otherwise.mode & ~0o111
        return otherwise._replace(mode=plain | (plain & 0o444) >> 2 if is_executable else plain)

    def _fresh(self, path: str, mode: int) -> Attributes:
        """What root makes in someone's project, as in a container, is theirs."""
        above = next(filter(None, map(_attributes, (self.root / path).parents)))
        owner = (above.user, above.group) if os.geteuid() == 0 else (-1, -1)
        return Attributes(mode, *owner, is_exact=False)

    def _private_lines(self) -> set[bytes]:
        """Those that the edit takes out of files which only their owner may read."""
        lines: set[bytes] = set()
        for path, old, new in self.changes.values():
            found = _attributes(self.root / path) if old.mode != ABSENT else None
            if found and not found.mode & 0o044:
                lines |= _lines(self.contents[old.blob]) - _lines(self.contents.get(new.blob, b""))
        return lines


def _is_replaced(change: Change, side: Entry) -> bool:
    """Whether that side's file goes or comes as a whole, rather than being written to."""
    return side.mode != ABSENT and bool({change.old.mode, change.new.mode} & {ABSENT, SYMLINK})


def _sources(changes: Sequence[Change], alike: Mapping[str, str]) -> dict[str, str]:
    """By likeness of content, or else by a name that only one removed file has."""
    files = [each for each in changes if SYMLINK not in (each.old.mode, each.new.mode)]
    removed = {each.path for each in files if each.new.mode == ABSENT}
    added = {each.path for each in files if each.old.mode == ABSENT}
    sources = {new: old for old, new in alike.items() if old in removed and new in added}
    by_name = [_by_unique_name(removed - {*sources.values()}), _by_unique_name(added - {*sources})]
    return sources | {by_name[1][name]: by_name[0][name] for name in by_name[0].keys() & by_name[1]}


def _by_unique_name(paths: set[str]) -> dict[str, str]:
    names = {path: PurePosixPath(path).name.casefold() for path in paths}
    counts = Counter(names.values())
    return {name: path for path, name in names.items() if counts[name] == 1}


def _refuse_parted_links(root: Path, changes: Sequence[Change]) -> None:
    names: dict[tuple[int, int], list[Change]] = {}
    for each in changes:
        if not {each.old.mode, each.new.mode} & {ABSENT, SYMLINK} and (root / each.path).exists():
            status = (root / each.path).stat()
            names.setdefault((status.st_dev, status.st_ino), []).append(each)
    for linked in names.values():
        if len({each.new for each in linked}) > 1:
            raise Refused(
                f"Nothing was changed: {listed(each.path for each in linked)} are hard links to "
                "one file, and the work makes them differ.",
                "Replace one with a copy of itself, and try again.",
            )


def _attributes(path: Path) -> Attributes | None:
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(status.st_mode):
        return None
    return Attributes(stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid)


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and path.resolve() == path


def _folders_above(path: str) -> list[str]:
    """The nearest first."""
    return [str(folder) for folder in PurePosixPath(path).parents[:-1]]


def _lines(content: bytes) -> set[bytes]:
    stripped = (line.strip() for line in content.splitlines())
    return {line for line in stripped if len(line) >= _SHORTEST_TELLING_LINE}


def _cwd() -> Path | None:
    try:
        return Path.cwd()
    except FileNotFoundError:
        return None
