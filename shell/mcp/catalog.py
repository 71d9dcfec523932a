"""Derives the MCP tools from manifests, without importing the MCP SDK or any program."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...firewall.first_party import first_party_programs
from ...kernel.home import Home
from ...kernel.settings import Value
from ...kernel.text import one_line
from ...plugins.grants import READ_WORKSPACE, Grant, for_command
from ...plugins.installed import Plugin, entries_at, load_plugin
from ...plugins.manifest import NO_WAIT, Command, Parameter
from ...plugins.stored import Unreadable
from ...plugins.trust import disabled_programs

if TYPE_CHECKING:
    from pydantic import JsonValue

PREFIX = "ouroboros_"
MORE_WORDS = "args"
"""The argument of every plugin tool that carries what its manifest does not declare."""

# An argument may lead to one of these instead of to a parameter of its command.
FOLDER = Parameter("$CWD", "path", "The project folder, as an absolute path.")
KEY = Parameter("$KEY", "string", "Calls with the same key share one job.")
LABEL = Parameter("$LABEL", "string", "Repeated in the result.")
WORDS = Parameter("$WORDS", "string", "More words for its command line.", repeatable=True)

_LONGEST_PLUGIN_TEXT = 300


@dataclass(frozen=True)
class Argument:
    target: Parameter
    description: str
    conversion: str | None = None
    enum: tuple[str, ...] = ()
    default: Value = None
    values: Mapping[str, Value] = field(default_factory=dict[str, Value])
    """For each word of `enum`, what the command gets instead."""

    @property
    def takes_list(self) -> bool:
        return self.target.repeatable and self.conversion != "one"


@dataclass(frozen=True)
class Route:
    """The way from a tool to one command. rfcs/manifest.md explains the fields."""

    command: Command
    arguments: Mapping[str, Argument]
    when: Mapping[str, Sequence[str] | bool] = field(
        default_factory=dict[str, Sequence[str] | bool]
    )
    required: tuple[str, ...] = ()
    fixed: Mapping[str, Value] = field(default_factory=dict[str, Value])
    result: Mapping[str, "JsonValue"] = field(default_factory=dict[str, "JsonValue"])
    items: str = "items"


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    routes: tuple[Route, ...]
    """The first whose `when` holds is taken."""
    read_only: bool
    destructive: bool
    starts_job: bool = False
    """It returns a job's handle without waiting."""
    variant_of: str | None = None
    plugin: str | None = None

    @property
    def arguments(self) -> dict[str, Argument]:
        found: dict[str, Argument] = {}
        for route in reversed(self.routes):
            found |= {name: each for name, each in route.arguments.items() if name not in found}
        # Some arguments, such as `action`, do nothing but choose the route.
        for name in sorted({name for route in self.routes for name in route.when} - found.keys()):
            choices = (route.when.get(name, False) for route in self.routes)
            enum = tuple(word for words in choices if not isinstance(words, bool) for word in words)
            found[name] = Argument(Parameter(name, "string"), "", enum=enum)
        return found


def is_detachable(command: Command) -> bool:
    return NO_WAIT in command.options


def offered_tools(home: Home, folder: Path) -> dict[str, Tool]:
    disabled = disabled_programs(home)
    ours = first_party_tools().values()
    enabled = (tool for tool in ours if tool.routes[0].command.namespace not in disabled)
    return {tool.name: tool for tool in enabled} | plugin_tools(trusted_plugins(home, folder))


def first_party_tools() -> dict[str, Tool]:
    sections: dict[str, list[tuple[Command, Mapping[str, Any]]]] = defaultdict(list)
    for manifest in first_party_programs().values():
        for command in manifest.commands:
            for section in command.mcp:
                for name in filter(None, (section.get("tool"), section.get("start"))):
                    sections[name].append((command, section))
    return {PREFIX + name: _first_party_tool(name, sections[name]) for name in sorted(sections)}


