"""Turns an index into a listing, a plugin at a time. Parsed whole, it takes 15 times its size."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO, TextIO

from ..revocations import Revocation
from .index import MAX_PLUGIN_BYTES, Index, check_format, malformed_as_refusal
from .json_reader import JsonReader
from .listing import ListedPlugin, Offer


@dataclass
class ReceivedIndex:
    marketplace: str
    listing: BinaryIO
    """A scratch file, in the form in which it is to be stored."""
    offsets: dict[str, int] = field(default_factory=dict[str, int])
    """Where each plugin's line begins."""
    revocations: list[Revocation] = field(default_factory=list[Revocation])

    def add(self, part: Index) -> None:
        self.revocations += part.revocations(self.marketplace)
        for line in part.lines(self.marketplace):
            if line.name in self.offsets:
                raise ValueError(f"`{line.name}` is there twice")
            self.offsets[line.name] = self.listing.tell()
            self.listing.write(line.encode())

    def offers(self, name: str) -> list[Offer]:
        if name not in self.offsets:
            return []
        self.listing.seek(self.offsets[name])
        return ListedPlugin.parse(self.marketplace, self.listing.readline().decode()).offers()

    def content(self) -> Iterator[bytes]:
        self.listing.seek(0)
        yield from self.listing


def receive_index(file: TextIO, marketplace: str, listing: BinaryIO) -> ReceivedIndex:
    received, shown = ReceivedIndex(marketplace, listing), f"`{marketplace}`"
    reader, heading = JsonReader(file, MAX_PLUGIN_BYTES), dict[str, Any]()
    with malformed_as_refusal(shown):
        for key in reader.members():
            if key == "plugins":
                heading[key] = {}
                for name in reader.members():
                    received.add(Index.of_one(name, reader.value()))
            elif key in Index.model_fields:
                heading[key] = reader.value()
            else:
                reader.value()
            if key == "format":
                check_format(heading, shown)
        reader.end()
        received.add(Index.model_validate(heading))
    return received
