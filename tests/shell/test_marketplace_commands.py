import signal
import threading

import pexpect
import pytest

from support.command import wait_until
from support.marketplace import Market, Person
from support.plugins import command, events, kinds
from support.web_server import serving


@pytest.fixture
def market(tmp_path):
    return Market(tmp_path / "operator")


def test_from_an_empty_folder_to_a_revoked_plugin(ooo, market):
    folder = ooo.project / "My Market"
    made = ooo("marketplace", "init", folder, "--json").json
    assert made["name"] == "my-market"
    assert "already" in ooo("marketplace", "init", folder, code=1).err
    ooo("plugin", "publish", market.pack(), "--marketplace", folder)
    ooo("plugin", "install", market.root / "sources/hello", "--yes")
    with serving(folder) as server:
        assert made["fingerprint"] in ooo("marketplace", "add", "acme", server.url, "--yes").out
        ooo("marketplace", "rotate", folder)
        ooo("marketplace", "renew", "--marketplace", folder)
        reason = "It leaks\x1b[2J\ntokens."
        ooo("marketplace", "revoke", "hello@1.0.0", "--reason", reason, "--marketplace", folder)
        assert ooo("hello", "go").out == "ran\n"
        assert "no longer runs" in ooo("marketplace", "refresh").err
    refusal = ooo("hello", "go", code=1)
    assert r"It leaks\x1b[2J tokens." in refusal.err and not refusal.out
    assert ooo("marketplace", "remove", "acme", "--json").json["revocations_kept"] == 1
    ooo("hello", "go", code=1)
    ooo("marketplace", "remove", "acme", "--forget-revocations")
    assert ooo("hello", "go").out == "ran\n"
    log = events(ooo)
    assert kinds(each for each in log if each["command"]["namespace"] == "marketplace") == [
        *("marketplace.created", "published", "marketplace.added", "marketplace.rotated"),
        *("marketplace.renewed", "version_revoked", "marketplace.refreshed", "version_revoked"),
        *("marketplace.removed", "marketplace.removed"),
    ]
    assert [each["provenance"].get("reason") for each in log].count("revoked") == 2


def test_adding_shows_and_checks_the_fingerprint(ooo, market):
    shown = ooo("marketplace", "add", "acme", market.folder, code=1).err
    fingerprint = next(word for word in shown.split() if word.startswith("sha256:"))
    add = ("marketplace", "add", "acme", market.folder, "--fingerprint")
    assert "not the fingerprint" in ooo(*add, "0" * 64, "--yes", code=1).err
    ooo(*add, "", "--yes", code=2)
    terminal = ooo.on_terminal(*add[:-1])
    terminal.expect_exact(fingerprint)
    terminal.expect_exact("[y/N]")
    terminal.sendline("")
    terminal.expect(pexpect.EOF)
    assert ooo("marketplace", "list", "--json").json == []
    ooo(*add, fingerprint.removeprefix("sha256:").upper())
    assert "already" in ooo(*add, fingerprint, code=1).err
    assert fingerprint in ooo("marketplace", "list").out


def test_bad_names_addresses_and_key_folders_are_explained(ooo, market):
    ooo("marketplace", "add", "../up", market.folder, "--yes", code=2)
    assert "no folder" in ooo("marketplace", "add", "acme", "nowhere", "--yes", code=2).err
    assert "no marketplace at" in ooo("marketplace", "add", "acme", ".", "--yes", code=1).err
    for words in (["site", "--keys", "site/keys"], [ooo.user_home]):
        assert "would be published" in ooo("marketplace", "init", *words, code=2).err
    assert list(ooo.project.iterdir()) == []
    (ooo.project / "index.html").write_text("mine")
    ooo("marketplace", "init", ".", code=1)
    assert (ooo.project / "index.html").read_text() == "mine"


