"""A marketplace behind a login. Both servers are the test's own, on loopback."""

import base64
import os
import ssl
import subprocess
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from ouroboros.plugins.packaging.logins import authorization, git_login
from support.certificates import certificate
from support.web_server import serving

SECRET = "plainwordsonly"


def basic(user):
    return "Basic " + base64.b64encode(f"{user}:{SECRET}".encode()).decode()


class Everywhere(dict):
    """As a server's `routes`: one handler for every path, which notes the logins that it sees."""

    def __init__(self, handle, login=None):
        self.handle, self.login, self.seen = handle, login, set()

    def get(self, *_):
        return self.answer

    __getitem__ = get

    def answer(self, request):
        self.seen.add(request.headers["Authorization"])
        if self.login in (None, request.headers["Authorization"]):
            self.handle(request)
        else:
            reply(request, 401, {"WWW-Authenticate": 'Basic realm="plugins"'})


def reply(request, status, headers, body=b""):
    request.send_response(status)
    for name, value in {**headers, "Content-Length": str(len(body))}.items():
        request.send_header(name, value)
    request.end_headers()
    request.wfile.write(body)


def redirecting_to(server):
    return lambda request: reply(request, 302, {"Location": server.url + request.path})


def stored_bytes(ooo):
    files = (path for top in (ooo.user_home, ooo.project) for path in top.rglob("*"))
    return b"".join(each.read_bytes() for each in files if each.is_file() and each.name != ".netrc")


@pytest.mark.parametrize("way", ["netrc", "token"])
def test_the_login_goes_to_its_server_alone_and_is_stored_nowhere(market, ooo, way):
    market.publish()
    with serving(market.folder) as front, serving(market.folder) as store:
        store.routes = Everywhere(SimpleHTTPRequestHandler.do_GET)
        login = basic("me") if way == "netrc" else f"Bearer {SECRET}"
        front.routes = Everywhere(redirecting_to(store), login)
        adding = ["marketplace", "add", "acme", front.url, "--yes"]
        assert "If it is private" in ooo(*adding, code=1).err
        if way == "netrc":
            (ooo.user_home / ".netrc").write_text(
                f"machine 127.0.0.1 login me password {SECRET}\r\n"
            )
        else:
            adding += ["--token-env", "ACME_ACCESS"]
            assert "may not accept" in ooo(*adding, env={"ACME_ACCESS": "wrong"}, code=1).err
        env = {"ACME_ACCESS": f"{SECRET}\n"}
        done = [
            ooo(*adding, env=env),
            ooo("plugin", "install", "hello", "--project", "--yes", "--json", env=env),
            ooo("marketplace", "list", env=env),
        ]
        if way == "token":
            assert "ACME_ACCESS is not set" in ooo("marketplace", "refresh", code=1).err

    assert store.routes.seen == {None}
    for spelling in (SECRET, basic("me").split()[1]):
        assert spelling not in "".join(each.out + each.err for each in done)
        assert spelling.encode() not in stored_bytes(ooo)


def git_server(root):
    def handle(request):
        url = urlsplit(request.path)
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": request.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": request.headers["Content-Type"] or "",
        }
        sent = request.rfile.read(int(request.headers["Content-Length"] or 0))
        answer = subprocess.check_output(["git", "http-backend"], env=variables, input=sent)
        head, _, body = answer.partition(b"\r\n\r\n")
        reply(request, 200, dict(each.split(": ", 1) for each in head.decode().splitlines()), body)

    return handle


def publish_in_git(market):
    market.publish()
    git = ["git", "-C", market.folder, "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Publish"]):
        subprocess.run([*git, *words], check=True)


def test_a_private_git_repository(market, ooo):
    publish_in_git(market)
    ooo.env["ACME_ACCESS"] = SECRET
    with serving(market.root) as front, serving(market.root) as other:
        adding = ("marketplace", "add", "acme", f"git+{front.url}/acme", "--yes")
        other.routes = Everywhere(git_server(market.root))
        front.routes = Everywhere(redirecting_to(other))
        ooo(*adding, "--token-env", "ACME_ACCESS", code=1)
        assert not other.routes.seen

        front.routes = Everywhere(git_server(market.root), basic("x-access-token"))
        ooo(*adding, "--token-env", "ACME_ACCESS")
        ooo("plugin", "install", "hello", "--yes")
        assert basic("x-access-token").encode() not in stored_bytes(ooo)

        front.routes.login = basic("me")
        (ooo.user_home / ".netrc").write_text(f"machine 127.0.0.1 login me password {SECRET}\n")
        ooo("marketplace", "remove", "acme")
        ooo(*adding)


