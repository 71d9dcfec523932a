"""Makes a private, checked copy of a plugin: what the user consents to is what is installed."""

import tempfile
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...kernel.errors import BadInput, Refused
from ...kernel.home import Home
from ...kernel.text import did_you_mean, listed, one_line
from .. import stored
from ..digest import checksum, tree_digest
from ..lock import LockEntry
from ..manifest import MANIFEST_FILE
from ..marketplace.offers import check_package
from ..packaging.contents import IsIgnored, copy_tree
from ..packaging.fetching import ProgressBar
from ..packaging.ignoring import ignored_in_a_package, ignored_in_an_install
from ..packaging.package import ENVELOPE_FILE, Package, verified
from ..policy import read_policy
from ..signer import BUILTIN, THIS_RELEASE
from ..validation import load_plugin_manifest
from .placement import Staged, scratch_folder
from .sources import Source, fetch


@dataclass(frozen=True)
class OpenedSource:
    """The plugins that one source holds."""

    source: Source
    scratch: Path
    folders: dict[str, Path]
    """By name."""
    skipped: list[str] = field(default_factory=list[str])
    """Why each folder under `plugins/` that is not among them was left out."""
    package: Package | None = None
    ignored: dict[str, IsIgnored] = field(default_factory=dict[str, IsIgnored])
    """By name, for a plugin in a folder of the user's."""

    def stage(self, name: str) -> Staged:
        if name not in self.folders:
            raise BadInput(
                f"{self.source} has no plugin `{one_line(name, 80)}`.",
                did_you_mean(name, self.folders) or f"It has {listed(self.folders, 30)}.",
            )
        folder, source = self.folders[name], self.source
        if self.package:
            return Staged(folder, self.package.manifest, _entry(self.package, folder, source))
        copy = Path(tempfile.mkdtemp(dir=self.scratch), "tree")
        contents = copy_tree(folder, copy, self.ignored.get(name))
        signer = THIS_RELEASE if source.kind == BUILTIN else None
        package = Package(load_plugin_manifest(copy, str(source)), tree_digest(copy), signer)
        if source.is_folder:
            source = replace(source, location=str(folder))
        return Staged(copy, package.manifest, _entry(package, copy, source), contents.left_out())


@asynccontextmanager
async def open_source(
    source: Source, home: Home, sigstore_trust: str | None, bar: ProgressBar
) -> AsyncGenerator[OpenedSource]:
    """Fetch a source and verify its signature. Leaving the block deletes what was staged."""
    with scratch_folder(home) as scratch:
        source, folder = await fetch(source, scratch, home, bar)
        if source.offer or (not source.is_folder and (folder / ENVELOPE_FILE).is_file()):
            yield _opened_package(source, folder, scratch, read_policy().trust_for(sigstore_trust))
            return
        if source.is_folder:
            _check_apart_from_state(source, home)
        folders, skipped = _plugins_in(folder, str(source))
        # Teammates have only what git tracks, and a pin's digest must come out the same for them.
        rule = ignored_in_a_package if source.project else ignored_in_an_install
        ours = folders.items() if source.kind == "local" else ()
        ignored = {name: await rule(path, home) for name, path in ours}
        yield OpenedSource(source, scratch, folders, skipped, ignored=ignored)


def _opened_package(source: Source, folder: Path, scratch: Path, trust: str | None) -> OpenedSource:
    if not (folder / ENVELOPE_FILE).is_file():
        raise Refused(f"{source} is no signed package.", "Tell the marketplace's operator.")
    tree, package = verified(folder, trust, str(source), refresh=True)
    if source.offer:
        check_package(source.offer, package)
    return OpenedSource(source, scratch, {package.manifest.name: tree}, package=package)


def _check_apart_from_state(source: Source, home: Home) -> None:
    folder = Path(source.location)
    # An editable plugin reads its folder where it is.
    is_inside = source.kind == "editable" and folder.is_relative_to(home.path)
    if is_inside or home.path.is_relative_to(folder):
        raise BadInput(f"{source} overlaps {home.path}.", "Give the plugin a folder of its own.")


def _plugins_in(root: Path, shown: str) -> tuple[dict[str, Path], list[str]]:
    """One at the root, or else one in each `plugins/*/`."""
    # A stranger's link could name a folder of this machine.
    inner = [
        path.parent
        for path in sorted(root.glob(f"plugins/*/{MANIFEST_FILE}"))
        if not (path.parent.is_symlink() or path.parent.parent.is_symlink())
    ]
    if (root / MANIFEST_FILE).exists() or not inner:
        return {load_plugin_manifest(root, shown).name: root}, []
    folders: dict[str, Path] = {}
    skipped: list[str] = []
    for folder in inner:
        try:
            name = load_plugin_manifest(folder, f"{shown}/plugins/{one_line(folder.name)}").name
        except BadInput as error:
            skipped.append(error.message)
            continue
        if folders.setdefault(name, folder) != folder:
            raise BadInput(f"{shown} has two plugins named `{name}`.")
    if not folders:
        raise BadInput("\n".join([f"{shown} has no valid plugin.", *skipped[:5]]))
    return folders, skipped


def _entry(package: Package, folder: Path, source: Source) -> LockEntry:
    manifest = package.manifest
    return LockEntry(
        name=manifest.name,
        namespace=manifest.namespace,
        version=manifest.version,
        source_kind=source.kind,
        source_type=manifest.source_type,
        source_identity=source.identity,
        manifest_checksum=checksum((folder / MANIFEST_FILE).read_bytes()),
        artifact_digest=package.digest,
        installed_at=stored.now(),
        git_ref=source.ref,
        git_sha=source.commit,
        marketplace=source.offer.marketplace if source.offer else "",
        marketplace_root=source.marketplace_root,
        pinned=source.pinned,
        signer=package.signer,
        project=source.project,
        guards=bool(manifest.in_role("check") or manifest.in_role("veto")),
    )