def test_search_needs_no_network_and_puts_names_first(ooo, market):
    market.publish("aardvark", description="Says hello to a STRAßE.\x1b[2J")
    market.publish("hello-world", commands=[command("wave", "hello-world")], known_as="Acme Tools")
    market.publish("hello")
    Person(ooo.home).add("acme", market.folder)
    market.folder.rename(market.root / "away")

    def found(*words):
        return [row["name"] for row in ooo("plugin", "search", *words, "--json").json]

    assert found("Hello") == ["hello", "hello-world", "aardvark"]
    assert found("strasse", "says") == ["aardvark"]
    assert found("wave") == ["hello-world"]
    assert found(".*") == []
    limited = ooo("plugin", "search", "-n", "1", "--marketplace", "acme")
    assert "acme/aardvark" in limited.out and "\x1b" not in limited.out
    assert "first 1 of 3" in limited.err
    assert "Did you mean `aardvark`?" in ooo("plugin", "search", "aardvrak").out


def test_one_bad_marketplace_does_not_hide_the_others(ooo, market):
    market.publish()
    user = Person(ooo.home)
    for name in ("bad", "good"):
        user.add(name, market.folder)
    (ooo.home / "marketplaces/bad/marketplace.json").write_text("{")
    rows = ooo("marketplace", "refresh", "--json", code=1).json
    assert [(row["state"], bool(row["error"])) for row in rows] == [
        ("damaged", True),
        ("current", False),
    ]
    searched = ooo("plugin", "search", "hello")
    assert "good/hello" in searched.out and "marketplace remove bad" in searched.err
    ooo("marketplace", "remove", "bad")


def test_a_damaged_list_of_revocations_lets_nothing_run_and_can_be_fetched_again(ooo, market):
    market.publish()
    market.revoke("hello@1.0.0")
    ooo("plugin", "install", market.root / "sources/hello", "--yes")
    user = Person(ooo.home)
    user.add("acme", market.folder)
    (ooo.home / "marketplaces/revoked.json").write_text("{}")
    assert "damaged" in ooo("hello", "go", code=1).err
    (ooo.home / "marketplaces/revoked.json").unlink()
    user.refresh()
    assert "It leaks tokens." in ooo("hello", "go", code=1).err


def test_publishers_at_once_all_land(ooo, market):
    names = [f"plugin-{number}" for number in range(4)]
    where = ("--marketplace", market.folder, "--keys", market.home.path / "marketplace-keys")
    archives = [market.pack(name) for name in names]
    started = [ooo.start("plugin", "publish", archive, *where) for archive in archives]
    assert [each.wait() for each in started] == [0] * 4
    Person(ooo.home).add("acme", market.folder)
    offered = ooo("plugin", "search", "--marketplace", "acme", "--json").json
    assert [row["name"] for row in offered] == names


def test_ctrl_c_ends_a_refresh_that_stalls(ooo, market):
    over = threading.Event()
    with serving(market.folder) as server:
        Person(ooo.home).add("acme", server.url)
        server.requested.clear()
        server.routes["/metadata/timestamp.json"] = lambda _: over.wait(120)
        refresh = ooo.start("marketplace", "refresh")
        wait_until(lambda: "/metadata/timestamp.json" in server.requested)
        refresh.send_signal(signal.SIGINT)
        assert refresh.wait(25) == 130
        over.set()
    assert refresh.stderr.read() == "Error: Interrupted.\n"


def test_the_revocations_of_every_marketplace_are_fetched_again(ooo, market, tmp_path):
    market.publish()
    market.revoke("hello@1.0.0")
    ooo("plugin", "install", market.root / "sources/hello", "--yes")
    user = Person(ooo.home)
    user.add("a-first", Market(tmp_path / "another").folder)
    user.add("z-last", market.folder)
    (ooo.home / "marketplaces/revoked.json").unlink()
    ooo("marketplace", "refresh", "a-first")
    ooo("marketplace", "refresh")
    assert "It leaks tokens." in ooo("hello", "go", code=1).err
