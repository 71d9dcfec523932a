"""The commands of `ooo plugin` for a plugin's author."""

import os
import shlex
import stat
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from ...kernel.errors import BadInput, Refused
from ...kernel.extensions import Role
from ...kernel.home import Home
from ...kernel.text import one_line
from ...plugins.manifest import MANIFEST_FILE
from ...plugins.signer import Signer
from ..output import json_option, print_note, report

if TYPE_CHECKING:
    from ...plugins.packaging.package import Package, Signing

_PATH = click.Path(path_type=Path)


def signer_options(command: Callable[..., None]) -> Callable[..., None]:
    key = click.option("--key", type=_PATH, metavar="FILE", help="A public key, NAME.pub.")
    identity = click.option("--identity", help="A Sigstore identity: an address or a workflow.")
    issuer = click.option("--issuer", metavar="URL", help="Who issued that identity.")
    return key(identity(issuer(command)))


def given_signer(key: Path | None, identity: str | None, issuer: str | None) -> Signer | None:
    from ...kernel.keys import load_public

    if key is None and identity is None and issuer is None:
        return None
    try:
        return Signer(load_public(key) if key else "", identity or "", issuer or "")
    except ValueError:
        raise BadInput("Give either --key, or --identity together with --issuer.") from None


@click.command()
@click.argument("folder", metavar="NAME", type=_PATH)
@click.option("--role", type=click.Choice(get_args(Role)), help="The part that it takes in a run.")
@click.option("--language", type=click.Choice(["python", "node"]), default="python")
@json_option
def new(folder: Path, role: str | None, language: str, as_json: bool) -> None:
    """Start a plugin: manifest, code, test, and a workflow that signs it."""
    from ...plugins.packaging.scaffold import create_plugin

    (files, to_try), name = create_plugin(folder, role, language), folder.resolve().name
    install = f"ooo plugin install --editable {shlex.quote(str(folder))} --yes"
    lines = [f"✓ Created {folder}:", *(f"  {each}" for each in files), "Try:"]
    lines += [f"  {each}" for each in (install, *to_try)]
    data = {"name": name, "path": str(folder.resolve()), "files": list(files)}
    report(data, "\n".join(lines), as_json)


@click.command()
@click.argument("name")
@click.option("--passphrase", is_flag=True, help="Ask for one. OUROBOROS_KEY_PASSPHRASE gives one.")
@json_option
def keygen(name: str, passphrase: bool, as_json: bool) -> None:
    """Make a signing key, NAME.key, and its public half, NAME.pub."""
    from ...kernel import keys

    private, public = Path(f"{name}.key"), Path(f"{name}.pub")
    if taken := next((path for path in (private, public) if os.path.lexists(path)), None):
        raise Refused(f"{taken} exists, and was not changed.", "Choose another name.")
    secret = _passphrase(is_new=True) if passphrase else os.environ.get(keys.PASSPHRASE)
    if passphrase and not secret:
        raise BadInput("There is no terminal to ask on.", f"Set {keys.PASSPHRASE}.")
    key = keys.generate()
    keys.save_private(private, key, secret)
    keys.save_public(public, key)
    fingerprint = keys.fingerprint(keys.public_key(key))
    data = {"private_key": str(private), "public_key": str(public), "fingerprint": fingerprint}
    report(data, f"✓ Keep {private} secret, and hand out {public}: {fingerprint}", as_json)


@click.command()
@click.argument("folder", type=_PATH)
@json_option
def validate(folder: Path, as_json: bool) -> None:
    """Check a plugin's manifest, and show what users will be asked. Writes nothing."""
    from ...plugins.grants import Tools
    from ...plugins.manage.consent import request_lines
    from ...plugins.manage.grant_changes import check_hosts
    from ...plugins.packaging.entrypoints import entrypoint_faults
    from ...plugins.reserved_names import check_not_reserved
    from ...plugins.validation import load_plugin_manifest
    from .plugin_views import manifest_facts

    folder = folder.parent if folder.name == MANIFEST_FILE else folder
    manifest = load_plugin_manifest(folder)
    check_hosts(manifest, folder)
    check_not_reserved({manifest.name, manifest.namespace})
    for fault in entrypoint_faults(manifest, folder.resolve()):
        print_note(f"Warning: `pack` will refuse it: {fault}.")
    lines = request_lines(manifest, f"schema {manifest.schema_version}, is valid", Tools())
    report({"valid": True} | manifest_facts(manifest), "✓ " + "\n".join(lines), as_json)


@click.command()
def schema() -> None:
    """Print the JSON Schema of the manifest."""
    from ...plugins.validation import SCHEMA_FILE

    click.echo(SCHEMA_FILE.read_text(), nl=False)


