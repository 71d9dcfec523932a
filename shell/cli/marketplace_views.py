"""Marketplaces and what they offer, as JSON rows and as text."""

import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, TypedDict

from ...kernel.errors import OuroborosError
from ...kernel.home import Home
from ...kernel.text import counted, one_line
from ...plugins.lock import read_lock
from ...plugins.marketplace.added import read_marketplace
from ...plugins.marketplace.listing import ListedPlugin, read_listing
from ...plugins.marketplace.near_names import nearest
from ...plugins.marketplace.offers import NONE_ADDED, best_offer, is_builtin, lines_of
from ...plugins.revocations import read_revocations
from ...plugins.signer import BUILTIN
from ...plugins.stored import Unreadable
from ..output import table

if TYPE_CHECKING:
    from ...plugins.manage.marketplace_operator import Published
    from ...plugins.marketplace.keyring import Keyring
    from ...plugins.marketplace.site import Site


class MarketplaceRow(TypedDict):
    name: str
    state: Literal["current", "expired"]
    error: str | None
    kind: str
    address: str
    ref: str | None
    fingerprint: str
    plugins: int
    refreshed_at: str
    expires_at: str


class DamagedRow(TypedDict):
    name: str
    state: Literal["damaged"]
    error: str


Row = MarketplaceRow | DamagedRow


class SearchRow(TypedDict):
    name: str
    version: str
    marketplace: str
    description: str
    publisher: dict[str, str]
    publisher_name: str
    digest: str
    versions: list[str]
    revoked: str | None
    installed: str | None


SiteFacts = Mapping[str, str]


def format_time(text: str) -> str:
    return f"{text[:16].replace('T', ' ')} UTC"


def marketplace_row(home: Home, name: str, failure: OuroborosError | None = None) -> Row:
    from ...plugins.packaging.fetching import redacted_url

    try:
        found = read_marketplace(home, name)
        plugins = sum(1 for _ in read_listing(home, name))
    except Unreadable as error:
        return {"name": name, "state": "damaged", "error": f"{error.message} {error.hint}"}
    return {
        "name": name,
        "state": "expired" if found.is_expired else "current",
        "error": failure and failure.message,
        "kind": found.kind,
        "address": redacted_url(found.address),
        "ref": found.ref,
        "fingerprint": found.fingerprint,
        "plugins": plugins,
        "refreshed_at": found.refreshed_at,
        "expires_at": found.expires_at,
    }


def marketplace_table(rows: Sequence[Row]) -> str:
    return "\n\n".join(map(_marketplace_lines, rows)) or NONE_ADDED


def describe_refresh(rows: Sequence[Row]) -> str:
    lines = [
        f"✗ {row['name']} was not refreshed."
        if row["state"] == "damaged" or row["error"]
        else f"✓ {row['name']} offers {counted(row['plugins'], 'plugin')}."
        for row in rows
    ]
    return "\n".join(lines) or NONE_ADDED


def readable_lines(home: Home, names: Sequence[str]) -> tuple[list[ListedPlugin], list[str]]:
    """The listed plugins, and warnings. A damaged marketplace does not hide the others."""
    lines: list[ListedPlugin] = []
    warnings: list[str] = []
    for name in names:
        try:
            if not is_builtin(home, name) and read_marketplace(home, name).is_expired:
                warnings.append(f"the index of `{name}` is old. Run `ooo marketplace refresh`.")
            lines += lines_of(home, name)
        except Unreadable as error:
            warnings.append(f"{error.message} {error.hint}")
    return lines, warnings


