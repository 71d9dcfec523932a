"""Which files a run's work changes, and by how many lines."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...kernel.text import counted, one_line
from ...kernel.tree.run import Run
from ...kernel.workspace.applying import Edit
from ...kernel.workspace.changes import ABSENT
from ...kernel.workspace.repository import Repository

_LETTERS = {"added": "A", "modified": "M", "deleted": "D"}
_WIDEST_PATH = 60


class ChangedFile(NamedTuple):
    path: str
    """From the repository's root."""
    status: Literal["added", "modified", "deleted"]
    added: int
    removed: int
    binary: bool


def offered_edits(run: Run) -> list[Edit]:
    """What an apply takes. In place, the user's changes between two resumes are left out."""
    if not run.options.in_place:
        return joined([Edit(run.base, run.offered)])
    applied = [Edit(each.before, each.after) for each in run.applications]
    return joined([*applied, Edit(run.applied or run.base, run.offered)])


def joined(edits: Sequence[Edit]) -> list[Edit]:
    """Each edit that begins where the last one ended becomes a part of it."""
    whole: list[Edit] = []
    for edit in edits:
        follows = whole and whole[-1].after == edit.before
        whole.append(Edit(whole.pop().before, edit.after) if follows else edit)
    return [edit for edit in whole if edit.before != edit.after]


async def changed_files(repository: Repository, edits: Sequence[Edit]) -> list[ChangedFile]:
    files: dict[str, ChangedFile] = {}
    for edit in edits:
        for file in await _changed_by(repository, edit):
            earlier = files.get(file.path)
            files[file.path] = _summed(earlier, file) if earlier else file
    return sorted(files.values())


def stat_lines(files: Sequence[ChangedFile], limit: int | None = None) -> list[str]:
    shown = [(one_line(file.path), file) for file in files[:limit]]
    width = min(max((len(path) for path, _ in shown), default=0), _WIDEST_PATH)
    lines = [f"  {_LETTERS[file.status]} {path:<{width}}  {_counts(file)}" for path, file in shown]
    if len(files) > len(shown):
        lines.append(f"  and {len(files) - len(shown):,} more")
    added, removed = sum(file.added for file in files), sum(file.removed for file in files)
    return [f"{counted(len(files), 'file')} changed, +{added:,} -{removed:,}:", *lines]


def _counts(file: ChangedFile) -> str:
    return "binary" if file.binary else f"+{file.added:,} -{file.removed:,}"


async def _changed_by(repository: Repository, edit: Edit) -> list[ChangedFile]:
    records = await repository.git.records("diff-tree", "-r", "-z", "--numstat", *edit)
    counts = {path: pair for *pair, path in (record.split("\t", 2) for record in records)}
    files: list[ChangedFile] = []
    for path, old, new in await repository.changes(*edit):
        status = "added" if old.mode == ABSENT else "deleted" if new.mode == ABSENT else "modified"
        added, removed = counts.get(path, ("0", "0"))
        lines = (0, 0) if added == "-" else (int(added), int(removed))
        files.append(ChangedFile(path, status, *lines, binary=added == "-"))
    return files


def _summed(first: ChangedFile, second: ChangedFile) -> ChangedFile:
    status = first.status if second.status == "modified" else second.status
    added, removed = first.added + second.added, first.removed + second.removed
    return second._replace(status=status, added=added, removed=removed)
