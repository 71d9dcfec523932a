"""Which of a folder's files make up a plugin, and the limits on them."""

import re
import shutil
import stat
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ...kernel.errors import BadInput
from ...kernel.text import listed, one_line
from ..digest import Entry, check_entry, walk

MAX_FILES = 50_000
MAX_BYTES = 1_000_000_000
LIMITS = f"a plugin's limit of {MAX_FILES:,} files and 1 GB"
PACKAGE_SUFFIX = ".oooplugin"
INCLUDE_FILE = "ouroboros.include"
"""Lists files and folders that belong to the plugin although git ignores them."""

_CLUTTER = frozenset(
    {
        *(".git", ".hg", ".svn", ".ouroboros", ".DS_Store", "__pycache__", ".cache"),
        *(".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox"),
    }
)
# On a line of its own, with key material after it: code that only mentions the header stays.
_PRIVATE_KEY = re.compile(
    rb"^(\xef\xbb\xbf)?\s?-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----\s+[A-Za-z0-9+/]", re.MULTILINE
)
_KEY_FILE_BYTES = 32_000


IsIgnored = Callable[[str], bool]
"""Takes a path within the plugin's folder."""


class Contents(NamedTuple):
    entries: list[Entry]
    secrets: list[str]
    """The private keys and `.env` files, which are left out."""
    ignored: list[str]
    """What is left out because git ignores it. A folder stands for all that it holds."""

    def left_out(self) -> list[str]:
        """What to tell the user."""
        reasons = {"as secrets": self.secrets, "as git ignores them": self.ignored}
        return [
            f"Left out, {why}: {one_line(listed(names, 10))}"
            for why, names in reasons.items()
            if names
        ]


def copy_tree(source: Path, target: Path, is_ignored: IsIgnored | None = None) -> Contents:
    """Copy a plugin without its clutter and secrets."""
    contents = chosen_files(source, is_ignored)
    target.mkdir()
    for name, status in contents.entries:
        if stat.S_ISDIR(status.st_mode):
            (target / name).mkdir()
        else:
            shutil.copyfile(source / name, target / name, follow_symlinks=False)
            if not (target / name).is_symlink():
                (target / name).chmod(plain_mode(status.st_mode))
    return contents


def plain_mode(mode: int) -> int:
    """The only part of a mode that a digest covers: whether the file is executable."""
    return 0o755 if mode & stat.S_IXUSR else 0o644


def chosen_files(source: Path, is_ignored: IsIgnored | None = None) -> Contents:
    entries: list[Entry] = []
    secrets: list[str] = []
    ignored: list[str] = []

    def is_left_out(path: Path) -> bool:
        if _is_clutter(path):
            return True
        if is_ignored and is_ignored(name := str(path.relative_to(source))):
            ignored.append(name)
            return True
        return False

    size = 0
    for name, status in walk(source, is_left_out):
        check_entry(source, name, status)
        if stat.S_ISREG(status.st_mode) and _is_secret(source / name, status.st_size):
            secrets.append(name)
            continue
        entries.append((name, status))
        size += status.st_size
        if len(entries) > MAX_FILES or size > MAX_BYTES:
            raise BadInput(f"{source} is past {LIMITS}.")
    return Contents(entries, sorted(secrets), sorted(ignored))


def _is_clutter(path: Path) -> bool:
    return path.name in _CLUTTER or path.suffix == PACKAGE_SUFFIX or (path / "pyvenv.cfg").exists()


def _is_secret(path: Path, size: int) -> bool:
    is_example = path.suffix in (".example", ".sample", ".template")
    if re.fullmatch(r"\.env(\..+)?", path.name) and not is_example:
        return True
    return size < _KEY_FILE_BYTES and _PRIVATE_KEY.search(path.read_bytes()) is not None
