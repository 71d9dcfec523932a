"""Whether the signer of an installed plugin has named a new version's signer as a maintainer."""

from itertools import pairwise

from ..installed import entries_anywhere, load_plugin
from ..lock import LockEntry
from ..manifest import version_key
from ..marketplace.listing import Offer
from ..marketplace.offers import versions
from ..packaging.fetching import no_bar
from ..packaging.maintainers import read_maintainers
from ..revocations import revocation
from ..signer import Signer
from .context import ManageContext
from .sources import Source
from .staging import open_source


async def vouching_signers(entry: LockEntry, caller: ManageContext) -> frozenset[Signer]:
    """Those of the installed versions' signers whose word covers the signer of `entry`."""
    namesakes = [each for each in entries_anywhere(caller.home) if each.name == entry.name]
    namesakes.sort(key=lambda each: version_key(each.version))
    # A signer's last word counts: another project may still pin a version with an older list.
    newest = {each.signer: each for each in namesakes if each.signer}
    found: set[Signer] = set()
    for signer, other in newest.items():
        if entry.signer not in (None, signer) and await _vouches(other, entry, caller):
            found.add(signer)
    return frozenset(found)


async def _vouches(installed: LockEntry, entry: LockEntry, caller: ManageContext) -> bool:
    plugin = load_plugin(caller.home, installed)
    # A revoked version may be a thief's, and so may the keys that it lists.
    if plugin.manifest is None or plugin.revocation or plugin.trust_error:
        return False
    trusted = {installed.signer, *read_maintainers(plugin.folder)}
    # The user may have skipped the version that named the newcomer, or that dropped them.
    between = _versions_between(installed, entry, caller)
    signers = [*(offer.publisher for offer in between), entry.signer]
    for offer, (signer, following) in zip(between, pairwise(signers), strict=True):
        if signer in trusted and following != signer:
            trusted = {signer, *await _maintainers_in(offer, caller)}
    return entry.signer in trusted


def _versions_between(installed: LockEntry, entry: LockEntry, caller: ManageContext) -> list[Offer]:
    """Oldest first."""
    offers = versions(caller.home, entry.marketplace, entry.name) if entry.marketplace else []
    return [
        offer
        for offer in reversed(offers)
        if version_key(installed.version) < version_key(offer.version) < version_key(entry.version)
        and not revocation(caller.home, offer.digest, offer.publisher)
    ]


async def _maintainers_in(offer: Offer, caller: ManageContext) -> list[Signer]:
    """From the signed package. What the index says of them is only its operator's word."""
    source = Source.offered(caller.home, offer, pinned=False)
    async with open_source(source, caller.home, caller.settings.sigstore_trust, no_bar) as opened:
        return read_maintainers(opened.stage(offer.name).folder)
