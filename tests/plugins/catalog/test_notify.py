import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.command import wait_until
from support.runs import numbered


@pytest.fixture
def webhook(ooo):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(self.rfile.read(int(self.headers["content-length"])).decode())
            self.send_response(server.statuses.pop(0) if server.statuses else 204)
            self.send_header("Location", "/moved")
            self.end_headers()

        def log_message(self, *_):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.posts, server.statuses = [], []
    server.url = f"http://127.0.0.1:{server.server_port}/hooks/private-part"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    ooo("plugin", "install", "notify", "--yes")
    ooo("plugin", "trust", "notify", "--allow-host", f"127.0.0.1:{server.server_port}")
    yield server
    server.shutdown()
    server.server_close()


def test_a_failed_run_is_posted_as_text_even_through_an_outage(bench, webhook):
    bench.ooo("notify", "to", webhook.url, "--style", "slack")
    bench.seed(*numbered(1), goal="Tell <!channel> & all")
    bench.agent("true")
    webhook.statuses = [503]

    id = bench.run("--retries", "0", code=1)["session_id"]

    wait_until(lambda: len(webhook.posts) == 2)
    assert json.loads(webhook.posts[1])["text"].splitlines() == [
        "project: the run did not pass (0 of 1 criteria passed).",
        "Tell &lt;!channel&gt; &amp; all",
        "✗ File 1 holds 1",
        f"ooo status {id}",
    ]
    assert "private-part" not in bench.ooo("audit", "--json").out


def test_the_webhook_can_be_tried_and_forgotten(ooo, webhook):
    assert "ooo notify to URL" in ooo("notify", "test", code=1).err
    ooo("notify", "to", "hooks.example.test/x", code=1)
    for style in ("discord", "ntfy"):
        ooo("notify", "to", webhook.url, "--style", style)
        ooo("notify", "test")
    assert json.loads(webhook.posts[0])["allowed_mentions"] == {"parse": []}
    assert webhook.posts[1] == "Ouroboros will tell you here when a run stops."
    webhook.statuses = [404]
    failed = ooo("notify", "test", code=1).err
    assert "status 404" in failed and "private-part" not in failed
    webhook.statuses = [301]
    assert "status 301" in ooo("notify", "test", code=1).err
    ooo("notify", "off")
    ooo("notify", "test", code=1)
