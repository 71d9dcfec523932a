"""Turns TODO and FIXME comments into a Seed. It reads the workspace, and can do nothing else."""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import ouroboros_plugin

MAX_FILE_BYTES = 1_000_000
MAX_TODOS = 100
NOT_OURS = {"node_modules", "site-packages", "vendor", "__pycache__"}
COMMENT = re.compile(r"(?:^|\s)(?:#|//|/\*|\*|--|;|<!--)\s?(?:TODO|FIXME)\b(?:\(\w+\))?:?(.*)")


class Todo(NamedTuple):
    path: Path
    line: int
    text: str


def files_in(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for parent, folders, names in os.walk(path):
        folders[:] = sorted(each for each in folders if each[0] != "." and each not in NOT_OURS)
        yield from filter(can_be_read, (Path(parent, name) for name in sorted(names)))


def can_be_read(path: Path) -> bool:
    """The sandbox keeps files of secrets from us, and `os.access` does not know of it."""
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW))
    except OSError:
        return False
    return True


def todos_in(path: Path) -> Iterator[Todo]:
    if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        return
    content = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in content:
        return
    for number, line in enumerate(content.split("\n"), start=1):
        found = COMMENT.search(line)
        if found and (text := found[1].strip().removesuffix("*/").removesuffix("-->").strip()):
            yield Todo(path, number, text)


def seed_for(todos: list[Todo], check: str | None) -> dict[str, object]:
    # No check looks for the comment: deleting it would then pass for doing the work.
    criteria: list[dict[str, object]] = [
        {"description": f"Done, and its comment removed ({path}, line {line}): {text}"}
        for path, line, text in todos
    ]
    if check:
        criteria.append(
            {"description": "What worked still works", "verify_command": check, "invariant": True}
        )
    return {"goal": "Do what the project's TODO comments ask", "acceptance_criteria": criteria}


def main() -> None:
    parser = argparse.ArgumentParser(prog="ooo todo-seed")
    scan = parser.add_subparsers(required=True).add_parser("scan")
    scan.add_argument("paths", nargs="*", type=Path, default=[Path()])
    scan.add_argument("--check")
    arguments = parser.parse_args()
    for path in arguments.paths:
        if not path.exists():
            scan.error(f"{path} does not exist")
    files = dict.fromkeys(file for path in arguments.paths for file in files_in(path))
    todos = [todo for file in files for todo in todos_in(file)]
    if not todos:
        print("There is no TODO or FIXME comment here.")
        return
    if len(todos) > MAX_TODOS:
        sys.exit(f"{len(todos):,} comments are too many for one Seed. Name a folder or a file.")
    for path, line, text in todos:
        print(f"{path}:{line}: {text if text.isprintable() else ascii(text)}")
    ouroboros_plugin.connect().handoff.seed(seed_for(todos, arguments.check))


if __name__ == "__main__":
    main()
