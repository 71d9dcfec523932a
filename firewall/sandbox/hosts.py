"""Decides which names and addresses a list of granted hosts covers. No I/O."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_network

from ...plugins.hosts import Address, Host

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Older Pythons call parts of these global: protocol assignments, and 6to4 tunnels.
_NOT_PUBLIC = (ip_network("192.0.0.0/24"), ip_network("2002::/16"))


def may_ask_for(granted: Iterable[Host], name: str, port: int) -> bool:
    """Asked before the name is looked up, since a look-up alone can carry data out."""
    return any(host.covers(name, port) for host in granted)


def may_connect(granted: Iterable[Host], name: str, address: Address, port: int) -> bool:
    """A name's owner chooses its addresses, so a private address needs a grant of its own."""
    if name == "localhost":
        return address.is_loopback
    return is_public(address) or may_ask_for(granted, str(address), port)


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in _NAT64 or address.ipv4_mapped:
            return is_public(IPv4Address(address.packed[-4:]))
        if address not in _GLOBAL_UNICAST:
            return False
    special = address.is_multicast or any(address in network for network in _NOT_PUBLIC)
    return address.is_global and not special