def _first_party_tool(name: str, sections: list[tuple[Command, Mapping[str, Any]]]) -> Tool:
    sections = sorted(sections, key=lambda pair: "when" not in pair[1])
    command, main = sections[-1]
    variant_of = PREFIX + main["tool"] if main.get("tool", name) != name else None
    description = main.get("description", command.summary)
    if variant_of:
        description = (
            f"{variant_of}, with the same arguments, as a job. Returns its job_id at once."
        )
    return Tool(
        PREFIX + name,
        description,
        tuple(_route(command, section) for command, section in sections),
        # Hosts run read-only tools without asking. A detachable command runs checks or spends
        # money, so it is not marked read-only.
        read_only=all(each.risk == "read_only" and not is_detachable(each) for each, _ in sections),
        destructive=any(
            section.get("destructive", each.risk == "destructive") for each, section in sections
        ),
        starts_job=main.get("start") == name,
        variant_of=variant_of,
    )


def _route(command: Command, section: Mapping[str, Any]) -> Route:
    parameters = (*command.arguments, *command.options, FOLDER, KEY, LABEL)
    targets = {each.name: each for each in parameters}

    def argument(entry: str | Mapping[str, Any]) -> Argument:
        mapping: Mapping[str, Any] = {"to": entry} if isinstance(entry, str) else entry
        target = targets[mapping["to"]]
        description = mapping.get("description", target.description)
        values = mapping.get("values", {})
        enum = tuple(mapping.get("enum", values))
        return Argument(
            target, description, mapping.get("as"), enum, mapping.get("default"), values
        )

    return Route(
        command,
        {name: argument(entry) for name, entry in section.get("arguments", {}).items()},
        section.get("when", {}),
        tuple(section.get("required", ())),
        {targets[name].keyword: value for name, value in section.get("fixed", {}).items()},
        section.get("result", {}),
        section.get("items", "items"),
    )


def trusted_plugins(home: Home, folder: Path | None) -> list[Plugin]:
    """Empty if the lock is damaged, so our own tools stay. `ooo plugin list` reports that."""
    try:
        entries = entries_at(home, folder)
        plugins = [load_plugin(home, entries[name]) for name in sorted(entries)]
    except (Unreadable, OSError):
        return []
    return [plugin for plugin in plugins if plugin.state == "trusted"]


def plugin_tools(plugins: Sequence[Plugin]) -> dict[str, Tool]:
    """If two commands would get the same tool name, neither is offered."""
    tools = [tool for plugin in plugins for tool in _tools_of(plugin)]
    uses = Counter(tool.name for tool in tools)
    return {tool.name: tool for tool in tools if uses[tool.name] == 1}


def plugin_tool_name(namespace: str, command: str) -> str:
    return f"plugin_{namespace}_{command}".replace("-", "_")


def _tools_of(plugin: Plugin) -> Iterator[Tool]:
    commands = plugin.manifest.commands if plugin.manifest else ()
    for command in (each for each in commands if each.role is None):
        parameters = (*command.arguments, *command.options)
        arguments = {
            each.keyword: Argument(each, one_line(each.description, _LONGEST_PLUGIN_TEXT))
            for each in parameters
        }
        arguments.setdefault(MORE_WORDS, Argument(WORDS, WORDS.description))
        summary = one_line(command.summary, _LONGEST_PLUGIN_TEXT)
        yield Tool(
            plugin_tool_name(command.namespace, command.name),
            f"A command of the plugin {plugin.entry.name}. Its author says: {summary}",
            (Route(command, arguments),),
            read_only=command.risk == "read_only"
            and _only_reads(for_command(plugin.grant, command)),
            destructive=command.risk == "destructive",
            plugin=plugin.entry.name,
        )


def _only_reads(grant: Grant) -> bool:
    """Goes by what the sandbox enforces, because the author's `risk` is only a claim."""
    reach = grant.reach
    acts = any(not each.endswith(":read") for each in grant.capabilities if "skills:" not in each)
    beyond = grant.scopes.keys() - {READ_WORKSPACE} or reach.write or reach.hosts
    return grant.sandboxed and not beyond and not acts
