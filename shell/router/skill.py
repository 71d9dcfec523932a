"""A SKILL.md as a value. No I/O."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from ...kernel.documents import DocumentError, compose, plain
from ...kernel.errors import BadInput
from ...plugins.manifest import Parameter

IDENTIFIER = re.compile(r"[a-z0-9][a-z0-9_-]*")
TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Skill:
    folder: str
    name: str = ""
    description: str = ""
    aliases: tuple[str, ...] = ()
    tool: str | None = None
    """None for a skill that only instructs."""
    arguments: Mapping[str, Any] = field(default_factory=dict[str, Any])
    body: str = ""
    problem: str | None = None
    """Why it cannot be used."""
    switches: frozenset[str] = frozenset()
    """Its tool's boolean arguments. The options that fill them take no value."""
    terminal_options: tuple[Parameter, ...] = ()
    """The options of the command behind its tool."""
    plugin: str | None = None


def parse_skill(folder: str, text: str) -> Skill:
    parts = _FRONT_MATTER.match(text.replace("\r\n", "\n"))
    if parts is None:
        return Skill(folder, problem="it does not begin with front matter between two `---` lines")
    try:
        # The newline stands for the opening `---`, so that line numbers are the file's.
        document = plain(compose("\n" + parts[1], "its front matter"))
    except DocumentError as error:
        return Skill(folder, problem=f"line {error.line}: {error.message.removesuffix('.')}")
    except BadInput as error:
        return Skill(folder, problem=error.message.removesuffix("."))
    if not isinstance(document, dict):
        return Skill(folder, problem="its front matter is not a mapping")
    keys = cast(dict[str, Any], document)
    aliases = keys.get("aliases")
    aliases = cast(list[Any], aliases) if isinstance(aliases, list) else [aliases]
    problem = _problem(folder, keys)
    return Skill(
        folder,
        name=_identifier(keys.get("name")) or folder,
        description=str(keys.get("description") or "").strip(),
        aliases=tuple(filter(None, map(_identifier, aliases))),
        tool=None if problem else keys.get("mcp_tool"),
        arguments={} if problem else keys.get("mcp_args", {}),
        body=parts[2].strip(),
        problem=problem,
    )


def _identifier(value: object) -> str | None:
    word = value.strip().lower() if isinstance(value, str) else ""
    return word if IDENTIFIER.fullmatch(word) else None


def _problem(folder: str, keys: Mapping[str, Any]) -> str | None:
    if not IDENTIFIER.fullmatch(folder):
        return "its folder's name must be lower-case letters, digits, `_` and `-`"
    if "mcp_tool" not in keys and "mcp_args" not in keys:
        return None
    if not isinstance(tool := keys.get("mcp_tool"), str) or not TOOL_NAME.fullmatch(tool):
        return "`mcp_tool` must be a tool's name: letters, digits and `_`"
    if not isinstance(keys.get("mcp_args"), dict):
        return "`mcp_args` must be a mapping; write {} for none"
    return None
