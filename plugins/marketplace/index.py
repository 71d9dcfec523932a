"""`index.json`, the signed list of all that a marketplace has published. No I/O."""

import json
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Self

from pydantic import AfterValidator, ConfigDict, Field, ValidationError

from ...kernel.errors import Refused
from ...kernel.frozen import Frozen
from ...kernel.text import one_line
from ..manifest import Manifest, Permission, Reach, version_key
from ..packaging.contents import MAX_BYTES
from ..revocations import Revocation
from ..signer import Signer
from ..stored import FORMAT
from .added import NAME
from .listing import ListedPlugin, Offer
from .offers import VERSION

INDEX_FILE = "index.json"
MAX_INDEX_BYTES = 100_000_000
MAX_PLUGIN_BYTES = 4_000_000
"""Of the index, for all versions of one plugin."""
MAX_TEXT = 500
MAX_DAYS = 365

_Name = Annotated[str, Field(pattern=f"^{NAME}$")]
_Version = Annotated[str, Field(pattern=f"^{VERSION}$")]
_Text = Annotated[str, Field(max_length=MAX_TEXT)]


def _checked_signer(value: dict[str, str]) -> dict[str, str]:
    try:
        return Signer.from_json(value).to_json()
    except TypeError:
        raise ValueError("a signer has `key`, or `identity` and `issuer`") from None


_Signer = Annotated[dict[str, str], AfterValidator(_checked_signer)]


class _Part(Frozen):
    # What a later release adds is kept when this one signs the index again.
    model_config = ConfigDict(extra="allow")


class ListedPermission(_Part):
    scope: str
    required: bool
    destructive: bool
    hosts: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()

    @property
    def permission(self) -> Permission:
        reach = Reach(self.hosts, self.env, self.read, self.write)
        return Permission(self.scope, self.required, self.destructive, "", reach)


class RevokedSigner(_Part):
    publisher: _Signer
    reason: _Text

    @property
    def signer(self) -> Signer:
        return Signer.from_json(self.publisher)


class Release(_Part):
    digest: str = Field(pattern="^sha256:[0-9a-f]{64}$")
    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    length: int = Field(gt=0, le=MAX_BYTES)
    publisher: _Signer
    publisher_name: _Text = ""
    published_at: _Text
    description: _Text
    namespace: _Name
    commands: dict[_Name, _Text]
    """Summaries by name."""
    permissions: tuple[ListedPermission, ...]
    capabilities: tuple[str, ...]
    revoked: _Text | None = None
    license: _Text = ""
    homepage: _Text = ""
    platforms: tuple[_Text, ...] = ()
    maintainers: tuple[_Signer, ...] = ()
    """As its package lists them. Users go by the package."""

    @property
    def maintaining(self) -> list[Signer]:
        return [Signer.from_json(each) for each in self.maintainers]

    @property
    def signer(self) -> Signer:
        return Signer.from_json(self.publisher)

    @classmethod
    def of(cls, manifest: Manifest, **facts: Any) -> Self:
        return cls(
            description=one_line(manifest.description, MAX_TEXT),
            namespace=manifest.namespace,
            commands={
                each.name: one_line(each.summary, MAX_TEXT)
                for each in manifest.commands
                if each.can_be_typed
            },
            permissions=tuple(
                ListedPermission(
                    scope=scope,
                    required=it.required,
                    destructive=it.destructive,
                    **it.reach._asdict(),
                )
                for scope, it in manifest.permissions.items()
            ),
            capabilities=tuple(manifest.capabilities),
            license=one_line(manifest.license, MAX_TEXT),
            homepage=manifest.homepage,
            platforms=manifest.platforms,
            **facts,
        )


Releases = dict[_Version, Release]


