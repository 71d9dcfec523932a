"""Running a marketplace. Each change is audited before it is signed."""

import fcntl
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Generator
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
from ..marketplace import releasing
from ..marketplace.added import check_name
from ..marketplace.catalog import CATALOG_FILE
from ..marketplace.index import MAX_DAYS, Index, Release, package_path
from ..marketplace.keyring import Keyring
from ..marketplace.metadata import fingerprint, role_key
from ..marketplace.near_names import near_name_warning
from ..marketplace.offers import PluginSpec
from ..marketplace.site import (
    PUBLIC,
    Site,
    next_root,
    read_site,
    root_path,
    write_root,
    write_state,
)
from ..packaging.contents import MAX_BYTES
from ..packaging.fetching import TooLarge
from ..packaging.package import unpack
from ..reserved_names import RESERVED_NAMES
from .context import ManageContext
from .marketplaces import marketplace_trail

_NOTICE_DAYS = 90
_OUR_FILES = (CATALOG_FILE, "metadata", "targets", "packages")
# Git must not change a line ending in what is signed.
_GIT_ATTRIBUTES = b"* -text\n"


@dataclass(frozen=True)
class Published:
    name: str
    version: str
    release: Release
    is_new: bool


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
            if taken := [each for each in _OUR_FILES if (self.folder / each).exists()]:
                raise Refused(
                    f"{self.folder} holds `{taken[0]}`, which a marketplace needs for itself.",
                    "Move it away, or choose another folder.",
                )
            root_key, index_key = self.keyring.generate("root"), self.keyring.generate("index")
            index = Index(format=stored.FORMAT, name=name, valid_days=days, plugins={})
            site = Site(self.folder, next_root(None, root_key, index_key), index, 0, "")
            await self._trail(site, "init").record("marketplace.created")
            site = write_state(site, [index_key])
            for part in _OUR_FILES[1:]:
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
                name, version, release, content = self._verified(archive, publisher_name)
                index = releasing.with_published(
                    site.index, name, version, release, new_publisher=new_publisher
                )
                if index is site.index:
                    return Published(name, version, release, is_new=False)
                known = [*site.index.plugins, *RESERVED_NAMES]
                if name not in site.index.plugins and (warning := near_name_warning(name, known)):
                    self.caller.user.tell(warning)
                facts = {"artifact_digest": release.digest, "publisher": release.signer}
                await _about(trail, name, version).record("published", **facts)
                path = self.folder / package_path(name, version, release.sha256)
                write_atomically(path, content, PUBLIC)
                self._sign(replace(site, index=index), key)
                return Published(name, version, index.plugins[name][version], is_new=True)

    async def revoke(self, text: str, reason: str) -> Published:
        marketplace, name, version = PluginSpec.parse(text) or (None, "", None)
        if marketplace or not version:
            raise BadInput(
                f"`{one_line(text, 80)}` names no version.", "Write it like hello@1.2.0."
            )
        with self._opened() as site:
            index = releasing.with_revoked(site.index, name, version, reason)
            key, release = self._index_key(site), index.plugins[name][version]
            await _about(self._trail(site, "revoke"), name, version).record(
                "version_revoked",
                "success",
                redact_text(release.revoked or ""),
                artifact_digest=release.digest,
            )
            self._sign(replace(site, index=index), key)
            return Published(name, version, release, is_new=False)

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
        if not root_path(self.folder, 1).is_file():
            raise BadInput(
                f"{self.folder} is no marketplace's folder.",
                "`ooo marketplace init FOLDER` makes one.",
            )
        with _locked_folder(self.folder):
            yield read_site(self.folder)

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

    def _verified(self, archive: Path, known_as: str | None) -> tuple[str, str, Release, bytes]:
        """Works on a private copy, so that the file cannot change once it is verified."""
        if archive.is_dir():
            raise BadInput(f"{archive} is a folder.", "`ooo plugin pack` makes a package of it.")
        if archive.stat().st_size > MAX_BYTES:
            raise TooLarge(str(archive), MAX_BYTES)
        with tempfile.TemporaryDirectory() as scratch:
            copy = Path(shutil.copyfile(archive, Path(scratch, "package")))
            trust = self.caller.settings.sigstore_trust
            package = unpack(copy, Path(scratch, "files"), trust, str(archive), refresh=True)
            content = copy.read_bytes()
        if package.signer is None:
            raise Refused(
                f"{archive} is unsigned, and a marketplace offers only signed plugins.",
                "Pack it with --key or --sigstore.",
            )
        release = Release.of(
            package.manifest,
            digest=package.digest,
            sha256=hashlib.sha256(content).hexdigest(),
            length=len(content),
            publisher=package.signer.to_json(),
            publisher_name=releasing.checked_text(known_as, "--publisher") if known_as else "",
            published_at=stored.now(),
        )
        return package.manifest.name, package.manifest.version, release, content

    def _trail(self, site: Site, action: str) -> Trail:
        facts = {"source": one_line(str(self.folder)), "fingerprint": fingerprint(site.root)}
        return marketplace_trail(site.index.name, action, self.caller, **facts)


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
