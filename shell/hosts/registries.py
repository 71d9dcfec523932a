"""Reads and changes our server's entry in a host's settings, as text. No I/O."""

import json
import re
import tomllib
from typing import Any, Literal, NamedTuple

import tomlkit
import yaml

from . import jsonc

NAME = "ouroboros"

Entry = dict[str, Any]


class Registry(NamedTuple):
    language: Literal["json", "toml", "yaml"]
    section: str

    def entry_in(self, text: str) -> Any:
        """Raises ValueError for a text that cannot be read."""
        return self._split(text)[0]

    def changed(self, text: str, entry: Entry | None) -> str:
        """None takes the entry out. Raises ValueError rather than change anything else."""
        before, others = self._split(text)
        if before == entry:
            return text
        if self.language == "toml":
            result = _in_toml(text, self.section, entry)
        elif self.language == "yaml" and not text.lstrip().startswith("{"):
            result = _in_yaml(text, self.section, entry)
        elif entry is None:
            result = jsonc.without_member(text, self.section, NAME)
        else:
            result = jsonc.with_member(text, self.section, NAME, entry)
        if not self._reads_back_as(result, entry, others):
            raise ValueError(f"`{self.section}` is written in a way that we cannot safely change")
        return result

    def _reads_back_as(self, text: str, entry: Entry | None, others: Any) -> bool:
        try:
            return self._split(text) == (entry, others)
        except ValueError:
            return False

    def _split(self, text: str) -> tuple[Any, Any]:
        """Parses the text into our entry and everything else."""
        parsers = {"json": jsonc.loads, "toml": tomllib.loads, "yaml": yaml.safe_load}
        try:
            document: Any = parsers[self.language](text) or {}
            servers = dict(document.pop(self.section, None) or {})
        except yaml.YAMLError as error:
            raise ValueError(" ".join(str(error).split())) from None
        except (AttributeError, TypeError):
            raise ValueError(f"it must be a mapping, and so must `{self.section}` in it") from None
        return servers.pop(NAME, None), (document, servers)


def _in_toml(text: str, section: str, entry: Entry | None) -> str:
    """Edits the text, because tomlkit would remove the next table's comments with our table."""

    def comments_of(table: re.Match[str]) -> str:
        comments = "".join(re.findall(r"(?m)^#.*\n?", table[0]))
        return "\n" + comments if comments or table[0].endswith("\n\n") else ""

    heading = rf'\[{section}\."?{NAME}"?[\].]'
    text = re.sub(rf"(?m)(^\r?\n)?^{heading}.*\n?(?:(?!\[).*\n|[^[\n].*)*", comments_of, text)
    if entry is None:
        return text
    table = tomlkit.dumps({section: {NAME: entry}})  # pyright: ignore[reportUnknownMemberType]
    return text.removesuffix("\n") + "\n\n" + table if text else table


def _in_yaml(text: str, section: str, entry: Entry | None) -> str:
    """Our entry is one line, in flow style."""
    heading = re.search(rf"(?m)^{section}:( *(?:\{{\}}|null|~))?( +#.*)? *\r?(\n|\Z)", text)
    if heading is None:
        start = text + "\n" if text and not text.endswith("\n") else text
        return f"{start}{section}:\n  {NAME}: {json.dumps(entry, ensure_ascii=False)}\n"
    before, rest = text[: heading.start()], text[heading.end() :]
    end = next(iter(re.finditer(r"(?m)^[^\s#]", rest)), None)
    body, after = (rest[: end.start()], rest[end.start() :]) if end else (rest, "")
    first = re.search(r"(?m)^( +)[^\s#]", body)
    indent = first[1] if first else "  "
    body = re.sub(rf"(?m)^{indent}{NAME}:.*\n?(?:{indent}[ -].*\n?)*", "", body)
    if entry is not None:
        body = f"{indent}{NAME}: {json.dumps(entry, ensure_ascii=False)}\n{body}"
    is_bare = not re.search(r"(?m)^ +[^\s#]", body) and not heading[2]
    return before + ("" if is_bare else f"{section}:{heading[2] or ''}\n") + body + after
