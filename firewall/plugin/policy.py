"""Turns a stored grant into a sandbox policy and an environment. The manifest is not used."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ...kernel.errors import Refused
from ...kernel.home import Home
from ...kernel.text import one_line
from ...plugins.grants import (
    LISTEN,
    READ_WORKSPACE,
    START_PROGRAMS,
    WRITE_WORKSPACE,
    Grant,
    check_path,
    is_outside,
    overlaps_state,
)
from ..calls import SDK_FOLDER
from ..sandbox.policy import Policy
from .granted_paths import with_granted_paths

_PASSED_ON = (
    *("LANG", "LANGUAGE", "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_NUMERIC"),
    *("LC_TIME", "TZ", "TERM", "COLORTERM", "NO_COLOR", "COLUMNS", "LINES"),
)
_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")


class Folders(NamedTuple):
    """The folders of one call. No path leads through a link."""

    plugin: Path
    workspace: Path
    data: Path
    temporary: Path
    output: Path
    environment: Path | None = None
    """The plugin's virtual environment, if it has dependencies."""
    original: Path | None = None
    """The user's folder, if the workspace is a run's copy of it."""
    shown: tuple[Path, ...] = ()
    """By a run. They hold the project's files, so they go only with access to the workspace."""

    @property
    def python(self) -> Path:
        return self.environment / "bin/python" if self.environment else Path(sys.executable)


def policy_for(grant: Grant, folders: Folders) -> Policy:
    tools = (grant.tools, *grant.programs.values())
    readable = [folders.plugin, SDK_FOLDER, *(Path(p) for each in tools for p in each.readable)]
    readable += [folders.environment] if folders.environment else []
    readable += folders.shown if {READ_WORKSPACE, WRITE_WORKSPACE} & grant.scopes.keys() else ()
    programs = (path for each in grant.programs.values() for path in each.executables.values())
    policy = Policy(
        readable=tuple(readable),
        writable=(folders.data, folders.temporary, folders.output),
        may_start_programs=START_PROGRAMS in grant.scopes,
        hosts="any" if grant.any_host else grant.reach.hosts,
        may_listen=LISTEN in grant.scopes,
        programs=tuple(map(Path, programs)),
    )
    return with_granted_paths(policy, grant, folders.workspace, folders.original)


def environment_for(grant: Grant, folders: Folders, callers: Mapping[str, str]) -> dict[str, str]:
    found = (grant.tools, *grant.programs.values())
    tools = (str(Path(path).parent) for each in found for path in each.executables.values())
    search_path = dict.fromkeys([str(folders.python.parent), *tools, *_SYSTEM_PATH])
    return {
        "PATH": os.pathsep.join(search_path),
        **{name: callers[name] for name in (*_PASSED_ON, *grant.reach.env) if name in callers},
        "HOME": str(folders.data),
        "TMPDIR": str(folders.temporary),
        "PYTHONPATH": os.pathsep.join([str(SDK_FOLDER), str(folders.plugin)]),
        "PYTHONDONTWRITEBYTECODE": "1",
        # Its output passes through a pipe, and should still appear as it is printed.
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
        "OUROBOROS_PLUGIN_HOME": str(folders.plugin),
        "OUROBOROS_PLUGIN_WORKDIR": str(folders.workspace),
        "OUROBOROS_PLUGIN_OUTPUT_DIR": str(folders.output),
    }


def check_reach(grant: Grant, workspace: Path, home: Home) -> None:
    """Refuse a grant that, from this folder, would expose the user's home or our own files."""
    paths = grant.reach.read + grant.reach.write
    whole = READ_WORKSPACE in grant.scopes or WRITE_WORKSPACE in grant.scopes
    if whole or not all(map(is_outside, paths)):
        if Path.home().resolve().is_relative_to(workspace):
            raise _too_wide(workspace, "all of your home folder")
        if whole and overlaps_state(workspace, home):
            raise _too_wide(workspace, f"Ouroboros's own files in {home.path}")
    for path in paths:
        check_path(workspace / path, home)


def _too_wide(workspace: Path, exposed: str) -> Refused:
    return Refused(
        f"This command uses the current folder, and {one_line(str(workspace))} would open "
        f"{exposed} to it.",
        "Run it from a subfolder that holds only the project.",
    )
