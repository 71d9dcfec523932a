"""Answers a plugin's `socket`, `bind`, `listen` and `connect`.

The plugin could rewrite an address after we have read it. So its own socket is never bound or
connected: it is swapped for one of ours. Only where any host is granted do calls go through.
"""

import errno
import os
import socket
import stat
import struct
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from pathlib import Path

from ...plugins.hosts import Address, parse_host
from . import landlock, stand_ins
from .denials import DenialLog, authority
from .hosts import may_ask_for, may_connect_directly
from .linux_calls import path_of
from .paused_call import AT_FDCWD, PausedCall, failure
from .policy import Policy
from .proxy_port import NO_REPLY

_CONNECT_SECONDS = 5
_LONGEST_ADDRESS = 128
_MOST_BOUND = 64
_LISTENING = "0A"


class PluginSockets:
    def __init__(
        self, policy: Policy, writable: Sequence[Path], proxy_port: int | None, denials: DenialLog
    ) -> None:
        self._policy, self._writable = policy, writable
        self._proxy_port, self._denials = proxy_port, denials
        self._any_host = policy.hosts == "any"
        self._hosts = [] if policy.hosts == "any" else [parse_host(each) for each in policy.hosts]
        self._stand_ins = stand_ins.StandIns()
        # Each goes by the inode of a socket.
        self._bound: dict[int, socket.socket] = {}
        self._listening: dict[int, tuple[Address, int] | None] = {}
        self._files: set[tuple[int, int]] = set()

    def answer(self, name: str, call: PausedCall) -> None:
        if name == "socket":
            return _answer_with_placeholder(call)
        if name == "listen":
            return self._listen(call)
        try:
            address = call.memory(1, max(0, min(call.integer(2), _LONGEST_ADDRESS)))
        except OSError:
            if self._any_host:
                return call.let_through()
            raise
        (family,) = struct.unpack("=H", address[:2].ljust(2, b"\0"))
        if family == socket.AF_UNIX:
            path = address[2:].partition(b"\0")[0]
            if not path:
                raise failure(errno.EPERM)  # An abstract socket, which any program could own.
            return (self._bind_path if name == "bind" else self._connect_path)(call, path)
        if self._any_host and not (name == "bind" and self._policy.may_listen and _is_tcp(call)):
            return call.let_through()
        return (self._bind if name == "bind" else self._connect)(call, *_parsed(family, address))

    def listens_at(self, address: Address, port: int) -> bool:
        """Whether the plugin does, now: once it stops, another program may take the port."""
        wanted = (_plain(address), port)
        own = {str(inode) for inode, at in [*self._listening.items()] if at == wanted}
        for table in ("tcp", "tcp6") if own else ():
            with suppress(OSError):
                rows = map(str.split, Path("/proc/net", table).read_text().splitlines())
                if any(row[3] == _LISTENING and row[9] in own for row in rows):
                    return True
        return False

    def close(self) -> None:
        for each in self._bound.values():
            each.close()

    def _connect(self, call: PausedCall, address: Address, port: int) -> None:
        if name := self._stand_ins.name_at(_plain(address)):
            return self._connect_by_name(call, name, port)
        if port == stand_ins.DNS_PORT and not self._may_connect(_plain(address), port):
            with self._stand_ins.connection() as connection:
                return _hand_over(call, connection)
        if not self._may_connect(_plain(address), port):
            # For `localhost`, clients try both addresses.
            if not (str(address) == "::1" and self._may_connect(ip_address("127.0.0.1"), port)):
                self._denials.note("connect", authority(str(_plain(address)), port))
            raise failure(errno.EPERM)
        with socket.socket(_family_of(address)) as connection:
            return _hand_over(call, _connected(connection, (str(address), port)))

    def _connect_by_name(self, call: PausedCall, name: str, port: int) -> None:
        """The proxy looks it up and checks its address, as for any other client."""
        if not may_ask_for(self._hosts, name, port):
            self._denials.note("connect", authority(name, port))
            raise failure(errno.EPERM)
        with socket.socket() as connection:
            _connected(connection, ("127.0.0.1", self._proxy_port or 0))
            head = f"CONNECT {authority(name, port)} HTTP/1.0\r\n{NO_REPLY}: 1\r\n\r\n"
            connection.sendall(head.encode())
            _hand_over(call, connection)

    def _may_connect(self, address: Address, port: int) -> bool:
        return (
            (str(address), port) == ("127.0.0.1", self._proxy_port)
            or may_connect_directly(self._hosts, address, port)
            or self.listens_at(address, port)
        )

    def _bind(self, call: PausedCall, address: Address, port: int) -> None:
        if not self._policy.may_listen:
            # Libraries bind only to see whether there is IPv6. What we refuse is `listen`.
            return call.answer()
        if address.is_unspecified:
            address = self._loopback_for(_family_of(address), port)
        if not _plain(address).is_loopback:
            raise failure(errno.EADDRNOTAVAIL)
        with socket.socket(_family_of(address)) as ours:
            ours.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            ours.bind((str(address), port))
            return self._hand_over_bound(call, ours)

    def _loopback_for(self, family: int, port: int) -> Address:
        """In place of "every address". A server may ask for that once for each family."""
        others = (
            each for each in self._bound.values() if each.family not in (family, socket.AF_UNIX)
        )
        if any(each.getsockname()[1] == port for each in others):
            return ip_address("::1")
        return ip_address("127.0.0.1" if family == socket.AF_INET else "::ffff:127.0.0.1")

    def _bind_path(self, call: PausedCall, path: bytes) -> None:
        if not path.startswith(b"/"):
            path = f"/proc/self/fd/{call.open_descriptor(AT_FDCWD)}/".encode() + path
        with socket.socket(socket.AF_UNIX) as ours, ThreadPoolExecutor(1) as thread:
            # By the path as it was given, since programs ask a socket for its name.
            thread.submit(self._bind_in_own_folders, ours, path).result()
            self._files.add(_identity(os.lstat(path)))
            self._hand_over_bound(call, ours)

    def _bind_in_own_folders(self, ours: socket.socket, path: bytes) -> None:
        landlock.keep_threads_sockets_in(self._writable)
        ours.bind(path)

    def _connect_path(self, call: PausedCall, path: bytes) -> None:
        pinned = call.open_path(AT_FDCWD, path)
        place, facts = path_of(pinned), os.fstat(pinned)
        if not stat.S_ISSOCK(facts.st_mode):
            raise failure(errno.ECONNREFUSED)
        if not (_identity(facts) in self._files and any(map(place.is_relative_to, self._writable))):
            self._denials.note("use socket", str(place))
            raise failure(errno.EACCES)
        with socket.socket(socket.AF_UNIX) as connection:
            _hand_over(call, _connected(connection, f"/proc/self/fd/{pinned}"))

    def _hand_over_bound(self, call: PausedCall, ours: socket.socket) -> None:
        if len(self._bound) >= _MOST_BOUND:
            self._bound.pop(next(iter(self._bound))).close()
        self._bound[os.fstat(ours.fileno()).st_ino] = ours.dup()
        _hand_over(call, ours)

    def _listen(self, call: PausedCall) -> None:
        """Never on the plugin's own socket: one that is not bound would listen on every address."""
        inode = os.fstat(call.open_descriptor(call.integer(0))).st_ino
        if inode in self._bound:
            with self._bound.pop(inode) as ours:
                ours.listen(call.integer(1))
                self._listening[inode] = None
                if ours.family != socket.AF_UNIX:
                    host, port, *_ = ours.getsockname()
                    self._listening[inode] = (_plain(ip_address(host)), port)
        elif inode not in self._listening:
            if not self._policy.may_listen:
                self._denials.note("listen")
            raise failure(errno.EPERM)
        call.answer()


