"""Clones what git leaves out into a copy, and later mends whatever was changed in the clone.

It uses no hard links, since an edit would reach the user's file through one.
"""

import os
import re
import shutil
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path

from ...files import remove_tree
from ..redirect import Redirect

Manifest = dict[str, int]
"""The change time of each file, which no program can set. 0 for a folder."""

_INSTALLED = re.compile(r"/(node_modules|site-packages)/")
# The only installed files in which package managers spell out a path.
_SPELLS_PATHS = re.compile(
    r"""/( \.bin/[^/]+ | \.modules\.yaml | \.pnpm-workspace-state[^/]*\.json
         | [^/]+\.(pth|egg-link) | [^/]*editable[^/]*\.py | direct_url\.json )$""",
    re.VERBOSE,
)
LARGEST_TEXT_BYTES = 4 * 1024 * 1024
_PNPM_STORE = re.compile(rb"""(?m)^(\s*"?storeDir"?: *"?).*?(/v\d+"?,?)$""")
_TOOL_CACHE = re.compile(r"(^|/)__pycache__$|(^|/)node_modules/\.(cache|vite|vite-temp|tmp)$")


@dataclass(frozen=True)
class CloneSource:
    """A file or a folder to clone into copies."""

    path: Path
    made_in: Path | None = None
    """The copy that it was made in, whose path its files hold. None: it is the user's."""
    without: frozenset[str] = frozenset()
    """Paths below it, each with a leading slash."""
    as_link: bool = False
    """It has too many files to clone, and can only be read."""
    links_above: int | None = None
    """It is too large to clone whole. A file of more bytes is linked, and can only be read."""
    moved_from: Path | None = None
    """The link through which the user's folder reaches it."""


@dataclass(frozen=True)
class Cloning:
    source: CloneSource
    target: Path
    redirect: Redirect
    tracked: Collection[str]
    """Paths below the target that the commit has. They are git's to write."""
    pnpm_store: Path

    def update(self, known: Manifest) -> Manifest:
        """Make the target match the source. `known` is what the last call returned, or empty."""
        intact = dict(self._prune("", known))
        if not known or len(intact) < len(known):
            self._fill("", intact)
        return intact

    def remove(self) -> None:
        dict(self._prune("", {}))

    def _prune(self, below: str, known: Manifest) -> Iterator[tuple[str, int]]:
        path = f"{self.target}{below}"
        if below in self.tracked or (stamp := _stamp(path)) is None:
            return
        holds_tracked = stamp == 0 and any(each.startswith(f"{below}/") for each in self.tracked)
        if known.get(below) != stamp and not holds_tracked:
            remove_tree(Path(path))
            return
        if below in known:
            yield below, stamp
        for name in os.listdir(path) if stamp == 0 else ():
            yield from self._prune(f"{below}/{name}", known)

    def _fill(self, below: str, manifest: Manifest) -> None:
        source, target = f"{self.source.path}{below}", f"{self.target}{below}"
        if manifest.get(below) or below in self.source.without or below in self.tracked:
            return
        # The user's folder is in use, and parts of it may be closed to them.
        with suppress(FileNotFoundError, PermissionError):
            status = os.lstat(source)
            is_large = stat.S_ISREG(status.st_mode) and status.st_size > (
                self.source.links_above or inf
            )
            if self.source.as_link or is_large:
                os.symlink(source, target)
            elif stat.S_ISLNK(status.st_mode):
                os.symlink(self._link_target(source), target)
            elif stat.S_ISREG(status.st_mode):
                self._copy_file(source, target, status)
            elif stat.S_ISDIR(status.st_mode) and not _is_stale_cache(source):
                os.makedirs(target, exist_ok=True)
                manifest[below] = 0
                for name in os.listdir(source):
                    self._fill(f"{below}/{name}", manifest)
                return
            manifest[below] = os.lstat(target).st_ctime_ns

    def _link_target(self, link: str) -> str:
        target = os.readlink(link)
        if self.source.moved_from:
            whole = os.path.normpath(os.path.join(os.path.dirname(link), target))
            if not Path(whole).is_relative_to(self.source.path):
                target = whole
        return self.redirect.path(target)

    def _copy_file(self, source: str, target: str, status: os.stat_result) -> None:
        may_spell_paths = _SPELLS_PATHS.search(source) or not _INSTALLED.search(target)
        if may_spell_paths and status.st_size <= LARGEST_TEXT_BYTES:
            Path(target).write_bytes(self._rewritten(Path(source)))
        else:
            shutil.copyfile(source, target)
        os.chmod(target, status.st_mode & 0o777)
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))

    def _rewritten(self, file: Path) -> bytes:
        content = file.read_bytes()
        if b"\0" in content:
            return content
        if file.name == ".modules.yaml":
            # With the user's store named here, pnpm would refuse to use any other.
            store = os.fsencode(self.pnpm_store)
            content = _PNPM_STORE.sub(lambda found: found[1] + store + found[2], content)
        return self.redirect.content(content)


def manifest_of(target: Path, tracked: Collection[str]) -> Manifest:
    """Without caches, which tools write wherever they run."""
    return dict(_stamps(str(target), "", tracked))


def is_unchanged(target: Path, known: Manifest, tracked: Collection[str]) -> bool:
    lasting = {below: stamp for below, stamp in known.items() if "/__pycache__" not in below}
    now = manifest_of(target, tracked)
    return lasting == {below: stamp for below, stamp in now.items() if "/__pycache__" not in below}


def _stamps(top: str, below: str, tracked: Collection[str]) -> Iterator[tuple[str, int]]:
    if below in tracked or _is_stale_cache(top + below) or (stamp := _stamp(top + below)) is None:
        return
    yield below, stamp
    for name in os.listdir(top + below) if stamp == 0 else ():
        yield from _stamps(top, f"{below}/{name}", tracked)


def _stamp(path: str) -> int | None:
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    is_open_folder = stat.S_ISDIR(status.st_mode) and status.st_mode & 0o700 == 0o700
    return 0 if is_open_folder else status.st_ctime_ns


def _is_stale_cache(folder: str) -> bool:
    """Bytecode of installed packages is kept, for their sources do not change with the work."""
    is_installed_bytecode = folder.endswith("/__pycache__") and "/site-packages/" in folder
    return not is_installed_bytecode and bool(_TOOL_CACHE.search(folder))
