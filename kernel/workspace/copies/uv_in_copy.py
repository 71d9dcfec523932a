"""Makes uv work with a thin venv, in which it cannot see the borrowed packages."""

import os
import shlex
from collections.abc import Collection, Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...files import remove_tree
from .requirements import dependencies_in, extras_in, groups_in, required_names
from .thin_venv import borrowed_sites, sites_of

_STAND_IN = "BORROWED"


@contextmanager
def showing_borrowed(venv: Path) -> Generator[None]:
    """Meanwhile uv takes them for installed. It keeps their versions, and fetches only the rest."""
    stand_ins = [
        _stand_in(metadata, site)
        for site in sites_of(venv)
        for borrowed in borrowed_sites(site)
        for metadata in borrowed.glob("*.dist-info")
        if not any(site.glob(f"{metadata.name.partition('-')[0]}-*.dist-info"))
    ]
    try:
        yield
    finally:
        for folder in stand_ins:
            if folder.resolve() == folder and (folder / _STAND_IN).exists():
                remove_tree(folder)


def _stand_in(metadata: Path, site: Path) -> Path:
    """Its RECORD names its own files alone, so that an upgrade removes nothing else."""
    folder = site / metadata.name
    folder.mkdir()
    names = [file.name for file in metadata.iterdir() if file.is_file() and file.name != "RECORD"]
    for name in names:
        (folder / name).symlink_to(metadata / name)
    (folder / _STAND_IN).touch()
    record = "".join(f"{folder.name}/{name},,\n" for name in [*names, _STAND_IN, "RECORD"])
    (folder / "RECORD").write_bytes(os.fsencode(record))
    return folder


def wrapper_script(uv: str, pyproject: Path, needing_sync: Collection[str]) -> str:
    """UV_NO_SYNC keeps `uv run` from installing everything anew. This lifts it where it must."""
    patterns = "|".join(f"*{shlex.quote(f' {words} ')}*" for words in needing_sync)
    return f"""\
#!/bin/sh
case " $* " in " add "*|" remove "*{patterns and "|"}{patterns}) unset UV_NO_SYNC;; esac
if [ {shlex.quote(str(pyproject))} -nt "$0" ]; then unset UV_NO_SYNC; fi
exec {shlex.quote(uv)} "$@"
"""


def arguments_needing_sync(pyproject: dict[str, Any], installed: Collection[str]) -> list[str]:
    """Those with which `uv run` would install something at home too."""

    def lacks(requirements: list[str]) -> bool:
        return not required_names(requirements).issubset(installed)

    extras, groups = extras_in(pyproject), groups_in(pyproject)
    if lacks(dependencies_in(pyproject) + groups.get("dev", [])):
        return ["run"]
    found: list[str] = []
    for option, lists in (("extra", extras), ("group", groups)):
        if lacking := [name for name in lists if lacks(lists[name])]:
            found += [f"--{option}{between}{name}" for name in lacking for between in " ="]
            found.append(f"--all-{option}s")
    return found
