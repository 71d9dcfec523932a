"""From a package file to its entry in an index."""

import hashlib
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ...kernel.errors import BadInput, Refused
from ...kernel.text import one_line
from .. import stored
from ..manifest import Manifest
from ..packaging.contents import MAX_BYTES
from ..packaging.entrypoints import check_entrypoints
from ..packaging.fetching import TooLarge
from ..packaging.maintainers import read_maintainers
from ..packaging.package import unpack
from ..packaging.readme import read_readme
from .index import Release
from .releasing import checked_text


@dataclass(frozen=True)
class VerifiedPackage:
    manifest: Manifest
    release: Release
    content: bytes
    readme: str


def verify_package(
    archive: Path, publisher_name: str | None, sigstore_trust: str | None, shown: str = ""
) -> VerifiedPackage:
    """Works on a private copy, so that the file cannot change once it is verified."""
    shown = shown or str(archive)
    if archive.is_dir():
        raise BadInput(f"{shown} is a folder.", "`ooo plugin pack` makes a package of it.")
    if archive.stat().st_size > MAX_BYTES:
        raise TooLarge(shown, MAX_BYTES)
    with tempfile.TemporaryDirectory() as scratch:
        copy, tree = (
            Path(shutil.copyfile(archive, Path(scratch, "package"))),
            Path(scratch, "files"),
        )
        package = unpack(copy, tree, sigstore_trust, shown, refresh=True)
        if package.signer is None:
            raise Refused(
                f"{shown} is unsigned, and a marketplace offers only signed plugins.",
                "Pack it with --key or --sigstore.",
            )
        check_entrypoints(package.manifest, tree)
        content = copy.read_bytes()
        known_as = checked_text(publisher_name, "--publisher") if publisher_name else ""
        try:
            release = Release.of(
                package.manifest,
                digest=package.digest,
                sha256=hashlib.sha256(content).hexdigest(),
                length=len(content),
                publisher=package.signer.to_json(),
                publisher_name=known_as,
                maintainers=tuple(each.to_json() for each in read_maintainers(tree)),
                published_at=stored.now(),
            )
            # JSON can spell half a character, which UTF-8 cannot hold.
            release.model_dump_json()
        except ValueError as error:
            raise Refused(
                f"{shown} cannot be listed in an index: {one_line(str(error), 200)}",
                "Mend its manifest or its list of maintainers, and pack it again.",
            ) from None
        return VerifiedPackage(package.manifest, release, content, read_readme(tree))
