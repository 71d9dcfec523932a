"""The rules for what may enter an index. No I/O."""

from ...kernel.errors import BadInput, Refused
from ...kernel.text import listed, one_line
from ..manifest import version_key
from ..reserved_names import check_not_reserved
from ..signer import BUILTIN, THIS_RELEASE, Signer
from .index import MAX_PLUGIN_BYTES, MAX_TEXT, Index, Release, Releases, owners
from .near_names import publisher_shape
from .offers import PluginSpec

_NO_PUBLISHERS = (BUILTIN, THIS_RELEASE.name, "unsigned")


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
    _check_may_publish(index, name, release.signer, new_publisher=new_publisher)
    if release.publisher_name:
        _check_publisher_name(index, release)
    known_as = release.publisher_name or _publisher_name(index, release)
    grown = index.with_release(name, version, release.but(publisher_name=known_as))
    _check_size(name, grown.plugins[name])
    return grown


def _check_may_publish(index: Index, name: str, signer: Signer, *, new_publisher: bool) -> None:
    if name in index.revoked_plugins:
        reason = one_line(index.revoked_plugins[name])
        raise Refused(f'`{name}` was revoked as a whole: "{reason}"', "Choose another name.")
    for each in index.revoked_signers:
        if each.signer == signer:
            message = f'Its signer, {signer}, was revoked: "{one_line(each.reason)}"'
            raise Refused(message, "Sign it with another key.")
    allowed = owners(index.plugins[name]) if name in index.plugins else [signer]
    if signer not in allowed and not new_publisher:
        raise Refused(
            f"`{name}` belongs to {listed(map(str, allowed), 3)}, "
            f"and this package is signed by {signer}.",
            "Its owner can name a co-maintainer with `ooo plugin maintainer add`. If the name has "
            "changed hands, the operator adds --new-publisher, and users must accept that.",
        )


def _check_publisher_name(index: Index, release: Release) -> None:
    """People go by the name, so it stands for one signer. A revoked signer gives it up."""
    shown, shape = release.publisher_name, publisher_shape(release.publisher_name)
    if not shape or shape in map(publisher_shape, _NO_PUBLISHERS) or "sha256:" in shown.lower():
        raise Refused(f"`{shown}` cannot be a publisher's name.", "Choose another.")
    free = [release.publisher, *(each.publisher for each in index.revoked_signers)]
    named = {
        each.publisher_name: each
        for releases in index.plugins.values()
        for each in releases.values()
        if each.publisher not in free
    }
    for other in named.values():
        if publisher_shape(other.publisher_name) == shape:
            raise Refused(
                f"The publisher `{other.publisher_name}` is {other.signer}, "
                f"and this package is signed by {release.signer}.",
                "Choose another name. If that key was lost or stolen, revoke it first.",
            )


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
