"""The published folder: reading it back, and signing a new state of it.

Every file of a state has a name of its own. Replacing `timestamp.json` switches to it.
"""

# tuf and its signing library document the names used here, but do not list them as exports.
# pyright: reportPrivateImportUsage=false

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from securesystemslib.signer import CryptoSigner
from tuf.api.exceptions import RepositoryError
from tuf.api.metadata import Metadata, MetaFile, Root, Snapshot, TargetFile, Targets, Timestamp
from tuf.api.serialization.json import JSONSerializer

from ...kernel import keys
from ...kernel.errors import BadInput, Refused
from ...kernel.files import write_atomically
from ...kernel.text import one_line
from .catalog import CATALOG_FILE, render_catalog
from .index import INDEX_FILE, MAX_INDEX_BYTES, Index, parse_index
from .metadata import as_text, fingerprint, role_key

ROOT_DAYS = 730
PUBLIC = 0o644
SIGNED_FILES = (CATALOG_FILE, "metadata", "targets", "packages")
"""What signing a new state writes."""
_INDEX_ROLES = ("targets", "snapshot", "timestamp")
# Without it, Cloudflare Pages answers for a missing file with index.html.
_NOT_FOUND_FILE = "404.html"
_NOT_FOUND_PAGE = b"<!doctype html>\n<title>Not found</title>\n<p>There is no such file.</p>\n"


@dataclass(frozen=True)
class Site:
    folder: Path
    root: Root
    index: Index
    serial: int
    """The version of its targets, snapshot and timestamp. 0 until it is first signed."""
    expires_at: str


def root_path(folder: Path, version: int) -> Path:
    return folder / "metadata" / f"{version}.root.json"


def require_marketplace(folder: Path) -> None:
    if not root_path(folder, 1).is_file():
        hint = "`ooo marketplace init FOLDER` makes one."
        raise BadInput(f"{folder} is no marketplace's folder.", hint)


