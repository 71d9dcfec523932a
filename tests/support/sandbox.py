"""A scratch world for confined programs, and servers on loopback for them to reach."""

import asyncio
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ouroboros.firewall.sandbox import landlock
from ouroboros.firewall.sandbox.confined import run_confined
from ouroboros.firewall.sandbox.policy import Policy
from ouroboros.kernel.home import Home
from support.command import BIN

REAL_ABI = landlock.abi_version() if sys.platform == "linux" else 0
# The rules change at 2, 3, 4 and 6, and stay the same from there on.
ABIS = sorted({abi for abi in (1, 2, 3, 4, REAL_ABI) if abi <= REAL_ABI})
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="tests Linux's sandbox")


class World:
    def __init__(self, root):
        self.home = Home(root / "state")
        self.workspace = root / "workspace"
        self.outside = root / "outside"
        self.workspace.mkdir()
        self.outside.mkdir()
        here = str(self.workspace)
        self.env = {"PATH": f"{BIN}:/usr/bin:/bin", "HOME": here, "TMPDIR": here}

    def start(self, *argv, policy=None, env=None, timeout=60, **options):
        return run_confined(
            policy or self.policy(),
            [str(word) for word in argv],
            home=self.home,
            cwd=self.workspace,
            env=self.env | (env or {}),
            timeout=timeout,
            **options,
        )

    def run(self, *argv, **options):
        return asyncio.run(self.start(*argv, **options))

    def output(self, *argv, **options):
        done = self.run(*argv, **options)
        assert (done.succeeded, done.stderr.decode()) == (True, "")
        return done.stdout.decode()

    def policy(self, **more):
        return Policy(writable=(self.workspace,), **more)


class _Echo(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or b"hello"
        _, moved, place = self.path.partition("/to/")
        self.send_response(302 if moved else 200)
        self.send_header("Location", place)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def web_server(tls=None):
    """Answers with the request's body, or `hello`. `/to/URL` redirects."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Echo) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.requests = []
        server.host = f"localhost:{server.server_port}"
        server.url = f"{'https' if tls else 'http'}://{server.host}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
