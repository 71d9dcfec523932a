"""The commands of `ooo plugin` that change a project's pins."""

from pathlib import Path

import click

from ...kernel.extensions import PINS_FILE
from ...kernel.home import Home
from ..output import json_option, report
from . import plugin_views as views


@click.command()
@click.argument("name")
@json_option
def pin(name: str, as_json: bool) -> None:
    """Pin the installed version in this project's .ouroboros/plugins.lock."""
    from ...plugins.manage.pinning import pin_plugin, project_to_pin_in
    from ..session import with_caller

    project = project_to_pin_in(Home.locate(), Path())
    plugin = with_caller(lambda caller: pin_plugin(name, project, caller))
    text = (
        f"✓ Pinned {plugin.entry.name} {plugin.entry.version} in {project / PINS_FILE}\n"
        "Commit that file. Teammates then run: ooo plugin sync"
    )
    report(views.plugin_details(plugin), text, as_json)


@click.command()
@click.argument("name")
@json_option
def unpin(name: str, as_json: bool) -> None:
    """Take a plugin out of this project's pins. Your own version, if any, runs here again."""
    from ...plugins.manage.pinning import project_to_pin_in, unpin_plugin
    from ..session import with_caller

    project = project_to_pin_in(Home.locate(), Path())
    entry = with_caller(lambda caller: unpin_plugin(name, project, caller))
    data = {"name": entry.name, "version": entry.version, "project": str(project)}
    report(data, f"✓ {project / PINS_FILE} no longer pins {entry.name}.", as_json)


COMMANDS = (pin, unpin)