@pytest.mark.parametrize(
    ("file", "netrc", "is_sent"),
    [
        (".netrc", "default login me password {}", False),
        (".netrc", '"default" login me password {}', False),
        (".netrc", "machine a.test login a password b\nDEFAULT login me password {}", False),
        (".netrc", "machine 127.0.0.1 login me password {}\ndefault login a password b", True),
        ("logins", "machine 127.0.0.1 login me password {}", True),
    ],
)
def test_git_sends_only_the_login_that_is_meant_for_its_server(market, ooo, file, netrc, is_sent):
    publish_in_git(market)
    (ooo.user_home / file).write_text(netrc.format(SECRET) + "\n")
    env = {} if file == ".netrc" else {"NETRC": str(ooo.user_home / file)}
    with serving(market.root) as server:
        server.routes = Everywhere(git_server(market.root), basic("me"))
        url = f"git+{server.url}/acme"
        ooo("marketplace", "add", "acme", url, "--yes", env=env, code=0 if is_sent else 1)
    assert server.routes.seen == {basic("me") if is_sent else None}


def test_git_follows_no_redirect_to_an_unencrypted_address(market, ooo, tmp_path):
    publish_in_git(market)
    cert, key = certificate(tmp_path, "server")
    (tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)).load_cert_chain(cert, key)
    (ooo.user_home / ".netrc").write_text(f"machine 127.0.0.1 login me password {SECRET}\n")
    with serving(market.root, tls) as front, serving(market.root) as plain:
        adding = ("marketplace", "add", "acme", f"git+{front.url}/acme", "--yes")
        plain.routes = Everywhere(git_server(market.root), basic("me"))
        front.routes = Everywhere(redirecting_to(plain))
        ooo(*adding, env={"GIT_SSL_CAINFO": cert}, code=1)
        assert not plain.routes.seen

        front.routes = Everywhere(git_server(market.root), basic("me"))
        ooo(*adding, env={"GIT_SSL_CAINFO": cert})


def test_gits_own_login_works_while_the_netrc_is_kept_from_it(market, ooo):
    publish_in_git(market)
    (ooo.user_home / ".netrc").write_text("default login anonymous password me\n")
    (ooo.user_home / ".gitconfig").write_text("[credential]\nhelper = store\n")
    with serving(market.root) as server:
        stored = server.url.replace("://", f"://me:{SECRET}@") + "\n"
        (ooo.user_home / ".git-credentials").write_text(stored)
        server.routes = Everywhere(git_server(market.root), basic("me"))
        ooo("marketplace", "add", "acme", f"git+{server.url}/acme", "--yes")
    assert server.routes.seen == {None, basic("me")}
    assert SECRET in (ooo.user_home / ".git-credentials").read_text()


@pytest.mark.parametrize(
    ("url", "finds_it"),
    [("https://a.test/x.git", True), ("git+http://a.test/x", False), ("git@a.test:x", True)],
)
def test_git_gets_no_netrc_for_an_unencrypted_address(tmp_path, monkeypatch, url, finds_it):
    (tmp_path / ".netrc").write_text(f"machine a.test login me password {SECRET}\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("NETRC", raising=False)
    with git_login(url, "") as variables:
        assert Path(variables.pop("HOME", tmp_path), ".netrc").exists() == finds_it
        assert "GIT_CONFIG_COUNT" not in variables


@pytest.mark.parametrize(
    ("netrc", "url", "is_sent"),
    [
        ("machine A.test login me password {}", "https://a.test:8443/x", True),
        ("\ufeffmachine a.test\r\n login me\r\n password {}\r\n", "https://a.test/", True),
        ("machine a.test login me password {}", "http://a.test/x", False),
        ("machine a.test login me password {}", "https://a.test.b.test/", False),
        ("machine a.test login me password {}", "https://a.test@b.test/", False),
        ("machine a.test login me password {}", "https://me@a.test/", True),
        ("machine a.test login me password {}", "https://you@a.test/", False),
        ("machine a.test login me password {}", "https://me:own@a.test/", False),
        ("default login me password {}", "https://default/", False),
        ("machine a.test login me {}", "https://a.test/", False),
    ],
)
def test_which_address_gets_a_login(tmp_path, monkeypatch, netrc, url, is_sent):
    (tmp_path / "netrc").write_text(netrc.format(SECRET))
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert authorization(url) == (basic("me") if is_sent else None)


def test_a_token_in_place_of_its_variable_is_not_repeated(market, ooo):
    refused = ooo("marketplace", "add", "acme", market.folder, "--token-env", SECRET, code=2).err
    assert "name of a variable" in refused and SECRET not in refused
