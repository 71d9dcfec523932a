"""Listed hosts, as unmodified clients meet them. Every server is the test's own, on loopback."""

import asyncio
import datetime
import platform
import select
import socket
import ssl
import sys
from contextlib import closing
from functools import partial

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ouroboros.firewall.sandbox import proxy, stand_ins
from ouroboros.firewall.sandbox.denials import Denial, DenialLog
from ouroboros.firewall.sandbox.proxy_port import served_on_demand
from ouroboros.plugins.hosts import parse_host
from support.sandbox import web_server

# Each fetches every URL that it is given, in one session, and prints the body or `refused`.
FOR_EACH_URL = """
import sys
for url in sys.argv[1:]:
    try: print(get(url))
    except Exception as error: print("refused" if "403" in str(error) else repr(error))
"""
CLIENTS = {
    "urllib": "from urllib.request import urlopen\nget = lambda url: urlopen(url).read().decode()",
    "httpx": """
import httpx2
client = httpx2.Client(follow_redirects=True)
get = lambda url: client.get(url).raise_for_status().text
""",
    "httpx, asynchronous": """
import asyncio, httpx2
client, runner = httpx2.AsyncClient(follow_redirects=True), asyncio.Runner()
get = lambda url: runner.run(client.get(url)).raise_for_status().text
""",
}
RAW = """
import os, socket, sys
connection = socket.create_connection(("127.0.0.1", os.environ["http_proxy"].split(":")[-1]))
connection.sendall(sys.stdin.buffer.read())
print(connection.makefile().read())
"""


def self_signed(file):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=localhost"), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(certificate.public_bytes(pem) + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context


@pytest.fixture(params=["http", "https"])
def servers(request, world):
    certificate = world.workspace / "certificate.pem"
    tls = self_signed(certificate)
    world.env |= {"SSL_CERT_FILE": str(certificate), "CURL_CA_BUNDLE": str(certificate)}
    tls = tls if request.param == "https" else None
    with web_server(tls) as listed, web_server(tls) as unlisted:
        yield listed, unlisted
    assert unlisted.requests == []


@pytest.mark.parametrize("client", CLIENTS)
def test_python_clients(world, servers, client):
    listed, unlisted = servers
    urls = (listed.url, unlisted.url, f"{listed.url}/to/{unlisted.url}", f"{listed.url}/?again")
    policy = world.policy(hosts=(listed.host,))
    output = world.output(
        sys.executable, "-c", CLIENTS[client] + FOR_EACH_URL, *urls, policy=policy
    )
    assert output.split("\n") == ["hello", "refused", "refused", "hello", ""]


@pytest.mark.tools
@pytest.mark.usefixtures("oldest_and_newest_abi")
def test_curl(world, servers, tool):
    listed, unlisted = servers
    curl, installation = tool("curl")
    policy = world.policy(readable=installation, hosts=(listed.host,))
    body = "text " * 1_000_000
    upload = ("--data-binary", "@-", listed.url)
    assert world.output(curl, "-fsS", *upload, stdin=body.encode(), policy=policy) == body
    assert b"403" in world.run(curl, "-fsS", unlisted.url, policy=policy).stderr
    assert world.run(curl, "--noproxy", "*", unlisted.url, policy=policy).exit_code == 7


@pytest.mark.tools
def test_node_needs_no_proxy_for_any_host(world, tool):
    node, installation = tool("node")
    code = "fetch(process.argv[1]).then(reply => reply.text()).then(console.log)"
    policy = world.policy(readable=installation, hosts="any")
    with web_server() as server:
        url = f"http://127.0.0.1:{server.server_port}"
        assert world.output(node, "-e", code, url, policy=policy) == "hello\n"


@pytest.mark.tools
def test_nodes_fetch(world, servers, tool):
    listed, unlisted = servers
    node, installation = tool("node")
    code = """
        for (const url of process.argv.slice(1))
            console.log(await fetch(url).then(reply => reply.text(), () => "refused"))
    """
    urls = (listed.url, unlisted.url, f"{listed.url}/to/{unlisted.url}", f"{listed.url}/?again")
    policy = world.policy(readable=installation, hosts=(listed.host,))
    env = {"NODE_EXTRA_CA_CERTS": world.env["SSL_CERT_FILE"]}
    done = world.run(node, "--input-type=module", "-e", code, *urls, policy=policy, env=env)
    assert done.stdout.decode().split() == ["hello", "refused", "refused", "hello"], done.stderr


