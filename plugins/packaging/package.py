"""The `.oooplugin` file: a plugin and its signed envelope. See rfcs/signing-and-marketplace.md."""

import gzip
import io
import json
import os
import stat
import tarfile
import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...kernel import keys
from ...kernel.errors import BadInput, Refused
from ...kernel.files import write_atomically
from ...kernel.home import MARKER
from ...kernel.text import one_line
from ..digest import tree_digest, walk
from ..manifest import Manifest
from ..signer import THIS_RELEASE, Signer
from ..validation import load_plugin_manifest
from .archives import extract
from .contents import Contents, IsIgnored, copy_tree, plain_mode
from .entrypoints import check_entrypoints
from .maintainers import read_maintainers
from .secrets import refuse_secrets

ENVELOPE_FILE = "oooplugin.json"
FORMAT = f"{MARKER}/1"
_TREE = "plugin"
_MAX_ENVELOPE_BYTES = 1_000_000

Signing = Callable[[bytes], tuple[Signer, Any]]
"""From a statement to its signer and its signature, which is JSON data."""


@dataclass(frozen=True)
class Package:
    manifest: Manifest
    digest: str
    """Of the plugin's files, as the lock has it."""
    signer: Signer | None


def statement(name: str, version: str, digest: str) -> bytes:
    """What is signed. The first line keeps any other signature of the key from passing for this."""
    return f"{MARKER} plugin 1\n{name}\n{version}\n{digest}\n".encode()


def with_key(key: keys.PrivateKey) -> Signing:
    return lambda message: (Signer(key=keys.public_key(key)), keys.sign(key, message))


def pack(
    folder: Path,
    output: Path,
    signing: Signing | None,
    is_ignored: IsIgnored | None = None,
    allowed_secrets: Collection[str] = (),
) -> tuple[Package, Contents]:
    """The same files and key give the same bytes, whatever their times, owners and order."""
    load_plugin_manifest(folder)
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, _TREE)
        contents = copy_tree(folder, tree, is_ignored)
        manifest, digest = load_plugin_manifest(tree, str(folder)), tree_digest(tree)
        check_entrypoints(manifest, tree)
        refuse_secrets(tree, allowed_secrets)
        read_maintainers(folder)
        signer, signature = None, None
        if signing:
            signer, signature = signing(statement(manifest.name, manifest.version, digest))
        envelope = {
            "format": FORMAT,
            "name": manifest.name,
            "version": manifest.version,
            "digest": digest,
            "signer": signer and signer.to_json(),
            "signature": signature,
        }
        write_atomically(output, _archive(envelope, tree), 0o644)
    return Package(manifest, digest, signer), contents


def unpack(
    archive: Path,
    folder: Path,
    sigstore_trust: str | None = None,
    shown: str = "",
    *,
    refresh: bool = False,
) -> Package:
    """Verify a package, and leave its files in `folder`, which is new.

    This proves who signed it. Whether that signer is to be trusted is for the caller to decide.
    `sigstore_trust` is the setting of that name, and `shown` names the archive in errors.
    `refresh` allows fetching Sigstore's public keys, if the signature needs them.
    """
    shown = shown or str(archive)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        extracted = Path(scratch, "extracted")
        extract(archive, extracted, shown)
        if not (extracted / ENVELOPE_FILE).is_file():
            raise BadInput(f"{shown} is no plugin package.", "`ooo plugin pack FOLDER` makes one.")
        tree, package = verified(extracted, sigstore_trust, shown, refresh=refresh)
        tree.rename(folder)
    return package


def verified(
    extracted: Path, sigstore_trust: str | None, shown: str, *, refresh: bool
) -> tuple[Path, Package]:
    """Verifies an extracted package. Returns the folder of the plugin's files, and the package."""
    tree = extracted / _TREE
    try:
        name, version, digest, signer, signature = _envelope(extracted / ENVELOPE_FILE)
        if set(extracted.iterdir()) != {extracted / ENVELOPE_FILE, tree} or not _is_folder(tree):
            raise Refused(f"It must hold {ENVELOPE_FILE} and the folder `{_TREE}`, and no more.")
        message = statement(name, version, digest)
        if signer and signer.key:
            keys.verify(signer.key, str(signature), message)
        elif signer:
            from . import keyless

            keyless.verify(signature, message, signer, sigstore_trust, refresh=refresh)
        if tree_digest(tree) != digest:
            raise Refused("Its files were changed after it was packed: the digest differs.")
        manifest = load_plugin_manifest(tree, shown)
        if (manifest.name, manifest.version) != (name, version):
            raise Refused("Its manifest gives another name or version than its signature covers.")
    except Refused as error:
        raise Refused(f"{shown} does not verify. {error.message}", error.hint) from None
    return tree, Package(manifest, digest, signer)


def _is_folder(path: Path) -> bool:
    return stat.S_ISDIR(path.lstat().st_mode)


def _envelope(path: Path) -> tuple[str, str, str, Signer | None, Any]:
    try:
        with path.open("rb") as file:
            data = json.loads(file.read(_MAX_ENVELOPE_BYTES))
        if data["format"] != FORMAT:
            raise Refused(
                f"It has format `{one_line(str(data['format']), 40)}`, "
                f"and this release reads `{FORMAT}`.",
                "Upgrade Ouroboros.",
            )
        # A signature without a signer makes the package invalid, not unsigned.
        is_signed = data["signer"] is not None or data["signature"] is not None
        signer = Signer.from_json(data["signer"]) if is_signed else None
        if signer == THIS_RELEASE:
            raise ValueError("no package is built in")
        name, version, digest = (ascii(data[key])[1:-1] for key in ("name", "version", "digest"))
        return name, version, digest, signer, data["signature"]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise Refused(f"Its {ENVELOPE_FILE} is malformed.") from None


def _archive(envelope: dict[str, Any], tree: Path) -> bytes:
    """A fresh TarInfo has no time and no owner."""
    buffer = io.BytesIO()
    with (
        gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=6, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w", format=tarfile.PAX_FORMAT) as tar,
    ):
        text = (json.dumps(envelope, indent=2) + "\n").encode()
        member = tarfile.TarInfo(ENVELOPE_FILE)
        member.size = len(text)
        tar.addfile(member, io.BytesIO(text))
        for name, status in sorted(walk(tree)):
            member = tarfile.TarInfo(f"{_TREE}/{name}")
            if stat.S_ISLNK(status.st_mode):
                member.type, member.mode = tarfile.SYMTYPE, 0o777
                member.linkname = os.readlink(tree / name)  # noqa: PTH115 (a Path would tidy it)
                tar.addfile(member)
            elif stat.S_ISREG(status.st_mode):
                member.size, member.mode = status.st_size, plain_mode(status.st_mode)
                with (tree / name).open("rb") as content:
                    tar.addfile(member, content)
    return buffer.getvalue()
