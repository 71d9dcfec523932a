"""Checks the submissions in a marketplace's folder against its index. It needs no key."""

import hashlib
import tempfile
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from pathlib import Path

from ...kernel.errors import OuroborosError, Refused
from ...kernel.text import one_line
from ..marketplace import releasing
from ..marketplace.index import Index
from ..marketplace.near_names import near_name_warning
from ..marketplace.packages import VerifiedPackage, verify_package
from ..marketplace.site import SIGNED_FILES, read_site, require_marketplace
from ..marketplace.submissions import (
    Submission,
    changed_submissions,
    plugin_of,
    read_submission,
    submission_files,
)
from ..packaging.fetching import download, redacted_url
from ..reserved_names import RESERVED_NAMES
from .grant_changes import check_hosts


@dataclass(frozen=True)
class Checked:
    """A submission that is not published yet. It has a `package` or a `refusal`."""

    path: Path
    index: Index
    """With this submission in it, and each good one before."""
    package: VerifiedPackage | None = None
    refusal: OuroborosError | None = None
    notes: tuple[str, ...] = ()
    """What a reviewer should know."""


async def check_marketplace(
    folder: Path, base: str | None, sigstore_trust: str | None
) -> AsyncIterator[Checked]:
    """With `base`, only the plugins whose submissions have changed since that commit."""
    require_marketplace(folder)
    paths = submission_files(folder)
    changed = paths if base is None else await changed_submissions(folder, base, SIGNED_FILES)
    # One that was merged but not yet built has the first claim to its plugin's name.
    names, is_changed = set(map(plugin_of, changed)), set(changed).__contains__
    related = sorted((each for each in paths if plugin_of(each) in names), key=is_changed)
    async for checked in check_submissions(related, read_site(folder).index, sigstore_trust):
        if is_changed(checked.path):
            yield checked


async def check_submissions(
    paths: Iterable[Path], index: Index, sigstore_trust: str | None
) -> AsyncIterator[Checked]:
    """A bad one does not stop the others. Those that are published already are passed over."""
    for path in paths:
        try:
            submission = read_submission(path)
            if _is_published(submission, index):
                continue
            package = await _fetched(submission, sigstore_trust)
            name, version = submission.name, submission.version
            grown = releasing.with_published(
                index, name, version, package.release, new_publisher=False
            )
        except OuroborosError as error:
            yield Checked(path, index, refusal=error)
            continue
        yield Checked(path, grown, package, notes=_notes(submission, index))
        index = grown


def _is_published(submission: Submission, index: Index) -> bool:
    release = index.plugins.get(submission.name, {}).get(submission.version)
    if release and (release.sha256, release.signer) != (submission.sha256, submission.signer):
        raise Refused(
            f"`{submission.name}` {submission.version} is published already, as another package.",
            "A published version never changes. Raise `version`, and submit that.",
        )
    return release is not None


async def _fetched(submission: Submission, sigstore_trust: str | None) -> VerifiedPackage:
    shown = redacted_url(submission.url)
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch, "package")
        await download(submission.url, archive)
        with archive.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != submission.sha256:
                raise Refused(
                    f"{shown} is not the file that was submitted: its SHA-256 differs.",
                    "Upload the package that you gave to `ooo plugin submit`.",
                )
        package = verify_package(archive, submission.publisher, sigstore_trust, shown)
    manifest, signer = package.manifest, package.release.signer
    check_hosts(manifest, Path(manifest.name))
    claimed = (submission.name, submission.version, submission.signer)
    if claimed != (manifest.name, manifest.version, signer):
        raise Refused(
            f"{shown} holds `{manifest.name}` {one_line(manifest.version, 80)}, "
            f"signed by {signer}, which is not what the submission says."
        )
    return package


def _notes(submission: Submission, index: Index) -> tuple[str, ...]:
    if submission.name in index.plugins:
        return ()
    near = near_name_warning(submission.name, [*index.plugins, *RESERVED_NAMES])
    return ("This is a new plugin. Its name will belong to this signer.", *filter(None, [near]))
