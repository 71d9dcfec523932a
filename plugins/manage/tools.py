"""Finds the outside programs that a plugin runs, and what must be readable for them to work."""

import os
import shlex
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from ...kernel.errors import BadInput
from ...kernel.home import Home
from ...kernel.process import find_executable
from ...kernel.text import one_line
from ..grants import Tools
from ..manifest import HOME_PLACEHOLDER, OWN_PYTHON, Manifest

# The sandbox lets every plugin read these.
_SYSTEM_FOLDERS = [
    Path(prefix, folder).resolve()
    for prefixes, folders in (
        (("/", "/usr", "/usr/local"), ("bin", "sbin", "lib", "lib64", "libexec", "share")),
        ((sys.prefix, sys.base_prefix), ("bin", "lib", "lib64")),
    )
    for prefix, folder in product(prefixes, folders)
]


def find_tools(manifest: Manifest, folder: Path, home: Home) -> tuple[Tools, list[str]]:
    """What was found, and the names that were not."""
    lines = (manifest.entrypoint, *(hook.entrypoint for hook in manifest.hooks))
    return _find([*(shlex.split(line)[0] for line in lines), *manifest.programs], folder, home)


def find_program(name: str, cwd: Path, home: Home) -> Tools:
    """For `--allow-program`: a name on the user's PATH, or a path."""
    named = os.path.normpath(cwd / os.path.expanduser(name)) if "/" in name else name  # noqa: PTH111
    # No plugin's own folder is this one, so all that is found counts as outside.
    tools, missing = _find([named], Path(os.devnull), home)
    if name in OWN_PYTHON:
        raise BadInput(f"In a plugin, `{name}` is its own Python.", "Name another by its path.")
    if missing:
        raise BadInput(
            f"`{one_line(missing[0], 200)}` is missing or not executable.",
            "--allow-program takes the name of a program on your PATH, or its path.",
        )
    return tools


def _find(pending: list[str], folder: Path, home: Home) -> tuple[Tools, list[str]]:
    found: dict[str, Path | None] = {}
    while pending:
        name = pending.pop(0)
        if name not in found and name not in OWN_PYTHON:
            found[name] = path = _locate(name, folder, home)
            pending += _interpreters(path) if path else ()
    outside = {name: path for name, path in found.items() if path and folder not in path.parents}
    readable = (each for path in outside.values() for each in _installation(path, home))
    tools = Tools(
        {name: str(path) for name, path in outside.items()},
        tuple(dict.fromkeys(map(str, readable))),
    )
    return tools, [name for name, path in found.items() if path is None]


def _locate(name: str, folder: Path, home: Home) -> Path | None:
    named = name.replace(HOME_PLACEHOLDER, str(folder)) if "/" in name else find_executable(name)
    path = Path(os.path.normpath(folder / named)) if named else None
    if path is None or not (os.access(path, os.X_OK) and path.is_file()):
        return None
    # Other plugins' files, and the folders that plugins write to, are no place for a tool.
    is_in_state = home.path in (*path.parents, *path.resolve().parents)
    return None if is_in_state and folder not in path.parents else path


def _interpreters(script: Path) -> list[str]:
    """Those that its `#!` line names."""
    try:
        with script.open("rb") as file:
            line = os.fsdecode(file.readline(256))
    except OSError:
        return []
    words = line[2:].split() if line.startswith("#!") and "\0" not in line else []
    if words and Path(words[0]).name == "env":
        return [word for word in words[1:] if not word.startswith("-") and "=" not in word][:1]
    return words[:1]


def _installation(executable: Path, home: Home) -> Iterator[Path]:
    real = executable.resolve()
    is_system = any(map(real.is_relative_to, _SYSTEM_FOLDERS))
    candidates = [] if is_system else _folders_of(real)
    # A virtual environment's Python is a link, and needs the folders at both of its ends.
    environment = executable.parent.parent.resolve()
    if (environment / "pyvenv.cfg").is_file() and environment / "bin" not in _SYSTEM_FOLDERS:
        candidates.append(environment)
    personal = (home.path, Path.home().resolve() / ".local")
    for path in candidates:
        yield real if any(each.is_relative_to(path) for each in personal) else path


def _folders_of(executable: Path) -> list[Path]:
    """The folders of its installation. With no sign of one, as in `~/.cargo/bin`, only the file."""
    for parent in reversed(executable.parents):
        if parent.name == "Cellar":
            return [parent, parent.with_name("opt"), parent.with_name("lib")]
        if parent.name == "node_modules":
            return [parent]
    prefix = executable.parent.parent
    is_prefix = executable.parent.name in ("bin", "sbin") and (prefix / "lib").is_dir()
    return [prefix if is_prefix else executable]
