"""`ooo NAMESPACE COMMAND ...` for an installed plugin, whose words are passed on untouched."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ...kernel.errors import EXIT_BAD_INPUT, Refused
from ...kernel.home import Home
from ...kernel.text import one_line
from ...plugins.installed import entries_at, installed_manifest
from ...plugins.lock import LockEntry
from ...plugins.manifest import Command, Manifest
from ...plugins.stored import Unreadable
from ..output import print_note, print_result, table

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_HELP = (["--help"], ["-h"])


class PluginCommand(click.Command):
    def __init__(self, home: Home, entry: LockEntry) -> None:
        super().__init__(entry.namespace, add_help_option=False)
        self._manifest = installed_manifest(home, entry)
        self._namespace = entry.namespace

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.args = args
        return args

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        commands = self._manifest.commands if self._manifest else ()
        if not ctx.args:
            return completions((each.name for each in commands), incomplete)
        options = (
            option for each in commands if each.name == ctx.args[0] for option in each.options
        )
        return completions((option.flag for option in options), incomplete)

    def invoke(self, ctx: click.Context) -> None:
        manifest, words = self._manifest, ctx.args
        if manifest is None:
            # The firewall refuses it, and records that.
            ctx.exit(_call(self._namespace, "", []))
        if words in _HELP:
            print_result(_plugin_help(manifest))
            return
        if (default := manifest.default_command) and not (words and manifest.command(words[0])):
            words = [default.name, *words]
        if not words:
            print_note(_plugin_help(manifest))
            ctx.exit(EXIT_BAD_INPUT)
        # An older manifest declares no options, so `--help` goes to the plugin itself.
        command = manifest.command(words[0])
        if command and words[1:] in _HELP and manifest.runs_in_workspace:
            print_result(_command_help(command))
            return
        if command and command.role == "check":
            ctx.exit(_check([self._namespace, *words]))
        ctx.exit(_call(self._namespace, words[0], words[1:]))


def completions(words: Iterable[str], incomplete: str) -> list["CompletionItem"]:
    from click.shell_completion import CompletionItem

    return [CompletionItem(word) for word in words if word.startswith(incomplete)]


def plugin_summaries(home: Home) -> list[tuple[str, str]]:
    """For `ooo --help`, which must work whatever state the plugins are in."""
    try:
        entries = entries_at(home, Path()).values()
    except (Unreadable, OSError):
        return []
    manifests = {entry.namespace: installed_manifest(home, entry) for entry in entries}
    return [
        (namespace, one_line(each.description or each.commands[0].summary, 60) if each else "")
        for namespace, each in sorted(manifests.items())
    ]


def _call(namespace: str, command: str, argv: list[str]) -> int:
    from ...firewall.call import Call
    from ...firewall.invoke import invoke
    from ..session import with_caller

    call = Call(namespace, command, argv=argv)
    return with_caller(lambda caller: invoke(call, caller)).exit_code


def _check(words: list[str]) -> int:
    from ...firewall.invoke import ProgramContext
    from ...firewall.roles.by_hand import check_by_hand
    from ...kernel.replies import NoReply
    from ..session import with_caller

    try:
        result = with_caller(lambda caller: check_by_hand(ProgramContext.of(caller), words))
    except NoReply as error:
        raise Refused(error.message, error.hint) from None  # There is no run to pause.
    print_result(result.text)
    return result.exit_code


def _plugin_help(manifest: Manifest) -> str:
    sections = [
        f"Usage: ooo {manifest.namespace} COMMAND [ARGS]...",
        _indented([(manifest.description,)]) if manifest.description else "",
        "Commands:\n" + _indented([(each.name, each.summary) for each in manifest.commands]),
        f"This is a plugin. `ooo plugin inspect {manifest.name}` shows what it may do.",
    ]
    return "\n\n".join(filter(None, sections))


def _command_help(command: Command) -> str:
    arguments = [(each.name.upper(), each.description) for each in command.arguments]
    options = [
        (
            (f"-{each.short}, " if each.short else "")
            + each.flag
            + ("" if each.type == "boolean" else f" {each.type.upper()}"),
            each.description + ("" if each.default is None else f" [default: {each.default}]"),
        )
        for each in command.options
    ]
    sections = [
        f"Usage: {one_line(command.usage)}",
        *(_indented([(text,)]) for text in (command.summary, command.description) if text),
        "Arguments:\n" + _indented(arguments) if arguments else "",
        "Options:\n" + _indented(options) if options else "",
    ]
    return "\n\n".join(filter(None, sections))


def _indented(rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"  {line}" for line in table(rows).split("\n"))
