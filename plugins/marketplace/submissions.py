"""A submission: the one small file by which an author offers a version to a marketplace.

Each version has a file of its own and no author touches the index, so pull requests never conflict.
"""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from ...kernel.errors import BadInput, Refused
from ...kernel.text import listed, one_line
from ...kernel.workspace.git import Git
from .. import stored
from ..manifest import version_key
from ..packaging.contents import PACKAGE_SUFFIX
from ..packaging.logins import THIS_MACHINE
from ..signer import Signer
from .added import NAME
from .offers import VERSION

FOLDER = "submissions"
MAX_BYTES = 10_000
_FILE_NAME = re.compile(rf"({NAME})-({VERSION})\.toml")
_NOT_SUBMISSIONS = ("README.md", ".gitkeep", ".DS_Store")
_REMEDY = "Write it again with `ooo plugin submit`."


@dataclass(frozen=True)
class Submission:
    name: str
    version: str
    url: str
    sha256: str
    """Of the package file, so that what is published is what was reviewed."""
    signer: Signer
    publisher: str = ""
    """What the catalog is to call the signer."""

    @property
    def file_name(self) -> str:
        return f"{self.name}-{self.version}.toml"


def check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    is_local = parts.scheme == "http" and parts.hostname in THIS_MACHINE
    if not (parts.hostname and (parts.scheme == "https" or is_local) and url.isprintable()):
        raise BadInput("A package's address must be an https:// URL.")
    # No certificate guards these, so a stranger could have the checker call any local service.
    if is_local and not parts.path.endswith(PACKAGE_SUFFIX):
        raise BadInput(f"An address on this machine must end in {PACKAGE_SUFFIX}.")
    if "@" in parts.netloc or parts.query:
        raise BadInput(
            "A package's address can hold no login and no `?` part, since others will read it.",
            "For a private server, give the marketplace's CI a .netrc.",
        )


def write_submission(marketplace: Path, submission: Submission) -> Path:
    path = marketplace / FOLDER / submission.file_name
    content = vars(submission) | {"signer": submission.signer.to_json()}
    stored.write(path, {key: value for key, value in content.items() if value}, mode=0o644)
    return path


def read_submission(path: Path) -> Submission:
    """It is a stranger's file, read on a machine that may hold the marketplace's key."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise Refused(f"It is no plain file of at most {MAX_BYTES:,} bytes.", _REMEDY)
    with stored.reading(path, _REMEDY) as document:
        stored.require_format(document)
        keys = ("name", "version", "url", "sha256")
        texts = [*(document[key] for key in keys), document.get("publisher", "")]
        if not all(type(each) is str for each in texts):
            raise ValueError("a value is not text")
        name, version, url, sha256, publisher = texts
        signer = Signer.from_json(document["signer"])
        submission = Submission(name, version, url, sha256, signer, publisher)
    if not _FILE_NAME.fullmatch(submission.file_name) or path.name != submission.file_name:
        raise Refused(f"Its name must be {one_line(submission.file_name, 200)}.", _REMEDY)
    check_url(submission.url)
    return submission


def submission_files(marketplace: Path) -> list[Path]:
    """By plugin, and oldest version first: each version names who may sign the next."""
    folder = marketplace / FOLDER
    if folder.is_symlink():
        raise Refused(f"{folder} is a link.", "Make it a folder.")
    paths = folder.iterdir() if folder.is_dir() else ()
    return sorted((each for each in paths if each.name not in _NOT_SUBMISSIONS), key=_order)


def plugin_of(path: Path) -> str:
    return _order(path)[0]


def _order(path: Path) -> tuple[str, tuple[int, ...]]:
    found = _FILE_NAME.fullmatch(path.name)
    return (found[1], version_key(found[2])) if found else (path.name, ())


async def changed_submissions(marketplace: Path, base: str, signed: Collection[str]) -> list[Path]:
    """What a pull request submits. Refuses one that also changes what its author should not."""
    git = Git(marketplace)
    fork = await git.line("merge-base", "--end-of-options", base, "HEAD")
    top = Path(await git.line("rev-parse", "--show-toplevel"))
    names = await git.records("diff", "-z", "--name-only", "--no-renames", "--no-relative", fork)
    names += await git.records(
        "ls-files", "-z", "--others", "--exclude-standard", "--full-name", FOLDER
    )
    paths = [Path(os.path.relpath(top / name, marketplace)) for name in sorted(names)]
    submitted = [each for each in paths if each.parts[0] == FOLDER and each.name != "README.md"]
    others = [each for each in paths if each not in submitted]
    if forged := [each for each in others if each.parts[0] in signed]:
        raise Refused(
            f"This changes {_listed(forged)}, which only `ooo marketplace build` writes.",
            f"Submit one file under {FOLDER}/, and nothing else.",
        )
    if submitted and others:
        raise Refused(
            f"This submits a plugin, and also changes {_listed(others)}.",
            "Put those changes into a pull request of their own.",
        )
    return [marketplace.joinpath(*each.parts[:2]) for each in submitted]


def _listed(paths: list[Path]) -> str:
    return one_line(listed(map(str, paths)), 500)
