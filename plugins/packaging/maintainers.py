"""Who else may sign a plugin's later versions.

The list is one of the plugin's signed files, so no marketplace can add to it.
"""

from collections.abc import Iterable
from pathlib import Path

from ...kernel.errors import BadInput
from .. import stored
from ..signer import Signer

MAINTAINERS_FILE = "ouroboros.maintainers.json"
MAX_MAINTAINERS = 20
_MAX_BYTES = 64_000


def read_maintainers(folder: Path) -> list[Signer]:
    path = folder / MAINTAINERS_FILE
    if not path.is_file():
        return []
    remedy = "Delete it, and write it again with `ooo plugin maintainer add`."
    if path.stat().st_size > _MAX_BYTES:
        raise stored.Unreadable(f"{path} is past the limit of {_MAX_BYTES:,} bytes.", remedy)
    with stored.reading(path, remedy) as document:
        stored.require_format(document)
        return _within_limit([Signer.from_json(each) for each in document["maintainers"]])


def write_maintainers(folder: Path, signers: Iterable[Signer]) -> None:
    rows = [each.to_json() for each in _within_limit(list(dict.fromkeys(signers)))]
    stored.write(folder / MAINTAINERS_FILE, {"maintainers": rows}, mode=0o644)


def _within_limit(signers: list[Signer]) -> list[Signer]:
    if len(signers) > MAX_MAINTAINERS:
        raise BadInput(f"A plugin may have at most {MAX_MAINTAINERS} maintainers.")
    return signers
