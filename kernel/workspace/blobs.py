"""Reads many files of a repository with one call of git."""

import io
from collections.abc import Iterable

from .git import Git


async def read_blobs(git: Git, blobs: Iterable[str]) -> dict[str, bytes]:
    """One that the repository lacks is left out."""
    output = io.BytesIO(await _ask(git, "--batch", blobs))
    contents: dict[str, bytes] = {}
    while header := output.readline().decode().split():
        if header[1] == "blob":
            contents[header[0]] = output.read(int(header[2]))
            output.read(1)
    return contents


async def blob_sizes(git: Git, blobs: Iterable[str]) -> dict[str, int]:
    lines = map(str.split, (await _ask(git, "--batch-check", blobs)).decode().splitlines())
    return {fields[0]: int(fields[2]) for fields in lines if fields[1] == "blob"}


async def _ask(git: Git, option: str, blobs: Iterable[str]) -> bytes:
    names = "".join(f"{blob}\n" for blob in set(blobs))
    return await git("cat-file", option, stdin=names.encode()) if names else b""
