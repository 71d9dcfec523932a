"""Decides which names and addresses a list of granted hosts covers. No I/O."""

from collections.abc import Iterable, Sequence

from ...plugins.hosts import Address, Host, is_public


def may_ask_for(granted: Iterable[Host], name: str, port: int) -> bool:
    """Asked before the name is looked up, since a look-up alone can carry data out."""
    return any(host.covers(name, port) for host in granted)


def may_connect(granted: Iterable[Host], name: str, address: Address, port: int) -> bool:
    """A name's owner chooses its addresses, so a private address needs a grant of its own."""
    if name == "localhost":
        return address.is_loopback
    return is_public(address) or may_ask_for(granted, str(address), port)


def may_connect_directly(granted: Sequence[Host], address: Address, port: int) -> bool:
    """For a client that ignores the proxy, and so shows us no name."""
    names = (str(address), "localhost") if address.is_loopback else (str(address),)
    return any(may_ask_for(granted, name, port) for name in names)
