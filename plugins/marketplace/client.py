"""Fetches a marketplace's index through TUF, and stores it once it is verified."""

# tuf and its signing library document the names used here, but do not list them as exports.
# pyright: reportPrivateImportUsage=false

import asyncio
import io
import re
import tempfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from tuf.api import exceptions
from tuf.api.metadata import Metadata, Root, TargetFile, Timestamp
from tuf.ngclient import FetcherInterface, Updater, UpdaterConfig

from ...kernel.errors import OuroborosError, Refused
from ...kernel.files import write_atomically
from ...kernel.home import Home
from ...kernel.text import one_line
from .. import stored
from ..packaging.fetching import MAX_SECONDS, NotFound, ProgressBar, TooLarge, Unreachable
from ..revocations import read_revocations
from .added import Marketplace, folder_of, read_marketplace, remedy, write_marketplace
from .index import INDEX_FILE, MAX_INDEX_BYTES, package_path
from .listing import Offer, listing_path, read_listing
from .locations import Location, Read, reader
from .metadata import as_text, fingerprint
from .received import ReceivedIndex, receive_index

MAX_METADATA_BYTES = 64_000
_BAD_INDEX_HINT = "Nothing of it was used. If this lasts, tell the marketplace's operator."


class NoMarketplace(Unreachable):
    pass


@dataclass(frozen=True)
class Fetched:
    marketplace: Marketplace
    index: ReceivedIndex | None
    """None if it is the one that is stored already."""
    fingerprints: list[str]
    """Of each root on the way to the newest."""


def location_of(marketplace: Marketplace) -> Location:
    return Location(
        marketplace.kind, marketplace.address, marketplace.ref, marketplace.token_variable
    )


def metadata_folder(home: Home, name: str) -> Path:
    """TUF remembers here which versions it has seen."""
    return folder_of(home, name) / "metadata"


async def fetch_first(
    name: str, location: Location, metadata: Path, listing: BinaryIO, bar: ProgressBar
) -> Fetched:
    """Verifies the index against the marketplace's own root. The user must still accept it."""
    async with reader(location, bar) as read:
        try:
            root = await _read_bytes(read, "metadata/1.root.json", MAX_METADATA_BYTES)
        except NotFound as error:
            raise NoMarketplace(
                f"There is no marketplace at {location}. {error.message}",
                "Check the address. " + (error.hint or "`ooo marketplace init FOLDER` makes one."),
            ) from None
        return await _fetch(name, location, read, metadata, root, None, listing)


async def fetch_again(
    home: Home, known: Marketplace, listing: BinaryIO, bar: ProgressBar
) -> Fetched:
    """`listing` is a scratch file, which must stay open until the result is stored."""
    name, location = known.name, location_of(known)
    whole = known if _is_stored_whole(home, known) else None
    async with reader(location, bar) as read:
        metadata = metadata_folder(home, name)
        return await _fetch(name, location, read, metadata, known.root.encode(), whole, listing)


def store(home: Home, fetched: Fetched) -> None:
    """The record goes last, so that after a crash the index is fetched again."""
    name = fetched.marketplace.name
    if index := fetched.index:
        if listing_path(home, name).exists():
            _check_nothing_changed(home, name, index)
        write_atomically(listing_path(home, name), index.content())
    write_marketplace(home, fetched.marketplace)


async def download_offer(home: Home, offer: Offer, target: Path, bar: ProgressBar) -> None:
    location = location_of(read_marketplace(home, offer.marketplace))
    path = package_path(offer.name, offer.version, offer.sha256)
    subject = f"The package of `{offer.name}` {offer.version} from `{offer.marketplace}`"
    try:
        with target.open("w+b") as file, _explained(subject):
            async with reader(location, bar) as read:
                await read(path, file, offer.length)
            TargetFile(offer.length, {"sha256": offer.sha256}, path).verify_length_and_hashes(file)
    except BaseException:
        target.unlink(missing_ok=True)
        raise


async def _fetch(
    name: str,
    location: Location,
    read: Read,
    metadata: Path,
    root: bytes,
    known: Marketplace | None,
    listing: BinaryIO,
) -> Fetched:
    """The index itself is not read if it is that of `known`."""
    with _explained(f"The index of `{name}`"):
        target = await _verified_target(read, metadata, root)
        sha256, index = target.hashes["sha256"], None
        if known is None or sha256 != known.index_sha256:
            index = await _read_index(read, target, name, listing)
        chain = _root_chain(metadata, Metadata[Root].from_bytes(root).signed.version)
        fingerprints = [fingerprint(each.signed) for each in chain]
    timestamp = Metadata[Timestamp].from_file(str(metadata / "timestamp.json"))
    marketplace = Marketplace(
        name,
        location.kind,
        location.address,
        location.ref,
        root=chain[-1].to_bytes().decode(),
        fingerprint=fingerprints[-1],
        index_sha256=sha256,
        refreshed_at=stored.now(),
        expires_at=as_text(min(timestamp.signed.expires, chain[-1].signed.expires)),
        token_variable=location.token_variable,
        revocations=len({each.subject for each in index.revocations})
        if index
        else known and known.revocations,
    )
    return Fetched(marketplace, index, fingerprints)


