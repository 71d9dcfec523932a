"""Opens a pull request through the user's `gh`."""

import shlex
from pathlib import Path
from typing import NamedTuple

from ....kernel import process
from ....kernel.errors import Refused
from ....kernel.workspace.users_tools import output_of, quoted, run_as_user


class PullRequest(NamedTuple):
    repository: str | None
    base: str
    branch: str
    title: str
    body_file: Path
    is_draft: bool

    @property
    def where(self) -> list[str]:
        repository = ["--repo", self.repository] if self.repository else []
        return [*repository, "--base", self.base, "--head", self.branch]

    @property
    def command(self) -> list[str]:
        text = ["--title", self.title, "--body-file", str(self.body_file)]
        return ["gh", "pr", "create", *self.where, *text, *(["--draft"] if self.is_draft else [])]


def has_gh() -> bool:
    return process.find_executable("gh") is not None


async def open_already(folder: Path, request: PullRequest) -> str | None:
    """Its address."""
    asking = ("gh", "pr", "list", *request.where, "--json", "url", "--jq", ".[].url")
    return output_of(await run_as_user(folder, *asking)).partition("\n")[0] or None


async def create(folder: Path, request: PullRequest) -> str:
    """Returns its address."""
    finished = await run_as_user(folder, *request.command)
    if not finished.succeeded:
        raise Refused(
            f"The branch is pushed, but `gh` opened no pull request.{quoted(finished)}",
            f"Mend that, and run:\n  {shlex.join(request.command)}",
        )
    return output_of(finished).rpartition("\n")[2]
