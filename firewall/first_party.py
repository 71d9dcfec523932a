"""Finds the programs that ship with the release, by their manifests."""

import functools
from collections.abc import Mapping
from pathlib import Path

from ..plugins.manifest import MANIFEST_FILE, Manifest, read_manifest

_FOLDER = Path(__file__).parent.parent / "programs"


@functools.cache
def first_party_programs() -> Mapping[str, Manifest]:
    """By namespace."""
    paths = [*_FOLDER.glob(f"*/{MANIFEST_FILE}"), *_FOLDER.glob(f"*/*/{MANIFEST_FILE}")]
    manifests = {each.namespace: each for each in (read_manifest(path.parent) for path in paths)}
    return dict(sorted(manifests.items()))
