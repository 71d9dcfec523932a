"""Which of a project's files are read for a goal, and what each of them is. No secret file is."""

import functools
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from ...kernel.evaluation.check_files import is_test_file, tails_of
from ...kernel.redaction import redact_text
from ...kernel.redaction.files import is_withheld
from ...kernel.redaction.secret_files import has_secret_name
from .passages import Passage, passages_of
from .words import words_of

MOST_BYTES_A_FILE = 500_000
# Past this, only the files with the most of the goal's words are parsed.
MOST_BYTES_PARSED = 2_000_000
MOST_WORDS_COUNTED = 40

Role = Literal["code", "test", "other"]

_CODE = re.compile(
    r"\.(pyi?|pyx|[cm]?[jt]sx?|vue|svelte|go|rs|rb|java|kts?|scala|swift|[chm]|cc|[ch]pp|cxx|cs|php"
    r"|exs?|erl|hs|lua|dart|zig|p[lm]|[rR]|jl|sql|sh|html|s?css)$"
)
_TEXT = re.compile(r"\.(md|rst|txt|toml|cfg|ini|ya?ml|proto|graphql)$|(^|/)(Make|Docker)file$")
_BESIDE_THE_PROGRAM = re.compile(
    r"(^|/)(docs?|examples?|bench(marks?)?|_?vendor|third_party|dist|node_modules)/|\.min\.\w+$"
)
# They tell of the past in the goal's own words, and so would crowd out the code.
_HISTORY = re.compile(r"(?i)(^|/)(change|history|news|release|authors|licen[cs]e)[^/]*$|lock\.")
# Other hidden files are never read, for that is where tools keep their tokens.
_HARMLESS = re.compile(
    r"\.(github/workflows|circleci|husky)/[^.]|\.(gitlab-ci|pre-commit-config|readthedocs)\.ya?ml$"
    r"|\.(gitignore|gitattributes|dockerignore|editorconfig|flake8|(eslint|prettier)rc[.\w]*)$"
)


@functools.lru_cache(maxsize=10_000)
def role_of(path: str) -> Role:
    if not _CODE.search(path) or _BESIDE_THE_PROGRAM.search(path):
        return "other"
    return "test" if is_test_file(path) else "code"


def is_code(path: str) -> bool:
    return bool(_CODE.search(path))


def files_named_in(text: str, files: Iterable[str]) -> list[str]:
    """By their path, by its end, or as one says "the README"."""
    words = {word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./+-]+", text)}
    # In Korean or Japanese, a particle follows the name without a space.
    words |= {word.rstrip(".") for word in re.findall(r"[\w./+-]+", text, re.ASCII)}
    paths = {word for word in words if "." in word or "/" in word}

    def is_named(path: str) -> bool:
        name = path.rpartition("/")[2]
        stem = path.partition(".")[0]
        if " " in name and "." in name:
            return name in text
        return (stem.isupper() and stem in words) or not paths.isdisjoint(tails_of(path))

    return list(filter(is_named, files))


def read_inside(folder: Path, path: str) -> str:
    """Empty for a file that is binary, holds secrets, or is reached through a link."""
    file = folder / path
    if not file.is_file() or file.resolve() != folder.resolve() / path:
        return ""
    with file.open(encoding="utf-8-sig", errors="replace") as opened:
        text = opened.read(MOST_BYTES_A_FILE + 1)
    if len(text) > MOST_BYTES_A_FILE:
        # At a line's end, since half of a secret would not be known for one.
        text = text[: text.rfind("\n") + 1]
    return "" if "\0" in text or is_withheld(path, text) else text


class Sources:
    def __init__(self, folder: Path, paths: Iterable[str]) -> None:
        self._folder = folder
        self.files = sorted(paths, key=lambda path: (path.count("/"), path))
        self.readable = [
            path for path in self.files if "/." not in f"/{path}" or _HARMLESS.match(path)
        ]
        self._parsed: dict[str, list[Passage]] = {}

    @property
    def listed(self) -> list[str]:
        return [path for path in self.files if not has_secret_name(path)]

    def passages(self, path: str) -> list[Passage]:
        if path not in self._parsed:
            text = redact_text(read_inside(self._folder, path))
            self._parsed[path] = passages_of(path, text) if text.strip() else []
        return self._parsed[path]

    def worth_searching(self, query: str) -> list[str]:
        paths = [p for p in self.readable if is_code(p) or _is_present_text(p)]
        sizes = {path: self._size(path) for path in paths}
        if sum(sizes.values()) <= MOST_BYTES_PARSED:
            return paths
        scores = self._rough_scores(paths, words_of(query)[:MOST_WORDS_COUNTED])
        chosen, room = list[str](), MOST_BYTES_PARSED
        for path in sorted(paths, key=lambda path: (-scores[path], role_of(path) != "code")):
            # Each file has a cost of its own, however small it is.
            if (cost := max(sizes[path], 2000)) <= room:
                chosen.append(path)
                room -= cost
        return chosen

    def _size(self, path: str) -> int:
        file = self._folder / path
        return min(file.stat().st_size, MOST_BYTES_A_FILE) if file.is_file() else 0

    def _rough_scores(self, paths: Sequence[str], words: Sequence[str]) -> dict[str, float]:
        """A word counts for more the fewer files have it, and twice in a file's path."""
        found: dict[str, list[str]] = {}
        for path in paths:
            text = read_inside(self._folder, path).lower().replace("_", "")
            found[path] = [word for part in (text, path.lower()) for word in words if word in part]
        holders = Counter(word for each in found.values() for word in set(each))
        return {
            path: sum(math.log(len(paths) / holders[word]) for word in each)
            * (1 if role_of(path) == "code" else 0.6)
            for path, each in found.items()
        }


def _is_present_text(path: str) -> bool:
    return bool(_TEXT.search(path)) and not _HISTORY.search(path)
