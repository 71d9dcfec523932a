"""Finds the tokens, keys and random passwords that the work adds to a project."""

import json
import sys
from bisect import bisect_right
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import accumulate
from pathlib import Path
from typing import Any

import ouroboros_plugin

# Read as it was before the work, so that an agent cannot excuse itself.
ALLOW_FILE = Path(".ouroboros", "plugins", "scan-allowlist")
# One kernel call takes 4 MB of JSON, in which a character may take six bytes.
PART_CHARACTERS = 600_000
OVERLAP_CHARACTERS = 16_000
# So that a name at the end of one file takes no value from the next.
BETWEEN_FILES = "\n;\n"
ADVICE = "Read it from the environment. In a test, put it together from parts."

Finding = dict[str, Any]


def text_of(file: Path) -> str:
    """Empty for a link, a folder or a binary file."""
    if file.is_symlink() or not file.is_file():
        return ""
    content = file.read_bytes()
    is_utf16 = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    if b"\0" in content[:8000] and not is_utf16:
        return ""
    return content.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")


def secrets_in(text: str) -> Iterator[tuple[int, str]]:
    """Each with its line. One in the overlap of two parts comes twice."""
    lines_before = 0
    for start in range(0, len(text), PART_CHARACTERS):
        part = text[start : start + PART_CHARACTERS + OVERLAP_CHARACTERS]
        for each in ouroboros_plugin.connect().find_secrets(part):
            yield lines_before + each["line"], each["value"]
        lines_before += part.count("\n", 0, PART_CHARACTERS)


def secrets_of(texts: dict[str, str]) -> dict[tuple[str, str], int]:
    """The first line of each path and value. Files share calls, of which a plugin has 10,000."""
    paths, parts = list(texts), [text + BETWEEN_FILES for text in texts.values()]
    first_lines = list(accumulate((part.count("\n") for part in parts), initial=1))
    found: dict[tuple[str, str], int] = {}
    for line, value in secrets_in("".join(parts)):
        index = bisect_right(first_lines, line) - 1
        found.setdefault((paths[index], value), line - first_lines[index] + 1)
    return found


def allowed_in(base: Path) -> list[str]:
    lines = (line.strip() for line in text_of(base / ALLOW_FILE).splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def findings(changes: list[dict[str, Any]], base: Path, work: Path) -> Iterator[Finding]:
    allowed = allowed_in(base)
    # A secret that the work has only moved was in the project already.
    before = "\n".join(text_of(base / each["path"]) for each in changes if not each["withheld"])
    due = [
        each
        for each in changes
        if each["status"] != "deleted" and not any(fnmatchcase(each["path"], a) for a in allowed)
    ]
    for path in (each["path"] for each in due if each["adds_secret"]):
        yield {"path": path, "message": f"This file now holds a secret. {ADVICE}"}
    texts = {each["path"]: text_of(work / each["path"]) for each in due if not each["withheld"]}
    for (path, value), line in secrets_of(texts).items():
        if value not in before and value not in allowed:
            message = f"A secret of {len(value)} characters was added. {ADVICE}"
            yield {"path": path, "line": line, "message": message}


def main() -> None:
    request = json.load(sys.stdin)
    found = findings(request["changes"], Path(request["base"]), Path.cwd())
    json.dump({"findings": list(found)}, sys.stdout)


if __name__ == "__main__":
    main()
