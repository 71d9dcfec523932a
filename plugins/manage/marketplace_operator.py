"""Running a marketplace. Each change is audited before it is signed."""

import fcntl
import os
import re
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ...kernel import keys
from ...kernel.errors import BadInput, Refused
from ...kernel.files import write_atomically
from ...kernel.redaction import redact_text
from ...kernel.text import one_line
from .. import stored
from ..audit_trail import Trail, audited, plugin_field
from ..marketplace import releasing, revoking
from ..marketplace.added import check_name
from ..marketplace.index import MAX_DAYS, Index, Release, Releases, package_path, readme_path
from ..marketplace.keyring import Keyring
from ..marketplace.metadata import fingerprint, role_key
from ..marketplace.near_names import near_name_warning
from ..marketplace.offers import PluginSpec
from ..marketplace.packages import VerifiedPackage, verify_package
from ..marketplace.site import (
    PUBLIC,
    SIGNED_FILES,
    Site,
    next_root,
    read_site,
    require_marketplace,
    root_path,
    write_root,
    write_state,
)
from ..marketplace.submissions import submission_files
from ..reserved_names import RESERVED_NAMES
from ..signer import Signer
from .context import ManageContext
from .marketplaces import marketplace_trail
from .submitted import Checked, check_submissions

_NOTICE_DAYS = 90
# Git must not change a line ending in what is signed.
_GIT_ATTRIBUTES = b"* -text\n"


@dataclass(frozen=True)
class Published:
    name: str
    version: str
    release: Release
    is_new: bool


@dataclass(frozen=True)
class Revoked:
    versions: list[Published]
    """Those that were not revoked before, or for another reason."""
    signer: Signer | None
    index: Index


