"""An agent's edits to the user's own ignored files, which its copy was lent.

No snapshot holds such a file, so in the work it is a new one. The version that was lent is kept
beside the work, and an apply merges from that.
"""

import hashlib
import os
import re
from pathlib import Path

from ..files import write_atomically
from ..redaction.project import secrets_in
from ..redaction.secret_files import has_secret_name
from .applying import Edit
from .changes import ABSENT, Entry
from .checkouts import Checkout
from .ignored_work import is_handwritten, start_of, written_since
from .merging import with_entries
from .paths import lies_in
from .removed import lines_of
from .repository import Repository

_FEW_LINES = 3
# The project's own code writes to these when an agent tries it out.
_DATA = re.compile(r"(?i)\.(jsonl?|ndjson|[ct]sv|txt|xml|html?|dat|cache)$|(^|/)[^./]+$")
_SETTINGS = re.compile(r"(?i)(config|settings|local)[^/]*$")


def edited_lent_files(checkout: Checkout, original: Path, since: int) -> list[str]:
    """By path from the project's folder. `original` is the user's, `since` the agent's start."""
    found: list[str] = []
    for path in written_since(checkout.root, checkout.kept, since):
        own, file = original / path, checkout.root / path
        is_data = _DATA.search(path) and not (_SETTINGS.search(path) or has_secret_name(path))
        if is_data or not (path.startswith(checkout.prefix) and _is_plain(own) and _is_plain(file)):
            continue
        content = start_of(file)
        if is_handwritten(path, content) and content != checkout.redirect.content(start_of(own)):
            found.append(path.removeprefix(checkout.prefix))
    return found


async def keep_lent_versions(checkout: Checkout, original: Path, work: Edit, opened: int) -> None:
    """Store the user's version of each lent file that the work edits.

    Where none is stored, the work conflicts with the user's file, and is held back.
    `opened` is a time before any file was lent. What was saved later may not be what was lent.
    """
    for path, old, _ in await checkout.repository.changes(*work):
        own, file = original / path, checkout.root / path
        is_lent = old.mode == ABSENT and _is_plain(own) and lies_in(path, checkout.kept)
        if not (is_lent and _is_plain(file)):
            continue
        record, content = _record_of(checkout.repository, path), own.read_bytes()
        # The copy of a file that spells out the project's path spells out its own.
        is_as_lent = (
            own.stat().st_ctime_ns < opened and checkout.redirect.content(content) == content
        )
        if is_as_lent and not _loses_much(path, content, file.read_bytes()):
            blob = await checkout.repository.git.line("hash-object", "-w", "--stdin", stdin=content)
            write_atomically(record, blob.encode())
        else:
            record.unlink(missing_ok=True)


async def from_lent_versions(repository: Repository, root: Path, work: Edit) -> Edit:
    """The same work, as a change to the files that were lent, where the user still has them."""
    lent: dict[str, Entry] = {}
    for path, old, new in await repository.changes(*work):
        record = _record_of(repository, path)
        if old.mode == ABSENT and record.exists() and _is_plain(root / path):
            lent[path] = Entry(new.mode, record.read_text())
    if not lent:
        return work
    return Edit(await with_entries(repository, work.before, lent.items()), work.after)


def _loses_much(path: str, old: bytes, new: bytes) -> bool:
    """Whether a secret or most lines are gone, as after `cp .env.example .env`."""
    lines = lines_of([old])
    if len(lines - lines_of([new])) > max(_FEW_LINES, len(lines) // 2):
        return True
    before, after = old.decode(errors="replace"), new.decode(errors="replace")
    secrets = secrets_in(before) if has_secret_name(path) else ()
    return any(each in before and each not in after for each in secrets)


def _record_of(repository: Repository, path: str) -> Path:
    return repository.path / "lent" / hashlib.sha256(os.fsencode(path)).hexdigest()


def _is_plain(file: Path) -> bool:
    return file.is_file() and not file.is_symlink()
