"""The commands of `ooo plugin` that fetch plugins."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from ...kernel.errors import EXIT_NOT_PASSED, BadInput, OuroborosError, explained
from ...kernel.extensions import PINS_FILE
from ...kernel.home import Home
from ...plugins.installed import (
    Plugin,
    find_entry,
    load_plugin,
)
from ...plugins.lock import LockEntry, lock_path, read_entries
from ...plugins.manage.admission import Allowances
from ...plugins.manifest import Manifest
from ...plugins.pins import pinning_project, read_pins
from ..output import json_option, print_error, print_note, report, table
from . import plugin_views as views
from .project_option import (
    entry_to_update,
    installed_for,
    note_where_pins_win,
    pinned_if_for_project,
    wanted_project,
)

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
    "--allow-unsigned",
    "unsigned",
    is_flag=True,
    help="Take an unsigned archive or repository, or a folder with a signed plugin's name.",
)
_signer_option = click.option(
    "--accept-signer", "signer", metavar="WHO", help="Let this signer replace the pinned one."
)
_project_option = click.option(
    "--project", "for_project", is_flag=True, help="For this project alone, and in its pins."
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
@_project_option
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
    for_project: bool,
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
    if editable and for_project:
        raise BadInput("An editable plugin has no digest to pin. Give --editable or --project.")

    async def work(installer: "Installer") -> list[Plugin]:
        found = await installer.find(source, ref=ref, editable=editable)
        return [
            pinned_if_for_project(each, installer)
            for each in await installer.install_from(found, names)
        ]

    allowed = Allowances(unsigned, downgrade, signer)
    plugins = _with_installer(work, allowed, yes, wanted_project(for_project))
    note_where_pins_win(plugins)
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
    from ...plugins.marketplace.offers import versions
    from ...plugins.packaging.readme import read_readme

    async def look(installer: "Installer") -> tuple[LockEntry, Manifest, str]:
        async with installer.open(await installer.find(source, ref=ref)) as opened:
            staged = opened.stage((await installer.choose(opened, names))[0])
            return staged.entry, staged.manifest, read_readme(staged.folder)

    home = Home.locate()
    if entry := find_entry(home, source, Path()):
        plugin = load_plugin(home, entry)
        manifest, readme = plugin.manifest, read_readme(plugin.folder) if plugin.manifest else ""
        data, lines = views.plugin_details(plugin), [views.describe_plugin(plugin, home)]
    else:
        entry, manifest, readme = _with_installer(look)
        data = entry.to_json() | views.manifest_facts(manifest)
        del data["installed_at"]
        lines = request_lines(manifest, origin(entry, home), Tools())
    offers = versions(home, entry.marketplace, entry.name) if entry.marketplace else []
    usable = [each.version for each in offers if each.revoked is None]
    lines += [f"On offer: {', '.join(usable)}"] if usable else []
    if manifest:
        data |= views.about_facts(manifest, readme)
        lines += views.about_lines(manifest, readme)
    report(data | {"versions": usable}, "\n".join(lines), as_json)


@click.command()
@click.option("--project", "for_project", is_flag=True, help="Of this project's pins.")
@json_option
def outdated(for_project: bool, as_json: bool) -> None:
    """List the plugins whose source now holds something newer."""
    from ...plugins.manage.update import newer_version

    project = wanted_project(for_project)
    entries = _updatable(installed_for(project).values())
    found, failed = _for_each(entries, newer_version, project=project)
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
@_project_option
@_unsigned_option
@_signer_option
@yes_option
@json_option
def update(
    names: tuple[str, ...],
    for_project: bool,
    unsigned: bool,
    signer: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Take newer versions, showing what changed. Without a NAME, of all that are not pinned."""
    from ...plugins.manage.update import update_plugin

    async def work(entry: LockEntry, installer: "Installer") -> Plugin | None:
        plugin = await update_plugin(entry, installer)
        return plugin and pinned_if_for_project(plugin, installer)

    project = wanted_project(for_project)
    unpinned = (each for each in installed_for(project).values() if project or not each.pinned)
    entries = _updatable([entry_to_update(name, project) for name in names] or unpinned)
    allowed = Allowances(unsigned=unsigned, signer=signer)
    updated, failed = _for_each(entries, work, allowed, yes, project)
    note_where_pins_win(updated.values())
    _report_each("Updated to", updated, failed, as_json)


@click.command()
@click.argument("name")
@json_option
def rollback(name: str, as_json: bool) -> None:
    """Go back to the version that a plugin last replaced."""
    from ...plugins.manage.update import roll_back
    from ..session import with_caller

    plugin = with_caller(lambda caller: roll_back(name, caller))
    note_where_pins_win([plugin])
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
    """Install exactly what a plugins.lock names. No grant is copied.

    Without LOCK, it restores your own plugins and installs what this project pins.
    """
    from ...plugins.manage.pinning import drop_unpinned, sync_pin
    from ...plugins.manage.update import sync_plugin
    from ...plugins.stored import is_foreign

    home, allowed = Home.locate(), Allowances(unsigned=unsigned, signer=signer)
    project = pinning_project(home, Path())
    if lock and not (project and lock.resolve() == (project / PINS_FILE).resolve()):
        project = None
    path = lock if lock and not project else lock_path(home)
    if is_foreign(path):
        raise BadInput(f"{path} is not a lock of ours.", "For `ouroboros-ai`'s: ooo plugin import")
    pins = read_pins(project) if project else {}
    done, failed = _for_each(read_entries(path), sync_plugin, allowed, yes)
    if project:
        synced, unsynced = _for_each(pins, sync_pin, allowed, yes, project)
        _with_installer(lambda installer: drop_unpinned(project, installer.caller))
        done, failed = done | synced, failed | unsynced
    _report_each("Installed", done, failed, as_json)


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
    project: Path | None = None,
) -> T:
    from ...plugins.manage.install import Installer
    from ..session import with_caller
    from .download_bar import download_bar

    return with_caller(lambda it: work(Installer(it, allowed, download_bar, project)), yes=yes)


def _for_each(
    items: Mapping[str, T],
    act: Callable[[T, "Installer"], Awaitable[R | None]],
    allowed: Allowances = _NO_EXCEPTIONS,
    yes: bool = False,
    project: Path | None = None,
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

    _with_installer(work, allowed, yes, project)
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
