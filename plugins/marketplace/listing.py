"""What a marketplace offers, as stored by the last refresh.

A line per plugin holds its name, the text to search, and its offers as JSON, with tabs between.
So a look-up or a search parses only the lines that it returns.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...kernel.home import Home
from ..manifest import version_key
from ..signer import Signer
from ..stored import Unreadable
from .added import folder_of, remedy


class Offer(NamedTuple):
    marketplace: str
    name: str
    version: str
    digest: str
    """Of the plugin's files, as the lock has it."""
    publisher: Signer
    """Whom the index vouches for. The package must be signed by this one."""
    publisher_name: str
    """What the operator calls the publisher. It may be empty."""
    description: str
    sha256: str
    length: int
    """With `sha256`, of the package file."""
    revoked: str | None
    """The reason."""
    license: str = ""
    homepage: str = ""
    platforms: Sequence[str] = ()


class ListedPlugin(NamedTuple):
    marketplace: str
    name: str
    words: str
    encoded_offers: str

    @classmethod
    def of(cls, offers: Sequence[Offer], searchable: Iterable[str]) -> "ListedPlugin":
        rows = [
            each._asdict() | {"publisher": each.publisher.to_json()}
            for each in sorted(offers, key=lambda each: version_key(each.version), reverse=True)
        ]
        words = " ".join(" ".join(searchable).casefold().split())
        return cls(offers[0].marketplace, offers[0].name, words, json.dumps(rows))

    @classmethod
    def parse(cls, marketplace: str, text: str) -> "ListedPlugin":
        return cls(marketplace, *text.split("\t", 2))

    def encode(self) -> bytes:
        return ("\t".join(self[1:]) + "\n").encode(errors="replace")

    def offers(self) -> list[Offer]:
        """Newest first."""
        try:
            return [
                Offer(**row | {"publisher": Signer.from_json(row["publisher"])})
                for row in json.loads(self.encoded_offers)
            ]
        except (ValueError, KeyError, TypeError):
            raise _damaged(self.marketplace) from None


def listing_path(home: Home, marketplace: str) -> Path:
    return folder_of(home, marketplace) / "listing-1.tsv"


def read_listing(home: Home, marketplace: str) -> Iterator[ListedPlugin]:
    try:
        with listing_path(home, marketplace).open(encoding="utf-8") as file:
            for line in file:
                yield ListedPlugin.parse(marketplace, line)
    except (FileNotFoundError, ValueError, TypeError):
        raise _damaged(marketplace) from None


def search(lines: Iterable[ListedPlugin], query: str) -> list[ListedPlugin]:
    """The plugins that have every word of `query`; first those that have them in their name."""
    words, found = query.casefold().split(), list(lines)
    for word in words:
        found = [line for line in found if word in line.words]
    whole = "-".join(words)
    return sorted(found, key=lambda line: (line.name != whole, whole not in line.name, line.name))


def _damaged(marketplace: str) -> Unreadable:
    return Unreadable(f"The stored index of `{marketplace}` is damaged.", remedy(marketplace))
