"""Works out what a host's files should become, and writes that.

We keep no list of what we wrote. Each of our files and entries carries a mark instead.
"""

import codecs
import json
import os
import shutil
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple, cast

from ...kernel.errors import BadInput, OuroborosError, Refused
from ...kernel.files import write_atomically
from ...kernel.home import Home
from ...kernel.process import find_executable
from ...kernel.runtimes.factory import AGENT_CLIS
from ..mcp.forwarding import is_reference
from ..router.library import all_skills
from .forms import STAMP, with_block
from .known import HOSTS, OUR_FLAG, PLUGIN_MODE, Installation, Layout
from .registries import Entry

Mode = Literal["install", "force", "remove"]

_BOM = codecs.BOM_UTF8.decode()
_OUR_FILE_PATTERNS = (
    "skills/ouroboros*/**/*",
    "commands/ouroboros*",
    "commands/ouroboros/*",
    "plugins/ouro*",
)


class Change(NamedTuple):
    path: Path
    content: str | None
    """None removes the file."""
    needs_backup: bool = False
    """It overwrites something that we did not write, so a backup is made first."""


def found_hosts() -> list[str]:
    return [name for name in HOSTS if find_executable(AGENT_CLIS[name].executable)]


def layout_of(host: str, home: Home, plugin_mode: bool | None = None) -> Layout:
    """If `plugin_mode` is None, OpenCode keeps the mode that it was set up with."""
    # A host's settings hold in every folder, so no project's pins count.
    skills = [skill for skill in all_skills(home, None) if not skill.problem]
    variables = {"OUROBOROS_HOME": str(home.path)} if os.environ.get("OUROBOROS_HOME") else {}
    # By its full path: a host that was not started from a shell has another PATH.
    ours = Installation(str(Path(sys.argv[0]).absolute().with_name("ooo")), skills, variables)
    if plugin_mode is None and host == "opencode":
        plugin_mode = json.dumps(PLUGIN_MODE)[1:-1] in json.dumps(_entry(HOSTS[host](ours)))
    return HOSTS[host](replace(ours, plugin_mode=bool(plugin_mode)))


def hosts_in_use(home: Home) -> list[str]:
    """The hosts on PATH, and those that were set up with `--runtime`."""
    found = set(found_hosts())
    for name in HOSTS:
        with suppress(OuroborosError, OSError):
            if is_registered(layout_of(name, home)):
                found.add(name)
    return [name for name in HOSTS if name in found]


def is_registered(layout: Layout) -> bool:
    return OUR_FLAG in str(_entry(layout))


def plan(layout: Layout, mode: Mode) -> list[Change]:
    wanted = {} if mode == "remove" else {layout.folder / k: v for k, v in layout.files.items()}
    present = _stamped_files(layout)
    changes = [_registration(layout, mode), *(Change(path, None) for path in present - {*wanted})]
    for path, content in wanted.items():
        changes.append(Change(path, content, path.exists() and path not in present))
    if layout.instructions:
        path = layout.folder / layout.instructions
        text = with_block(_read(path) or "", None if mode == "remove" else layout.table)
        changes.append(Change(path, text if text or path.is_symlink() else None))
    changes = [each for each in changes if each.content != _read(each.path)]
    if mode != "force" and (taken := next((each for each in changes if each.needs_backup), None)):
        message = f"{taken.path} has an Ouroboros that we did not set up, such as `ouroboros-ai`."
        raise Refused(message, "`ooo setup --force` replaces it, and keeps a copy of the file.")
    return sorted(changes, key=lambda each: each.path)


def apply(change: Change, layout: Layout) -> None:
    # Resolved, so that a file linked from a dotfiles repository stays linked.
    path = change.path.resolve()
    if change.needs_backup:
        names = (f"{path.name}.before-ouroboros-os{number or ''}" for number in range(1000))
        shutil.copy2(path, next(each for each in map(path.with_name, names) if not each.exists()))
    if change.content is not None:
        mode = path.stat().st_mode & 0o777 if path.exists() else 0o600
        write_atomically(path, change.content.encode(), mode)
        return
    path.unlink()
    with suppress(OSError):
        for parent in change.path.parents:
            if layout.folder in parent.parents:
                parent.rmdir()


def _merged_entry(layout: Layout) -> Entry:
    """Our entry, keeping the keys and variables that the user has added to it."""
    old = _entry(layout)
    if not (is_registered(layout) and isinstance(old, dict)):
        return dict(layout.entry)
    theirs = cast(Entry, old)
    merged = {**theirs, **layout.entry}
    if isinstance(theirs.get("env_vars"), list):
        merged["env_vars"] = [
            *dict.fromkeys([*theirs["env_vars"], *layout.entry.get("env_vars", ())])
        ]
    for key in ("env", "environment"):
        if isinstance(theirs.get(key), dict):
            ours: dict[str, str] = layout.entry.get(key, {})
            # A value that the user wrote there stands, where ours would only refer to a variable.
            fixed = {name: value for name, value in ours.items() if not is_reference(name, value)}
            merged[key] = {**ours, **theirs[key], **fixed}
    return merged


def _registration(layout: Layout, mode: Mode) -> Change:
    path, before = layout.settings, _read(layout.settings)
    is_foreign = _entry(layout) is not None and not is_registered(layout)
    if mode == "remove" and not is_registered(layout):
        return Change(path, before)
    text = (before or "").removeprefix(_BOM)
    try:
        after = layout.registry.changed(text, None if mode == "remove" else _merged_entry(layout))
    except ValueError as error:
        raise _unreadable(path, error) from None
    if "".join(after.split()) in ("", "{}") and not path.is_symlink():
        return Change(path, None)
    return Change(path, (before or "").removesuffix(text) + after, is_foreign)


def _entry(layout: Layout) -> object:
    try:
        return layout.registry.entry_in((_read(layout.settings) or "").removeprefix(_BOM))
    except ValueError as error:
        raise _unreadable(layout.settings, error) from None


def _stamped_files(layout: Layout) -> set[Path]:
    paths = (
        path for place in _OUR_FILE_PATTERNS for path in layout.folder.glob(place) if path.is_file()
    )
    return {path for path in paths if STAMP.encode() in path.read_bytes()}


def _read(path: Path) -> str | None:
    """None if the file does not exist. Line endings are not translated."""
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None


def _unreadable(path: Path, error: ValueError) -> BadInput:
    return BadInput(f"{path} cannot be changed: {error}.", "Fix the file, then run setup again.")
