"""Calls git so that it runs nothing which a repository defines."""

import functools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from .. import process
from ..errors import OuroborosError
from ..text import one_line

TIMEOUT_SECONDS = 1800
# On a disk that ignores case, git would otherwise not see a file that is renamed in case alone.
MINDING_CASE = {"core.ignoreCase": "false"}

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "protocol.allow=never",
    "checkout.workers=0",  # One for each processor.
    # Events name commits, so a commit must be as durable as an event.
    "core.fsync=loose-object",
    "core.fsyncMethod=batch",
)
_OPTIONS = tuple(word for each in _SETTINGS for word in ("-c", each))
_ENVIRONMENT = {
    "GIT_AUTHOR_NAME": "Ouroboros",
    "GIT_AUTHOR_EMAIL": "ouroboros@localhost",
    "GIT_COMMITTER_NAME": "Ouroboros",
    "GIT_COMMITTER_EMAIL": "ouroboros@localhost",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "LC_ALL": "C",
}


class GitError(OuroborosError):
    pass


@dataclass(frozen=True)
class Git:
    cwd: Path
    variables: Mapping[str, str] = field(default_factory=dict[str, str])

    def using(self, **variables: str | Path) -> "Git":
        added = {name: str(value) for name, value in variables.items()}
        return replace(self, variables={**self.variables, **added})

    def configured(self, settings: Mapping[str, str]) -> "Git":
        """With these settings, in place of those from an earlier call."""
        variables = {"GIT_CONFIG_COUNT": str(len(settings))}
        for number, (key, value) in enumerate(settings.items()):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return self.using(**variables)

    async def __call__(self, *arguments: str, stdin: bytes = b"") -> bytes:
        finished = await self.attempt(*arguments, stdin=stdin)
        if not finished.succeeded:
            cause = one_line(finished.stderr.decode(errors="replace"), 400) or finished.ending
            raise GitError(f"git {arguments[0]} failed in {self.cwd}: {cause}")
        return finished.stdout

    async def line(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(await self(*arguments, stdin=stdin)).removesuffix("\n")

    async def records(self, *arguments: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(await self(*arguments)).split("\0")[:-1]

    async def attempt(
        self, *arguments: str, stdin: bytes = b"", output_limit: int | None = None
    ) -> process.Finished:
        inherited = ("PATH", "HOME", "XDG_CONFIG_HOME", "TMPDIR")
        environment = {name: os.environ[name] for name in inherited if name in os.environ}
        try:
            return await process.run(
                [_executable(os.environ.get("PATH")), *_OPTIONS, *arguments],
                cwd=self.cwd,
                env={**environment, **_ENVIRONMENT, **self.variables},
                timeout=TIMEOUT_SECONDS,
                stdin=stdin,
                output_limit=output_limit,
                childless=True,
            )
        except process.CannotStart as error:
            raise GitError(error.message, "Ouroboros needs git 2.32 or later.") from error


@functools.cache
def _executable(search_path: str | None) -> str:
    return process.find_executable("git", search_path) or "git"


def as_records(lines: Iterable[str]) -> bytes:
    """Input for a command that was given `-z`."""
    return b"".join(os.fsencode(line) + b"\0" for line in lines)
