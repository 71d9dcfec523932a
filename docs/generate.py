"""Writes the reference pages from the commands and settings themselves. `--check` only compares."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from ouroboros.kernel.settings import SETTINGS, Settings
from ouroboros.shell.cli.root import root
from ouroboros.shell.mcp.catalog import first_party_tools

NOTICE = "<!-- From here on, `make docs` writes this page. -->\n"


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def commands(group: click.Group, path: str) -> Iterator[str]:
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        elif command and not command.hidden:
            is_default = getattr(group, "default", None) is command
            yield from described(command, f"{path} [{name}]" if is_default else f"{path} {name}")


def described(command: click.Command, path: str) -> Iterator[str]:
    context = click.Context(command)
    heading = " ".join([path, *command.collect_usage_pieces(context)[1:]])
    paragraphs = (command.help or "").replace("\b", "").split("\n\n")
    yield f"\n## `{heading}`\n\n" + "\n\n".join(" ".join(each.split()) for each in paragraphs)
    options = (each for each in command.params if isinstance(each, click.Option))
    if records := [
        each for each in (option.get_help_record(context) for option in options) if each
    ]:
        yield "\n| Option | |\n|---|---|"
        yield from (f"| `{cell(flags)}` | {cell(words)} |" for flags, words in records)


def tools() -> Iterator[str]:
    yield "\n| Tool | Command | Arguments |\n|---|---|---|"
    for tool in first_party_tools().values():
        command = tool.routes[-1].command
        arguments = ", ".join(f"`{name}`" for name in tool.arguments)
        yield f"| `{tool.name}` | `{command.namespace} {command.name}` | {arguments} |"


def settings() -> Iterator[str]:
    yield "\n| Key | Variable | Default | |\n|---|---|---|---|"
    for name, setting in SETTINGS.items():
        default = getattr(Settings(), name)
        shown = "" if default is None else str(default).lower()
        variables = ", ".join(f"`{each}`" for each in setting.variables)
        yield f"| `{setting.key}` | {variables} | {shown} | {cell(setting.summary)} |"


def main() -> None:
    pages = {"commands": commands(root, "ooo"), "hosts": tools(), "settings": settings()}
    for name, lines in pages.items():
        path = Path(__file__).with_name(f"{name}.md")
        before = path.read_text(encoding="utf-8")
        after = before.partition(NOTICE)[0] + NOTICE + "\n".join(lines) + "\n"
        if "--check" not in sys.argv:
            path.write_text(after, encoding="utf-8")
        elif after != before:
            sys.exit(f"{path} is out of date. Run `make docs`.")


main()
