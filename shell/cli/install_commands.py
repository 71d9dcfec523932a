"""The commands of `ooo plugin` that fetch plugins."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from ...kernel.errors import EXIT_NOT_PASSED, BadInput, OuroborosError, explained
from ...kernel.home import Home
from ...plugins.installed import Plugin, find_entry, load_plugin, require_entry
from ...plugins.lock import LockEntry, lock_path, read_entries, read_lock
from ...plugins.manage.admission import Allowances
from ..output import json_option, print_error, print_note, report, table
from . import plugin_views as views

if TYPE_CHECKING:
    from ...plugins.manage.install import Installer

T = TypeVar("T")
R = TypeVar("R")
_NO_EXCEPTIONS = Allowances()

yes_option = click.option(
    "-y",
    "--yes",
    is_flag=True,
    help="Grant the required scopes that stay within the workspace, the sandbox and listed hosts.",
)
_unsigned_option = click.option(
    "--allow-unsigned", "unsigned", is_flag=True, help="Take an unsigned archive or repository."
)
_signer_option = click.option(
    "--accept-signer", "signer", metavar="WHO", help="Let this signer replace the pinned one."
)
_ref_option = click.option("--ref", default="", help="A git branch, tag or commit.")
_plugin_option = click.option(
    "--plugin", "names", multiple=True, metavar="NAME", help="Which, where SOURCE holds several."
)


@click.command()
@click.argument("source")
@_ref_option
@_plugin_option
@click.option("--from", "catalog", metavar="SOURCE", help="`NAME --from S` is `S --plugin NAME`.")
@click.option("-e", "--editable", is_flag=True, help="Run it from its folder, still sandboxed.")
@_unsigned_option
@click.option("--allow-downgrade", "downgrade", is_flag=True, help="Replace a newer version.")
@_signer_option
@yes_option
@json_option
def install(
    source: str,
    ref: str,
    names: tuple[str, ...],
    catalog: str | None,
    editable: bool,
    unsigned: bool,
    downgrade: bool,
    signer: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Fetch a plugin, show what it asks for, and ask.

    SOURCE is a marketplace's plugin (hello, hello@1.2.0, acme/hello), a folder, an archive, or a
    URL of an archive or a git repository. With neither a terminal nor --yes, it gets no grants.
    """
    if catalog:
        source, names = catalog, (source, *names)

    async def work(installer: "Installer") -> list[Plugin]:
        found = await installer.find(source, ref=ref, editable=editable)
        return await installer.install_from(found, names)

    plugins = _with_installer(work, Allowances(unsigned, downgrade, signer), yes)
    data = [views.plugin_details(each) for each in plugins]
    text = "\n".join(views.describe_change("Installed", each) for each in plugins)
    report(data[0] if len(data) == 1 else data, text, as_json)


@click.command()
@click.argument("source", metavar="NAME")
@_ref_option
@_plugin_option
@json_option
def info(source: str, ref: str, names: tuple[str, ...], as_json: bool) -> None:
    """Show an installed plugin, or what any that `install` takes would ask for."""
    from ...plugins.grants import Tools
    from ...plugins.manage.consent import origin, request_lines
    from ...plugins.manage.placement import Staged
    from ...plugins.marketplace.offers import versions

    async def look(installer: "Installer") -> Staged:
        async with installer.open(await installer.find(source, ref=ref)) as opened:
            return opened.stage((await installer.choose(opened, names))[0])

    home = Home.locate()
    if entry := find_entry(home, source, Path()):
        plugin = load_plugin(home, entry)
        data, text = views.plugin_details(plugin), views.describe_plugin(plugin, home)
    else:
        staged = _with_installer(look)
        entry = staged.entry
        data = entry.to_json() | views.manifest_facts(staged.manifest)
        del data["installed_at"]
        text = "\n".join(request_lines(staged.manifest, origin(entry, home), Tools()))
    offers = versions(home, entry.marketplace, entry.name) if entry.marketplace else []
    usable = [each.version for each in offers if each.revoked is None]
    report(
        data | {"versions": usable},
        text + f"\nOn offer: {', '.join(usable)}" * bool(usable),
        as_json,
    )


