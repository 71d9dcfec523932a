"""Generates, from our skills, the files that each host reads. No I/O."""

import json
import re
import shlex
from collections.abc import Sequence

import yaml

from ... import __version__
from ...kernel.text import one_line
from ..router.skill import Skill

STAMP = "Written by `ooo setup`"
"""Marks a file as ours. A file without it is never removed, and only --force replaces it."""
_NOTICE = f"{STAMP}, which replaces any change."
# A begin marker whose end marker was deleted does not match, since the user's text follows it.
_BLOCK = re.compile(
    r"(\r?\n)?<!-- ouroboros-os:begin(?:(?!ouroboros-os:begin).)*?ouroboros-os:end -->(\r?\n)?",
    re.DOTALL,
)
_LONGEST_NAME = 64

Files = dict[str, str]
"""Contents by relative path."""


def skill_files(skills: Sequence[Skill], folder: str, prefix: str = "ouroboros-") -> Files:
    """Agent Skills allow no key of ours in the front matter, and no `_` in a name."""
    files: Files = {}
    for skill in skills:
        name = re.sub(r"[_-]+", "-", prefix + skill.folder)[:_LONGEST_NAME].strip("-")
        front = {"name": name, "description": _description(skill)}
        files.setdefault(f"{folder}/{name}/SKILL.md", _with_front_matter(front, skill.body))
    return files


def markdown_forwarders(words: dict[str, Skill], folder: str, prefix: str) -> Files:
    return {
        f"{folder}/{prefix}{word}.md": _with_front_matter(
            {"description": _description(skill)}, _forwarding(word, skill, "$ARGUMENTS")
        )
        for word, skill in words.items()
    }


def toml_forwarders(words: dict[str, Skill], folder: str) -> Files:
    def text(word: str, skill: Skill) -> str:
        values = {
            "description": _description(skill),
            "prompt": _forwarding(word, skill, "{{args}}"),
        }
        lines = (
            f"{key} = {json.dumps(each, ensure_ascii=False)}\n" for key, each in values.items()
        )
        return f"# {_NOTICE}\n{''.join(lines)}"

    return {f"{folder}/{word}.toml": text(word, skill) for word, skill in words.items()}


def command_table(skills: Sequence[Skill], executable: str, has_prompt_hook: bool) -> str:
    """The agent reads this table in every chat, so it holds no text that a plugin wrote."""
    how = (
        "A hook adds the tool to call and the skill's instructions. Follow them."
        if has_prompt_hook
        else f"Run `{shlex.quote(executable)} dispatch --dry-run --json -` with the whole message "
        "on standard input. Call the `mcp_tool` that it names with its `mcp_args`, and follow its "
        "`instructions`."
    )
    rows = [
        f"| {', '.join(f'`ooo {word}`' for word in _command_words(skill))} | {_purpose(skill)} |"
        for skill in skills
    ]
    opening = (
        "A message that begins with `ooo NAME` or `/ouroboros:NAME` is a command for Ouroboros."
    )
    lines = ["## Ouroboros", "", f"{opening} {how} `ooo` alone is `ooo welcome`.", ""]
    return "\n".join([*lines, "| Command | What it does |", "|---|---|", *rows])


def with_block(text: str, block: str | None) -> str:
    """The user's instructions with our part replaced, added or, for None, taken out."""
    marked = f"<!-- ouroboros-os:begin. {_NOTICE} -->\n{block}\n<!-- ouroboros-os:end -->\n"

    def replaced(old: re.Match[str]) -> str:
        if block is not None:
            return (old[1] or "") + marked
        would_join_lines = text[old.end() :] and not text[: old.start()].endswith("\n")
        return (old[1] or "") if would_join_lines else ""

    if _BLOCK.search(text):
        return _BLOCK.sub(replaced, text)
    return text if block is None else f"{text}\n{marked}" if text else marked


def claude_plugin(skills: Sequence[Skill], folder: str, executable: str) -> Files:
    def hook(event: str, **matching: str) -> list[dict[str, object]]:
        command = shlex.join([executable, "hook", event])
        return [{**matching, "hooks": [{"type": "command", "command": command, "timeout": 10}]}]

    manifest = {
        "name": "ouroboros",
        "version": __version__,
        "description": f"Hand work to a coding agent, and trust the result. {_NOTICE}",
        "author": {"name": "The Ouroboros project"},
    }
    hooks = {
        "SessionStart": hook("session-start"),
        "UserPromptSubmit": hook("prompt"),
        "PostToolUse": hook("edit", matcher="Write|Edit"),
    }
    aliases = {word: skill for skill in skills for word in _command_words(skill)[1:]}
    return {
        f"{folder}/.claude-plugin/plugin.json": json.dumps(manifest, indent=2),
        f"{folder}/hooks/hooks.json": json.dumps(
            {"description": _NOTICE, "hooks": hooks}, indent=2
        ),
        **skill_files(skills, f"{folder}/skills", prefix=""),
        **markdown_forwarders(aliases, f"{folder}/commands", prefix=""),
    }


def _command_words(skill: Skill) -> list[str]:
    return [skill.folder, *(each for each in skill.aliases if not each.startswith("ouroboros-"))]


def _purpose(skill: Skill) -> str:
    if skill.plugin:
        return f"A skill of the plugin {skill.plugin}."
    return skill.description.partition(" Use when")[0]


def _description(skill: Skill) -> str:
    # The reference validator takes `---` anywhere for the end of the front matter.
    return re.sub("-{3,}", "-", one_line(skill.description, 1000)) or _purpose(skill)


def _forwarding(word: str, skill: Skill, arguments: str) -> str:
    """Points to the skill. A host would execute template syntax in a copy of the skill's text."""
    request = f"ooo {word} {arguments}"
    return (
        f"{request}\n\nThat is a command for Ouroboros. Carry it out by its {skill.folder} skill."
    )


def _with_front_matter(front: dict[str, str], body: str) -> str:
    keys = yaml.safe_dump(front, allow_unicode=True, sort_keys=False, width=10_000)
    return f"---\n{keys}---\n\n{body}\n\n<!-- {_NOTICE} -->\n"
