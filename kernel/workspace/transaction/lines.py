"""Merges two edits of one text, line by line."""

import os
import tempfile
from pathlib import Path

from ... import process


async def merge_lines(*, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """None where they changed the same or neighbouring lines, or it is no text."""
    sides = {"ours": ours, "base": base, "theirs": theirs}
    with tempfile.TemporaryDirectory(prefix="ouroboros-") as scratch:
        for name, content in sides.items():
            Path(scratch, name).write_bytes(content)
        merged = await process.run(
            ["git", "merge-file", "--stdout", *sides],
            cwd=Path(scratch),
            env={"PATH": os.environ.get("PATH", os.defpath), "GIT_DIR": os.devnull},
            timeout=600,
            output_limit=None,
            childless=True,
        )
    return merged.stdout if merged.succeeded else None
