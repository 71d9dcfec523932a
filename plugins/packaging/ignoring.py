"""Asks git which of a plugin's files it ignores."""

import os
import tempfile
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from ...kernel.documents import read_text
from ...kernel.errors import BadInput
from ...kernel.home import Home
from ...kernel.redaction.secret_files import may_be_secret
from ...kernel.workspace.git import Git
from ..digest import walk
from ..manifest import MANIFEST_FILE
from .contents import INCLUDE_FILE, IsIgnored
from .dependencies import LOCK_FILE
from .maintainers import MAINTAINERS_FILE

_LIST = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")


async def ignored_in_a_package(folder: Path, home: Home) -> IsIgnored:
    """All that git ignores, but for what the include file lists."""
    folder = folder.resolve()
    if not _has_rules(folder):
        return lambda _: False
    is_checkout = await _is_in_repository(folder, home)
    return _rule(folder, await _ignored(folder, is_checkout=is_checkout))


async def ignored_in_an_install(folder: Path, home: Home) -> IsIgnored:
    """Of those, only what may be a secret: a folder is often installed right after its build."""
    try:
        is_ignored = await ignored_in_a_package(folder, home)
    except BadInput:
        # Git refuses to work in another user's checkout. The folder's own rules still hold.
        is_ignored = _rule(folder, await _ignored(folder, is_checkout=False))
    return lambda name: (
        may_be_secret(name) and "node_modules" not in name.split("/") and is_ignored(name)
    )


def _rule(folder: Path, ignored: Collection[str]) -> IsIgnored:
    included = {MANIFEST_FILE, LOCK_FILE, MAINTAINERS_FILE, *_included(folder)}
    on_the_way = {parent for name in included for parent in _lineage(name)}

    def is_ignored(name: str) -> bool:
        lineage = _lineage(name)
        is_wanted = name in on_the_way or not included.isdisjoint(lineage)
        return not is_wanted and any(each in ignored for each in lineage)

    return is_ignored


def _lineage(name: str) -> list[str]:
    path = PurePosixPath(name)
    return [str(each) for each in (path, *path.parents[:-1])]


def _included(folder: Path) -> list[str]:
    path = folder / INCLUDE_FILE
    lines = (line.strip() for line in read_text(path).splitlines()) if path.is_file() else ()
    return [os.path.normpath(line).lstrip("/") for line in lines if line[:1] not in ("", "#")]


def _has_rules(folder: Path) -> bool:
    """Spares most installs the start of git."""
    if any((each / ".git").exists() for each in (folder, *folder.parents)):
        return True
    return any(PurePosixPath(name).name in (".git", ".gitignore") for name, _ in walk(folder))


async def _is_in_repository(folder: Path, home: Home) -> bool:
    """Not if the repository ignores the whole folder, as it may a `build` or a download."""
    from ...kernel.workspace.project import locate_project

    return not folder.is_relative_to(home.path) and bool(
        (await locate_project(folder, home)).git_dir
    )


async def _ignored(folder: Path, *, is_checkout: bool) -> set[str]:
    found = {each.removesuffix("/") for each in await _records(folder, is_checkout)}
    # Git does not look into a submodule or another repository, which has rules of its own.
    nested: list[Path] = []

    def is_passed_over(path: Path) -> bool:
        if path.name == ".git" or str(path.relative_to(folder)) in found:
            return True
        if is_nested := not path.is_symlink() and os.path.lexists(path / ".git"):
            nested.append(path)
        return is_nested

    for _ in walk(folder, is_passed_over):
        pass
    for path in nested:
        inner = await _ignored(path, is_checkout=is_checkout)
        found |= {f"{path.relative_to(folder)}/{name}" for name in inner}
    return found


async def _records(folder: Path, is_checkout: bool) -> list[str]:
    if is_checkout:
        return await Git(folder).records(*_LIST)
    with tempfile.TemporaryDirectory() as empty:
        await Git(Path(empty))("init", "--quiet", "--bare", "--template=")
        return await Git(folder).using(GIT_DIR=empty, GIT_WORK_TREE=folder).records(*_LIST)
