"""A run's changes, file by file, within what a browser shows with ease."""

from typing import NamedTuple

from ....kernel.redaction.files import path_of, redacted_patch, split_patches
from ....kernel.workspace.repository import Repository

MAX_BYTES = 20_000_000
MAX_LINES_A_FILE = 2000
MAX_LINES = 30_000


class FileDiff(NamedTuple):
    path: str
    lines: list[str]
    added: int
    removed: int
    left_out: int


async def file_diffs(repository: Repository, base: str, head: str) -> list[FileDiff] | None:
    """None where the diff is too large to read at all."""
    diff = await repository.diff(base, head, context=3, limit=MAX_BYTES)
    if diff is None:
        return None
    diffs: list[FileDiff] = []
    room = MAX_LINES
    for patch in split_patches(diff):
        marks = [line[:1] for line in _body(patch)]
        lines = _body(redacted_patch(patch)) if room else marks
        shown = lines[: min(room, MAX_LINES_A_FILE)]
        room -= len(shown)
        left_out = len(lines) - len(shown)
        diffs.append(FileDiff(path_of(patch), shown, marks.count("+"), marks.count("-"), left_out))
    return diffs


def _body(patch: str) -> list[str]:
    lines = patch.removesuffix("\n").split("\n")[1:]
    first_hunk = next((n for n, line in enumerate(lines) if line.startswith("@@")), 0)
    return lines[first_hunk:]