def ask(world, request, *hosts):
    policy = world.policy(hosts=hosts)
    return world.output(sys.executable, "-c", RAW, stdin=request.encode(), policy=policy)


def test_the_server_sees_the_host_that_was_checked(world):
    with web_server() as server:
        request = f"GET {server.url}/a?b HTTP/1.1\r\nHost: other.test\r\nX-Kept: 1\r\n\r\n"
        assert ask(world, request, server.host).endswith("hello\n")
    [(path, headers)] = server.requests
    assert (path, headers.get_all("Host"), headers["X-Kept"]) == ("/a?b", [server.host], "1")


def test_a_name_is_looked_up_only_if_granted_and_its_address_is_checked(world, monkeypatch):
    looked_up = []

    async def look_up(name, _port):
        looked_up.append(name)
        return ["127.0.0.1"]

    monkeypatch.setattr(proxy, "_look_up", look_up)
    with web_server() as server:
        request = f"GET http://inner.test:{server.server_port}/ HTTP/1.1\r\nHost: x\r\n\r\n"
        assert "was not granted" in ask(world, request, "other.test")
        assert looked_up == []
        assert "127.0.0.1, which is not public" in ask(world, request, "inner.test")
        assert server.requests == []
        assert ask(world, request, "inner.test", "127.0.0.1").endswith("hello\n")


