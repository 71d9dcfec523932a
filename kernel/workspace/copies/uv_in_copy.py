"""Makes uv work with a thin venv, in which it cannot see the borrowed packages."""

import os
import shlex
from collections.abc import Collection, Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...files import remove_tree
from ..toolchains import read_toml
from .python_environments import names_installed_in
from .requirements import dependencies_in, extras_in, groups_in, required_names
from .thin_venv import borrowed_sites, sites_of

_STAND_IN = "BORROWED"


@contextmanager
def showing_borrowed(venv: Path) -> Generator[None]:
    """Inside the block uv sees the borrowed packages as installed, and fetches only the rest."""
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


def write_wrapper(file: Path, uv: str, venvs: Mapping[Path, Path | None]) -> None:
    """UV_NO_SYNC keeps `uv run` from installing everything anew. This lifts it where it must."""
    needing_sync, lines = ["add", "remove"], ["#!/bin/sh"]
    for folder, venv in venvs.items():
        pyproject = folder / "pyproject.toml"
        if venv:
            sites = [each for site in sites_of(venv) for each in (site, *borrowed_sites(site))]
            needing_sync += _arguments_needing_sync(read_toml(pyproject), names_installed_in(sites))
        elif "project" in read_toml(pyproject):
            needing_sync.append("run")
        lines.append(f'[ {shlex.quote(str(pyproject))} -nt "$0" ] && unset UV_NO_SYNC')
    # An option may stand anywhere, but `add` may as well be a word of the command that is run.
    patterns = ("*" * w.startswith("-") + shlex.quote(f" {w} ") + "*" for w in needing_sync)
    lines.append(f'case " $* " in {"|".join(patterns)}) unset UV_NO_SYNC;; esac')
    lines.append(f'exec {shlex.quote(uv)} "$@"\n')
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(os.fsencode("\n".join(lines)))
    file.chmod(0o755)


def _arguments_needing_sync(pyproject: dict[str, Any], installed: Collection[str]) -> list[str]:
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
