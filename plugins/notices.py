"""Warnings about plugins that still run. Every call asks, so this loads no package manager."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from ..kernel.home import Home
from . import stored
from .lock import LockEntry, read_lock
from .pins import describe_unsynced, unsynced_pins
from .stored import Unreadable


def plugin_notices(home: Home, entries: Collection[LockEntry], folder: Path) -> list[str]:
    """For a call of these plugins from `folder`."""
    names = {entry.name for entry in entries}
    return [*expiry_notices(home, entries), *pin_notices(home, folder, names)]


def expiry_notices(home: Home, entries: Iterable[LockEntry]) -> list[str]:
    """Only a refresh brings revocations, so an old index is the one sign that some are missed."""
    sources = {each.source_identity for each in entries if each.marketplace}
    roots = {each.marketplace_root for each in entries if each.marketplace}
    names = {each.marketplace for each in entries if each.marketplace}
    found: list[str] = []
    for path in sorted(home.path.glob("marketplaces/*/marketplace.json")) if names else ():
        with suppress(Unreadable, OSError), stored.reading(path) as document:
            record, name = document["marketplace"], path.parent.name
            is_theirs = (
                name in names or record["fingerprint"] in roots or record["address"] in sources
            )
            if is_theirs and record["expires_at"] <= stored.now():
                found.append(describe_expiry(name, record["expires_at"]))
    return found


def describe_expiry(marketplace: str, expired_at: str) -> str:
    return (
        f"The index of `{marketplace}` expired on {expired_at[:10]}, so you may be missing "
        f"a revocation. Run `ooo marketplace refresh {marketplace}`."
    )


def pin_notices(home: Home, folder: Path, only: Collection[str] | None = None) -> list[str]:
    """About the pins that are not in force: all of them, or those of the plugins named."""
    try:
        waiting = unsynced_pins(home, folder)
    except Unreadable as error:
        return [f"{error.message} {error.hint}"]
    own = read_lock(home) if waiting else {}
    return [
        describe_unsynced(pin)
        + (f" Your own {own[pin.name].version} runs instead." if pin.name in own else "")
        + " Run `ooo plugin sync`."
        for pin in waiting
        if only is None or pin.name in only
    ]
