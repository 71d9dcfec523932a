"""Where git keeps a checkout's data, and which other files its settings make it run or obey."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from .links import lineage, places_on_the_way

CONTENT_FOLDERS = ("objects", "lfs", "rebase-merge", "rebase-apply", "rr-cache", "lost-found")
"""Those of a git folder that hold the content of files, or patches to it."""

_SETTING = r'(?im)^(?:\[.*?\])?[ \t]*(hookspath|path|fsmonitor)[ \t]*=[ \t]*"?([^"\r\n\0#;]+)'
_LARGEST_FILE_BYTES = 1024 * 1024


class History(NamedTuple):
    top: str
    """Of the checkout in which git is asked about it."""
    objects: str
    folders: tuple[str, ...]
    """All that hold its content."""


def histories_of(tops: Sequence[str], git_folders: set[str]) -> list[History]:
    """A project can bring along a bare repository with any settings, so git is not run in one.

    It may be a mirror, and goes by the first of the checkouts.
    """
    owned = [(top, git_folders_of(top)) for top in tops]
    bare = git_folders - {folder for _, folders in owned for folder in folders}
    owned += [(top, [folder]) for top in tops[:1] for folder in sorted(bare)]
    return [
        History(top, f"{own[-1]}/objects", tuple(f"{a}/{b}" for a in own for b in CONTENT_FOLDERS))
        for top, own in owned
    ]


def checkouts_around(folder: str) -> list[str]:
    """Their tops, the nearest first."""
    return [each for each in lineage(folder) if os.path.lexists(f"{each}/.git")]


def git_folders_of(top: str) -> list[str]:
    """In a submodule or linked worktree, `.git` is a file. A worktree also shares a second one."""
    named = re.match(r"gitdir: ([^\r\n\0]+)", _text_of(f"{top}/.git"))
    own = os.path.realpath(os.path.join(top, named[1] if named else ".git"))
    shared = re.match(r"[^\r\n\0]+", _text_of(f"{own}/commondir"))
    return [own, os.path.realpath(os.path.join(own, shared[0]))] if shared else [own]


def obeyed_by_git(top: str, git_folders: list[str]) -> list[str]:
    """Its settings, those that they include, its folders of hooks and its file monitor."""
    waiting = [f"{each}/{name}" for each in git_folders for name in ("config", "config.worktree")]
    waiting += _users_settings()
    paths, read = [f"{each}/hooks" for each in git_folders], set[str]()
    while waiting:
        paths.append(file := waiting.pop())
        if (real := os.path.realpath(file)) in read:
            continue
        read.add(real)
        for key, text in re.findall(_SETTING, _text_of(file)):
            value = os.path.expanduser(text.strip())
            if key.lower() == "path":
                waiting.append(os.path.join(os.path.dirname(file), value))
            elif value.lower() not in ("true", "false"):
                paths.append(os.path.join(top, value))
    return [place for path in paths for place in places_on_the_way(path)]


def _users_settings() -> list[str]:
    folder = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    own = os.environ.get("GIT_CONFIG_GLOBAL") or "~/.gitconfig"
    files = ("/etc/gitconfig", f"{folder}/git/config", own)
    return [os.path.abspath(os.path.expanduser(each)) for each in files]


def _text_of(file: str) -> str:
    # To open a named pipe would make us wait.
    if os.path.isfile(file):
        with suppress(OSError), open(file, "rb") as opened:
            return os.fsdecode(opened.read(_LARGEST_FILE_BYTES))
    return ""
