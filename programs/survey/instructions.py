"""What a project tells coding agents, in the files that any of them would load."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from ...kernel.redaction import redact_text
from .sources import read_inside

_FILES = """
    AGENTS.md AGENTS.override.md CLAUDE.md CLAUDE.local.md GEMINI.md .claude/CLAUDE.md
    .github/copilot-instructions.md .cursorrules .windsurfrules .clinerules .hermes.md
"""
_FOLDERS = """
    .claude/rules .cursor/rules .github/instructions .kiro/steering .windsurf/rules .clinerules
"""
_NESTED = re.compile(r"/(AGENTS|CLAUDE|GEMINI)\.md$")
_PROSE = (".md", ".mdc", ".txt", ".rst")
# Claude Code and Gemini CLI take `@path` for that file's content.
_IMPORT = re.compile(r"(?<!\S)@([\w./-]+\w)")
_MOST_FILES = 200


class Instructions(NamedTuple):
    texts: dict[str, str]
    """By path from the project's folder."""
    others: list[str]
    """The paths of those that hold for a subfolder only, are not UTF-8, or found no room."""


def may_be_instructions(path: str) -> bool:
    return path.endswith(_PROSE) or Path(path).name in _FILES.split()


def read_instructions(
    folder: Path, files: Collection[str], size: int, root: Path | None
) -> Instructions:
    """With a `root`, also ignored ones and those of the parents up to it. Else only `files`."""
    folder, known = folder.resolve(), set(files) if root is None else None
    root = root.resolve() if root else folder
    places = [each for each in (folder, *folder.parents) if each.is_relative_to(root)]
    waiting = [path for place in places for path in _in_folder(place)]
    found, seen = Instructions({}, []), set[Path]()
    while waiting and len(seen) < _MOST_FILES:
        path = _target_of(waiting.pop(0), root)
        name = os.path.relpath(path, folder) if path else ""
        if path is None or path in seen or (known is not None and name not in known):
            continue
        seen.add(path)
        text = redact_text(read_inside(root, str(path.relative_to(root)))).strip()
        imported = (path.parent / each for each in _IMPORT.findall(text))
        waiting[:0] = [each for each in imported if each.suffix in _PROSE]
        if not text or len(text.encode()) > size:
            found.others.extend([name] if path.stat().st_size else [])
        elif text not in found.texts.values():
            found.texts[name], size = text, size - len(text.encode())
    nested = (path for path in files if _NESTED.search(path) and folder / path not in seen)
    return found._replace(others=[*found.others, *nested][:_MOST_FILES])


def _in_folder(folder: Path) -> Iterator[Path]:
    yield from (folder / name for name in _FILES.split())
    for rules in (folder / name for name in _FOLDERS.split()):
        if rules.is_dir() and rules.resolve().is_relative_to(folder):
            yield from sorted(path for path in rules.rglob("*") if path.suffix in _PROSE)


def _target_of(path: Path, root: Path) -> Path | None:
    """A link is followed only to other prose in the project."""
    # Not Path.is_file, which raises for a text that is too long to be a name.
    if not os.path.isfile(path) or not (target := path.resolve()).is_relative_to(root):  # noqa: PTH113
        return None
    return target if target.name == path.name or target.suffix in _PROSE else None