class Index(_Part):
    format: str
    name: _Name
    """What the operator suggests that users call it."""
    valid_days: int = Field(ge=1, le=MAX_DAYS)
    plugins: dict[_Name, Annotated[Releases, Field(min_length=1)]]
    revoked_plugins: dict[_Name, _Text] = Field(default={})
    """The reason, by name. Each of their versions is marked as well."""
    revoked_signers: tuple[RevokedSigner, ...] = ()

    @classmethod
    def of_one(cls, name: str, releases: object) -> Self:
        """A part of an index, checked as the whole would be."""
        heading = {"format": FORMAT, "name": "part", "valid_days": 1}
        return cls.model_validate(heading | {"plugins": {name: releases}})

    def encode(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode() + b"\n"

    def with_release(self, name: str, version: str, release: Release) -> Self:
        releases = self.plugins.get(name, {}) | {version: release}
        return self.but(plugins=self.plugins | {name: releases})

    def revocations(self, marketplace: str) -> list[Revocation]:
        signers = [
            Revocation(marketplace, "", "", "", each.reason, each.signer.id)
            for each in self.revoked_signers
        ]
        return signers + [
            Revocation(marketplace, name, version, release.digest, release.revoked)
            for name, releases in self.plugins.items()
            for version, release in releases.items()
            if release.revoked is not None
        ]

    def lines(self, marketplace: str) -> Iterator[ListedPlugin]:
        for name, releases in self.plugins.items():
            offers = [_offer(marketplace, name, *each) for each in releases.items()]
            yield ListedPlugin.of(offers, searchable(name, releases[shown_version(releases)]))


def parse_index(content: bytes, shown: str) -> Index:
    with malformed_as_refusal(shown):
        document = json.loads(content)
        check_format(document, shown)
        return Index.model_validate(document)


def check_format(document: Mapping[str, Any], shown: str) -> None:
    if document["format"] != FORMAT:
        raise Refused(
            f"The index of {shown} has format `{one_line(str(document['format']), 40)}`, "
            f"and this release reads `{FORMAT}`.",
            "Upgrade Ouroboros.",
        )


@contextmanager
def malformed_as_refusal(shown: str) -> Generator[None]:
    try:
        yield
        return
    except ValidationError as error:
        first = error.errors()[0]
        cause = one_line(f"/{'/'.join(map(str, first['loc']))}: {first['msg']}", 200)
    except (ValueError, KeyError, TypeError, RecursionError):
        cause = (
            "it must be a JSON object with a `format`, and with each plugin once "
            f"and within the limit of {MAX_PLUGIN_BYTES:,} bytes"
        )
    raise Refused(f"The index of {shown} is malformed: {cause}.", "Tell its operator.")


def shown_version(releases: Releases) -> str:
    """The newest that is not revoked, or else the newest."""
    return max(releases, key=lambda each: (releases[each].revoked is None, version_key(each)))


def owners(releases: Releases) -> list[Signer]:
    """Who may publish next: the highest version's signer, and the maintainers that it lists.

    The highest, since anyone can submit an old package, with a list of its time. A revoked version
    may be a thief's, so its list counts for nothing. `releases` are in the order of publishing.
    """
    allowed: list[Signer] = []
    listed_by_revoked: set[Signer] = set()
    highest: tuple[int, ...] = ()
    for version, release in releases.items():
        # It is the first, or the operator has handed the name over.
        if release.signer not in (*allowed, *listed_by_revoked):
            allowed, highest = [release.signer], ()
        if release.revoked is not None:
            listed_by_revoked.update(release.maintaining)
        elif version_key(version) > highest:
            allowed, highest = [release.signer, *release.maintaining], version_key(version)
            listed_by_revoked.clear()
    return list(dict.fromkeys(allowed))


def searchable(name: str, release: Release) -> list[str]:
    commands = (text for command in release.commands.items() for text in command)
    return [name, release.namespace, release.description, release.publisher_name, *commands]


def package_path(name: str, version: str, sha256: str) -> str:
    """With its hash, so that no cache can serve another file under the name."""
    return f"packages/{name}/{name}-{version}-{sha256[:16]}.oooplugin"


def readme_path(name: str, version: str) -> str:
    """For the catalog alone. In the index, READMEs would make each refresh many times larger."""
    return f"packages/{name}/{name}-{version}.readme.txt"


def _offer(marketplace: str, name: str, version: str, release: Release) -> Offer:
    return Offer(
        marketplace,
        name,
        version,
        release.digest,
        release.signer,
        release.publisher_name,
        release.description,
        release.sha256,
        release.length,
        release.revoked,
        release.license,
        release.homepage,
        release.platforms,
    )
