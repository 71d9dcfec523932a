"""`ooo plugin maintainer`: who may sign a plugin's later versions."""

from pathlib import Path

import click

from ...kernel.errors import BadInput
from ...plugins.signer import Signer
from ..output import json_option, report
from .author_commands import given_signer, signer_options

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.group()
def maintainer() -> None:
    """Keep the list of those who may sign your plugin's later versions."""


@maintainer.command()
@click.argument("folder", type=_FOLDER)
@signer_options
@json_option
def add(
    folder: Path, key: Path | None, identity: str | None, issuer: str | None, as_json: bool
) -> None:
    """Add one, in the plugin's FOLDER. It counts once a version is signed with the list in it."""
    _save(folder, [*_listed(folder), _required(key, identity, issuer)], as_json)


@maintainer.command()
@click.argument("folder", type=_FOLDER)
@signer_options
@json_option
def remove(
    folder: Path, key: Path | None, identity: str | None, issuer: str | None, as_json: bool
) -> None:
    """Remove one, from the next version on."""
    signer, signers = _required(key, identity, issuer), _listed(folder)
    if signer not in signers:
        raise BadInput(f"{folder} does not list {signer}.")
    _save(folder, [each for each in signers if each != signer], as_json)


def _required(key: Path | None, identity: str | None, issuer: str | None) -> Signer:
    if signer := given_signer(key, identity, issuer):
        return signer
    raise BadInput("Give --key FILE, or --identity with --issuer.")


def _listed(folder: Path) -> list[Signer]:
    from ...plugins.packaging.maintainers import read_maintainers
    from ...plugins.validation import load_plugin_manifest

    load_plugin_manifest(folder)
    return read_maintainers(folder)


def _save(folder: Path, signers: list[Signer], as_json: bool) -> None:
    from ...plugins.packaging.maintainers import MAINTAINERS_FILE, write_maintainers

    signers = list(dict.fromkeys(signers))
    write_maintainers(folder, signers)
    lines = [
        f"✓ {folder / MAINTAINERS_FILE} lists:",
        *(f"  {each}" for each in signers or ["nobody"]),
    ]
    report([each.to_json() for each in signers], "\n".join(lines), as_json)