# The C library's resolver is pointed at a port of the test's own, which must hear nothing.
IGNORES_THE_PROXY = """
import ctypes, http.client, socket, struct, sys
libc = ctypes.CDLL(None)
getattr(libc, "__res_init")()
state = getattr(libc, "__res_state")
state.restype = ctypes.c_void_p
server = struct.pack("=iH", 1, socket.AF_INET) + struct.pack("!H4B", int(sys.argv[1]), 127, 0, 0, 1)
ctypes.memmove(state() + 16, server, len(server))
for name in ("inner.test", "other.test"):
    try:
        client = http.client.HTTPConnection(name, int(sys.argv[2]))
        client.request("GET", "/"); print(client.getresponse().read().decode())
    except PermissionError: print("refused")
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="tests the GNU C library's look-ups")
def test_a_client_that_ignores_the_proxy_reaches_granted_names_alone(world, monkeypatch):
    looked_up, denials = [], []

    async def look_up(name, _port):
        looked_up.append(name)
        return ["127.0.0.1"]

    monkeypatch.setattr(proxy, "_look_up", look_up)
    with web_server() as server, socket.create_server(("127.0.0.1", 0)) as resolver:
        monkeypatch.setattr(stand_ins, "DNS_PORT", resolver.getsockname()[1])
        argv = (sys.executable, "-c", IGNORES_THE_PROXY, stand_ins.DNS_PORT, server.server_port)
        policy = world.policy(hosts=("inner.test", f"127.0.0.1:{server.server_port}"))
        assert world.output(*argv, policy=policy, on_denial=denials.append) == "hello\nrefused\n"
        assert select.select([resolver], [], [], 0)[0] == []
    assert looked_up == ["inner.test"]
    assert denials == [Denial("connect", f"other.test:{server.server_port}")]


def test_a_malformed_request_gets_an_answer(world):
    assert ask(world, "\r\n\r\n", "localhost").startswith("HTTP/1.1 400 ")


def exchange(
    request, response=b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", after=b"\r\n\r\n"
):
    """What the client and the granted host each receive. `HOST` in the request names that host."""
    received = bytearray()

    async def answer(reader, writer):
        with closing(writer):
            received.extend(await reader.readuntil(after))
            writer.write(response)
            writer.write_eof()
            received.extend(await reader.read())
            ended.set()

    async def run():
        async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
            host = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            listener = socket.create_server(("127.0.0.1", 0))
            serve = partial(
                proxy.serve_proxy, listener, proxy.Permits([parse_host(host)], DenialLog())
            )
            async with asyncio.timeout(30), served_on_demand(listener, serve):
                reader, writer = await asyncio.open_connection(*listener.getsockname())
                with closing(writer):
                    writer.write(request.replace(b"HOST", host.encode()))
                    reply = await reader.read()
                if received:
                    await ended.wait()
        return reply, bytes(received).replace(host.encode(), b"HOST")

    ended = asyncio.Event()
    return asyncio.run(run())


@pytest.mark.parametrize(
    ("head", "status"),
    [
        (b"GET / HTTP/1.1\r\nHost: HOST", 400),
        (b"GET ftp://HOST/ HTTP/1.1\r\nHost: HOST", 400),
        (b"GET https://HOST/ HTTP/1.1\r\nHost: HOST", 400),
        (b"GET http://a@HOST/ HTTP/1.1\r\nHost: HOST", 400),
        (b"GET http://HOST/ a HTTP/1.1\r\nHost: HOST", 400),
        (b"GET http://HOST/\xff HTTP/1.1\r\nHost: HOST", 400),
        (b"GET http://HOST/ HTTP/1.1", 400),
        (b"GET http://HOST/ HTTP/1.1\r\nHost: HOST\r\nHost: other.test", 400),
        (b"GET http://HOST/ HTTP/1.1\r\nHost: HOST\r\nA: b\nHost: other.test", 400),
        (b"PUT http://HOST/ HTTP/1.0\r\nContent-Length: 1\r\nContent-Length: 2", 400),
        (b"CONNECT HOST/path HTTP/1.0", 400),
        (b"GET http://other.test/ HTTP/1.1\r\nHost: HOST", 403),
        (b"CONNECT other.test:443 HTTP/1.1\r\nHost: HOST", 403),
        pytest.param(b"GET http://HOST/ HTTP/1.0\r\nA: " + b"a" * 200_000, 431, id="long"),
    ],
)
def test_what_is_refused_reaches_no_host(head, status):
    reply, received = exchange(head + b"\r\n\r\n")
    assert (int(reply.split()[1]), received) == (status, b"")


def test_a_connection_carries_one_request_without_the_proxys_headers():
    head = b"POST http://HOST?q HTTP/1.1\r\nHost: x\r\nProxy-Authorization: Basic eA==\r\n"
    second = b"GET http://other.test/ HTTP/1.1\r\nHost: other.test\r\n\r\n"
    reply, received = exchange(head + b"Content-Length: 4\r\n\r\nbody" + second, after=b"body")
    assert received == (
        b"POST /?q HTTP/1.1\r\nHost: HOST\r\nContent-Length: 4\r\nConnection: close\r\n\r\nbody"
    )
    assert reply == b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok"


CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n"
CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"


@pytest.mark.parametrize(
    ("version", "response", "start", "end"),
    [
        (b"1.1", CHUNKED + b"0\r\n\r\n", b"HTTP/1.1 200", b"2\r\nok\r\n0\r\n\r\n"),
        (b"1.1", CHUNKED, b"HTTP/1.1 200", b"2\r\nok\r\n"),  # Cut short, and seen to be.
        (b"1.1", CONTINUE + b"HTTP/1.1 204 None\r\n\r\n", CONTINUE + b"HTTP/1.1 204", b"\r\n\r\n"),
        (b"1.0", CONTINUE + CHUNKED + b"0\r\n\r\n", b"HTTP/1.1 200", b"close\r\n\r\nok"),
        (b"1.1", b"SSH-2.0\r\n\r\n", b"HTTP/1.1 502", b"no valid HTTP response\n"),
    ],
)
def test_responses(version, response, start, end):
    reply, _ = exchange(b"GET http://HOST/ HTTP/" + version + b"\r\nHost: x\r\n\r\n", response)
    assert reply.startswith(start) and reply.endswith(end), reply


def test_a_tunnel_passes_on_what_was_sent_before_it_opened():
    reply, received = exchange(b"CONNECT HOST HTTP/1.0\r\n\r\n\x16early", b"\x16late", b"early")
    assert (reply, received) == (
        b"HTTP/1.1 200 Connection established\r\n\r\n\x16late",
        b"\x16early",
    )
