"""Reading and writing the files that say what is installed and trusted.

`ouroboros-ai` keeps files of the same names in the same folder. One without our marker is read
as absent, and never written over.
"""

import json
import tomllib
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any

from ..kernel.errors import Refused
from ..kernel.files import locked, write_atomically
from ..kernel.home import MARKER, Home
from ..kernel.text import one_line

FORMAT = f"{MARKER}/1"


class Unreadable(Refused):
    """A file of ours that is damaged, or from a newer release."""


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@contextmanager
def locked_for_writing(home: Home) -> Generator[None]:
    """Excludes other writers, and readers."""
    home.create()
    with locked(home.path / "plugins.lock.lock"):
        yield


@contextmanager
def locked_for_reading(home: Home) -> Generator[None]:
    """For reading the lock, a grant and a plugin's files as of one moment."""
    with locked(home.path / "plugins.lock.lock", shared=True):
        yield


@contextmanager
def reading(
    path: Path, remedy: str = "Mend it, or move it away and install again."
) -> Generator[dict[str, Any]]:
    """Yields the document, or an empty one if the file is missing or not ours.

    If the block fails on a missing key or a wrong type, the file is reported as damaged.
    """
    try:
        document = _parse(path)
        yield document if _is_ours(path, document) else {}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise Unreadable(f"{path} is damaged: {one_line(cause, 300)}.", remedy) from None


def require_format(document: Mapping[str, Any]) -> None:
    """Within `reading`, for a file that only we write, though people may type it."""
    if not document:
        raise ValueError(f'it lacks `format = "{FORMAT}"`')


def is_foreign(path: Path) -> bool:
    with reading(path) as document:
        return not document and path.exists()


def refuse_if_foreign(path: Path) -> None:
    if is_foreign(path):
        raise Refused(
            f"{path} belongs to `ouroboros-ai`, and was not changed.",
            "`ooo plugin import` takes over its plugins. Or set OUROBOROS_HOME to another folder.",
        )


def write(path: Path, content: Mapping[str, Any], mode: int = 0o600) -> None:
    refuse_if_foreign(path)
    document = {"format": FORMAT, **content}
    if path.suffix == ".json":
        # In pieces: joining them takes ten times the memory of a long list of revocations.
        pieces = chain(json.JSONEncoder(indent=2).iterencode(document), "\n")
    else:
        import tomlkit

        library: Any = tomlkit
        pieces = [library.dumps(document)]
    write_atomically(path, map(str.encode, pieces), mode)


def _parse(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return {}
    if not text.strip():
        raise ValueError("it is empty")
    return json.loads(text) if path.suffix == ".json" else tomllib.loads(text)


def _is_ours(path: Path, document: Mapping[str, Any]) -> bool:
    found = str(document.get("format", ""))
    if found.startswith(f"{MARKER}/") and found != FORMAT:
        raise Unreadable(
            f"{path} has format `{one_line(found, 40)}`, and this release reads `{FORMAT}`.",
            "Upgrade Ouroboros; the file was not changed.",
        )
    return found == FORMAT
