"""A host as a manifest or a grant names it. No I/O."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple

from ..kernel.errors import BadInput
from ..kernel.text import one_line

Address = IPv4Address | IPv6Address

_AUTHORITY = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[^:]+))(?::(?P<port>[0-9]{1,5}))?")
# The last label starts with a letter: resolvers read `127.1` and `0x7f000001` as addresses.
_NAME = re.compile(r"(\*\.)?([a-z0-9_-]{1,63}\.){0,126}[a-z][a-z0-9_-]{0,62}")


class Host(NamedTuple):
    name: str
    """Lower case, or an address in its shortest form. `*.example.com` is every name beneath."""
    port: int | None
    """None is every port."""

    def covers(self, name: str, port: int) -> bool:
        matches = name.endswith(self.name[1:]) if self.name.startswith("*.") else name == self.name
        return matches and self.port in (None, port)


def parse_host(text: str) -> Host:
    """Read `example.com`, `*.example.com`, `192.0.2.1` or `[::1]`, each with an optional port."""
    if found := _AUTHORITY.fullmatch(text.lower()):
        name = found["v6"] or found["name"].removesuffix(".")
        port = int(found["port"]) if found["port"] else None
        if port is None or 0 < port < 65536:
            if _NAME.fullmatch(name) and not found["v6"]:
                return Host(name, port)
            if address := _as_address(name):
                return Host(str(address), port)
    raise BadInput(
        f"`{one_line(text, 80)}` is not a host.",
        "Write it like example.com, *.example.com, example.com:8443, 192.0.2.1 or [::1].",
    )


def _as_address(name: str) -> Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None
