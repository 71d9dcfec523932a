"""Answers an agent's or a check's `bind` and `connect`."""

import errno
import ipaddress
import os
import socket
import struct
from collections.abc import Sequence
from pathlib import Path

from ...kernel.process.ports import Ports
from .linux_calls import path_of
from .paused_call import AT_FDCWD, PausedCall, failure

_LONGEST_ADDRESS = 128


class LocalSockets:
    """For agents and checks: the network is open, but not others' Unix sockets or ports.

    The kernel reads the address again after we did, so a second thread could swap it. From
    Landlock 9 on, the kernel itself also refuses a socket outside the writable folders.
    """

    def __init__(self, reachable: Sequence[Path], ports: Ports | None) -> None:
        self._reachable = list(reachable)
        self._ports = ports

    def judge(self, name: str, call: PausedCall) -> None:
        address = call.memory(1, max(0, min(call.integer(2), _LONGEST_ADDRESS)))
        (family,) = struct.unpack("=H", address[:2].ljust(2, b"\0"))
        if family == socket.AF_UNIX:
            self._judge_path(name, address[2:].partition(b"\0")[0], call)
        elif family in (socket.AF_INET, socket.AF_INET6) and self._ports:
            port = int.from_bytes(address[2:4])
            host = address[4:8] if family == socket.AF_INET else address[8:24]
            if name == "bind" and not self._ports.may_bind(port):
                raise failure(errno.EADDRINUSE)
            if name == "connect" and _is_this_machine(host) and not self._ports.may_connect(port):
                raise failure(errno.ECONNREFUSED)
        call.let_through()

    def _judge_path(self, name: str, path: bytes, call: PausedCall) -> None:
        if not path:
            return  # An abstract socket, which Landlock judges.
        if name == "bind":
            folder, _, file = path.rpartition(b"/")
            start = folder + b"/" if b"/" in path else b"."
            own = path_of(call.open_path(AT_FDCWD, start)) / os.fsdecode(file)
            # Binding to another program's socket fails, and must not make it one's own.
            if not os.path.lexists(own):
                self._reachable.append(own)
        elif not any(map(path_of(call.open_path(AT_FDCWD, path)).is_relative_to, self._reachable)):
            raise failure(errno.EACCES)


def _is_this_machine(packed: bytes) -> bool:
    if len(packed) not in (4, 16):
        return False
    host = ipaddress.ip_address(packed)
    if isinstance(host, ipaddress.IPv6Address):
        host = host.ipv4_mapped or host
    return host.is_loopback or host.is_unspecified
