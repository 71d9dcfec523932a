"""The rules for what may enter an index. No I/O."""

from ...kernel.errors import BadInput, Refused
from ...kernel.text import did_you_mean, listed, one_line
from ..manifest import version_key
from ..reserved_names import check_not_reserved
from .index import MAX_PLUGIN_BYTES, MAX_TEXT, Index, Release, Releases, latest_published
from .offers import PluginSpec


def with_published(
    index: Index, name: str, version: str, release: Release, *, new_publisher: bool
) -> Index:
    """Returns `index` itself if it has this release already."""
    check_not_reserved({name, release.namespace})
    if PluginSpec.parse(f"{name}@{version}") is None:
        raise BadInput("A part of its version has more than 20 digits.")
    releases = index.plugins.get(name, {})
    if twin := next((each for each in releases if version_key(each) == version_key(version)), None):
        _check_is_the_same(f"`{name}` {twin}", releases[twin], release)
        return index
    owner = latest_published(releases).signer if releases else release.signer
    if owner != release.signer and not new_publisher:
        raise Refused(
            f"`{name}` belongs to {owner}, and this package is signed by {release.signer}.",
            "If the name has changed hands, add --new-publisher. Its users must then accept that.",
        )
    known_as = release.publisher_name or _publisher_name(index, release)
    grown = index.with_release(name, version, release.but(publisher_name=known_as))
    _check_size(name, grown.plugins[name])
    return grown


def with_revoked(index: Index, name: str, version: str, reason: str) -> Index:
    releases = index.plugins.get(name)
    if releases is None:
        raise BadInput(f"This marketplace has no `{name}`.", did_you_mean(name, index.plugins))
    if version not in releases:
        known = listed(sorted(releases, key=version_key, reverse=True), 10)
        raise BadInput(
            f"This marketplace has no version {version} of `{name}`.", f"It has {known}."
        )
    reason = checked_text(reason, "--reason")
    return index.with_release(name, version, releases[version].but(revoked=reason))


def checked_text(text: str, flag: str) -> str:
    if not 0 < len(line := one_line(text)) <= MAX_TEXT:
        raise BadInput(f"{flag} takes a text of 1 to {MAX_TEXT} characters.")
    return line


def _check_size(name: str, releases: Releases) -> None:
    """Leaves room to revoke every version, because users refuse an index that is too large."""
    longest_reason = '"' * MAX_TEXT
    entries = (
        f'"{version}":{each.but(revoked=longest_reason).model_dump_json()},'
        for version, each in releases.items()
    )
    if sum(map(len, entries)) > MAX_PLUGIN_BYTES:
        raise Refused(
            f"The versions of `{name}` would be past the limit of {MAX_PLUGIN_BYTES:,} bytes.",
            "Publish it under a new name.",
        )


def _check_is_the_same(shown: str, published: Release, release: Release) -> None:
    if published.revoked is not None:
        problem = f'{shown} was revoked: "{one_line(published.revoked)}"'
    elif (published.digest, published.signer) != (release.digest, release.signer):
        other = "other files" if published.digest != release.digest else "another signer"
        problem = f"{shown} is published already, with {other}. A published version never changes."
    else:
        return
    raise Refused(problem, "Raise `version` in its manifest, and pack it again.")


def _publisher_name(index: Index, release: Release) -> str:
    named = [
        each
        for releases in index.plugins.values()
        for each in releases.values()
        if each.publisher == release.publisher and each.publisher_name
    ]
    return max(reversed(named), key=lambda each: each.published_at).publisher_name if named else ""
