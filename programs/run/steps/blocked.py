"""An agent's way out: a file in which it says why it cannot go on."""

from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from ....kernel.files import remove_tree
from ....kernel.redaction import redact_text
from .contract import KEPT_CHARACTERS

# In the agent's folder, because some agents' editing tools can write nowhere else.
BLOCKED_FILE = ".ouroboros-blocked"


@contextmanager
def way_out(folder: Path) -> Generator[Path]:
    """The file is no part of the work, so it is gone before and after."""
    file = folder / BLOCKED_FILE
    _remove(file)
    try:
        yield file
    finally:
        _remove(file)


def reason_in(file: Path) -> str:
    """Empty unless the agent has made the file."""
    if not (file.is_symlink() or file.exists()):
        return ""
    text = ""
    # Through a link, we would read for the agent what it may not read itself.
    if file.is_file() and not file.is_symlink():
        with file.open(encoding="utf-8-sig", errors="replace") as opened:
            text = redact_text(opened.read(5 * KEPT_CHARACTERS)).strip()
    return text[:KEPT_CHARACTERS] or "It gave no reason."


def _remove(file: Path) -> None:
    if file.is_dir() and not file.is_symlink():
        remove_tree(file)
    else:
        file.unlink(missing_ok=True)
