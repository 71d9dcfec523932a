"""Sorts a grant's paths into those that are granted whole, and those without protected paths."""

import os
from pathlib import Path

from ...plugins.grants import READ_WORKSPACE, WRITE_WORKSPACE, Grant, is_outside
from ..sandbox.policy import Guard, Policy


def with_granted_paths(
    policy: Policy, grant: Grant, workspace: Path, original: Path | None
) -> Policy:
    """Paths are joined, never resolved: the sandbox refuses one in which a link was planted."""
    read, write = [*grant.reach.read], [*grant.reach.write]
    # A call without a workspace has its own data folder in that place.
    if workspace not in policy.writable:
        read += ["."] * (READ_WORKSPACE in grant.scopes)
        write += ["."] * (WRITE_WORKSPACE in grant.scopes)
    # A project with `bin` and `lib` can pass for the installation of a tool that lies in it.
    installations = (p for each in (grant.tools, *grant.programs.values()) for p in each.readable)
    read += filter((original or workspace).is_relative_to, installations)
    if not (read or write or grant.denied):
        return policy
    # What the user has named in their folder holds in a copy of it, as far as the copy is granted.
    if "." in write:
        write += _in_the_copy(write, workspace, original)
    if "." in read + write:
        read += _in_the_copy(read, workspace, original)
    projects = (workspace, original) if original else (workspace,)
    whole_read, guarded_read = _sorted(read, projects, writing=False)
    whole_write, guarded_write = _sorted(write, projects, writing=True)
    named = [Path(path) for path in read + write if is_outside(path)]
    guard = Guard(
        workspace,
        guarded_read,
        guarded_write,
        named=tuple(path for path in named if workspace in path.parents),
        no_read=_denied(grant.denied.read, workspace, original),
        no_write=_denied(grant.denied.write, workspace, original),
        original=original,
        histories=(
            *(path for path in named if path.name == "objects"),
            *(path / "objects" for path in whole_write if path.name == ".git"),
        ),
    )
    # Landlock alone can leave nothing out, nor grant what is still to be made.
    by_us = (path for path in whole_write if workspace in path.parents)
    is_missing = not all(map(Path.exists, (*by_us, *map(Path, grant.allowed.write))))
    is_needed = guarded_read or guarded_write or grant.denied or is_missing
    return policy._replace(
        readable=(*policy.readable, *whole_read),
        writable=(*policy.writable, *whole_write),
        guard=guard if is_needed else None,
    )


def _sorted(
    paths: list[str], projects: tuple[Path, ...], writing: bool
) -> tuple[tuple[Path, ...], tuple[Path, ...]]:
    whole = {path: _is_whole(path, projects, writing) for path in paths}
    return (
        tuple(projects[0] / path for path in whole if whole[path]),
        tuple(projects[0] / path for path in whole if not whole[path]),
    )


def _is_whole(text: str, projects: tuple[Path, ...], writing: bool) -> bool:
    """To name a folder is not to name the protected paths in it."""
    path = Path(text)
    # Git needs it from a subfolder or a linked worktree, and does not need its credentials.
    if path.name == ".git" and not writing:
        return False
    if is_outside(text) and not any(
        path.is_relative_to(each) or each.is_relative_to(path) for each in projects
    ):
        return True
    from ...plugins.protected import is_protected

    if not is_outside(text):
        return is_protected(text, writing=writing)
    names = (str(path.relative_to(each)) for each in projects if each in path.parents)
    return path.is_file() or any(is_protected(name, writing=True) for name in names)


def _in_the_copy(paths: list[str], workspace: Path, original: Path | None) -> list[str]:
    moved = map(str, _moved(paths, workspace, original))
    return [path for path in moved if os.path.realpath(path) == path]


def _denied(paths: tuple[str, ...], workspace: Path, original: Path | None) -> tuple[Path, ...]:
    here = (folder / path for path in paths for folder in (workspace, original) if folder)
    return tuple(dict.fromkeys((*here, *_moved([*paths], workspace, original))))


def _moved(paths: list[str], workspace: Path, original: Path | None) -> list[Path]:
    if original is None:
        return []
    inside = (path for path in map(Path, paths) if path.is_relative_to(original))
    return [workspace / path.relative_to(original) for path in inside]
