"""For many authors: `plugin submit`, and `marketplace check`, `build`, `scaffold`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import click

from ...kernel.errors import EXIT_NOT_PASSED, BadInput
from ...kernel.text import one_line
from ..output import json_option, report
from .operating import FOLDER, keys_option, operate

if TYPE_CHECKING:
    from ...firewall.call import Caller
    from ...plugins.manage.submitted import Checked


class SubmissionRow(TypedDict):
    file: str
    name: str | None
    version: str | None
    error: str | None
    details: list[str]


@click.command()
@click.argument("package", type=click.Path(exists=True, path_type=Path))
@click.option("--url", required=True, help="Where you have uploaded that very file.")
@click.option("--publisher", metavar="NAME", help="What the catalog is to call you.")
@click.option(
    "--marketplace",
    "folder",
    type=FOLDER,
    default=".",
    metavar="DIR",
    help="Your checkout of the marketplace.  [default: this folder]",
)
@json_option
def submit(package: Path, url: str, publisher: str | None, folder: Path, as_json: bool) -> None:
    """Write the file that offers a signed PACKAGE to a marketplace, by pull request."""
    from ...plugins.marketplace import releasing, site, submissions
    from ...plugins.marketplace.packages import verify_package
    from .author_commands import sigstore_trust

    if not site.root_path(folder, 1).is_file():
        hint = "Clone the marketplace's repository, and name the clone with --marketplace."
        raise BadInput(f"{folder.resolve()} is no marketplace's folder.", hint)
    submissions.check_url(url)
    found = verify_package(package, publisher, sigstore_trust())
    name, version, release = found.manifest.name, found.manifest.version, found.release
    index = site.read_site(folder).index
    # Only to refuse now what the pull request would be refused for.
    releasing.with_published(index, name, version, release, new_publisher=False)
    submission = submissions.Submission(
        name, version, url, release.sha256, release.signer, release.publisher_name
    )
    path = submissions.write_submission(folder, submission)
    text = f"✓ Wrote {path}. Open a pull request with that file alone."
    report({"name": name, "version": version, "path": str(path)}, text, as_json)


@click.command()
@click.argument("folder", type=FOLDER, default=".")
@click.option("--since", metavar="REF", help="Only what has changed since this git branch.")
@json_option
def check(folder: Path, since: str | None, as_json: bool) -> None:
    """Verify the index and the submissions in FOLDER. It needs no key, and changes nothing."""
    from ...plugins.manage.submitted import check_marketplace
    from ..session import with_caller

    async def rows_of(caller: "Caller") -> list[SubmissionRow]:
        found = check_marketplace(folder.resolve(), since, caller.settings.sigstore_trust)
        return [_row(each) async for each in found]

    _report(with_caller(rows_of), "✓ The index verifies.", as_json)


@click.command()
@click.argument("folder", type=FOLDER, default=".")
@keys_option
@json_option
def build(folder: Path, keys: Path | None, as_json: bool) -> None:
    """Publish the submissions in FOLDER that pass the check, and sign the index again."""
    from .marketplace_views import format_time

    rows: list[SubmissionRow] = []
    _, site = operate(folder, keys, lambda it: it.build(lambda each: rows.append(_row(each))))
    _report(rows, f"✓ Signed {site.index.name} until {format_time(site.expires_at)}.", as_json)


@click.command()
@click.argument("folder", type=FOLDER, default=".")
@json_option
def scaffold(folder: Path, as_json: bool) -> None:
    """Write GitHub workflows that check pull requests, and sign what is merged."""
    from ...plugins.marketplace.workflows import write_workflows

    files = write_workflows(folder)
    lines = [
        f"✓ Wrote, in {folder}:",
        *(f"  {each}" for each in files),
        "Make that folder the top of a GitHub repository, with the branch main. There, set:",
        "  the variable OUROBOROS_SOURCE, to what `pip install` installs Ouroboros from",
        "  the secret OUROBOROS_INDEX_KEY of the environment `marketplace`, to your index key file",
        "Keep the root key off GitHub.",
    ]
    report({"folder": str(folder.resolve()), "files": files}, "\n".join(lines), as_json)


def _row(checked: "Checked") -> SubmissionRow:
    from ...plugins.grants import Tools
    from ...plugins.manage.consent import request_lines

    file, package, refusal = (
        f"{checked.path.parent.name}/{checked.path.name}",
        checked.package,
        checked.refusal,
    )
    if package is None:
        details = [refusal.hint] if refusal and refusal.hint else []
        return SubmissionRow(
            file=file, name=None, version=None, error=refusal and refusal.message, details=details
        )
    manifest, release = package.manifest, package.release
    known_as = f'"{release.publisher_name}", ' if release.publisher_name else ""
    details = [
        *request_lines(manifest, f"signed by {known_as}{release.signer}", Tools()),
        *(f"Maintainer: {each}" for each in release.maintaining),
        *checked.notes,
    ]
    return SubmissionRow(
        file=file, name=manifest.name, version=manifest.version, error=None, details=details
    )


def _report(rows: Sequence[SubmissionRow], ending: str, as_json: bool) -> None:
    """No line starts with a stranger's text, which a CI runner could take for a command."""
    lines: list[str] = []
    for row in rows:
        lines.append(f"{'✗' if row['error'] else '✓'} {one_line(row['file'])}")
        said = "\n".join(filter(None, [row["error"], *row["details"]]))
        lines += [f"  | {line}" for line in said.splitlines()]
    report(rows, "\n".join([*(lines or ["No submission is waiting."]), ending]), as_json)
    if any(row["error"] for row in rows):
        click.get_current_context().exit(EXIT_NOT_PASSED)


COMMANDS = (check, build, scaffold)