@click.command()
@click.argument("folder", type=_PATH)
@click.option("--key", type=_PATH, metavar="FILE", help="Sign with this private key.")
@click.option("--sigstore", is_flag=True, help="Sign with your identity, and no key.")
@click.option("-o", "--output", type=_PATH, help="[default: NAME-VERSION.oooplugin]")
@click.option(
    "--allow-secret",
    multiple=True,
    metavar="PATH",
    help="Pack this file or folder of the plugin, though it looks like a secret.",
)
@json_option
def pack(
    folder: Path,
    key: Path | None,
    sigstore: bool,
    output: Path | None,
    allow_secret: tuple[str, ...],
    as_json: bool,
) -> None:
    """Pack a plugin into one file, with its dependencies locked, and without what git ignores."""
    import asyncio

    from ...plugins.packaging import dependencies, package
    from ...plugins.packaging.contents import PACKAGE_SUFFIX
    from ...plugins.packaging.ignoring import ignored_in_a_package
    from ...plugins.packaging.maintainers import read_maintainers
    from ...plugins.validation import load_plugin_manifest

    if key and sigstore:
        raise BadInput("Give either --key or --sigstore.")
    manifest, signing = load_plugin_manifest(folder), _signing(key, sigstore)
    if manifest.dependencies and dependencies.locked(manifest, folder) is None:
        asyncio.run(dependencies.lock(manifest, folder))
        print_note(f"Locked its dependencies in {folder / dependencies.LOCK_FILE}. Commit that.")
    output = output or Path(f"{manifest.name}-{manifest.version}{PACKAGE_SUFFIX}")
    is_ignored = asyncio.run(ignored_in_a_package(folder, Home.locate()))
    packed, contents = package.pack(folder, output, signing, is_ignored, allow_secret)
    for line in contents.left_out():
        print_note(line)
    if packed.signer and (others := read_maintainers(folder)) and packed.signer not in others:
        print_note(
            "Warning: you are not among its maintainers, so you cannot sign again once one of "
            f"them has. `ooo plugin maintainer add {folder}` adds you."
        )
    if packed.signer is None:
        print_note("Warning: no marketplace takes it unsigned. --key or --sigstore signs it.")
    sizes = {
        name: at.st_size for name, at in sorted(contents.entries) if not stat.S_ISDIR(at.st_mode)
    }
    _report_package(packed, output, f"✓ Wrote {output}:", as_json, sizes)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@signer_options
@json_option
def verify(
    file: Path, key: Path | None, identity: str | None, issuer: str | None, as_json: bool
) -> None:
    """Check a package's signature and files, and say who signed it. Needs no network."""
    import tempfile

    from ...plugins.packaging.package import unpack
    from ...plugins.revocations import revocation

    expected = given_signer(key, identity, issuer)
    with tempfile.TemporaryDirectory() as scratch:
        found = unpack(file, Path(scratch, "files"), sigstore_trust())
    if found.signer is None:
        raise Refused(f"{file} is unsigned, so nothing shows who made it.")
    if expected and found.signer != expected:
        raise Refused(f"{file} is signed by {found.signer}, and not by {expected}.")
    if revoked := revocation(Home.locate(), found.digest, found.signer):
        raise revoked.refusal()
    _report_package(found, file, f"✓ {file} holds", as_json)


def _report_package(
    package: "Package",
    path: Path,
    opening: str,
    as_json: bool,
    sizes: Mapping[str, int] | None = None,
) -> None:
    from ...plugins.manage.publishers import described, name_of, read_publishers

    manifest, signer, known = package.manifest, package.signer, read_publishers(Home.locate())
    data = {
        "name": manifest.name,
        "version": manifest.version,
        "path": str(path),
        "digest": package.digest,
        "signer": signer and signer.to_json(),
        "known_as": name_of(signer, known),
    }
    lines = [f"{size:>13,}  {one_line(name)}" for name, size in (sizes or {}).items()]
    lines.append(f"{opening} {manifest.name} {manifest.version}, {described(signer, known)}")
    report(data | ({"files": list(sizes)} if sizes else {}), "\n".join(lines), as_json)


def _signing(key: Path | None, sigstore: bool) -> "Signing | None":
    from ...kernel.keys import load_private
    from ...plugins.packaging.package import with_key

    if not sigstore:
        return with_key(load_private(key, _passphrase)) if key else None
    from ...plugins.packaging import keyless

    token, trust = os.environ.get("SIGSTORE_ID_TOKEN"), sigstore_trust()
    return lambda message: keyless.sign(message, trust, token, may_log_in=os.isatty(0))


def sigstore_trust() -> str | None:
    from ...kernel.config import load_configuration

    return load_configuration(Home.locate()).settings.sigstore_trust


def _passphrase(is_new: bool = False) -> str:
    from ...kernel.keys import PASSPHRASE

    if (given := os.environ.get(PASSPHRASE, "")) or not os.isatty(0):
        return given
    return click.prompt("Passphrase", hide_input=True, confirmation_prompt=is_new, err=True)


COMMANDS = (new, keygen, validate, schema, pack, verify)
