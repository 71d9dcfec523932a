"""Keeps a secret out of a package, which strangers will read and nobody can call back."""

import codecs
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from ...kernel.errors import Refused
from ...kernel.redaction.files import is_withheld
from ...kernel.redaction.findings import Certainty
from ...kernel.redaction.hiding import find_secrets, may_hold_secret
from ...kernel.text import one_line
from ..digest import walk
from .maintainers import MAINTAINERS_FILE

_PIECE_CHARACTERS = 1_000_000
# Pieces overlap by more than the longest secret, which is a private key.
_OVERLAP = 20_000
_MAX_SHOWN = 10


def refuse_secrets(tree: Path, allowed: Collection[str]) -> None:
    """`allowed` are files and folders that the author has looked at."""
    exempt = [Path(each) for each in (*allowed, MAINTAINERS_FILE)]
    found = [
        f"  {one_line(name, 200)}{place}"
        for name, status in sorted(walk(tree))
        if stat.S_ISREG(status.st_mode) and not any(map(Path(name).is_relative_to, exempt))
        if (place := _secret_in(tree, name))
    ]
    if found:
        more = [f"  and {len(found) - _MAX_SHOWN:,} more"] * (len(found) > _MAX_SHOWN)
        raise Refused(
            "\n".join(["Nothing was packed, since it would publish:", *found[:_MAX_SHOWN], *more]),
            "Remove the secret, or have git ignore the file.\n"
            "If it is none, add --allow-secret PATH, with the path as it is listed here.",
        )


def _secret_in(tree: Path, name: str) -> str | None:
    """Where, and never what."""
    for line, text in _pieces(tree / name):
        if line == 1 and text.strip() and _is_named_as_one(name, text):
            return ", a kind of file that holds secrets"
        if "\0" in text[:8000]:
            return None
        if may_hold_secret(text) and (spans := list(find_secrets(text, (), Certainty.CERTAIN))):
            number = line + text.count("\n", 0, min(spans)[0])
            return f", line {number}, which looks like a secret"
    return None


def _is_named_as_one(name: str, text: str) -> bool:
    # Only a key's file: an `.npmrc` may hold a certificate beside its password.
    is_public = name.lower().endswith((".pem", ".key")) and (
        "-----BEGIN CERTIFICATE-----" in text or " PUBLIC KEY-----" in text
    )
    # Libraries name their source files `token` or `credentials`. Their text is still read.
    is_library = "node_modules" in name.split("/") and not Path(name).name.startswith(".")
    return is_withheld(name, text) and not (is_public or is_library)


def _pieces(path: Path) -> Iterator[tuple[int, str]]:
    """Each with the number of its first line."""
    line, kept = 1, ""
    with path.open("rb") as start:
        # As Windows PowerShell saves text. It would otherwise pass for a binary file.
        is_wide = start.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    with path.open(encoding="utf-16" if is_wide else "utf-8-sig", errors="replace") as file:
        while more := file.read(_PIECE_CHARACTERS):
            text = kept + more
            yield line, text
            line, kept = line + text[:-_OVERLAP].count("\n"), text[-_OVERLAP:]