def search_rows(home: Home, found: Sequence[ListedPlugin]) -> list[SearchRow]:
    installed = read_lock(home)
    revoked = {each.digest: each.reason for each in read_revocations(home)}
    rows: list[SearchRow] = []
    for line in found:
        offers = line.offers()
        usable = [each for each in offers if each.digest not in revoked]
        offer, entry = best_offer(usable or offers), installed.get(line.name)
        is_this = entry and any(each.digest == entry.artifact_digest for each in offers)
        rows.append(
            {
                "name": offer.name,
                "version": offer.version,
                "marketplace": offer.marketplace,
                "description": offer.description,
                "publisher": offer.publisher.to_json(),
                "publisher_name": offer.publisher_name or offer.publisher.name,
                "digest": offer.digest,
                "versions": [each.version for each in usable],
                "revoked": revoked.get(offer.digest),
                "installed": entry.version if entry and is_this else None,
            }
        )
    return rows


def search_table(rows: Sequence[SearchRow]) -> str:
    cells = [
        (
            f"{row['marketplace']}/{row['name']}",
            row["version"] + _install_note(row),
            one_line(row["publisher_name"], 24),
            one_line(row["description"] if row["revoked"] is None else row["revoked"], 60),
        )
        for row in rows
    ]
    return table([("PLUGIN", "VERSION", "PUBLISHER", "DESCRIPTION"), *cells])


def no_match(query: str, marketplaces: Sequence[str], lines: Sequence[ListedPlugin]) -> str:
    finding = f"No plugin matches `{one_line(query, 80)}`." if query else "No plugin is on offer."
    near = nearest(query.casefold(), (line.name for line in lines))
    advice = (
        NONE_ADDED
        if marketplaces == [BUILTIN]
        else "`ooo marketplace refresh` fetches what is new."
    )
    return f"{finding} {near or advice}"


def site_facts(site: "Site", keyring: "Keyring") -> SiteFacts:
    from ...plugins.marketplace.metadata import fingerprint, role_key

    return {
        "name": site.index.name,
        "folder": str(site.folder),
        "fingerprint": fingerprint(site.root),
        "expires_at": site.expires_at,
        "root_key": str(keyring.path("root", role_key(site.root, "root"))),
        "index_key": str(keyring.path("index", role_key(site.root, "timestamp"))),
    }


def describe_new_site(facts: SiteFacts) -> str:
    folder = shlex.quote(facts["folder"])
    return (
        f"✓ Made the marketplace {facts['name']} in {facts['folder']}\n{key_lines(facts)}\n"
        "Tell your users the fingerprint. Back the keys up, and never publish them.\n"
        f"Run `ooo marketplace renew` before {format_time(facts['expires_at'])}, when it expires.\n"
        f"Next: ooo plugin publish FILE --marketplace {folder}"
    )


def key_lines(facts: SiteFacts) -> str:
    return _labelled(
        ("Root fingerprint", facts["fingerprint"]),
        ("Root key", facts["root_key"]),
        ("Index key", facts["index_key"]),
    )


def release_facts(done: "Published") -> Mapping[str, object]:
    release = done.release
    return {
        "name": done.name,
        "version": done.version,
        "digest": release.digest,
        "publisher": release.publisher,
        "revoked": release.revoked,
    }


def _marketplace_lines(row: Row) -> str:
    if row["state"] == "damaged":
        return f"{row['name']}: {one_line(row['error'])}"
    expiry = "Expired" if row["state"] == "expired" else "Expires"
    return f"{row['name']}: {counted(row['plugins'], 'plugin')}\n" + _labelled(
        ("Address", row["address"] + (f" ({row['ref']})" if row["ref"] else "")),
        ("Fingerprint", row["fingerprint"]),
        ("Refreshed", format_time(row["refreshed_at"])),
        (expiry, format_time(row["expires_at"])),
    )


def _labelled(*rows: tuple[str, str]) -> str:
    return "\n".join(f"  {line}" for line in table(rows).split("\n"))


def _install_note(row: SearchRow) -> str:
    if row["revoked"] is not None:
        return " (revoked)"
    if row["installed"] == row["version"]:
        return " (installed)"
    return f" (you have {row['installed']})" if row["installed"] else ""
