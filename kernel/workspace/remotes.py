"""The user's remote: what it has, and pushing one commit to one branch of it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ..errors import BadInput, Refused
from ..text import listed, one_line
from .git import Git
from .project import Project, last_commit
from .users_tools import output_of, quoted, run_as_user

_HEADS = "refs/heads/"


class Remote(NamedTuple):
    name: str
    url: str
    """The one that is pushed to, without its login."""
    branches: Mapping[str, str]
    default: str | None


class Outgoing(NamedTuple):
    commit: str
    author: str
    subject: str


async def open_remote(project: Project, given: str | None, branch: str | None) -> Remote:
    """Asks the remote itself, since what was last fetched may be out of date."""
    name = await _remote_name(project, given, branch)
    url = output_of(await run_as_user(project.root, "git", "remote", "get-url", "--push", name))
    asking = ("git", "ls-remote", "--symref", "--", name, "HEAD", f"{_HEADS}*")
    finished = await run_as_user(project.root, *asking)
    if not finished.succeeded:
        raise Refused(f"Nothing was pushed: {one_line(name)} cannot be read.{quoted(finished)}")
    rows = [line.partition("\t") for line in output_of(finished).splitlines()]
    heads = {ref: id for id, _, ref in rows if ref.startswith(_HEADS) and " " not in id}
    links = (id for id, _, ref in rows if ref == "HEAD" and id.startswith("ref: "))
    return Remote(
        name,
        re.sub(r"(?<=://)[^/]*@", "", url),
        {ref.removeprefix(_HEADS): id for ref, id in heads.items()},
        next((link.removeprefix(f"ref: {_HEADS}") for link in links), None),
    )


async def _remote_name(project: Project, given: str | None, branch: str | None) -> str:
    """As `git push` chooses it."""
    git = Git(project.root)
    names = (await git.line("remote")).splitlines()
    if not names:
        hint = "Add one with `git remote add origin URL`, or only commit: ooo commit"
        raise Refused("Nothing was pushed: the repository has no remote.", hint)
    keys = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    configured = [output_of(await git.attempt("config", "--get", key)) for key in keys]
    wanted = [given] if given else [*configured, "origin", *(names if len(names) == 1 else ())]
    if found := next((name for name in wanted if name in names), None):
        return found
    problem = f"There is no remote `{one_line(given)}`." if given else "There are several remotes."
    raise BadInput(problem, f"Name one with --remote: {listed(map(one_line, names), 20)}.")


async def fetch_branch(project: Project, remote: Remote, branch: str) -> str:
    """Returns its tip. Nothing is fetched if that commit is here already."""
    tip = remote.branches[branch]
    if not await last_commit(project, tip):
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        fetching = ("git", "fetch", *options, "--", remote.name, _HEADS + branch)
        finished = await run_as_user(project.root, *fetching)
        if not finished.succeeded:
            raise Refused(f"Nothing was pushed: `git fetch` failed.{quoted(finished)}")
    return tip


async def commits_between(project: Project, base: str, tip: str) -> list[Outgoing]:
    """Oldest first."""
    options = ("-z", "--reverse", "--no-show-signature", "--format=%H%n%an%n%s")
    records = await Git(project.root).records("log", *options, f"{base}..{tip}", "--")
    return [Outgoing(*record.split("\n", 2)) for record in records]


async def files_between(project: Project, base: str, tip: str) -> list[str]:
    """Also one that a later commit removed again, for it is pushed all the same."""
    options = ("-z", "--format=", "--name-only", "--no-renames", "--no-show-signature")
    records = await Git(project.root).records("log", *options, f"{base}..{tip}", "--")
    return sorted(set(filter(None, records)))


async def push_commit(project: Project, remote: Remote, commit: str, branch: str) -> None:
    """Never by force, and with no tag or submodule beside it, whatever the settings say."""
    options = ("--no-follow-tags", "--recurse-submodules=no")
    pushing = ("git", "push", *options, "--", remote.name, f"{commit}:{_HEADS}{branch}")
    finished = await run_as_user(project.root, *pushing)
    if not finished.succeeded:
        raise Refused(
            f"The work is committed, but `git push` failed.{quoted(finished)}",
            "Mend that and try again, or choose another name with --branch.",
        )
