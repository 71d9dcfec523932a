"""Adding, refreshing and removing marketplaces. Each change is audited before it is made."""

import re
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from ...kernel.errors import BadInput, OuroborosError, Refused
from ...kernel.files import remove_tree
from ...kernel.text import counted, one_line
from ..audit_trail import Blocked, Trail, audited, plugin_field
from ..installed import entries_anywhere
from ..marketplace import added, client, locations
from ..marketplace.added import Marketplace
from ..marketplace.listing import Offer
from ..marketplace.offers import PluginSpec, is_builtin, resolve
from ..packaging.fetching import ProgressBar, Unreachable, no_bar
from ..packaging.logins import check_token_use
from ..policy import forbidden, read_policy
from ..revocations import read_revocations, revocation_among, write_revocations
from ..signer import BUILTIN
from .context import ManageContext


async def find_offer(text: str, caller: ManageContext, bar: ProgressBar = no_bar) -> Offer:
    """Refresh, and resolve `hello`, `hello@1.2.0` or `acme/hello`.

    A marketplace that fails to refresh still counts as it was, so that breaking one does not hand
    its names to another.
    """
    names = PluginSpec.require(text).marketplaces(caller.home)
    fetchable = [each for each in names if not is_builtin(caller.home, each)]
    failures = await refresh(fetchable, caller, bar)
    try:
        offer = resolve(caller.home, text)
    except OuroborosError:
        _warn(failures, caller)
        raise
    if offer.marketplace in failures:
        raise failures[offer.marketplace]
    _warn(failures, caller)
    return offer


async def refresh(
    names: Iterable[str], caller: ManageContext, bar: ProgressBar = no_bar
) -> dict[str, OuroborosError]:
    """A failure does not stop the others. Returns the failures by name."""
    failures: dict[str, OuroborosError] = {}
    for name in dict.fromkeys(names):
        try:
            await _refresh_one(name, caller, bar)
        except OuroborosError as error:
            failures[name] = error
    return failures


async def add_marketplace(
    name: str,
    address: str,
    caller: ManageContext,
    *,
    ref: str | None,
    fingerprint: str | None,
    bar: ProgressBar,
    token_variable: str = "",
    always_ask: bool = False,
) -> Marketplace:
    home, expected = caller.home, _typed_fingerprint(fingerprint)
    added.check_name(name)
    candidates = [
        each._replace(token_variable=token_variable)
        for each in locations.candidates(address, ref, caller.cwd)
    ]
    if token_variable:
        check_token_use(candidates[0].address, token_variable)
    trail = marketplace_trail(name, "add", caller, source=str(candidates[0]))
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as listing:
        async with audited(trail, caller.user):
            _check_name_is_free(name, caller)
            if locations.is_unprotected(candidates[0]) and not expected:
                raise Refused(
                    f"{candidates[0]} is not encrypted, so anyone could answer in its place.",
                    "Use https://, or give --fingerprint with the value that its operator states.",
                )
            fetched = await _fetch_first(name, candidates, Path(scratch), listing, bar)
            if not read_policy().allows_marketplace(found := fetched.marketplace.fingerprint):
                refusal = forbidden("this marketplace", f"{found} is not an allowed fingerprint")
                raise Blocked("forbidden", refusal.message, refusal.hint)
            await _consent(fetched, expected, caller, always_ask=always_ask)
            with added.marketplaces_locked(home):
                _check_name_is_free(name, caller)
                await trail.record("marketplace.added", fingerprint=fetched.marketplace.fingerprint)
                added.delete_marketplace(home, name)
                shutil.copytree(scratch, client.metadata_folder(home, name), symlinks=True)
                await _take_revocations(fetched, trail, caller)
                client.store(home, fetched)
    return fetched.marketplace


async def remove_marketplace(name: str, caller: ManageContext, *, forget_revocations: bool) -> int:
    """Returns how many of its revocations still hold."""
    home = caller.home
    with added.marketplaces_locked(home):
        known = read_revocations(home)
        own = [each for each in known if each.marketplace == name]
        if not (own and forget_revocations):
            added.require_added(home, name)
        forgotten = len(own) if forget_revocations else 0
        trail = marketplace_trail(name, "remove", caller)
        await trail.record("marketplace.removed", revocations_forgotten=forgotten)
        with suppress(OuroborosError):
            location = client.location_of(added.read_marketplace(home, name))
            remove_tree(locations.clone_folder(location))
        added.delete_marketplace(home, name)
        if forgotten:
            write_revocations(home, (each for each in known if each.marketplace != name))
    return len(own) - forgotten


def marketplace_trail(name: str, action: str, caller: ManageContext, **provenance: str) -> Trail:
    """The marketplace is recorded in the events' `plugin` field."""
    command = {"namespace": "marketplace", "name": action}
    subject = plugin_field(name, "", "marketplace")
    return Trail(caller.audit, subject, command, "discovered", provenance=provenance)


