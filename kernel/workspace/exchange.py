"""The git remote through which commits travel between a run and its workers.

A run's refs lie under `refs/ouroboros/RUN/`, which no clone fetches and no host shows as a branch.
"""

import asyncio
import os
import re
import tempfile
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from .. import process
from ..errors import BadInput, OuroborosError
from ..text import one_line
from .git import TIMEOUT_SECONDS
from .repository import Repository

_PAUSES_SECONDS = (0.5, 2)
_REFS_AT_ONCE = 500
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsync=loose-object",
    "core.fsyncMethod=batch",
    # The user's branches, which a run's repository can see, are none of the remote's business.
    "core.alternateRefsPrefixes=refs/ouroboros",
    "protocol.allow=never",
    *(f"protocol.{name}.allow=always" for name in ("file", "git", "http", "https", "ssh")),
)
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--no-prune")
_PUSH = ("push", "--quiet", "--no-verify", "--no-signed", "--no-follow-tags")
_ALONE = "--recurse-submodules=no"


class ExchangeError(OuroborosError):
    pass


def refs_of(run: str) -> str:
    return f"refs/ouroboros/{run}/"


def commit_name(commit: str) -> str:
    return f"commits/{commit}"


def without_login(url: str) -> str:
    """Each machine uses its own. An SSH user's name is none."""
    return re.sub(r"(?i)^(https?://)[^/]*@", r"\1", url)


def folder_of_remote(url: str) -> Path | None:
    path = url.removeprefix("file://")
    return Path(path).expanduser().resolve() if path.startswith(("/", "~/")) else None


def is_yet_to_be_made(url: str) -> bool:
    """Whether it is a folder that is new or empty."""
    folder = folder_of_remote(url)
    if folder and not folder.parent.is_dir():
        raise BadInput(f"The work remote cannot be made, since {folder.parent} does not exist.")
    return folder is not None and not (folder.exists() and any(folder.iterdir()))


