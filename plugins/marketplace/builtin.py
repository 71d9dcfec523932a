"""The plugins that ship with Ouroboros: each folder of `plugins/catalog`.

They are offered as a marketplace's are, but need no network. Installed, they are like any other.
"""

from collections.abc import Iterator
from pathlib import Path

from ...kernel.text import one_line
from ..digest import digest_of
from ..manifest import MANIFEST_FILE, read_manifest
from ..packaging.contents import chosen_files
from ..signer import BUILTIN, THIS_RELEASE
from .listing import ListedPlugin, Offer

CATALOG = Path(__file__).resolve().parents[1] / "catalog"


def builtin_folders() -> dict[str, Path]:
    """By name."""
    return {path.parent.name: path.parent for path in sorted(CATALOG.glob(f"*/{MANIFEST_FILE}"))}


def builtin_lines() -> Iterator[ListedPlugin]:
    for folder in builtin_folders().values():
        manifest = read_manifest(folder)
        offer = Offer(
            BUILTIN,
            manifest.name,
            manifest.version,
            digest_of(folder, chosen_files(folder).entries),
            THIS_RELEASE,
            THIS_RELEASE.name,
            one_line(manifest.description),
            sha256="",
            length=0,
            revoked=None,
            license=manifest.license,
            homepage=manifest.homepage,
            platforms=manifest.platforms,
        )
        commands = (text for each in manifest.commands for text in (each.name, each.summary))
        words = [manifest.name, manifest.namespace, manifest.description, BUILTIN, *commands]
        yield ListedPlugin.of([offer], words)