@dataclass(frozen=True)
class Operator:
    folder: Path
    keyring: Keyring
    caller: ManageContext

    @classmethod
    def of(cls, folder: Path, key_folder: Path | None, caller: ManageContext) -> "Operator":
        return cls(folder.resolve(), Keyring.beside(folder, caller.home, key_folder), caller)

    async def init(self, name: str | None, days: int) -> Site:
        if name is None:
            name = "-".join(re.findall(r"[a-z0-9]+", self.folder.name.lower()))[:64] or "market"
        check_name(name)
        self.folder.mkdir(parents=True, exist_ok=True)
        with _locked_folder(self.folder):
            if root_path(self.folder, 1).exists():
                raise Refused(f"{self.folder} is a marketplace already, and was not changed.")
            if taken := [each for each in SIGNED_FILES if (self.folder / each).exists()]:
                raise Refused(
                    f"{self.folder} holds `{taken[0]}`, which a marketplace needs for itself.",
                    "Move it away, or choose another folder.",
                )
            root_key, index_key = self.keyring.generate("root"), self.keyring.generate("index")
            index = Index(format=stored.FORMAT, name=name, valid_days=days, plugins={})
            site = Site(self.folder, next_root(None, root_key, index_key), index, 0, "")
            await self._trail(site, "init").record("marketplace.created")
            site = write_state(site, [index_key])
            for part in SIGNED_FILES[1:]:
                write_atomically(self.folder / part / ".gitattributes", _GIT_ATTRIBUTES, PUBLIC)
            write_root(self.folder, site.root, [root_key])
            return site

    async def publish(
        self, archive: Path, publisher_name: str | None, *, new_publisher: bool
    ) -> Published:
        with self._opened() as site:
            trail = self._trail(site, "publish")
            async with audited(trail, self.caller.user):
                key = self._index_key(site)
                trust = self.caller.settings.sigstore_trust
                package = verify_package(archive, publisher_name, trust)
                name, version, release = (
                    package.manifest.name,
                    package.manifest.version,
                    package.release,
                )
                index = releasing.with_published(
                    site.index, name, version, release, new_publisher=new_publisher
                )
                if index is site.index:
                    return Published(name, version, release, is_new=False)
                known = [*site.index.plugins, *RESERVED_NAMES]
                if name not in site.index.plugins and (warning := near_name_warning(name, known)):
                    self.caller.user.tell(warning)
                await self._store(package, trail)
                self._sign(replace(site, index=index), key)
                return Published(name, version, index.plugins[name][version], is_new=True)

    async def build(self, on_checked: Callable[[Checked], None]) -> Site:
        """Publishes each good submission, and signs once. With none, it renews the index."""
        with self._opened() as site:
            key, index, trail = self._index_key(site), site.index, self._trail(site, "build")
            trust = self.caller.settings.sigstore_trust
            async for checked in check_submissions(submission_files(self.folder), index, trust):
                if checked.package and checked.index is not index:
                    await self._store(checked.package, trail)
                index = checked.index
                on_checked(checked)
            await trail.record("marketplace.renewed")
            return self._sign(replace(site, index=index), key)

    async def revoke(self, what: str | Signer, reason: str, *, whole: bool = False) -> Revoked:
        """`what` is a version or a signer. With `whole`, it may be a plugin's name."""
        reason = releasing.checked_text(reason, "--reason")
        with self._opened() as site:
            index, signer = _with_revoked(site.index, what, reason, whole=whole)
            key, trail = self._index_key(site), self._trail(site, "revoke")
            said = redact_text(reason)
            if signer:
                await trail.record("publisher.revoked", "success", said, publisher=signer)
            versions = [
                Published(name, version, index.plugins[name][version], is_new=False)
                for name, version in revoking.newly_revoked(site.index, index)
            ]
            for each in versions:
                await _about(trail, each.name, each.version).record(
                    "version_revoked", "success", said, artifact_digest=each.release.digest
                )
            self._sign(replace(site, index=index), key)
            for name in dict.fromkeys(each.name for each in versions):
                self._warn_of_heirs(name, index.plugins[name])
            return Revoked(versions, signer, index)

    async def renew(self, days: int | None) -> Site:
        with self._opened() as site:
            key = self._index_key(site)
            await self._trail(site, "renew").record("marketplace.renewed")
            return self._sign(
                replace(site, index=site.index.but(valid_days=days or site.index.valid_days)), key
            )

    async def rotate(self, *, root_too: bool) -> Site:
        """The new state is valid under the old root and the new, so the new root goes last."""
        with self._opened() as site:
            old_root_key = self.keyring.require("root", role_key(site.root, "root"))
            old_index_key = self.keyring.find("index", role_key(site.root, "timestamp"))
            root_key = self.keyring.generate("root") if root_too else old_root_key
            index_key = self.keyring.generate("index")
            site = replace(site, root=next_root(site.root, root_key, index_key))
            rotated = "root index" if root_too else "index"
            await self._trail(site, "rotate").record("marketplace.rotated", keys=rotated)
            site = write_state(site, [index_key, old_index_key or old_root_key])
            write_root(self.folder, site.root, [old_root_key, *([root_key] if root_too else [])])
            return site

    @contextmanager
    def _opened(self) -> Generator[Site]:
        require_marketplace(self.folder)
        with _locked_folder(self.folder):
            yield read_site(self.folder)

    def _warn_of_heirs(self, name: str, releases: Releases) -> None:
        """A thief can list a key of their own. Only the operator can tell it from a colleague's."""
        for version in revoking.let_in_by_revoked(releases):
            self.caller.user.tell(
                f"Warning: `{name}` {version} is still on offer. Its signer, "
                f"{releases[version].signer}, became a maintainer through a version that is "
                "now revoked. If that was a thief's doing, revoke this signer too."
            )

    def _index_key(self, site: Site) -> keys.PrivateKey:
        return self.keyring.require("index", role_key(site.root, "timestamp"))

    def _sign(self, site: Site, index_key: keys.PrivateKey) -> Site:
        """Signs the index. Renews the root too, if that expires within a year."""
        left = site.root.expires - datetime.now(UTC)
        if left < timedelta(days=MAX_DAYS):
            public = role_key(site.root, "root")
            if root_key := self.keyring.find("root", public):
                site = replace(site, root=next_root(site.root, root_key, index_key))
                write_root(self.folder, site.root, [root_key])
            elif left < timedelta(days=site.index.valid_days + _NOTICE_DAYS):
                self.caller.user.tell(
                    f"Warning: users refuse this marketplace from {site.root.expires:%Y-%m-%d}, "
                    f"when its root expires. Run `ooo marketplace renew` with "
                    f"{self.keyring.path('root', public)} in place."
                )
        return write_state(site, [index_key])

    async def _store(self, package: VerifiedPackage, trail: Trail) -> None:
        name, version, release = package.manifest.name, package.manifest.version, package.release
        facts = {"artifact_digest": release.digest, "publisher": release.signer}
        await _about(trail, name, version).record("published", **facts)
        path = self.folder / package_path(name, version, release.sha256)
        write_atomically(path, package.content, PUBLIC)
        if readme := package.readme:
            write_atomically(self.folder / readme_path(name, version), readme.encode(), PUBLIC)

    def _trail(self, site: Site, action: str) -> Trail:
        facts = {"source": one_line(str(self.folder)), "fingerprint": fingerprint(site.root)}
        return marketplace_trail(site.index.name, action, self.caller, **facts)


def _with_revoked(
    index: Index, what: str | Signer, reason: str, *, whole: bool
) -> tuple[Index, Signer | None]:
    wanted = PluginSpec.parse(what) if isinstance(what, str) else None
    if wanted is None or wanted.marketplace:
        signer = revoking.signer_named(index, what) if isinstance(what, str) else what
        return revoking.with_signer_revoked(index, signer, reason), signer
    if wanted.version:
        return revoking.with_version_revoked(index, wanted.name, wanted.version, reason), None
    if not whole:
        raise BadInput(
            f"`{wanted.name}` names no version.",
            f"Write it like {wanted.name}@1.2.0, or add --all to revoke the whole plugin for good.",
        )
    return revoking.with_plugin_revoked(index, wanted.name, reason), None


def _about(trail: Trail, name: str, version: str) -> Trail:
    return replace(trail, plugin=plugin_field(name, version, "marketplace"))


@contextmanager
def _locked_folder(folder: Path) -> Generator[None]:
    """The folder itself is locked, so that no lock file is published."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
