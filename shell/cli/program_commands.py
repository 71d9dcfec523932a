"""Builds a first-party program's click commands from its manifest, without importing it."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from ...plugins.manifest import Command, Manifest, Parameter
from ..output import json_option, print_json, print_result

if TYPE_CHECKING:
    from ...firewall.call import Call, Caller
    from ...kernel.context import Result

# Each of these options takes an id. Given without one, it means this project's latest.
_LATEST_IF_BARE = ("resume", "run", "from-run")


class _ProgramGroup(click.Group):
    """A namespace in which the default command's name may be left out."""

    default: click.Command | None = None

    def make_context(
        self,
        info_name: str | None,
        args: list[str],
        parent: click.Context | None = None,
        **extra: Any,
    ) -> click.Context:
        offers_commands = extra.get("resilient_parsing") and not args and len(self.commands) > 1
        if self.default and not offers_commands and not (args and args[0] in self.commands):
            return self.default.make_context(info_name, args, parent, **extra)
        return super().make_context(info_name, args, parent, **extra)


def program_group(manifest: Manifest) -> click.Group:
    group = _ProgramGroup(manifest.namespace, help=manifest.description)
    for command in manifest.commands:
        group.add_command(_click_command(command))
    if default := manifest.default_command:
        group.default = group.commands[default.name]
        others = [f"{each.usage}: {each.summary}" for each in manifest.commands if each != default]
        group.default.epilog = "\n\n".join(others)
    return group


def _click_command(command: Command) -> click.Command:
    @json_option
    def callback(as_json: bool, **arguments: Any) -> None:
        from ...firewall.call import Call
        from ..session import with_caller

        call = Call(command.namespace, command.name, arguments)
        result = with_caller(lambda caller: _followed(call, caller, as_json))
        if as_json:
            print_json(result.data)
        elif result.form == "text":
            print_result(result.text)
        elif not result.updates:
            from ..paging import print_view

            print_view(result)
        click.get_current_context().exit(result.exit_code)

    arguments = [f"{each.name.upper()}: {each.description}" for each in command.arguments]
    return click.command(
        command.name,
        help="\n\n".join(filter(None, [command.summary, command.description, *arguments])),
        params=[*map(_argument, command.arguments), *map(_option, command.options)],
    )(callback)


async def _followed(call: "Call", caller: "Caller", as_json: bool) -> "Result":
    """The text of a result with updates is printed here, as it comes."""
    from ...firewall.invoke import invoke

    result = last = await invoke(call, caller)
    if not result.updates:
        return result
    from ..paging import print_view

    if not as_json:
        print_view(result, may_page=False)
    async for last in result.updates:
        if not as_json:
            print_view(last, may_page=False)
    return replace(result, data=last.data)


def _argument(parameter: Parameter) -> click.Argument:
    return click.Argument(
        [parameter.keyword],
        type=_click_type(parameter),
        required=parameter.required,
        nargs=-1 if parameter.repeatable else 1,
    )


def _option(parameter: Parameter) -> click.Option:
    names = [parameter.flag, parameter.keyword]
    if parameter.short:
        names.insert(0, f"-{parameter.short}")
    if parameter.type == "boolean":
        return click.Option(names, is_flag=True, help=parameter.description)
    if parameter.name in _LATEST_IF_BARE:
        help = parameter.description
        return click.Option(names, is_flag=False, flag_value="latest", metavar="[ID]", help=help)
    return click.Option(
        names,
        type=_click_type(parameter),
        default=parameter.default,
        show_default=True,
        multiple=parameter.repeatable,
        metavar="N" if parameter.type in ("integer", "number") else None,
        help=parameter.description,
    )


def _click_type(parameter: Parameter) -> Any:
    types = {
        "integer": click.IntRange(parameter.minimum, parameter.maximum),
        "number": click.FloatRange(parameter.minimum, parameter.maximum),
        "path": click.Path(readable=False),
    }
    return types.get(parameter.type, click.STRING)
