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
        # Without pathlib, since this is called for each variable of each command.
        real, old = "", str(self.old)
        names = os.path.normpath(path).lstrip("/").split("/")
        for depth, name in enumerate(names, 1):
            real = f"{real}/{name}"
            if os.path.islink(real):  # noqa: PTH114
                real = os.path.realpath(real).rstrip("/")
            if real == old or real.startswith(f"{old}/"):
                return str(self.new.joinpath(real[len(old) + 1 :], *names[depth:]))
        return path

    def content(self, content: bytes) -> bytes:
        return self._pattern.sub(self._replacement, content)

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
        # The user's shell may have reached the folder through a link, and tools then write that.
        here = Path(os.environ.get("PWD") or "/")
        aliases = (each for each in (here, *here.parents) if each.resolve() == self.old)
        names = b"|".join(re.escape(os.fsencode(each)) for each in {self.old, *aliases})
        start = rb"(?:(?<![\w.@~-])|(?<=-[IL]))"
        return re.compile(start + rb"(?:" + names + rb")(?![\w-]|\.\w)(?=(?:/([\w.-]+))?)")

    def _replacement(self, found: re.Match[bytes]) -> bytes:
        """In a project at `/app`, `/app/login` is a route unless it has a file of that name."""
        is_doubtful = found[0].count(b"/") == 1 and found[1]
        if is_doubtful and not os.path.lexists(self.old / os.fsdecode(found[1])):
            return found[0]
        return os.fsencode(self.new)
