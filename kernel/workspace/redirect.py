"""Makes what pointed into one folder point into another: paths, links, variables and text."""

import functools
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Redirect:
    old: Path
    new: Path

    def path(self, path: str) -> str:
        """Also one that reaches the old folder through a link. A relative one stays as it is."""
        if not path.startswith("/"):
            return path
        given = Path(os.path.normpath(path))
        for depth in range(1, len(given.parts) + 1):
            real = Path(os.path.realpath(Path(*given.parts[:depth])))
            if real.is_relative_to(self.old):
                return str(self.new.joinpath(real.relative_to(self.old), *given.parts[depth:]))
        return path

    def content(self, content: bytes) -> bytes:
        return self._pattern.sub(lambda _: os.fsencode(self.new), content)

    def text(self, text: str) -> str:
        return os.fsdecode(self.content(os.fsencode(text)))

    def word(self, word: str) -> str:
        """Of a command line."""
        return self.text(word) if (moved := self.path(word)) == word else moved

    def variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Those that change. A value is taken for a list of paths, as PATH is."""
        redirected = {
            name: os.pathsep.join(map(self.word, value.split(os.pathsep)))
            for name, value in variables.items()
            if "/" in value and not name.startswith("OUROBOROS_")
        }
        return {name: value for name, value in redirected.items() if value != variables[name]}

    @functools.cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        """The whole name only: neither `/work/app2` nor `/other/work/app` is `/work/app`."""
        return re.compile(rb"(?<![\w.-])" + re.escape(os.fsencode(self.old)) + rb"(?![\w-]|\.\w)")
