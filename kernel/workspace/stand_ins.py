"""The commits that travel to workers in place of a run's own.

A stand-in has a commit's files, less those that look like secrets, and none of the user's history.
The snapshot's has no parent. What a worker changes in one is carried over to the commit itself.
"""

import asyncio
import json
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ..files import write_atomically
from ..redaction.files import holds_secret
from ..redaction.secret_files import has_secret_name
from .blobs import read_blobs
from .changes import ABSENT, Entry
from .git import GitError
from .merging import with_entries
from .paths import folders_holding, lies_in
from .repository import Repository

# So that the same files give the same commit, in a resume and in a later run.
_DATES = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2000-01-01T00:00:00Z")
_KEY_WORDS = ("-e", "PRIVATE KEY", "-e", "PuTTY-User-Key-File-")
_MOST_PATHS_NAMED = 200


class StandIn(NamedTuple):
    commit: str
    withheld: frozenset[str]
    """By path from the root, of this commit and those before it."""


class Received(NamedTuple):
    commit: str
    put_back: tuple[str, ...]
    """What the worker wrote in the place of a withheld file."""


class StandIns:
    def __init__(self, repository: Repository, base: str) -> None:
        self._repository = repository
        self._base = base
        self._known: dict[str, StandIn] = {}
        self._making = asyncio.Lock()
        self._record = repository.path / "made-by-workers.json"
        recorded: list[str] = json.loads(self._record.read_bytes()) if self._record.exists() else []
        self._made_by_workers = set[str](recorded)
        """Paths with a secret's look. They are work, and hold nothing of the user's."""

    async def of(self, commit: str) -> StandIn:
        if commit not in self._known:
            async with self._making:
                for each in (self._base, commit):
                    self._known[each] = self._known.get(each) or await self._make(each)
        return self._known[commit]

    async def receive(self, theirs: str, begun_from: str, parent: str, message: str) -> Received:
        """`theirs` was made on a stand-in, `begun_from`, of our `parent`."""
        repository, withheld = self._repository, (await self.of(parent)).withheld
        changes = await repository.changes(begun_from, theirs)
        holders = folders_holding(withheld)
        barred = [
            path
            for path in (change.path for change in changes)
            if lies_in(path, withheld) or f"{path}/" in holders or _leads_astray(path)
        ]
        taken = {change.path: change.new for change in changes if change.path not in barred}
        if looking_secret := await self._secrets_among(theirs, taken):
            self._made_by_workers |= looking_secret
            write_atomically(self._record, json.dumps(sorted(self._made_by_workers)).encode())
        if withheld or barred:
            tree = await with_entries(repository, parent, taken.items())
        else:
            tree = await repository.tree_id(theirs)
        commit = await repository.commit(tree, parent, message)
        if not barred:
            self._known.setdefault(commit, StandIn(theirs, withheld))
        return Received(commit, tuple(barred))

    async def _make(self, commit: str) -> StandIn:
        repository = self._repository
        if commit == self._base:
            before, entries = None, await repository.files(commit)
        else:
            ancestor = await self._nearest_known(commit)
            before = self._known[ancestor]
            entries = {each.path: each.new for each in await repository.changes(ancestor, commit)}
        new = await self._secrets_among(commit, entries) - self._made_by_workers
        withheld = frozenset(new) | (before.withheld if before else frozenset[str]())
        gone = Entry(ABSENT, "0" * len(commit))
        if withheld:
            tree = await with_entries(repository, commit, ((path, gone) for path in withheld))
        else:
            tree = await repository.tree_id(commit)
        parents, message = (["-p", before.commit], "Work") if before else ([], "The project")
        git = repository.git.using(**_DATES)
        return StandIn(await git.line("commit-tree", *parents, "-m", message, tree), withheld)

    async def _nearest_known(self, commit: str) -> str:
        """With its stand-in as the parent, git sends only what is new since."""
        line = await self._repository.git.line("rev-list", commit, f"^{self._base}")
        return next((each for each in line.split() if each in self._known), self._base)

    async def _secrets_among(self, commit: str, entries: Mapping[str, Entry]) -> set[str]:
        present = {path: entry.blob for path, entry in entries.items() if entry.mode != ABSENT}
        suspects = {*filter(has_secret_name, present), *await self._naming_a_key(commit, present)}
        contents = await read_blobs(self._repository.git, (present[path] for path in suspects))
        return {path for path in suspects if holds_secret(path, contents.get(present[path]))}

    async def _naming_a_key(self, commit: str, paths: Collection[str]) -> list[str]:
        if not paths:
            return []
        named = paths if len(paths) <= _MOST_PATHS_NAMED else ()
        options = ("--files-with-matches", "-z", "--text", "--fixed-strings", *_KEY_WORDS)
        found = await self._repository.git.attempt("grep", *options, commit, "--", *named)
        if found.ending != "exited" or found.exit_code > 1:
            raise GitError("The files could not be searched for keys, so none was sent.")
        records = found.stdout.decode(errors="surrogateescape").split("\0")
        return [path for each in records if (path := each.partition(":")[2]) in paths]


def _leads_astray(path: str) -> bool:
    """Git adds no such path, but a tree that was made elsewhere can hold one."""
    return not {"", ".", "..", ".git"}.isdisjoint(path.lower().split("/"))
