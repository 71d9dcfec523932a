"""Decides what a prompt asks for. Pure: the skills and the folder are handed in."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from ...plugins.manifest import Parameter
from ..mcp.unsupported import ADVICE
from .remainder import read_remainder
from .skill import Skill

BARE_COMMAND = "welcome"

_COMMAND = re.compile(
    r"\s*(?a:ooo[ \t]+|/ouroboros:)((?a:[a-z0-9][a-z0-9_-]*))(?:[ \t]*\r?\n|\s+|\Z)", re.IGNORECASE
)
_TEMPLATE = re.compile(r"\$(1(?![0-9])|[A-Za-z_][A-Za-z0-9_]*)")
_OPTIONAL = re.compile(_TEMPLATE.pattern + r"\?")
_BUILT_IN = {"1", "args", "goal", "CWD"}
# Users of `ouroboros-ai` type these in a chat. Unless refused, they would become part of a goal.
_UNSUPPORTED_OPTIONS = (
    Parameter("complete-product", "boolean"),
    Parameter("efficiency-mode", "string"),
    Parameter("frugality-assurance", "string"),
)
_UNSUPPORTED_NAMES = {option.keyword for option in _UNSUPPORTED_OPTIONS}


@dataclass(frozen=True)
class Resolved:
    skill: Skill
    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class NotHandled:
    """No tool to call. With a `skill`, the agent is to follow that skill's instructions."""

    reason: str
    command: str | None = None
    """The word after `ooo`. None for an ordinary prompt."""
    skill: Skill | None = None


@dataclass(frozen=True)
class InvalidSkill:
    skill: Skill
    reason: str


Routing = Resolved | NotHandled | InvalidSkill


def split_command(prompt: str) -> tuple[str, str] | None:
    """The identifier, in lower case, and the remainder. None for an ordinary prompt."""
    if prompt.strip().lower() == "ooo":
        return BARE_COMMAND, ""
    found = _COMMAND.match(prompt)
    return (found[1].lower(), prompt[found.end() :]) if found else None


def by_identifier(skills: Sequence[Skill]) -> dict[str, Skill]:
    """Our skills win over plugins'. Within each group, a folder's name wins over an alias."""
    found: dict[str, Skill] = {}
    for group in ([s for s in skills if not s.plugin], [s for s in skills if s.plugin]):
        claims = [(skill.folder, skill) for skill in group]
        claims += [(word, skill) for skill in group for word in (skill.name, *skill.aliases)]
        for word, skill in claims:
            found.setdefault(word, skill)
    return found


def route(prompt: str, skills: Sequence[Skill], cwd: str) -> Routing:
    if (command := split_command(prompt)) is None:
        return NotHandled("It does not begin with `ooo NAME` or `/ouroboros:NAME`.")
    word, remainder = command
    if (skill := by_identifier(skills).get(word)) is None:
        return NotHandled(f"There is no skill `{word}`.", word)
    if skill.problem:
        return InvalidSkill(skill, f"The skill `{skill.folder}` cannot be used: {skill.problem}.")
    if skill.tool is None:
        return NotHandled(f"The skill `{skill.folder}` only instructs the agent.", word, skill)
    if option := _option_not_passed_on(skill, remainder):
        advice = ADVICE[option] if option in _UNSUPPORTED_NAMES else "Use a terminal for that."
        return InvalidSkill(
            skill,
            f"In a chat, `ooo {skill.folder}` does not take `--{option.replace('_', '-')}`. "
            f"{advice} If it is part of your text, put quotes around the text.",
        )
    return Resolved(skill, skill.tool, _arguments(skill, remainder, cwd))


def _option_not_passed_on(skill: Skill, text: str) -> str | None:
    """Finds an option that the tool would never get.

    Taken as text, `--help` would become a goal, and `--max-cost 1` would limit nothing.
    """
    switches, named = _own_options(skill)
    known = (*skill.terminal_options, *(() if skill.plugin else _UNSUPPORTED_OPTIONS))
    others = [each for each in known if each.keyword not in named]
    other_switches = {"help", *(each.keyword for each in others if each.type == "boolean")} - named
    other_names = other_switches | {each.keyword for each in others}
    given = read_remainder(text, switches | other_switches, named | other_names).options
    return next((name for name in given if name in other_names), None)


def _own_options(skill: Skill) -> tuple[set[str], set[str]]:
    """The skill's options that take no value, and all of its options."""
    named = set(_names(skill.arguments)) - _BUILT_IN
    switches = {name for key in skill.switches for name in _names(skill.arguments.get(key))} & named
    return switches, named


def _arguments(skill: Skill, text: str, cwd: str) -> dict[str, Any]:
    remainder = read_remainder(text, *_own_options(skill))
    rest = remainder.without_options
    values = {**remainder.options, "1": remainder.whole, "args": rest, "goal": rest, "CWD": cwd}
    return _filled(skill.arguments, values)


def _names(template: Any) -> Iterator[str]:
    if isinstance(template, str):
        yield from _TEMPLATE.findall(template)
    elif isinstance(template, dict):
        yield from _names(list(cast(dict[str, Any], template).values()))
    elif isinstance(template, list):
        for item in cast(list[Any], template):
            yield from _names(item)


def _filled(template: Any, values: Mapping[str, Any]) -> Any:
    """In one pass, so that a `$` in what the user typed stays as it is."""
    if isinstance(template, dict):
        entries = cast(dict[str, Any], template).items()
        return {
            key: _filled(each, values) for key, each in entries if not _is_left_out(each, values)
        }
    if isinstance(template, list):
        items = cast(list[Any], template)
        return [_filled(each, values) for each in items if not _is_left_out(each, values)]
    if not isinstance(template, str):
        return template
    if alone := _TEMPLATE.fullmatch(template) or _OPTIONAL.fullmatch(template):
        return values.get(alone[1], "")
    return _TEMPLATE.sub(lambda found: _as_text(values.get(found[1], "")), template)


def _is_left_out(template: Any, values: Mapping[str, Any]) -> bool:
    optional = _OPTIONAL.fullmatch(template) if isinstance(template, str) else None
    return optional is not None and values.get(optional[1], "") == ""


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
