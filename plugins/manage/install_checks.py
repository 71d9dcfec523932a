"""Holds a staged plugin against what is installed, revoked, offered and allowed."""

from collections.abc import Collection
from itertools import product

from ...kernel.errors import Refused
from ...kernel.home import Home
from ..audit_trail import Blocked
from ..installed import (
    Plugin,
    entries_anywhere,
    load_plugin,
)
from ..lock import LockEntry, read_lock
from ..marketplace.added import added_names
from ..marketplace.offers import versions
from ..platforms import runs_here, this_platform
from ..policy import read_policy
from ..revocations import revocation
from ..signer import Signer
from . import placement
from .admission import Allowances, check_admissible, check_signer
from .context import ManageContext
from .placement import Staged
from .publishers import read_publishers


def admit(
    staged: Staged, allowed: Allowances, vouching: Collection[Signer], caller: ManageContext
) -> Plugin | None:
    """Raises Refused. Returns the plugin whose place it would take."""
    home, entry, platforms = caller.home, staged.entry, staged.manifest.platforms
    placement.check_installable(home, entry)
    if revoked := revocation(home, entry.artifact_digest, entry.signer):
        raise Blocked("revoked", str(revoked), revoked.refusal().hint)
    if refusal := read_policy().refusal(entry):
        raise Blocked("forbidden", refusal.message, refusal.hint)
    if not runs_here(platforms):
        raise Refused(
            f"`{entry.name}` {entry.version} is for {', '.join(platforms)}, "
            f"and this machine is {this_platform()}."
        )
    installed, publishers = namesakes(home, entry), read_publishers(home)
    earlier = placement.entry_replaced_by(home, entry) or read_lock(home).get(entry.name)
    check_signer(entry, installed, vouching, allowed, publishers)
    only_known = caller.settings.require_known_publishers
    check_admissible(entry, earlier, allowed, publishers, only_known=only_known)
    if not (entry.signer or installed or allowed.unsigned):
        _check_shadows_nothing(home, entry)
    return load_plugin(home, earlier) if earlier else None


def namesakes(home: Home, entry: LockEntry) -> list[LockEntry]:
    return [each for each in entries_anywhere(home) if each.name == entry.name]


def _check_shadows_nothing(home: Home, entry: LockEntry) -> None:
    for marketplace, word in product(added_names(home), {entry.name, entry.namespace}):
        if offers := versions(home, marketplace, word):
            raise Refused(
                f"This folder is unsigned, and would answer to `ooo {word}` in place of "
                f"{marketplace}/{word}, which is signed by {offers[0].publisher}.",
                f"To install that one: ooo plugin install {marketplace}/{word}\n"
                "If you mean the folder, add --allow-unsigned.",
            )
