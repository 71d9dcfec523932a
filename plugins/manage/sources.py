"""Where plugins come from: a folder, an archive, a URL, a git repository or a marketplace."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ...kernel.errors import BadInput, Refused
from ...kernel.home import Home
from ...kernel.text import one_line
from ..lock import LockEntry
from ..manifest import MANIFEST_FILE
from ..marketplace.added import read_marketplace
from ..marketplace.builtin import CATALOG, builtin_folders
from ..marketplace.listing import Offer
from ..marketplace.offers import is_builtin
from ..packaging import fetching
from ..packaging.archives import extract
from ..packaging.contents import PACKAGE_SUFFIX
from ..packaging.fetching import Clone, ProgressBar, Unreachable
from ..signer import BUILTIN

_ARCHIVE_SUFFIXES = (PACKAGE_SUFFIX, ".zip", ".tar", ".tar.gz", ".tgz")


@dataclass(frozen=True)
class Source:
    kind: str
    """As `LockEntry.source_kind`, or `web` for a URL that could be an archive or a repository."""
    location: str
    """A URL may still hold a login here. Of a built-in plugin, its name."""
    ref: str = ""
    commit: str = ""
    """If set, it is fetched instead of `ref`, which gives the same files as before."""
    offer: Offer | None = None
    marketplace_root: str = ""
    pinned: bool = False
    project: str = ""
    """As `LockEntry.project`."""

    @classmethod
    def of(cls, entry: LockEntry) -> Self:
        """Not for an entry from a marketplace, which needs an offer."""
        if entry.source_kind == BUILTIN:
            return cls(BUILTIN, entry.name)
        return cls(entry.source_kind, entry.source_identity, entry.git_ref)

    @classmethod
    def offered(cls, home: Home, offer: Offer, *, pinned: bool) -> Self:
        if is_builtin(home, offer.marketplace):
            return cls(BUILTIN, offer.name, pinned=pinned)
        added = read_marketplace(home, offer.marketplace)
        return cls(
            "marketplace", added.address, added.ref or "", "", offer, added.fingerprint, pinned
        )

    @property
    def is_folder(self) -> bool:
        return self.kind in ("local", "editable")

    @property
    def identity(self) -> str:
        """The location without its login and query, which may be secrets. People share the lock."""
        if self.kind == BUILTIN:
            return f"{BUILTIN}/{self.location}"
        text = os.fsencode(self.location).decode(errors="backslashreplace")
        if fetching.is_web_url(text.removeprefix("git+")):
            return re.sub(r"(?<=://)[^/]*@|\?.*", "", text)
        return re.sub(r"(://[^/:@]*):[^/]*@", r"\1@", text)

    def __str__(self) -> str:
        if self.offer:
            return f"{self.offer.marketplace}/{self.offer.name}@{self.offer.version}"
        return one_line(self.identity)


def is_url(text: str) -> bool:
    return fetching.is_web_url(text) or fetching.is_git_url(text) or text.startswith("file://")


def parse_source(text: str, cwd: Path, *, ref: str = "", editable: bool = False) -> Source:
    """A path or a URL."""
    path = Path(os.path.realpath(cwd / os.path.expanduser(text)))  # noqa: PTH111 (never raises)
    source = _url_source(text, ref) if is_url(text) else _path_source(text, path, ref)
    if editable and source.kind != "local":
        raise BadInput("--editable takes a folder, and no --ref.")
    if ref and source.kind != "git":
        raise BadInput("--ref goes with a git repository.")
    if editable:
        return replace(source, kind="editable")
    is_ours = source.kind == "local" and Path(source.location).parent == CATALOG
    return Source(BUILTIN, Path(source.location).name) if is_ours else source


def _url_source(url: str, ref: str) -> Source:
    if "#" in url:
        raise BadInput(
            "A plugin's URL cannot have a `#` part.",
            "Choose a branch with --ref, and one of several plugins with --plugin.",
        )
    if not fetching.is_web_url(url) or fetching.is_git_url(url):
        return Source("git", url, ref)
    if url.partition("?")[0].lower().endswith(_ARCHIVE_SUFFIXES):
        return Source("url", url)
    return Source("git" if ref else "web", url, ref)


def _path_source(text: str, path: Path, ref: str) -> Source:
    if not text or not os.path.exists(path):  # noqa: PTH110 (never raises)
        raise BadInput(
            f"There is no file or folder `{one_line(text, 200)}`.",
            "Give a folder, an archive, a URL, or a marketplace's plugin like hello@1.2.0.",
        )
    if path.name == MANIFEST_FILE:
        path = path.parent
    if not path.is_dir():
        return Source("archive", str(path))
    is_bare_repository = (path / "HEAD").is_file() and (path / "objects").is_dir()
    return Source("git" if ref or is_bare_repository else "local", str(path), ref)


async def fetch(source: Source, scratch: Path, home: Home, bar: ProgressBar) -> tuple[Source, Path]:
    """Returns the source with its kind and commit filled in, and a folder with its files."""
    folder, archive = scratch / "fetched", scratch / "archive"
    if source.kind in ("local", "editable", "archive") and not Path(source.location).exists():
        raise Unreachable(f"{source} does not exist.")
    if source.is_folder:
        return source, Path(source.location)
    if source.kind == BUILTIN:
        if (shipped := builtin_folders().get(source.location)) is None:
            raise Refused(f"This release of Ouroboros has no `{source.location}`.")
        return source, shipped
    if source.kind == "web":
        return await _fetch_either(source, scratch, home, bar)
    if source.kind == "git":
        clone = Clone(scratch / "clone", source.location)
        clone.folder.mkdir()
        commit = await clone.fetch(source.commit or source.ref or None, bar)
        await clone.export(commit, folder)
        return replace(source, commit=commit), folder
    if source.offer:
        from ..marketplace.client import download_offer  # It loads TUF.

        await download_offer(home, source.offer, archive, bar)
    elif source.kind == "url":
        await fetching.download(source.location, archive, bar=bar)
    else:
        archive = Path(source.location)
        if not archive.is_file():
            raise BadInput(f"{source} is not a plain file.")
    extract(archive, folder, str(source))
    return source, _unwrapped(folder)


async def _fetch_either(
    source: Source, scratch: Path, home: Home, bar: ProgressBar
) -> tuple[Source, Path]:
    try:
        return await fetch(replace(source, kind="git"), scratch, home, bar)
    except Unreachable as as_git:
        try:
            return await fetch(replace(source, kind="url"), scratch, home, bar)
        except (Unreachable, Refused) as as_archive:
            raise Unreachable(
                f"{source} gave neither a git repository nor an archive.",
                f"As a repository: {as_git.message}\nAs an archive: {as_archive.message}",
            ) from None


def _unwrapped(folder: Path) -> Path:
    """Git hosts, and people, put all of an archive's files into one folder."""
    inside = [path for path in folder.iterdir() if path.name != "__MACOSX"]
    is_wrapped = len(inside) == 1 and inside[0].is_dir() and not inside[0].is_symlink()
    return inside[0] if is_wrapped and not _is_catalog(folder) else folder


def _is_catalog(folder: Path) -> bool:
    return any(folder.glob(f"plugins/*/{MANIFEST_FILE}"))
