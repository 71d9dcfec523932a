"""Reads a marketplace's files from a folder, a web server or a git repository."""

import hashlib
import os
import shutil
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple
from urllib.parse import unquote, urlsplit

import platformdirs

from ...kernel.errors import BadInput
from ...kernel.files import locked
from ...kernel.home import MARKER
from ..packaging import fetching
from ..packaging.fetching import NotFound, ProgressBar, TooLarge
from ..packaging.logins import THIS_MACHINE

Read = Callable[[str, BinaryIO, int], Awaitable[None]]
"""Copies the file at a relative path, if it is within a size."""


class Location(NamedTuple):
    kind: str
    address: str
    ref: str | None = None
    token_variable: str = ""

    def __str__(self) -> str:
        return fetching.redacted_url(self.address)


def candidates(typed: str, ref: str | None, cwd: Path) -> list[Location]:
    """What an address may mean, the likeliest first."""
    if fetching.is_git_url(typed) or (ref and "://" in typed):
        return [Location("git", typed, ref)]
    if fetching.is_web_url(typed):
        # The address of the catalog page is what people copy.
        site = typed.partition("#")[0].removesuffix("index.html")
        return [Location("web", site), Location("git", site)]
    path = unquote(typed.removeprefix("file://")) if typed.startswith("file://") else typed
    folder = os.path.realpath(cwd / os.path.expanduser(path))  # noqa: PTH111 (never raises)
    if not typed or not Path(folder).is_dir():
        raise BadInput(
            f"There is no folder `{fetching.redacted_url(typed)}`.",
            "A marketplace is a folder, an https:// URL or a git URL.",
        )
    is_repository = ref or Path(folder, "HEAD").is_file()
    return [Location("git" if is_repository else "folder", folder, ref)]


def is_unprotected(location: Location) -> bool:
    """Whether anyone on the way could answer in the server's place."""
    try:
        url = urlsplit(location.address.removeprefix("git+"))
    except ValueError:
        raise BadInput(f"{location} is not a valid URL.") from None
    return url.scheme in ("http", "git") and url.hostname not in THIS_MACHINE


@asynccontextmanager
async def reader(location: Location, bar: ProgressBar) -> AsyncGenerator[Read]:
    if location.kind == "folder":
        yield partial(_read_file, Path(location.address))
    elif location.kind == "web":
        site, mark, query = location.address.partition("?")
        async with fetching.web_client(site, location.token_variable) as client:
            yield lambda path, file, limit: fetching.download_into(
                client,
                f"{site.rstrip('/')}/{path}{mark}{query}",
                file,
                limit,
                fetching.no_bar if path.startswith("metadata/") else bar,
            )
    else:
        folder = clone_folder(location)
        with locked(folder.with_suffix(".lock")):
            folder.mkdir(mode=0o700, exist_ok=True)
            # We hold the lock, so git's own lock files were left by a git that was killed.
            for stale in [*folder.glob("*.lock"), *folder.glob("refs/*.lock")]:
                stale.unlink()
            clone = fetching.Clone(folder, location.address, location.token_variable)
            yield partial(clone.copy, await clone.fetch(location.ref, bar))


def clone_folder(location: Location) -> Path:
    """It is kept, so that a refresh fetches only what is new."""
    name = hashlib.sha256(os.fsencode(location.address)).hexdigest()[:32]
    return platformdirs.user_cache_path(MARKER) / "marketplaces" / name


async def _read_file(folder: Path, path: str, file: BinaryIO, limit: int) -> None:
    source = folder / path
    if not source.is_file():
        raise NotFound(f"There is no file {fetching.redacted_url(str(source))}.")
    with source.open("rb") as content:
        if os.fstat(content.fileno()).st_size > limit:
            raise TooLarge(str(source), limit)
        shutil.copyfileobj(content, file)
