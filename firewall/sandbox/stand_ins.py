"""Answers the name look-ups of a client that ignores the proxy, and asks no server.

Each name gets an address that stands in for it. A connection to that address tells us the name.
"""

import errno
import socket
import struct
import threading
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network

from ...kernel.errors import BadInput
from ...plugins.hosts import Address, parse_host
from .paused_call import failure

DNS_PORT = 53
# Set aside for benchmarks, so no real host has one.
_ADDRESSES = IPv4Network("198.18.0.0/20")
_MOST_CONNECTIONS = 64
_HEADER = struct.Struct("!6H")
_TYPE_A = b"\0\1"
_IS_ANSWER, _NO_SUCH_NAME = 0x8180, 3


class StandIns:
    def __init__(self) -> None:
        self._addresses: dict[str, IPv4Address] = {}
        self._names: dict[Address, str] = {}
        self._lock = threading.Lock()
        self._room = threading.BoundedSemaphore(_MOST_CONNECTIONS)

    def name_at(self, address: Address) -> str | None:
        return self._names.get(address)

    def connection(self) -> socket.socket:
        """One that is answered as DNS over TCP, until it is closed."""
        ours, theirs = socket.socketpair()
        if not self._room.acquire(blocking=False):
            ours.close()
            theirs.close()
            raise failure(errno.ECONNREFUSED)
        threading.Thread(target=self._serve, args=[ours], daemon=True).start()
        return theirs

    def _serve(self, client: socket.socket) -> None:
        try:
            with suppress(OSError, IndexError), client, client.makefile("rb") as queries:
                while query := queries.read(int.from_bytes(queries.read(2))):
                    reply = self._reply_to(query)
                    client.sendall(len(reply).to_bytes(2) + reply)
        finally:
            self._room.release()

    def _reply_to(self, query: bytes) -> bytes:
        labels, at = list[bytes](), _HEADER.size
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length])
            at += 1 + length
        address = self._address_for(b".".join(labels).decode(errors="replace"))
        record = b""
        if address and query[at + 1 : at + 3] == _TYPE_A:
            # The name of the question, type A, class IN, not to be cached, and four bytes.
            record = struct.pack("!3HIH", 0xC000 | _HEADER.size, 1, 1, 0, 4) + address.packed
        flags = _IS_ANSWER | (0 if address else _NO_SUCH_NAME)
        header = _HEADER.pack(int.from_bytes(query[:2]), flags, 1, bool(record), 0, 0)
        return header + query[_HEADER.size : at + 5][:300] + record

    def _address_for(self, text: str) -> IPv4Address | None:
        try:
            name, port = parse_host(text)
        except BadInput:
            return None
        if port or name.startswith("*") or name.endswith(".arpa"):
            return None
        with self._lock:
            if name not in self._addresses and len(self._addresses) + 1 < _ADDRESSES.num_addresses:
                self._addresses[name] = address = _ADDRESSES[len(self._addresses) + 1]
                self._names[address] = name
        return self._addresses.get(name)
