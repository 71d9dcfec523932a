"""Makes the folders that a plugin may write to, and removes those that it left empty."""

import hashlib
import os
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...kernel.files import locked, remove_tree
from ...kernel.text import one_line
from ...plugins.grants import Grant, is_outside
from ...plugins.installed import Plugin, private_folder
from ..call import Caller
from .policy import Folders


@contextmanager
def call_folders(
    plugin: Plugin, grant: Grant, caller: Caller, original: Path | None = None
) -> Generator[Folders]:
    """`original` is the user's folder, if the caller's is a run's copy of it."""
    workspace = caller.cwd.resolve()
    private = private_folder(caller.home, plugin.entry.name)
    # Calls from one workspace share an output folder, so only the last one to end cleans up.
    scratch = private / "calls" / hashlib.sha256(os.fsencode(workspace)).hexdigest()[:16]
    output = workspace / ".ouroboros" / "plugin-artifacts" / plugin.entry.name
    listed = [_folder_for(path, workspace) for path in grant.reach.write if not is_outside(path)]
    made: list[Path] = []
    try:
        with locked(scratch.with_suffix(".lock"), shared=True):
            for folder in (private / "home", scratch):
                folder.mkdir(exist_ok=True)
            for path in listed:
                made += _make(path, workspace)
            if not output.is_relative_to(caller.home.path):
                _make(output, workspace)
                made += [output, output.parent, output.parent.parent]
            if output not in made or not _is_usable(output):
                output = private / "output"
                output.mkdir(exist_ok=True)
            before = output.stat().st_mtime_ns
            temporary = scratch / os.urandom(6).hex()
            temporary.mkdir(0o700)
            made.append(temporary)
            own = (private / "home", temporary, output)
            yield Folders(plugin.folder, workspace, *own, plugin.environment, original)
            if output == private / "output" and output.stat().st_mtime_ns != before:
                caller.user.tell(f"The plugin's output is in {one_line(str(output))}.")
    finally:
        with suppress(OSError), locked(scratch.with_suffix(".lock"), wait=False):
            _remove_empty(made)
            remove_tree(scratch)


@contextmanager
def short_name_for(temporary: Path) -> Generator[Path]:
    """A socket's path may have some 100 bytes, and `multiprocessing` makes one under TMPDIR."""
    link = Path("/tmp", f"ouroboros-{temporary.name}")
    try:
        link.symlink_to(temporary)
    except OSError:
        link = temporary
    try:
        yield link
    finally:
        if link != temporary:
            with suppress(OSError):
                link.unlink()


def _folder_for(listed: str, workspace: Path) -> Path:
    """A protected path, such as `.mcp.json`, may be meant as a file. The plugin can make it."""
    from ...plugins.protected import is_protected

    path = workspace / listed
    return path.parent if is_protected(listed, writing=True) else path


def _make(folder: Path, workspace: Path) -> list[Path]:
    """Returns the folders that were missing. Makes none if the path leads through a link."""
    lineage = [each for each in (folder, *folder.parents) if workspace in each.parents]
    missing = [each for each in lineage if not os.path.lexists(each)]
    if missing and _holds_no_link(folder):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
    return missing


def _is_usable(folder: Path) -> bool:
    return _holds_no_link(folder) and os.access(folder, os.W_OK) and folder.is_dir()


def _holds_no_link(path: Path) -> bool:
    return Path(os.path.realpath(path)) == path


def _remove_empty(folders: list[Path]) -> None:
    for folder in filter(_holds_no_link, sorted(folders, reverse=True)):
        with suppress(OSError):
            folder.rmdir()
