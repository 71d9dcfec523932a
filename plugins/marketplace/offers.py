"""From what the user typed to the one offer that it means."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ...kernel.errors import BadInput, Refused
from ...kernel.home import Home
from ...kernel.text import listed, one_line
from ..platforms import runs_here
from ..revocations import revocation_among, revoked_subjects
from ..signer import BUILTIN
from .added import NAME, added_names, read_marketplace, require_added
from .builtin import builtin_lines
from .listing import ListedPlugin, Offer, read_listing
from .near_names import nearest

if TYPE_CHECKING:
    from ..packaging.package import Package

VERSION = r"[0-9]{1,20}\.[0-9]{1,20}\.[0-9]{1,20}"
NONE_ADDED = "You have added no marketplace. To add one: ooo marketplace add NAME ADDRESS"


class PluginSpec(NamedTuple):
    marketplace: str | None
    name: str
    version: str | None

    @classmethod
    def parse(cls, text: str) -> "PluginSpec | None":
        """None unless it has the form `[MARKETPLACE/]NAME[@VERSION]`."""
        found = re.fullmatch(rf"(?:({NAME})/)?({NAME})(?:@({VERSION}))?", text)
        return cls(*found.groups()) if found else None

    @classmethod
    def require(cls, text: str) -> "PluginSpec":
        if wanted := cls.parse(text):
            return wanted
        raise BadInput(
            f"`{one_line(text, 80)}` names no plugin.",
            "Write it like hello, hello@1.2.0 or acme/hello.",
        )

    def marketplaces(self, home: Home) -> list[str]:
        """Those that it could come from."""
        if self.marketplace is None:
            return list(dict.fromkeys([*added_names(home), BUILTIN]))
        if self.marketplace != BUILTIN:
            require_added(home, self.marketplace)
        return [self.marketplace]


def is_builtin(home: Home, marketplace: str) -> bool:
    """A marketplace that was added under that name before it was reserved keeps it."""
    return marketplace == BUILTIN and BUILTIN not in added_names(home)


def lines_of(home: Home, marketplace: str) -> Iterator[ListedPlugin]:
    return builtin_lines() if is_builtin(home, marketplace) else read_listing(home, marketplace)


def versions(home: Home, marketplace: str, name: str) -> list[Offer]:
    """Newest first. Empty if it has no such plugin, or the user has no such marketplace."""
    if marketplace not in (BUILTIN, *added_names(home)):
        return []
    line = next((each for each in lines_of(home, marketplace) if each.name == name), None)
    return line.offers() if line else []


def best_offer(offers: Sequence[Offer]) -> Offer:
    """The newest for this platform. Failing that, the newest, which can still be looked at."""
    return next((each for each in offers if runs_here(each.platforms)), offers[0])


def resolve(home: Home, text: str) -> Offer:
    """Without a version, the newest that is not revoked. Raises BadInput or Refused."""
    wanted = PluginSpec.require(text)
    offers = _offers_of_one_marketplace(home, wanted)
    name = offers[0].marketplace
    if not is_builtin(home, name) and (added := read_marketplace(home, name)).is_expired:
        raise Refused(
            f"The index of `{name}` expired on {added.expires_at}.",
            f"Run `ooo marketplace refresh {name}`.",
        )
    matching = [each for each in offers if wanted.version in (None, each.version)]
    if not matching:
        raise BadInput(
            f"`{name}` has no version {wanted.version} of `{wanted.name}`.",
            f"It has {listed((each.version for each in offers), 10)}.",
        )
    revoked = revoked_subjects(home)
    reasons = [revocation_among(revoked, each.digest, each.publisher) for each in matching]
    if usable := [each for each, reason in zip(matching, reasons, strict=True) if not reason]:
        return best_offer(usable)
    raise next(filter(None, reasons)).refusal()


def check_package(offer: Offer, package: "Package") -> None:
    """Raises Refused. A genuine package of another plugin, version or publisher will not do."""
    claims = {
        "name": (offer.name, package.manifest.name),
        "version": (offer.version, package.manifest.version),
        "digest": (offer.digest, package.digest),
        "publisher": (offer.publisher, package.signer or "none"),
    }
    for what, (promised, found) in claims.items():
        if promised != found:
            raise Refused(
                f"The index of `{offer.marketplace}` gives `{offer.name}` {offer.version} the "
                f"{what} {promised}, but the package's is {found}.",
                "Tell the marketplace's operator.",
            )


def _offers_of_one_marketplace(home: Home, wanted: PluginSpec) -> list[Offer]:
    """Refuses a name that two offer, even with a version: the other could publish it later."""
    names = wanted.marketplaces(home)
    found = {each: offers for each in names if (offers := versions(home, each, wanted.name))}
    if len(found) > 1:
        pin = f"@{wanted.version}" if wanted.version else ""
        choices = [
            f"  {each}/{wanted.name}{pin}  from {offers[0].publisher}"
            for each, offers in found.items()
        ]
        raise Refused(
            f"`{wanted.name}` is offered by more than one marketplace.",
            "\n".join(["Say which you mean:", *choices]),
        )
    if not found:
        where = f"`{wanted.marketplace}` does not offer" if wanted.marketplace else ""
        offered = (line.name for each in names for line in lines_of(home, each))
        advice = "`ooo plugin search WORD` finds plugins." if added_names(home) else NONE_ADDED
        raise BadInput(
            f"{where or 'No marketplace offers'} `{wanted.name}`.",
            f"{nearest(wanted.name, offered)} {advice}".strip(),
        )
    return next(iter(found.values()))