async def _refresh_one(name: str, caller: ManageContext, bar: ProgressBar) -> None:
    with added.marketplaces_locked(caller.home), tempfile.TemporaryFile() as listing:
        known = added.read_marketplace(caller.home, name)
        trail = marketplace_trail(name, "refresh", caller, source=str(client.location_of(known)))
        async with audited(trail, caller.user):
            fetched = await client.fetch_again(caller.home, known, listing, bar)
            now = fetched.marketplace
            if (now.index_sha256, now.fingerprint) != (known.index_sha256, known.fingerprint):
                facts = {"fingerprint": now.fingerprint, "index_sha256": now.index_sha256}
                await trail.record("marketplace.refreshed", **facts)
            await _take_revocations(fetched, trail, caller)
            client.store(caller.home, fetched)
    if now.fingerprint != known.fingerprint:
        caller.user.tell(
            f"`{name}` has a new root key, which the old one vouches for: {now.fingerprint}"
        )


async def _take_revocations(fetched: client.Fetched, trail: Trail, caller: ManageContext) -> None:
    """They are kept even if the rest of the index is refused, since they can only block."""
    if fetched.index is None:
        return
    known = read_revocations(caller.home)
    seen = {(each.marketplace, each.subject) for each in known}
    offered = fetched.index.revocations
    new = [each for each in offered if (each.marketplace, each.subject) not in seen]
    by_subject = {each.subject: each for each in new}
    for digest, entry in {
        each.artifact_digest: each for each in entries_anywhere(caller.home)
    }.items():
        if found := revocation_among(by_subject, digest, entry.signer):
            subject = plugin_field(entry.name, entry.version, entry.source_type)
            await replace(trail, plugin=subject, trust_state="blocked").record(
                "version_revoked", "success", str(found), artifact_digest=digest
            )
            caller.user.tell(
                f"Warning: {found}\nYou have `{entry.name}` installed, and it no longer runs."
            )
    write_revocations(caller.home, [*known, *new])


async def _fetch_first(
    name: str,
    candidates: list[locations.Location],
    metadata: Path,
    listing: BinaryIO,
    bar: ProgressBar,
) -> client.Fetched:
    try:
        return await client.fetch_first(name, candidates[0], metadata, listing, bar)
    except client.NoMarketplace:
        for other in candidates[1:]:
            with suppress(Unreachable):
                return await client.fetch_first(name, other, metadata, listing, bar)
        raise


async def _consent(
    fetched: client.Fetched, expected: str | None, caller: ManageContext, *, always_ask: bool
) -> None:
    marketplace, user = fetched.marketplace, caller.user
    plugins = counted(len(fetched.index.offsets) if fetched.index else 0, "plugin")
    user.tell(
        f"{client.location_of(marketplace)} offers {plugins}.\n"
        f"Its root fingerprint is {marketplace.fingerprint}"
    )
    # Each root is signed by the one before, so an earlier fingerprint vouches for the newest.
    if expected and expected not in fetched.fingerprints:
        raise Blocked(
            "wrong_fingerprint",
            f"That is not the fingerprint that you gave, {expected}. Nothing was added.",
            "Check the address, and ask the operator for the fingerprint.",
        )
    if (expected and not always_ask) or caller.assume_yes:
        return
    if not user.present:
        raise Blocked(
            "not_confirmed",
            "There is no terminal to ask on, and nothing was added.",
            "Add it yourself with `ooo marketplace add`, or add --yes."
            if always_ask
            else "Give --fingerprint with the value that its operator states, or --yes.",
        )
    question = "It will vouch for its plugins' publishers, and can revoke versions.\nAdd it?"
    if not await user.confirm(f"Compare that with what its operator states. {question}"):
        raise Blocked("declined", "Declined; nothing was added.")


def _check_name_is_free(name: str, caller: ManageContext) -> None:
    if name == BUILTIN:
        raise Refused(f"`{name}` names the plugins that ship with Ouroboros.", "Choose another.")
    if name in added.added_names(caller.home):
        raise Refused(
            f"You have a marketplace `{name}` already.",
            f"Choose another name, or first run `ooo marketplace remove {name}`.",
        )


def _typed_fingerprint(text: str | None) -> str | None:
    if text is None:
        return None
    digits = re.sub(r"[\s:]", "", text.strip().lower().removeprefix("sha256"))
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise BadInput(
            f"`{one_line(text, 80)}` is not a fingerprint.",
            "It is `sha256:` and 64 hexadecimal digits.",
        )
    return f"sha256:{digits}"


def _warn(failures: dict[str, OuroborosError], caller: ManageContext) -> None:
    for name, error in failures.items():
        caller.user.tell(f"Warning: `{name}` was not refreshed. {error.message}")
