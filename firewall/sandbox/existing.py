"""The protected paths that exist now, for Seatbelt, which cannot ask us about each file."""

import os
from pathlib import Path
from typing import NamedTuple

from ...plugins.protected import is_obeyed
from .aliases import find_aliases, listings
from .git_records import without_credentials
from .links import lineage, places_on_the_way
from .paths import Access
from .places import Found, Places, found_at
from .policy import Guard, Policy


class Protected(NamedTuple):
    unreadable: list[str]
    unwritable: list[str]
    """Beyond those that their names show to be obeyed."""
    denied_reading: list[str]
    denied_writing: list[str]
    holders: list[str]
    """The folders above all of these, which must not move."""


def protected_now(policy: Policy, guard: Guard, access: Access) -> Protected:
    places, workspace = Places(policy, access), str(guard.workspace)
    unreadable: list[str] = []
    obeyed: list[str] = []
    for folder, entries in listings(workspace) if access.guarded else ():
        is_ordinary = not is_obeyed(folder[len(workspace) :])
        obeyed += [each.path for name, each in entries.items() if is_ordinary and is_obeyed(name)]
        for place in (each.path for each in entries.values()):
            if (found := found_at(place)) and _is_withheld(places, place, found):
                unreadable.append(place)
    for history in places.histories if access.guarded else ():
        unreadable += history.folders if places.denial_by_history(f"{history.objects}/_") else ()
    aliases = find_aliases(workspace).obeyed - set(map(str, guard.named))
    no_read, no_write = (
        [place for path in paths for place in places_on_the_way(str(path))]
        for paths in (guard.no_read, guard.no_read + guard.no_write)
    )
    unwritable = [*unreadable, *sorted(aliases)]
    inner = (*unwritable, *obeyed, *no_write)
    holders = {folder for place in inner for folder in lineage(os.path.dirname(place))}
    return Protected(unreadable, unwritable, no_read, no_write, sorted(holders))


def _is_withheld(places: Places, place: str, found: Found) -> bool:
    if found.is_file and places.is_shown_without_credentials(place):
        content = Path(place).read_bytes()
        return without_credentials(content) != content
    return places.why_not_read(place, found) == "secret"