@click.command()
@json_option
def outdated(as_json: bool) -> None:
    """List the plugins whose source now holds something newer."""
    from ...plugins.manage.update import newer_version

    entries = _updatable(read_lock(Home.locate()).values())
    found, failed = _for_each(entries, newer_version)
    shown = [entry for name, entry in entries.items() if name in found or name in failed]
    rows = [
        {
            "name": entry.name,
            "version": entry.version,
            "latest": found.get(entry.name),
            "pinned": entry.pinned,
            "error": failed.get(entry.name),
        }
        for entry in shown
    ]
    cells = [
        (
            entry.name,
            entry.version + " (pinned)" * entry.pinned,
            found.get(entry.name, "unknown: could not look"),
        )
        for entry in shown
    ]
    text = table([("NAME", "INSTALLED", "LATEST"), *cells]) if rows else "Nothing newer was found."
    _finish(rows, text, as_json, failed)


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@_unsigned_option
@_signer_option
@yes_option
@json_option
def update(
    names: tuple[str, ...], unsigned: bool, signer: str | None, yes: bool, as_json: bool
) -> None:
    """Take newer versions, showing what changed. Without a NAME, of all that are not pinned."""
    from ...plugins.manage.update import update_plugin

    home = Home.locate()
    unpinned = (entry for entry in read_lock(home).values() if not entry.pinned)
    entries = _updatable([require_entry(home, name, None) for name in names] or unpinned)
    allowed = Allowances(unsigned=unsigned, signer=signer)
    _report_each("Updated to", *_for_each(entries, update_plugin, allowed, yes), as_json)


@click.command()
@click.argument("name")
@json_option
def rollback(name: str, as_json: bool) -> None:
    """Go back to the version that a plugin last replaced."""
    from ...plugins.manage.update import roll_back
    from ..session import with_caller

    plugin = with_caller(lambda caller: roll_back(name, caller))
    report(views.plugin_details(plugin), views.describe_change("Went back to", plugin), as_json)


@click.command()
@click.argument(
    "lock", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@_unsigned_option
@_signer_option
@yes_option
@json_option
def sync(lock: Path | None, unsigned: bool, signer: str | None, yes: bool, as_json: bool) -> None:
    """Install exactly what a plugins.lock names. By default, your own. No grant is copied."""
    from ...plugins.manage.update import sync_plugin
    from ...plugins.stored import is_foreign

    path = lock or lock_path(Home.locate())
    if is_foreign(path):
        raise BadInput(f"{path} is not a lock of ours.", "For `ouroboros-ai`'s: ooo plugin import")
    allowed = Allowances(unsigned=unsigned, signer=signer)
    _report_each("Installed", *_for_each(read_entries(path), sync_plugin, allowed, yes), as_json)


@click.command("import")
@json_option
def import_plugins(as_json: bool) -> None:
    """Take over the plugins that ouroboros-ai installed, without their grants."""
    from ...plugins import stored
    from ...plugins.manage import incumbent
    from ...plugins.manage.update import import_plugin

    home = Home.locate()
    with stored.locked_for_writing(home):
        found = {each.name: each for each in incumbent.read_incumbent_plugins(home)}
        if stored.is_foreign(lock_path(home)):
            print_note(
                f"The lock and grants of `ouroboros-ai` are in {incumbent.move_to_backup(home)}."
            )
    _report_each("Imported", *_for_each(found, import_plugin), as_json)


def _updatable(entries: Iterable[LockEntry]) -> dict[str, LockEntry]:
    return {entry.name: entry for entry in entries if entry.source_kind != "editable"}


def _with_installer(
    work: Callable[["Installer"], Awaitable[T]],
    allowed: Allowances = _NO_EXCEPTIONS,
    yes: bool = False,
) -> T:
    from ...plugins.manage.install import Installer
    from ..session import with_caller
    from .download_bar import download_bar

    return with_caller(lambda it: work(Installer(it, allowed, download_bar)), yes=yes)


def _for_each(
    items: Mapping[str, T],
    act: Callable[[T, "Installer"], Awaitable[R | None]],
    allowed: Allowances = _NO_EXCEPTIONS,
    yes: bool = False,
) -> tuple[dict[str, R], dict[str, str]]:
    """The results and the errors, by name. A failure does not stop the others."""
    results: dict[str, R] = {}
    failed: dict[str, str] = {}

    async def work(installer: "Installer") -> None:
        for name, item in items.items():
            try:
                if (result := await act(item, installer)) is not None:
                    results[name] = result
            except (OuroborosError, OSError) as error:
                known = explained(error)
                failed[name] = known.message
                print_error(OuroborosError(f"{name}: {known.message}", known.hint))

    _with_installer(work, allowed, yes)
    return results, failed


def _report_each(
    verb: str, plugins: Mapping[str, Plugin], failed: Collection[str], as_json: bool
) -> None:
    text = "\n".join(views.describe_change(verb, each) for each in plugins.values())
    data = [views.plugin_details(each) for each in plugins.values()]
    _finish(data, text or "Nothing was changed.", as_json, failed)


def _finish(data: object, text: str, as_json: bool, failed: Collection[str]) -> None:
    report(data, text, as_json)
    if failed:
        click.get_current_context().exit(EXIT_NOT_PASSED)


COMMANDS = (install, info, outdated, update, rollback, sync, import_plugins)
