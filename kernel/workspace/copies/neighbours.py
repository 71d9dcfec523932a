"""Links that give a copy the same neighbouring folders and commands as the user's has."""

import os
from contextlib import suppress
from pathlib import Path

from ..redirect import Redirect

# A folder further up with more entries than this is a dump, such as /tmp can be.
MAX_ENTRIES = 2000
_SYSTEM = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")


def link_neighbours(original: Path, copy: Path) -> None:
    """`../sibling` then leads where it does at home, at any height."""
    redirect = Redirect(original, copy)
    for own, mirrored in zip([original, *original.parents], [copy, *copy.parents], strict=False):
        if own == own.parent:
            return
        with suppress(OSError):
            entries = [each for each in own.parent.iterdir() if each.name not in (own.name, ".git")]
            for entry in entries if own == original or len(entries) <= MAX_ENTRIES else ():
                target = redirect.path(str(entry)) if entry.is_symlink() else entry
                (mirrored.parent / entry.name).symlink_to(target)


def link_commands(search_path: str, redirect: Redirect, folder: Path) -> list[str]:
    """PATH for a copy. A command that is a link into the project, as `npm link` makes, follows."""
    entries: list[str] = []
    for number, entry in enumerate(search_path.split(os.pathsep)):
        redirected = redirect.path(entry)
        if redirected == entry and entry.startswith("/") and entry not in _SYSTEM:
            links = _links_into(Path(entry), redirect)
            for name, target in links.items():
                (folder / str(number)).mkdir(parents=True, exist_ok=True)
                (folder / str(number) / name).symlink_to(target)
            entries += [str(folder / str(number))] if links else []
        entries.append(redirected)
    return entries


def _links_into(folder: Path, redirect: Redirect) -> dict[str, str]:
    with suppress(OSError), os.scandir(folder) as entries:
        targets = {
            entry.name: Path(os.path.realpath(entry)) for entry in entries if entry.is_symlink()
        }
        return {
            name: redirect.path(str(target))
            for name, target in targets.items()
            if target.is_relative_to(redirect.old)
        }
    return {}