def _answer_with_placeholder(call: PausedCall) -> None:
    """For a Unix socket, one end of a pair: whatever is tried, it can never connect elsewhere."""
    ours, other = socket.socketpair()
    other.close()
    kind = call.integer(1)
    ours.setblocking(not kind & os.O_NONBLOCK)
    call.answer_with(ours.detach(), kind)


def _connected(ours: socket.socket, to: tuple[str, int] | str) -> socket.socket:
    ours.settimeout(_CONNECT_SECONDS)
    try:
        ours.connect(to)
    except TimeoutError:
        raise failure(errno.ETIMEDOUT) from None
    return ours


def _hand_over(call: PausedCall, ours: socket.socket) -> None:
    call.replace_descriptor(call.integer(0), ours.fileno())
    call.answer()


def _parsed(family: int, address: bytes) -> tuple[Address, int]:
    if family == socket.AF_INET and len(address) >= 8:
        return ip_address(address[4:8]), int.from_bytes(address[2:4])
    if family == socket.AF_INET6 and len(address) >= 24:
        return ip_address(address[8:24]), int.from_bytes(address[2:4])
    raise failure(errno.EPERM)


def _is_tcp(call: PausedCall) -> bool:
    pinned = call.open_descriptor(call.integer(0))
    return os.getxattr(f"/proc/self/fd/{pinned}", "system.sockprotoname").startswith(b"TCP")


def _plain(address: Address) -> Address:
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def _family_of(address: Address) -> socket.AddressFamily:
    return socket.AF_INET if address.version == 4 else socket.AF_INET6


def _identity(facts: os.stat_result) -> tuple[int, int]:
    return facts.st_dev, facts.st_ino