def read_site(folder: Path) -> Site:
    """Verifies the folder, because we are about to sign its content. An expired one is accepted."""
    try:
        root = _newest_root(folder)
        timestamp = Metadata[Timestamp].from_bytes(
            (folder / "metadata/timestamp.json").read_bytes()
        )
        _verify_timestamp(root, timestamp)
        snapshot: Snapshot = _pinned(folder, "snapshot", timestamp.signed.snapshot_meta)
        targets: Targets = _pinned(folder, "targets", snapshot.meta["targets.json"])
        target = targets.targets[INDEX_FILE]
        content = _index_path(folder, target.hashes["sha256"]).read_bytes()
        target.verify_length_and_hashes(content)
    except (RepositoryError, FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise Refused(
            f"{folder} was changed since it was signed: {one_line(str(error), 300)}.",
            "Nothing was signed. Restore the folder from a good copy.",
        ) from None
    index, signed = parse_index(content, str(folder)), timestamp.signed
    return Site(folder, root, index, signed.version, as_text(min(signed.expires, root.expires)))


def next_root(earlier: Root | None, root_key: keys.PrivateKey, index_key: keys.PrivateKey) -> Root:
    root = Root(earlier.version + 1 if earlier else 1, expires=_in_days(ROOT_DAYS))
    root.add_key(CryptoSigner(root_key).public_key, "root")
    for role in _INDEX_ROLES:
        root.add_key(CryptoSigner(index_key).public_key, role)
    return root


def write_root(folder: Path, root: Root, signers: Sequence[keys.PrivateKey]) -> None:
    write_atomically(root_path(folder, root.version), _sign(root, signers), PUBLIC)


def write_state(site: Site, signers: Sequence[keys.PrivateKey]) -> Site:
    """Sign `site.index` as the state after `site.serial`."""
    folder, serial, expires = site.folder, site.serial + 1, _in_days(site.index.valid_days)
    content = site.index.encode()
    if len(content) > MAX_INDEX_BYTES:
        raise Refused(f"The index would be past the limit of {MAX_INDEX_BYTES:,} bytes.")
    page = render_catalog(site.index, fingerprint(site.root), folder)
    target = TargetFile.from_data(INDEX_FILE, content, ["sha256"])
    write_atomically(_index_path(folder, target.hashes["sha256"]), content, PUBLIC)

    def pinned(role: Targets | Snapshot) -> MetaFile:
        signed = _sign(role, signers)
        write_atomically(folder / "metadata" / f"{serial}.{role.type}.json", signed, PUBLIC)
        return MetaFile.from_data(serial, signed, ["sha256"])

    targets = pinned(Targets(serial, expires=expires, targets={INDEX_FILE: target}))
    snapshot = pinned(Snapshot(serial, expires=expires, meta={"targets.json": targets}))
    timestamp = _sign(Timestamp(serial, expires=expires, snapshot_meta=snapshot), signers)
    # Before the switch, so that repeating an interrupted command mends both.
    write_atomically(folder / CATALOG_FILE, page.encode(), PUBLIC)
    if not (folder / _NOT_FOUND_FILE).exists():
        write_atomically(folder / _NOT_FOUND_FILE, _NOT_FOUND_PAGE, PUBLIC)
    write_atomically(folder / "metadata/timestamp.json", timestamp, PUBLIC)
    _clear_old_states(folder, serial)
    return Site(folder, site.root, site.index, serial, as_text(min(expires, site.root.expires)))


def _newest_root(folder: Path) -> Root:
    trusted = _verified_root(folder, 1, None)
    while root_path(folder, trusted.version + 1).exists():
        trusted = _verified_root(folder, trusted.version + 1, trusted)
    return trusted


def _verified_root(folder: Path, version: int, earlier: Root | None) -> Root:
    root = Metadata[Root].from_bytes(root_path(folder, version).read_bytes())
    if type(root.signed) is not Root or root.signed.version != version:
        raise RepositoryError(f"{version}.root.json holds something else")
    for signer in (earlier or root.signed, root.signed):
        signer.verify_delegate("root", root.signed_bytes, root.signatures)
    for role in root.signed.roles:
        role_key(root.signed, role)
    return root.signed


def _verify_timestamp(root: Root, timestamp: Metadata[Timestamp]) -> None:
    """The root key stands in for a lost index key, should the rotation be cut short."""
    if not any(
        root.get_verification_result(role, timestamp.signed_bytes, timestamp.signatures)
        for role in ("timestamp", "root")
    ):
        raise RepositoryError("timestamp.json is not signed by the marketplace's keys")


def _pinned(folder: Path, role: str, pin: MetaFile) -> Any:
    content = (folder / "metadata" / f"{pin.version}.{role}.json").read_bytes()
    pin.verify_length_and_hashes(content)
    return Metadata[Any].from_bytes(content).signed


def _sign(signed: Any, signers: Sequence[keys.PrivateKey]) -> bytes:
    metadata = Metadata(signed)
    for key in signers:
        metadata.sign(CryptoSigner(key), append=True)
    return metadata.to_bytes(JSONSerializer()) + b"\n"


def _index_path(folder: Path, sha256: str) -> Path:
    return folder / "targets" / f"{sha256}.{INDEX_FILE}"


def _clear_old_states(folder: Path, serial: int) -> None:
    """The state before stays, for a user who is in the middle of a refresh."""
    signed = ""
    for path in (folder / "metadata").iterdir():
        if found := re.fullmatch(r"(\d+)\.(targets|snapshot)\.json", path.name):
            if int(found[1]) < serial - 1:
                path.unlink()
            else:
                signed += path.read_text()
    for path in (folder / "targets").glob(f"{'?' * 64}.{INDEX_FILE}"):
        if path.name[:64] not in signed:
            path.unlink()
    for path in [*folder.glob(".ouroboros-*.tmp"), *folder.glob("*/.ouroboros-*.tmp")]:
        path.unlink()


def _in_days(days: int) -> datetime:
    return datetime.now(UTC).replace(microsecond=0) + timedelta(days=days)
