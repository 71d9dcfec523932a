"""Changes one member of a JSON file, and leaves every other byte, comments included, as it was."""

import json
import re
from typing import Any, NamedTuple

_STRING = r'"(?:[^"\\]|\\.)*"'
_TOKEN = re.compile(rf"(//[^\n]*|/\*.*?\*/)|{_STRING}|[{{}}\[\]:,]|[^\s{{}}\[\]:,/]+|\S", re.DOTALL)


class _Member(NamedTuple):
    start: int
    value_start: int
    end: int
    comma_before: int | None
    comma_after: int | None


def loads(text: str) -> Any:
    """Raises ValueError. Hosts allow comments and trailing commas."""
    plain = _TOKEN.sub(
        lambda token: re.sub(r"[^\n]", " ", token[1]) if token[1] else token[0], text
    )
    plain = re.sub(rf"({_STRING})|,(?=\s*[}}\]])", lambda found: found[1] or " ", plain)
    return json.loads(plain) if plain.strip() else {}


def with_member(text: str, section: str, name: str, value: Any) -> str:
    """The text with `section.name` set to `value`."""
    if not _tokens(text, 0):
        text += "{}\n"
    root = _tokens(text, 0)[0].start()
    holder = _members(text, root).get(section)
    if holder and text[holder.value_start] == "{":
        return _set(text, holder.value_start, name, value, depth=2)
    return _set(text, root, section, {name: value}, depth=1)


def without_member(text: str, section: str, name: str) -> str:
    """A section that this leaves empty goes too."""
    root = _tokens(text, 0)[0].start()
    text = _drop(text, _members(text, _members(text, root)[section].value_start)[name])
    holder = _members(text, root)[section]
    is_empty = not text[holder.value_start + 1 : holder.end - 1].strip()
    return _drop(text, holder) if is_empty else text


def _tokens(text: str, start: int) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text, start) if not token[1]]


def _members(text: str, opening: int) -> dict[str, _Member]:
    """The members of the object whose `{` is at `opening`. The text must be valid."""
    members: dict[str, _Member] = {}
    depth, comma_before = 0, None
    own: list[re.Match[str]] = []
    for token in _tokens(text, opening + 1):
        if depth == 0 and token[0] in ",}":
            comma = token.start() if token[0] == "," else None
            if own:
                span = own[0].start(), own[2].start(), own[-1].end()
                members[json.loads(own[0][0])] = _Member(*span, comma_before, comma)
            if comma is None:
                break
            own, comma_before = [], comma
        else:
            own.append(token)
            depth += (token[0] in "{[") - (token[0] in "}]")
    return members


def _set(text: str, opening: int, name: str, value: Any, depth: int) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    indent = newline + "  " * depth
    written = json.dumps(value, indent=2, ensure_ascii=False).replace("\n", indent)
    members = _members(text, opening)
    if old := members.get(name):
        return text[: old.value_start] + written + text[old.end :]
    # Inserted as the first member, so that no comment is separated from its line.
    rest = text[opening + 1 :]
    tail = "," if members else indent[:-2] if rest.startswith("}") else ""
    return f"{text[: opening + 1]}{indent}{json.dumps(name)}: {written}{tail}{rest}"


def _drop(text: str, member: _Member) -> str:
    before, after = text[: member.start], text[member.end :]
    if member.comma_after is not None:
        after = text[member.end : member.comma_after] + text[member.comma_after + 1 :]
    elif member.comma_before is not None:
        before = text[: member.comma_before] + text[member.comma_before + 1 : member.start]
    # A line comment just before it must keep the line break that ends it.
    is_after_comment = "//" in before.rstrip().rpartition("\n")[2]
    keeps_break = is_after_comment and not after.lstrip(" \t").startswith(("\r", "\n"))
    return (before if keeps_break else before.rstrip()) + after