async def _read_index(
    read: Read, target: TargetFile, name: str, listing: BinaryIO
) -> ReceivedIndex:
    with tempfile.TemporaryFile() as file:
        await read(f"targets/{target.hashes['sha256']}.{INDEX_FILE}", file, target.length)
        target.verify_length_and_hashes(file)
        file.seek(0)
        with io.TextIOWrapper(file, "utf-8-sig") as text:
            return receive_index(text, name, listing)


async def _verified_target(read: Read, metadata: Path, root: bytes) -> TargetFile:
    fetcher = _Fetcher(read)
    config = UpdaterConfig(
        max_delegations=0,
        root_max_length=MAX_METADATA_BYTES,
        snapshot_max_length=MAX_METADATA_BYTES,
        targets_max_length=MAX_METADATA_BYTES,
    )

    def update() -> TargetFile | None:
        updater = Updater(str(metadata), "metadata/", None, None, fetcher, config, bootstrap=root)
        return updater.get_targetinfo(INDEX_FILE)

    try:
        async with asyncio.timeout(MAX_SECONDS):
            target = await asyncio.to_thread(update)
    except TimeoutError:
        raise Unreachable(f"Fetching its metadata took more than {MAX_SECONDS} s.") from None
    finally:
        fetcher.close()
    if target is None or not re.fullmatch(r"[0-9a-f]{64}", target.hashes.get("sha256", "")):
        raise exceptions.RepositoryError(f"it signs no {INDEX_FILE}")
    if target.length > MAX_INDEX_BYTES:
        raise exceptions.RepositoryError(f"it is past the limit of {MAX_INDEX_BYTES:,} bytes")
    return target


class _Fetcher(FetcherInterface):
    """Lets TUF, which blocks and so has a thread, read through the event loop."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._loop = asyncio.get_running_loop()
        self._tasks: list[asyncio.Task[object] | None] = []
        self._closed = False

    def close(self) -> None:
        self._closed = True
        for task in filter(None, self._tasks):
            task.cancel()

    def download_bytes(self, url: str, max_length: int) -> bytes:
        reading = self._read_unless_closed(url, min(max_length, MAX_METADATA_BYTES))
        try:
            return asyncio.run_coroutine_threadsafe(reading, self._loop).result()
        except NotFound as error:
            raise exceptions.DownloadHTTPError(error.message, 404) from None

    def _fetch(self, url: str) -> Iterator[bytes]:
        yield self.download_bytes(url, MAX_METADATA_BYTES)

    async def _read_unless_closed(self, path: str, limit: int) -> bytes:
        if self._closed:
            raise asyncio.CancelledError
        self._tasks.append(asyncio.current_task())
        return await _read_bytes(self._read, path, limit)


async def _read_bytes(read: Read, path: str, limit: int) -> bytes:
    buffer = io.BytesIO()
    await read(path, buffer, limit)
    return buffer.getvalue()


def _root_chain(metadata: Path, first: int) -> list[Metadata[Root]]:
    """TUF keeps each root that it has verified, and links `root.json` to the newest."""
    newest = Metadata[Root].from_file(str(metadata / "root.json")).signed.version
    paths = (metadata / "root_history" / f"{each}.root.json" for each in range(first, newest + 1))
    return [Metadata[Root].from_file(str(path)) for path in paths]


def _is_stored_whole(home: Home, known: Marketplace) -> bool:
    """Whether its listing is stored, and so is each revocation of its index."""
    name = known.name
    held = {each.subject for each in read_revocations(home) if each.marketplace == name}
    if known.revocations is None or len(held) < known.revocations:
        return False
    offers = (offer for line in read_listing(home, name) for offer in line.offers())
    return listing_path(home, name).exists() and all(
        offer.revoked is None or offer.digest in held for offer in offers
    )


def _check_nothing_changed(home: Home, name: str, index: ReceivedIndex) -> None:
    """Even a validly signed index must not change or drop a version that it published."""
    for line in read_listing(home, name):
        now = {each.version: (each.digest, each.publisher) for each in index.offers(line.name)}
        for offer in line.offers():
            if now.get(offer.version) != (offer.digest, offer.publisher):
                fault = "changed" if offer.version in now else "dropped"
                raise Refused(
                    f"The index of `{name}` has {fault} `{offer.name}` {offer.version}, "
                    "and a published version never changes.",
                    "The earlier index stays. "
                    f"If the operator confirms the new one: {remedy(name)}",
                )


@contextmanager
def _explained(subject: str) -> Generator[None]:
    try:
        yield
    except exceptions.ExpiredMetadataError:
        raise Refused(
            f"{subject} has expired, so it may hide a newer version or a revocation.",
            "Check this machine's clock, or ask the operator to run `ooo marketplace renew`.",
        ) from None
    except exceptions.BadVersionNumberError as error:
        raise _refusal(subject, "was rolled back, or mixes versions", error) from None
    except exceptions.UnsignedMetadataError as error:
        raise _refusal(subject, "is not signed by the marketplace's keys", error) from None
    except (exceptions.LengthOrHashMismatchError, TooLarge) as error:
        raise _refusal(subject, "differs from what was signed", error) from None
    except exceptions.DownloadError as error:
        raise Unreachable(f"{subject} cannot be fetched. {error}") from None
    except (exceptions.RepositoryError, ValueError, TypeError) as error:
        raise _refusal(subject, "does not verify", error) from None


def _refusal(subject: str, fault: str, error: Exception) -> OuroborosError:
    return Refused(f"{subject} {fault} ({one_line(str(error), 300).rstrip('.')}).", _BAD_INDEX_HINT)
