"""The `ooo` command: finds what the first word names, and reports errors."""

import importlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ... import __version__
from ...firewall.first_party import first_party_program, first_party_programs
from ...kernel.errors import EXIT_NOT_PASSED, WITHIN_A_RUN, BadInput, Refused, explained
from ...kernel.extensions import Extensions, offering
from ...kernel.home import Home
from ...kernel.text import did_you_mean, one_line
from ...plugins.installed import entries_at, find_entry, refuse_if_unsynced
from ..output import print_error, print_traceback, showable
from .plugin_dispatch import PluginCommand, completions, plugin_summaries

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Commands of the shell itself: those that change trust or settings, which no other door offers.
# Each module is imported when it is needed, and has a click command of the same name.
_OWN_COMMANDS = {
    "audit": ".audit_commands",
    "marketplace": ".marketplace_commands",
    "plugin": ".plugin_commands",
    "completion": ".completion",
    "config": ".config_commands",
    "dispatch": "..router.commands",
    "doctor": ".doctor",
    "hook": "..hosts.hooks",
    "mcp": "..mcp.commands",
    "setup": "..hosts.commands",
    "store": ".store_commands",
}
_ALIASES = {"init": "interview"}


class GlobalFlags:
    debug = False


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*first_party_programs(), *_OWN_COMMANDS])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _OWN_COMMANDS:
            return getattr(importlib.import_module(_OWN_COMMANDS[cmd_name], __package__), cmd_name)
        if manifest := first_party_program(_ALIASES.get(cmd_name, cmd_name)):
            from .program_commands import program_group

            return program_group(manifest)
        home = Home.locate()
        _refuse_within_a_run(home)
        entry = find_entry(home, cmd_name, Path())
        return PluginCommand(home, entry) if entry else None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            # Click prints these itself, and they quote what was typed, which may be a secret.
            if (shown := showable(error.format_message())) != error.format_message():
                raise click.UsageError(shown, error.ctx) from None
            raise

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_commands(ctx, formatter)
        if plugins := plugin_summaries(Home.locate()):
            with formatter.section("Plugins"):
                formatter.write_dl(plugins)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        namespaces = (namespace for namespace, _ in plugin_summaries(Home.locate()))
        return [*super().shell_complete(ctx, incomplete), *completions(namespaces, incomplete)]

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        command = self.get_command(ctx, args[0])
        if command is None and not ctx.resilient_parsing:
            refuse_if_unsynced(Home.locate(), args[0], Path())
            entries = entries_at(Home.locate(), Path()).values()
            plugins = [word for entry in entries for word in (entry.namespace, entry.name)]
            nearest = did_you_mean(args[0], [*self.list_commands(ctx), *plugins])
            hint = f"{nearest} `ooo --help` lists the commands."
            raise BadInput(f"There is no command or plugin `{one_line(args[0])}`.", hint.strip())
        return args[0], command, args[1:]


def _refuse_within_a_run(home: Home) -> None:
    """There, our home is the folder's parent, or the sandbox hides it."""
    try:
        os.close(os.open(home.path, os.O_RDONLY))
        is_within = Path.cwd().is_relative_to(home.runs)
    except OSError as error:
        is_within = isinstance(error, PermissionError) and os.access(home.path, os.R_OK)
    if is_within:
        raise Refused(WITHIN_A_RUN, "As a check, write `ooo NAMESPACE COMMAND` and nothing else.")


@click.group(cls=_Root, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, "-V", "--version", prog_name="ouroboros")
@click.option("--debug", is_flag=True, help="Show the traceback of an error.")
@click.option("-y", "--yes", is_flag=True, help="Confirm the command that follows.")
def root(debug: bool, yes: bool) -> None:
    """Hand work to a coding agent, and get back a result that was checked.

    \b
    ooo auto "a command-line todo list in Python"
    ooo run seed.yaml
    """
    click.get_current_context().ensure_object(GlobalFlags).debug = debug


def _installed_plugins() -> Extensions:
    """For the commands that only name a runtime or a model, such as `config` and `doctor`."""
    from ...firewall.roles.extensions import PluginExtensions

    return PluginExtensions(Home.locate(), Path(), None)


def run() -> None:
    flags = GlobalFlags()
    try:
        with offering(_installed_plugins):
            root(obj=flags)
    except Exception as error:
        if flags.debug or os.environ.get("OUROBOROS_DEBUG"):
            print_traceback(error)
            sys.exit(EXIT_NOT_PASSED)
        known = explained(error)
        print_error(known)
        sys.exit(known.exit_code)
