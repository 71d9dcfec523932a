"""A run's own commits on the work remote, so that another machine can take the run over.

Its events name them by id, so stand-ins will not do. A parcel is a pack of their objects, less the
user's history and less every file that looks like a secret. Git would refuse to push commits with
such holes, so the pack travels as the one file of a commit of its own.
"""

import hashlib
from collections.abc import Collection

from .changes import Entry
from .exchange import Exchange, is_yet_to_be_made, remove_all
from .repository import Repository
from .stand_ins import StandIns

_FILE = "objects.pack"


class Parcels:
    def __init__(
        self, repository: Repository, url: str, key: str, base: str, users_head: str | None
    ) -> None:
        self._repository = repository
        self._url = url
        self._exchange = Exchange(repository, url, _name_on_remote(key))
        self._stand_ins = StandIns(repository, base)
        self._sent = {users_head} if users_head else set[str]()

    async def send(self, commits: Collection[str]) -> None:
        """With those of their ancestors that have not been sent."""
        repository, git = self._repository, self._repository.git
        wanted = "".join(
            f"{each}\n" for each in [*commits, *(f"^{c}" for c in self._sent)]
        ).encode()
        new = (await git.line("rev-list", "--reverse", "--stdin", stdin=wanted)).split()
        if not new:
            return
        secrets = {blob for commit in new for blob in await self._secret_blobs(commit)}
        options = ("--objects", "--no-object-names", "--missing=allow-any", "--stdin")
        objects = (await git.line("rev-list", *options, stdin=wanted)).split()
        listing = "".join(f"{each}\n" for each in objects if each not in secrets).encode()
        pack = await git("pack-objects", "--quiet", "--stdout", stdin=listing)
        blob = await git.line("hash-object", "-w", "--stdin", stdin=pack)
        tree = await repository.tree_of({_FILE: Entry("100644", blob)})
        parcel = await repository.commit(tree, None, "Commits of a run")
        await self._exchange.send({hashlib.sha256(listing).hexdigest()[:16]: parcel})
        self._sent.update(commits)

    async def fetch_all(self) -> None:
        repository, exchange = self._repository, self._exchange
        names = [] if is_yet_to_be_made(self._url) else await exchange.names()
        await exchange.fetch(*names)
        for name in names:
            pack = await repository.read(f"{exchange.ref(name)}:{_FILE}")
            await repository.git("index-pack", "--stdin", stdin=pack)

    async def _secret_blobs(self, commit: str) -> list[str]:
        withheld = (await self._stand_ins.of(commit)).withheld
        files = await self._repository.files(commit) if withheld else {}
        return [files[path].blob for path in withheld if path in files]


async def remove_parcels(url: str, key: str, object_format: str) -> None:
    await remove_all(url, _name_on_remote(key), object_format)


def _name_on_remote(key: str) -> str:
    """Apart from what workers are sent, which is removed whenever the run stops."""
    return f"{key}.parcels"
