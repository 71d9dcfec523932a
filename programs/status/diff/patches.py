"""A run's changes as a patch without secrets: one form to read, and one for `git apply`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ....kernel.errors import Refused
from ....kernel.redaction import Verbatim, redact_text
from ....kernel.redaction.files import is_withheld, redacted_patch, split_patches
from ....kernel.text import printable
from ....kernel.workspace.applying import Edit
from ....kernel.workspace.blobs import read_blobs
from ....kernel.workspace.changes import Change
from ....kernel.workspace.repository import Repository

MAX_BYTES = 50_000_000
_DIFF = ("diff-tree", "-p", "--no-renames", "--no-ext-diff", "--no-textconv")
# No file of a run's repository has a diff driver, so each gets the default one.
_ALL_BINARY = ("-c", "diff.default.binary=true", "-c", "core.quotePath=true")
_PATHS_AT_ONCE = 200


class Patch(NamedTuple):
    readable: str
    exact: str
    """It too is safe on a terminal: a file that would not be is given as a binary patch."""
    is_redacted: bool


async def patch_of(repository: Repository, edits: Sequence[Edit]) -> Patch:
    parts = [part for edit in edits for part in await _parts_of(repository, edit)]
    # Each file was redacted by itself. Another pass could take encoded bytes for a secret.
    exact = Verbatim("".join(part.exact for part in parts))
    readable = "".join(part.readable for part in parts)
    return Patch(readable, exact, any(part.is_redacted for part in parts))


def is_plain_text(patch: str) -> bool:
    is_binary = re.search(r"(?m)^Binary files .* differ$", patch)
    return not is_binary and printable(patch) == patch.replace("\r\n", "\n")


async def _parts_of(repository: Repository, edit: Edit) -> list[Patch]:
    changes = await repository.changes(*edit)
    patches = await _patches(repository, [*_DIFF, *edit])
    odd = [each for each, patch in zip(changes, patches, strict=True) if not is_plain_text(patch)]
    encoded = await _binary_patches(repository, edit, await _without_secrets(repository, odd))
    odd_paths, parts = {change.path for change in odd}, list[Patch]()
    for change, patch in zip(changes, patches, strict=True):
        readable = redacted_patch(patch)
        if change.path in odd_paths:
            exact = encoded.get(change.path) or printable(readable)
            parts.append(Patch(readable, exact, change.path not in encoded))
        else:
            parts.append(Patch(readable, readable, readable != patch))
    return parts


async def _patches(repository: Repository, arguments: Sequence[str]) -> list[str]:
    """One for each changed path. Git gives two where a file has become a link."""
    finished = await repository.git.attempt(*arguments, output_limit=MAX_BYTES)
    if finished.ending == "flooded":
        hint = "See it with --stat or --criterion, or write it out with `ooo apply --to FOLDER`."
        raise Refused(f"The diff is larger than {MAX_BYTES // 10**6} MB.", hint)
    if not finished.succeeded:
        raise Refused(f"Git cannot read the work: {finished.stderr.decode(errors='replace')}")
    by_heading: dict[str, str] = {}
    for patch in split_patches(finished.stdout.decode(errors="surrogateescape")):
        heading = patch.partition("\n")[0]
        by_heading[heading] = by_heading.get(heading, "") + patch
    return list(by_heading.values())


async def _without_secrets(repository: Repository, changes: Sequence[Change]) -> list[str]:
    """A binary patch holds both versions of its file whole, where no redactor can see them."""
    blobs = await read_blobs(
        repository.git, (e.blob for each in changes for e in (each.old, each.new))
    )

    def is_clean(path: str, blob: str) -> bool:
        text = blobs.get(blob, b"").replace(b"\0", b"").decode(errors="replace")
        return not is_withheld(path, text) and redact_text(f"{path}\n{text}") == f"{path}\n{text}"

    return [p for p, old, new in changes if is_clean(p, old.blob) and is_clean(p, new.blob)]


async def _binary_patches(repository: Repository, edit: Edit, paths: list[str]) -> dict[str, str]:
    encoded: dict[str, str] = {}
    for start in range(0, len(paths), _PATHS_AT_ONCE):
        some = paths[start : start + _PATHS_AT_ONCE]
        patches = await _patches(repository, [*_ALL_BINARY, *_DIFF, "--binary", *edit, "--", *some])
        # A path also selects the files in a folder that has taken its place.
        if len(patches) == len(some):
            encoded |= zip(some, patches, strict=True)
    return {path: patch for path, patch in encoded.items() if is_plain_text(patch)}
