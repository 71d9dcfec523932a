"""A host as a manifest or a grant names it, and how far it reaches."""

import functools
import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from pathlib import Path
from typing import NamedTuple

from ..kernel.errors import BadInput
from ..kernel.text import one_line

Address = IPv4Address | IPv6Address

_AUTHORITY = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[^:]+))(?::(?P<port>[0-9]{1,5}))?")
# The last label starts with a letter: resolvers read `127.1` and `0x7f000001` as addresses.
_NAME = re.compile(r"(\*\.)?([a-z0-9_-]{1,63}\.){0,126}[a-z][a-z0-9_-]{0,62}")
_THIS_MACHINE = r"(.*\.)?(localhost[46]?(\.localdomain[46]?)?|ip6-localhost|ip6-loopback)"
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Older Pythons call parts of these global: protocol assignments, and 6to4 tunnels.
_NOT_PUBLIC = (ip_network("192.0.0.0/24"), ip_network("2002::/16"))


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


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in _NAT64 or address.ipv4_mapped:
            return is_public(IPv4Address(address.packed[-4:]))
        if address not in _GLOBAL_UNICAST:
            return False
    special = address.is_multicast or any(address in network for network in _NOT_PUBLIC)
    return address.is_global and not special


def is_local(text: str) -> bool:
    """This machine or its network. Any other name for them is stopped when it is looked up."""
    name = _name_in(text)
    address = _as_address(name)
    return not is_public(address) if address else bool(re.fullmatch(_THIS_MACHINE, name))


def is_anyones(text: str) -> bool:
    """Whether anyone can get a name that it covers, as with `*.com` and `*.github.io`.

    So can they with `*.amazonaws.com`, which is no public suffix itself but has some beneath it.
    """
    name = _name_in(text)
    return name.startswith("*.") and _covers_a_public_suffix(name.removeprefix("*."))


@functools.cache
def _covers_a_public_suffix(domain: str) -> bool:
    import publicsuffixlist

    rules = Path(publicsuffixlist.PSLFILE).read_text("utf-8").splitlines()
    # To load the whole list takes ten times as long.
    ending = domain.rpartition(".")[2]
    near = [rule for rule in rules if rule.endswith(ending) or not rule.isascii()]
    has_one_beneath = any(rule.endswith(f".{domain}") for rule in near if " " not in rule)
    return has_one_beneath or publicsuffixlist.PublicSuffixList(near).is_public(domain)


def _name_in(text: str) -> str:
    """Nothing for what is no host, such as a marketplace might list."""
    try:
        return parse_host(text).name
    except BadInput:
        return ""


def _as_address(name: str) -> Address | None:
    try:
        return ip_address(name)
    except ValueError:
        return None
