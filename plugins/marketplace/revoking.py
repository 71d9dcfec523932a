"""The rules for revoking a version, a whole plugin or a signer in an index. No I/O."""

from collections.abc import Callable

from ...kernel.errors import BadInput
from ...kernel.text import did_you_mean, listed, one_line
from ..manifest import version_key
from ..signer import Signer
from .index import Index, Release, Releases, RevokedSigner


def with_version_revoked(index: Index, name: str, version: str, reason: str) -> Index:
    _check_has_plugin(index, name)
    releases = index.plugins[name]
    if version not in releases:
        known = listed(sorted(releases, key=version_key, reverse=True), 10)
        raise BadInput(
            f"This marketplace has no version {version} of `{name}`.", f"It has {known}."
        )
    return index.with_release(name, version, releases[version].but(revoked=reason))


def with_plugin_revoked(index: Index, name: str, reason: str) -> Index:
    """Its name takes no further version."""
    _check_has_plugin(index, name)
    marked = _with_marked(index, lambda plugin, _: plugin == name, reason)
    return marked.but(revoked_plugins=index.revoked_plugins | {name: reason})


def with_signer_revoked(index: Index, signer: Signer, reason: str) -> Index:
    """Each of its versions is marked too, for clients that know nothing of revoked signers."""
    marked = _with_marked(index, lambda _, release: release.signer == signer, reason)
    others = [each for each in index.revoked_signers if each.signer != signer]
    revoked = RevokedSigner(publisher=signer.to_json(), reason=reason)
    return marked.but(revoked_signers=(*others, revoked))


def signer_named(index: Index, text: str) -> Signer:
    """By the fingerprint or the identity that the catalog shows."""
    found = {
        signer
        for releases in index.plugins.values()
        for release in releases.values()
        for signer in (release.signer, *release.maintaining)
        if signer.name == text
    }
    if len(found) != 1:
        raise BadInput(
            f"`{one_line(text, 200)}` is {'more than one' if found else 'no'} signer of this "
            "marketplace.",
            "Name a version like hello@1.2.0, or give --key FILE, or --identity with --issuer.",
        )
    return found.pop()


def newly_revoked(before: Index, after: Index) -> list[tuple[str, str]]:
    """Names and versions."""
    return [
        (name, version)
        for name, releases in after.plugins.items()
        for version, release in releases.items()
        if release.revoked != before.plugins[name][version].revoked
    ]


def let_in_by_revoked(releases: Releases) -> list[str]:
    """The versions still on offer whose signers only a revoked version has named."""
    vouched_for: set[Signer] = set()
    in_doubt: set[Signer] = set()
    found: list[str] = []
    for version, release in releases.items():
        is_in_doubt = release.signer in in_doubt - vouched_for
        if not is_in_doubt:
            vouched_for.add(release.signer)
        is_sound = release.revoked is None and not is_in_doubt
        (vouched_for if is_sound else in_doubt).update(release.maintaining)
        if is_in_doubt and release.revoked is None:
            found.append(version)
    return found


def _with_marked(index: Index, is_meant: Callable[[str, Release], bool], reason: str) -> Index:
    """One that is revoked already keeps its own reason."""
    plugins = {
        name: {
            version: it.but(revoked=reason) if it.revoked is None and is_meant(name, it) else it
            for version, it in releases.items()
        }
        for name, releases in index.plugins.items()
    }
    return index.but(plugins=plugins)


def _check_has_plugin(index: Index, name: str) -> None:
    if name not in index.plugins:
        raise BadInput(f"This marketplace has no `{name}`.", did_you_mean(name, index.plugins))
