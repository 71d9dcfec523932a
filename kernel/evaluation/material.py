"""What a judge is shown. What does not fit at once is split into parts, and nothing is cut."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from ..prompts import render_prompt
from ..redaction import redact_text
from ..redaction.files import WITHHELD, is_withheld, redacted_patch, split_patches
from ..redaction.secret_files import may_be_secret
from ..runtimes.model import Answer, Model, NoUsableAnswer
from ..seed.model import Criterion
from ..settings import Settings
from .trees import Trees

PART_CHARACTERS = Settings.judge_part_size
MAX_PARTS = 12
SMALLEST_PART = 1000
SURROUNDING_LINES = 30
MAX_WHOLE_FILES = 40
MAX_LISTED_FILES = 3000

# Written by package managers. They are named to the judge and not shown.
_LOCK_FILE = re.compile(r"(^|/)(package-lock\.json|pnpm-lock\.yaml|go\.sum|[\w.-]+\.lock)$")
_START_OF_FILE = re.compile(r"(?m)^(?=diff --git |unchanged file |parts of )")


class FilesToRead(Answer):
    paths: list[str]


@dataclass(frozen=True)
class Material:
    parts: list[str]
    files: tuple[str, ...]
    has_changes: bool

    def in_smaller_parts(self) -> "Material | None":
        """About half as long as they were. None if they cannot get smaller within the limits."""
        longest = max(map(len, self.parts))
        pieces = _START_OF_FILE.split("".join(self.parts))
        # A little over half, since parts end at line ends and would leave a short third.
        for share in (0.6, 0.8):
            parts = split_into_parts(pieces, max(int(longest * share), SMALLEST_PART))
            if len(parts) <= MAX_PARTS and max(map(len, parts)) < 0.9 * longest:
                return replace(self, parts=parts)
        return None


async def gather(
    trees: Trees,
    base: str,
    commit: str,
    also: Iterable[str],
    excerpts: Mapping[str, str] | None = None,
    *,
    size: int = PART_CHARACTERS,
) -> Material:
    """The diff, then those of the files `also` that it does not touch, then the `excerpts`."""
    changed = await trees.changed(base, commit)
    present = await trees.files(commit)
    unchanged = [path for path in dict.fromkeys(also) if path in present and path not in changed]
    pieces = await _patches(trees, base, commit) if changed else []
    for path in unchanged:
        content = await trees.repository.read(present[path])
        text = "(not text)" if b"\0" in content else content.decode(errors="replace")
        shown = WITHHELD if is_withheld(path, text) else redact_text(text)
        pieces.append(f"unchanged file {path}\n{shown}\n")
    excerpts = excerpts or {}
    pieces += [f"parts of {path}, as it is now\n{text}" for path, text in excerpts.items()]
    parts = split_into_parts(pieces, size)
    if len(parts) > MAX_PARTS:
        raise _too_large(size)
    files = tuple(dict.fromkeys([*changed, *unchanged, *excerpts]))
    return Material(parts or [""], files, bool(changed))


async def choose_files(trees: Trees, commit: str, criterion: Criterion, model: Model) -> list[str]:
    """Where there is no diff to go by: the whole of a small project, else what the judge asks."""
    files = await trees.files(commit)
    paths = [path for path in files if not may_be_secret(path) and not _LOCK_FILE.search(path)]
    if len(paths) <= MAX_WHOLE_FILES:
        return paths
    listing = sorted(paths, key=lambda path: path.count("/"))[:MAX_LISTED_FILES]
    prompt = render_prompt(
        __file__, "choose_files", criterion=criterion, listing=listing, most=MAX_WHOLE_FILES
    )
    asked = (await model.ask(prompt, FilesToRead)).paths
    return [path for path in asked if path in listing][:MAX_WHOLE_FILES]


def split_into_parts(pieces: Iterable[str], size: int) -> list[str]:
    parts: list[str] = []
    for piece in pieces:
        for portion in _portions(piece, size):
            if parts and len(parts[-1]) + len(portion) <= size:
                parts[-1] += portion
            else:
                parts.append(portion)
    return parts


def _portions(piece: str, size: int) -> Iterator[str]:
    """A file that is longer than a part, broken at line ends, each portion under its name."""
    heading, start = "", 0
    while len(piece) - start > size:
        end = piece.rfind("\n", start + size // 2, start + size) + 1 or start + size
        yield heading + piece[start:end]
        heading, start = piece[: piece.find("\n")][:300] + " (continued)\n", end
    yield heading + piece[start:]


async def _patches(trees: Trees, base: str, commit: str) -> list[str]:
    limit, prefix = 10 * MAX_PARTS * PART_CHARACTERS, trees.project.prefix
    diff = await trees.repository.diff(
        base, commit, context=SURROUNDING_LINES, limit=limit, prefix=prefix
    )
    if diff is None:
        raise _too_large()
    return [redacted_patch(_unless_lock_file(patch)) for patch in split_patches(diff)]


def _unless_lock_file(patch: str) -> str:
    heading = patch.partition("\n")[0]
    return f"{heading}\n(a lock file, not shown)\n" if _LOCK_FILE.search(heading) else patch


def _too_large(size: int = PART_CHARACTERS) -> NoUsableAnswer:
    limit = f"{MAX_PARTS} parts of {size:,} characters (`judge_part_size`)"
    return NoUsableAnswer(f"the work is too large to be judged: the limit is {limit}.")
