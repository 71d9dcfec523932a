"""Finds the skills: ours, and those of plugins that were granted `skills:install`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...kernel.documents import read_text
from ...kernel.errors import BadInput
from ...kernel.home import Home
from ...plugins.manifest import SKILLS
from ...plugins.reserved_names import RESERVED_NAMES
from ..mcp.catalog import Tool, first_party_tools, plugin_tools, trusted_plugins
from .routing import by_identifier
from .skill import Skill, parse_skill

SKILL_FILE = "SKILL.md"
_FOLDER = Path(__file__).parent.parent.parent / "skills"


def our_skills() -> list[Skill]:
    tools = first_party_tools()
    return [_load(path.parent, tools) for path in sorted(_FOLDER.glob(f"*/{SKILL_FILE}"))]


def all_skills(home: Home, folder: Path | None) -> list[Skill]:
    """A plugin's skill is left out if its folder has a name that is already taken."""
    skills, plugins = our_skills(), trusted_plugins(home, folder)
    taken = {*by_identifier(skills), *RESERVED_NAMES}
    tools = plugin_tools(plugins)
    for plugin in (each for each in plugins if SKILLS in each.grant.capabilities):
        name = plugin.entry.name
        own = {key: tool for key, tool in tools.items() if tool.plugin == name}
        for path in plugin.manifest.skills if plugin.manifest else ():
            skill = _load(plugin.folder / path, own)
            if skill.folder not in taken:
                aliases = tuple(each for each in skill.aliases if each not in taken)
                kept = skill.folder if skill.name in taken else skill.name
                skills.append(replace(skill, name=kept, aliases=aliases, plugin=name))
                taken.add(skill.folder)
    return skills


def _load(folder: Path, tools: Mapping[str, Tool]) -> Skill:
    """`tools` are the only ones that this skill may call."""
    try:
        skill = parse_skill(folder.name, read_text(folder / SKILL_FILE))
    except BadInput as error:
        return Skill(folder.name, problem=error.message.removesuffix("."))
    if skill.tool is None:
        return skill
    if skill.tool not in tools:
        return replace(skill, problem=f"`{skill.tool}` is not one of its own tools")
    tool = tools[skill.tool]
    return replace(
        skill,
        switches=frozenset(k for k, v in tool.arguments.items() if v.target.type == "boolean"),
        terminal_options=tuple(each for route in tool.routes for each in route.command.options),
    )