async def prepare_remote(url: str, object_format: str) -> None:
    """Raises unless it can be read."""
    if is_yet_to_be_made(url):
        init = ("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
        await _git(None, url, "made", *init, "--", _for_git(url))
    await require_readable(url)


async def require_readable(url: str) -> None:
    await _git(None, url, "read", "ls-remote", "--", _for_git(url), "HEAD", timeout=30)


class _Batches:
    """What is asked for while git is at work goes into its next call, all together."""

    def __init__(self, transfer: Callable[[Collection[str]], Awaitable[None]]) -> None:
        self.done: set[str] = set()
        self._transfer = transfer
        self._waiting: set[str] = set()
        self._turn = asyncio.Lock()

    async def include(self, names: Collection[str]) -> None:
        if not (own := {*names} - self.done):
            return
        self._waiting |= own
        async with self._turn:
            if own <= self.done:
                return
            batch, self._waiting = (self._waiting | own) - self.done, set()
            for pause in (*_PAUSES_SECONDS, None):
                try:
                    await self._transfer(batch)
                    break
                except ExchangeError:
                    if pause is None:
                        raise
                    # One name that fails must not take the others with it.
                    batch = own
                    await asyncio.sleep(pause)
            self.done |= batch


class Exchange:
    def __init__(self, repository: Repository, url: str, run: str) -> None:
        self._repository = repository
        self._url = url
        self._prefix = refs_of(run)
        self._commits: dict[str, str] = {}
        self._sent = _Batches(self._push)
        self._fetched = _Batches(self._fetch)

    async def send(self, commits: Mapping[str, str]) -> None:
        """By name."""
        self._commits |= commits
        await self._sent.include(commits.keys())

    async def fetch(self, *names: str) -> None:
        await self._fetched.include(names)

    def ref(self, name: str) -> str:
        """The same here and on the remote."""
        return self._prefix + name

    async def note_at_hand(self, commits: Mapping[str, str]) -> None:
        """They are on both sides. With a ref here, git says that it need not be sent them."""
        lines = "".join(f"update {self.ref(name)} {id}\n" for name, id in commits.items())
        await self._repository.git("update-ref", "--stdin", stdin=lines.encode())
        self._fetched.done |= commits.keys()
        self._sent.done |= commits.keys()

    def note_on_remote(self, name: str) -> None:
        self._sent.done.add(name)

    async def fetch_root(self, commit: str) -> None:
        """One with no parent. The files that it shares with the last such are not sent again."""
        # Only for a shallow fetch does git leave out the files of an unrelated commit.
        refspec = f"+{self.ref(commit_name(commit))}:refs/last"
        await self._git("read", *_FETCH, _ALONE, "--depth=1", "--", _for_git(self._url), refspec)
        (self._repository.path / "shallow").unlink(missing_ok=True)

    async def names(self) -> list[str]:
        listing = await self._git("read", "ls-remote", "--", _for_git(self._url), self.ref("*"))
        refs = (line.partition("\t")[2] for line in listing.splitlines())
        return [ref.removeprefix(self._prefix) for ref in refs if ref.startswith(self._prefix)]

    async def remove(self, names: Collection[str]) -> None:
        await self._in_parts("written to", _PUSH, [f":{self.ref(name)}" for name in names])

    async def _push(self, names: Collection[str]) -> None:
        commits = {name: self._commits[name] for name in names}
        refspecs = [f"+{id}:{self.ref(name)}" for name, id in commits.items()]
        await self._in_parts("written to", _PUSH, refspecs)
        await self.note_at_hand(commits)

    async def _fetch(self, names: Collection[str]) -> None:
        await self._in_parts("read", _FETCH, [f"+{self.ref(n)}:{self.ref(n)}" for n in names])
        self._sent.done |= {*names}

    async def _in_parts(self, verb: str, command: tuple[str, ...], refspecs: list[str]) -> None:
        for start in range(0, len(refspecs), _REFS_AT_ONCE):
            some = refspecs[start : start + _REFS_AT_ONCE]
            await self._git(verb, *command, _ALONE, "--", _for_git(self._url), *some)

    async def _git(self, verb: str, *arguments: str) -> str:
        return await _git(self._repository, self._url, verb, *arguments)


async def remove_all(url: str, run: str, object_format: str) -> None:
    """Of what an `Exchange` for this run has sent."""
    if is_yet_to_be_made(url):
        return
    async with _scratch_repository(object_format) as repository:
        exchange = Exchange(repository, url, run)
        await exchange.remove(await exchange.names())


async def require_writable(url: str) -> None:
    """As far as that can be told without writing."""
    pushing = (*_PUSH, "--dry-run", "--", _for_git(url), f":{refs_of('trial')}none")
    async with _scratch_repository("sha1") as repository:
        try:
            await _git(repository, url, "written to", *pushing, timeout=30)
        except ExchangeError as error:
            # A remote of SHA-256 says so only once it has let us in.
            if "hash algorithm" not in error.message:
                raise


@asynccontextmanager
async def _scratch_repository(object_format: str) -> AsyncGenerator[Repository]:
    """Git pushes only from a repository, and a run's own may be on another machine."""
    with tempfile.TemporaryDirectory(prefix="ouroboros-") as scratch:
        await (repository := Repository(Path(scratch))).create(object_format)
        yield repository


def _for_git(url: str) -> str:
    return str(folder_of_remote(url) or url)


async def _git(
    repository: Repository | None,
    url: str,
    verb: str,
    *arguments: str,
    timeout: int = TIMEOUT_SECONDS,
) -> str:
    """With this machine's own git settings, which hold its logins. It can ask nothing."""
    own = {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
    own |= {"GIT_DIR": str(repository.path)} if repository else {}
    finished = await process.run(
        ["git", *(word for each in _SETTINGS for word in ("-c", each)), *arguments],
        cwd=Path("/"),
        env=process.inherited_environment() | own,
        timeout=timeout,
        childless=True,
    )
    if not finished.succeeded:
        said = one_line(finished.stderr.decode(errors="replace"), 400) or finished.ending
        raise ExchangeError(
            f"The work remote {without_login(url)} cannot be {verb}: {said}",
            "You and every worker must be able to fetch from it and push to it, with no prompt.",
        )
    return os.fsdecode(finished.stdout)
