"""Finds the programs that ship with the release. Each lies in a folder named after it."""

import functools
from collections.abc import Mapping
from pathlib import Path

from ..plugins.manifest import MANIFEST_FILE, Manifest, read_manifest
from ..plugins.reserved_names import RESERVED_NAMES

_FOLDER = Path(__file__).parent.parent / "programs"


@functools.cache
def first_party_program(name: str) -> Manifest | None:
    """Reads no manifest but this one, since every call begins here."""
    if name not in RESERVED_NAMES:
        return None
    folders = (parent / name for parent in (_FOLDER, *_FOLDER.iterdir()))
    found = next((each for each in folders if (each / MANIFEST_FILE).is_file()), None)
    return read_manifest(found) if found else None


@functools.cache
def first_party_programs() -> Mapping[str, Manifest]:
    """All of them, by name."""
    paths = [*_FOLDER.glob(f"*/{MANIFEST_FILE}"), *_FOLDER.glob(f"*/*/{MANIFEST_FILE}")]
    return {
        name: read_manifest(folder)
        for name, folder in sorted((p.parent.name, p.parent) for p in paths)
    }
