"""Whether a plugin may be installed, given who signed it and what it replaces. No I/O."""

import shlex
from collections.abc import Collection
from typing import NamedTuple

from ...kernel.errors import Refused
from ...kernel.text import one_line
from ..lock import LockEntry
from ..manifest import version_key
from ..signer import Signer
from .publishers import Publishers, described, name_of

UNSIGNED = "unsigned"


class Allowances(NamedTuple):
    """The exceptions that the user has asked for."""

    unsigned: bool = False
    downgrade: bool = False
    signer: str | None = None
    """Who may take over from the pinned signer: a fingerprint, an identity or a publisher."""


def check_known(entry: LockEntry, publishers: Publishers) -> None:
    if not name_of(entry.signer, publishers):
        raise Refused(
            f"`{entry.name}` is {described(entry.signer, publishers)}, "
            "and `plugins.require_known_publishers` is set.",
            "`ooo plugin publisher add` makes a publisher known.",
        )


def check_admissible(
    entry: LockEntry,
    earlier: LockEntry | None,
    allowed: Allowances,
    publishers: Publishers,
    *,
    only_known: bool,
) -> None:
    name = f"`{entry.name}`"
    if only_known:
        check_known(entry, publishers)
    if not (entry.signer or entry.source_kind in ("local", "editable") or allowed.unsigned):
        raise Refused(
            f"{name} is unsigned, so nothing shows who made it.",
            "To install it anyway, add --allow-unsigned.",
        )
    is_older = earlier and version_key(entry.version) < version_key(earlier.version)
    if earlier and is_older and not allowed.downgrade:
        raise Refused(
            f"{name} {entry.version} is older than the installed {earlier.version}.",
            "To go back, add --allow-downgrade.",
        )


def check_signer(
    entry: LockEntry,
    installed: Collection[LockEntry],
    vouching: Collection[Signer],
    allowed: Allowances,
    publishers: Publishers,
) -> None:
    """`installed` are all versions of its name, in any project: they share its private data."""
    word = entry.signer.name if entry.signer else UNSIGNED
    is_named = allowed.signer and allowed.signer in (word, name_of(entry.signer, publishers))
    # The user has accepted this very copy for another folder.
    if is_named or any(entry.is_same(other) for other in installed):
        return
    for other in installed:
        if other.signer not in (None, entry.signer, *vouching):
            raise Refused(
                f"The installed `{entry.name}` is {described(other.signer, publishers)}. "
                f"This one is {described(entry.signer, publishers)}.",
                f"If you know why, add --accept-signer {one_line(shlex.quote(word))}",
            )


def has_unknown_signer(entry: LockEntry, earlier: LockEntry | None, publishers: Publishers) -> bool:
    """Nobody vouches for the signer: no marketplace, no earlier install, and not the user."""
    is_settled = entry.marketplace or (earlier and earlier.signer)
    return bool(entry.signer) and not is_settled and not name_of(entry.signer, publishers)
