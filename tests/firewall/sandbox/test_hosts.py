from ipaddress import ip_address

import pytest

from ouroboros.firewall.sandbox.hosts import may_ask_for, may_connect
from ouroboros.kernel.errors import BadInput
from ouroboros.plugins.hosts import parse_host


@pytest.mark.parametrize(
    ("granted", "asked", "covered"),
    [
        ("example.com", "example.com:443", True),
        ("Example.COM.", "example.com:8080", True),
        ("example.com", "api.example.com:443", False),
        ("example.com", "example.com.example.net:443", False),
        ("*.example.com", "a.b.example.com:443", True),
        ("*.example.com", "example.com:443", False),
        ("*.example.com", "badexample.com:443", False),
        ("example.com:443", "example.com:443", True),
        ("example.com:443", "example.com:22", False),
        ("[0:0::1]", "[::1]:80", True),
        ("localhost", "127.0.0.1:80", False),
    ],
)
def test_names(granted, asked, covered):
    host = parse_host(asked)
    assert may_ask_for([parse_host(granted)], host.name, host.port) is covered


@pytest.mark.parametrize(
    "text",
    [
        *("", "*", "*.", "a.*.com", "*.1", "https://example.com", "example.com/path", "a b", "a\n"),
        *("user@example.com", "example.com:0", "example.com:65536", "bücher.example", "::1"),
        *("127.1", "0x7f000001", "2130706433", "010.0.0.1", "[abc]", "[fe80::1%eth0]"),
    ],
)
def test_what_is_no_host(text):
    with pytest.raises(BadInput, match="is not a host"):
        parse_host(text)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1"),
        *("100.64.0.1", "192.0.0.100", "224.0.0.1", "255.255.255.255"),
        *("::1", "::", "fe80::1", "fec0::1", "fd00::1", "ff0e::1", "::10.0.0.1"),
        *("::ffff:10.0.0.1", "64:ff9b::10.0.0.1", "2002:a00:1::"),
    ],
)
def test_an_inner_address_needs_a_grant_of_its_own(address):
    name, itself = parse_host("example.com"), f"[{address}]" if ":" in address else address
    asked = ("example.com", ip_address(address), 443)
    assert not may_connect([name], *asked)
    assert not may_connect([name, parse_host(f"{itself}:80")], *asked)
    assert may_connect([name, parse_host(itself)], *asked)


@pytest.mark.parametrize("address", ["93.184.215.14", "2606:2800::1", "64:ff9b::93.184.215.14"])
def test_a_public_address_does_not(address):
    assert may_connect([parse_host("example.com")], "example.com", ip_address(address), 443)


def test_localhost_means_loopback():
    granted = [parse_host("localhost")]
    assert may_connect(granted, "localhost", ip_address("::1"), 80)
    assert not may_connect(granted, "localhost", ip_address("10.0.0.1"), 80)
