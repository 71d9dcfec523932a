"""The built-in `github-issue`, installed and run in the sandbox."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.saved_seeds import descriptions, only_seed

IN_CODE = (
    "A `<!--` breaks it:\n````html\n<!-- a -->\n```\n````\n~~~\n- [ ] code\n~~~\n- [ ] Mend it"
)


def issue(number, body, **more):
    address = f"https://github.example/octo/app/issues/{number}"
    facts = {"number": number, "state": "open", "title": "Export", "html_url": address}
    return facts | {"body": body, **more}


class GitHub(BaseHTTPRequestHandler):
    """The endpoint for one issue, as GitHub's REST documentation describes it."""

    def do_GET(self):
        tasks = "Why.\r\n<!--\r\n- [ ] hidden\r\n-->\r\n- [ ] CSV\r\n- [x] done\r\n* [ ] JSON\r\n"
        token = self.headers["Authorization"]
        elsewhere = f"http://localhost:{self.server.server_port}/repos/octo/private/issues/1"
        answers = {
            "/repos/octo/app/issues/1": (200, issue(1, tasks + "```\n- [ ] code\n```"), {}),
            "/repos/octo/app/issues/2": (301, {}, {"Location": "/repositories/7/issues/9"}),
            "/repositories/7/issues/9": (200, issue(9, None), {}),
            "/repos/octo/app/issues/3": (200, issue(3, "", pull_request={}), {}),
            "/repos/octo/app/issues/6": (200, issue(6, IN_CODE + "<!-- hint -->"), {}),
            "/repos/octo/app/issues/7": (301, {}, {"Location": elsewhere}),
            "/repos/octo/app/issues/4": (410, {}, {}),
            "/repos/octo/app/issues/5": (403, {}, {"x-ratelimit-remaining": "0"}),
        }
        if token == "Bearer dummy-token":
            answers["/repos/octo/private/issues/1"] = (200, issue(1, "Secret."), {})
        status, content, headers = answers.get(self.path, (404, {"message": "Not Found"}, {}))
        if not self.headers["User-Agent"] or self.headers["X-GitHub-Api-Version"] != "2022-11-28":
            status = 400
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def github():
    with ThreadingHTTPServer(("127.0.0.1", 0), GitHub) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_github_issue_becomes_a_seed(ooo, github):
    def fetch(reference, code=0):
        token = {"GITHUB_TOKEN": "dummy-token"}
        return ooo("github-issue", reference, "--api-url", f"http://{github}", code=code, env=token)

    ooo("plugin", "install", "github-issue", "--yes")
    assert "status 403" in fetch("octo/app#1", code=1).err
    ooo("plugin", "trust", "github-issue", "--allow-host", github)

    fetch("https://github.example/octo/app/issues/1#issuecomment-5")
    seed = only_seed(ooo)
    assert descriptions(seed) == ["CSV", "JSON"] and "hidden" not in seed["goal"]
    fetch("octo/app#2")
    assert descriptions(only_seed(ooo)) == ["The issue is resolved: Export"]
    fetch("octo/app#6")
    seed = only_seed(ooo)
    assert (seed["goal"], descriptions(seed)) == (f"Export\n\n{IN_CODE}", ["Mend it"])
    foreign = ooo("github-issue", "https://git.example.test/octo/app/issues/1", code=2)
    assert "--api-url https://git.example.test/api/v3" in foreign.err
    for number, cause in {3: "pull request", 4: "deleted", 5: "rate limit"}.items():
        assert cause in fetch(f"octo/app#{number}", code=1).err

    assert "--scope github:read" in fetch("octo/private#1", code=1).err
    ooo("plugin", "trust", "github-issue", "--scope", "github:read")
    fetch("octo/private#1")
    assert only_seed(ooo)["goal"] == "Export\n\nSecret."
    ooo("plugin", "trust", "github-issue", "--allow-host", github.replace("127.0.0.1", "localhost"))
    assert "no such issue" in fetch("octo/app#7", code=1).err
