"""Marketplaces and what they offer, as JSON rows and as text."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict

from ...kernel.errors import OuroborosError
from ...kernel.home import Home
from ...kernel.text import counted, listed, one_line
from ...plugins.installed import entries_at
from ...plugins.marketplace.added import read_marketplace
from ...plugins.marketplace.listing import ListedPlugin, read_listing
from ...plugins.marketplace.near_names import nearest
from ...plugins.marketplace.offers import NONE_ADDED, best_offer, is_builtin, lines_of
from ...plugins.notices import describe_expiry
from ...plugins.platforms import runs_here
from ...plugins.policy import read_policy
from ...plugins.revocations import revocation_among, revoked_subjects
from ...plugins.signer import BUILTIN, Signer
from ...plugins.stored import Unreadable
from ..output import table

if TYPE_CHECKING:
    from ...plugins.manage.marketplace_operator import Published, Revoked
    from ...plugins.marketplace.keyring import Keyring
    from ...plugins.marketplace.site import Site


class MarketplaceRow(TypedDict):
    name: str
    state: Literal["current", "expired"]
    error: str | None
    kind: str
    address: str
    ref: str | None
    token_env: str | None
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
    license: str | None
    homepage: str | None
    platforms: list[str]


SiteFacts = Mapping[str, str]


def format_time(text: str) -> str:
    return f"{text[:16].replace('T', ' ')} UTC"


def marketplace_row(home: Home, name: str, failure: OuroborosError | None = None) -> Row:
    from ...kernel.redaction import Verbatim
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
        # A variable's name, which under this key would be taken for its value.
        "token_env": Verbatim(found.token_variable) or None,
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
    policy = read_policy()
    for name in names:
        try:
            added = None if is_builtin(home, name) else read_marketplace(home, name)
            if not policy.allows_marketplace(added.fingerprint if added else BUILTIN):
                warnings += [f"`{name}` is left out: this machine's policy forbids it."] * bool(
                    added
                )
                continue
            if added and added.is_expired:
                warnings.append(describe_expiry(name, added.expires_at))
            lines += lines_of(home, name)
        except Unreadable as error:
            warnings.append(f"{error.message} {error.hint}")
    return lines, warnings


def search_rows(home: Home, found: Sequence[ListedPlugin]) -> list[SearchRow]:
    installed = entries_at(home, Path())
    revoked = revoked_subjects(home)
    rows: list[SearchRow] = []
    for line in found:
        offers = line.offers()
        usable = [
            each for each in offers if not revocation_among(revoked, each.digest, each.publisher)
        ]
        offer, entry = best_offer(usable or offers), installed.get(line.name)
        revocation = revocation_among(revoked, offer.digest, offer.publisher)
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
                "revoked": revocation and revocation.reason,
                "installed": entry.version if entry and is_this else None,
                "license": offer.license or None,
                "homepage": offer.homepage or None,
                "platforms": list(offer.platforms),
            }
        )
    return rows


def search_table(rows: Sequence[SearchRow]) -> str:
    cells = [
        (
            f"{row['marketplace']}/{row['name']}",
            row["version"] + _install_note(row),
            _publisher_cell(row),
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
        f"Next: ooo plugin publish FILE --marketplace {folder}\n"
        f"Or, for many authors: ooo marketplace scaffold {folder}"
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


def revocation_facts(done: "Revoked", typed: str) -> Mapping[str, object]:
    """For one version, also its own facts, as after publishing."""
    from ...plugins.manage.marketplace_operator import Published

    name, _, version = typed.partition("@")
    release = done.index.plugins.get(name, {}).get(version)
    return {
        **(release_facts(Published(name, version, release, is_new=False)) if release else {}),
        "signer": done.signer and done.signer.to_json(),
        "versions": [release_facts(each) for each in done.versions],
    }


def describe_revoked(done: "Revoked") -> str:
    names = [
        *([str(done.signer)] if done.signer else []),
        *(f"{each.name} {each.version}" for each in done.versions),
    ]
    if not names:
        return "✓ Each version of it was revoked already."
    return f"✓ Revoked {listed(names, 20)}. It stops for each user at their next refresh."


def _marketplace_lines(row: Row) -> str:
    if row["state"] == "damaged":
        return f"{row['name']}: {one_line(row['error'])}"
    expiry = "Expired" if row["state"] == "expired" else "Expires"
    return f"{row['name']}: {counted(row['plugins'], 'plugin')}\n" + _labelled(
        ("Address", row["address"] + (f" ({row['ref']})" if row["ref"] else "")),
        *([("Logs in with", f"${row['token_env']}")] if row["token_env"] else []),
        ("Fingerprint", row["fingerprint"]),
        ("Refreshed", format_time(row["refreshed_at"])),
        (expiry, format_time(row["expires_at"])),
    )


def _labelled(*rows: tuple[str, str]) -> str:
    return "\n".join(f"  {line}" for line in table(rows).split("\n"))


def _publisher_cell(row: SearchRow) -> str:
    """A name is only an operator's word, and two marketplaces may give it to two keys."""
    signer = Signer.from_json(row["publisher"])
    if row["publisher_name"] == signer.name:
        return one_line(signer.name, 24)
    mark = signer.name.removeprefix("sha256:")[:8] if signer.key else one_line(signer.name, 24)
    return f"{one_line(row['publisher_name'], 20)} ({mark})"


def _install_note(row: SearchRow) -> str:
    if row["revoked"] is not None:
        return " (revoked)"
    if not runs_here(row["platforms"]):
        return f" (only {one_line(', '.join(row['platforms']), 40)})"
    if row["installed"] == row["version"]:
        return " (installed)"
    return f" (you have {row['installed']})" if row["installed"] else ""
