"""Which path a suggested command must name for the next call to work, and how to type it."""

import os
import re
import shlex
from pathlib import Path

from ...kernel.text import one_line

# Git changes many files for one task, so to grant one of them is of no use.
_GIT_WORK = re.compile(r"objects|refs|logs|worktrees|modules|COMMIT_EDITMSG|.*\.lock")
# The next call will choose another name.
_TEMPORARY = re.compile(r"(^|[._-])tmp[.-]?\w{6}|\.\d{5,}$|^sed\w{6}$|-cache-files-")
_CACHE = re.compile(r"\..*cache")


def path_to_grant(denied: Path, workspace: Path, *, writing: bool) -> Path:
    lineage = (denied, *denied.parents)
    for each in lineage:
        if each.parent.name == ".git" and (not writing or _GIT_WORK.fullmatch(each.name)):
            # In the workspace, git's files can be read but for the secrets among them.
            return each.parent if writing or workspace not in each.parents else denied
    if not writing:
        return denied
    for each in lineage:
        if workspace in each.parents and _CACHE.fullmatch(each.name):
            return each
    # `--allow-write` takes a path in a folder that exists.
    first = next(each for each in lineage if each.parent.is_dir())
    return first.parent if _TEMPORARY.search(first.name) and not os.path.lexists(first) else first


def shell_word(text: str) -> str:
    """It must survive being shown on one line, where odd characters and spaces would not."""
    if one_line(text) == text:
        return shlex.quote(text)
    escaped = re.sub(rb"[^\w/.-]", lambda byte: b"\\x%02x" % byte[0][0], os.fsencode(text))
    return f"$'{escaped.decode()}'"
