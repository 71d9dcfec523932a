import asyncio
import subprocess
import sys

import pytest

from ouroboros.kernel import keys
from ouroboros.kernel.errors import BadInput, OuroborosError, Refused
from ouroboros.plugins.marketplace import locations
from ouroboros.plugins.marketplace.client import download_offer
from ouroboros.plugins.marketplace.locations import candidates, is_unprotected
from ouroboros.plugins.marketplace.metadata import fingerprint
from ouroboros.plugins.marketplace.near_names import near_name_warning, near_names
from ouroboros.plugins.marketplace.offers import check_package, resolve, versions
from ouroboros.plugins.marketplace.site import read_site
from ouroboros.plugins.packaging.fetching import Unreachable, no_bar
from ouroboros.plugins.packaging.package import unpack
from ouroboros.plugins.revocations import revocation
from support.marketplace import Market
from support.web_server import serving


def fetch(user, offer, tmp_path):
    asyncio.run(download_offer(user.home, offer, tmp_path / "got", no_bar))
    package = unpack(tmp_path / "got", tmp_path / f"files-{offer.version}")
    check_package(offer, package)
    return package


def commit(folder):
    git = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for words in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-qm", "Publish"]):
        subprocess.run([*git, *words], check=True)


@pytest.mark.parametrize("way", ["folder", "file URL", "web", "page", "git", "git branch"])
def test_a_plugin_comes_from_each_kind_of_address(market, user, tmp_path, way):
    market.publish()
    commit(market.folder)
    with serving(market.root) as server:
        address = {
            "folder": market.folder,
            "file URL": market.folder.as_uri(),
            "web": f"{server.url}/acme",
            "page": f"{server.url}/acme/index.html#plugin-hello",
        }.get(way, f"git+{market.folder.as_uri()}")
        user.add("acme", address, ref="main" if way == "git branch" else None)
        market.publish(version="1.1.0")
        commit(market.folder)
        package = fetch(user, user.find("hello"), tmp_path)
    assert package.manifest.version == "1.1.0"
    assert package.signer.key == keys.public_key(market.author)


def answering(content):
    def handle(request):
        request.send_response(200)
        request.send_header("content-type", "text/html; charset=utf-8")
        request.send_header("content-length", str(len(content)))
        request.end_headers()
        request.wfile.write(content)

    return handle


@pytest.mark.parametrize("padding", [0, 100_000])
def test_a_host_that_answers_for_a_missing_file_with_the_catalog(market, user, tmp_path, padding):
    market.publish()
    catalog = answering((market.folder / "index.html").read_bytes() + b" " * padding)
    mistyped = answering((market.folder / "metadata/1.root.json").read_bytes())
    with serving(market.folder) as server:
        server.routes = {"/metadata/2.root.json": catalog, "/metadata/1.root.json": mistyped}
        user.add("acme", server.url)
        assert fetch(user, user.find("hello"), tmp_path).manifest.name == "hello"

        server.routes["/metadata/timestamp.json"] = catalog
        with pytest.raises(OuroborosError, match=r"timestamp\.json: .* with a web page"):
            user.refresh()


def test_a_marketplace_has_a_404_page_which_its_operator_may_replace(market):
    page = market.folder / "404.html"
    assert "Not found" in page.read_text()
    page.write_text("Mine")
    market.publish()
    assert page.read_text() == "Mine"


def test_versions_sort_by_number_and_the_newest_that_is_not_revoked_is_chosen(market, user):
    for version in ("1.10.0", "2.0.0", "1.9.0"):
        market.publish(version=version)
    market.revoke("hello@2.0.0")
    user.add("acme", market.folder)
    offered = versions(user.home, "acme", "hello")
    assert [(each.version, each.revoked) for each in offered] == [
        ("2.0.0", "It leaks tokens."),
        ("1.10.0", None),
        ("1.9.0", None),
    ]
    assert resolve(user.home, "hello").version == "1.10.0"
    assert resolve(user.home, "acme/hello@1.9.0").version == "1.9.0"
    with pytest.raises(Refused, match=r"revoked.*It leaks tokens"):
        resolve(user.home, "hello@2.0.0")
    assert revocation(user.home, offered[0].digest).reason == "It leaks tokens."
    assert revocation(user.home, offered[1].digest) is None
    assert versions(user.home, "gone", "hello") == []


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("helo", "Did you mean `hello`?"),
        ("hello@3.0.0", "It has 1.0.0."),
        ("acne/hello", "Did you mean `acme`?"),
        ("acme/other", "`acme` does not offer `other`"),
        ("hello@1", "hello@1.2.0"),
        ("../hello", "names no plugin"),
    ],
)
def test_what_is_not_on_offer_is_explained(market, user, typed, said):
    market.publish()
    user.add("acme", market.folder)
    with pytest.raises(BadInput) as caught:
        user.find(typed)
    assert said in f"{caught.value.message} {caught.value.hint}"


def test_a_name_in_two_marketplaces_is_never_chosen_silently(market, user, tmp_path):
    other = Market(tmp_path / "second", "other")
    market.publish()
    user.add("acme", market.folder)
    user.add("other", other.folder)
    other.publish(version="9.0.0")
    for typed in ("hello", "hello@1.0.0"):
        with pytest.raises(Refused, match="more than one") as caught:
            user.find(typed)
        assert f"acme/{typed}" in caught.value.hint and f"other/{typed}" in caught.value.hint
    assert user.find("acme/hello").version == "1.0.0"
    market.folder.rename(market.root / "away")
    with pytest.raises(Refused, match="more than one"):
        user.find("hello")


def test_a_marketplace_that_is_down_stops_only_its_own_plugins(market, user, tmp_path):
    other = Market(tmp_path / "second", "other")
    market.publish()
    other.publish("world")
    user.add("acme", market.folder)
    user.add("other", other.folder)
    other.folder.rename(other.root / "away")
    assert user.find("hello").marketplace == "acme"
    assert "`other` was not refreshed" in user.told[-1]
    with pytest.raises(Unreachable):
        user.find("world")


@pytest.mark.parametrize(
    "name", ["helo", "hlelo", "helloo", "hallo", "he11o", "h-e-l-l-0", "ello", "ehllo"]
)
def test_a_near_name_draws_a_warning(name):
    assert "`hello`" in near_name_warning(name, ["run", "hello"])


def test_other_names_draw_none():
    for name in ("hello", "help-desk", "hello-world", "yellow", "rnd"):
        assert near_name_warning(name, ["hello", "auto", "seed"]) is None
    assert near_names("prn", ["pm"]) == ["pm"]


def test_asking_about_a_revocation_loads_nothing_heavy():
    code = "import sys, ouroboros.plugins.installed; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "ouroboros.plugins.revocations" in loaded.split()
    assert not {"tuf", "pydantic", "cryptography", "asyncio", "jinja2"} & set(loaded.split())


@pytest.mark.parametrize(
    ("address", "unprotected"),
    [
        ("http://example.invalid/market", True),
        ("git://example.invalid/market", True),
        ("git+HTTP://127.0.0.1@example.invalid/market", True),
        ("https://example.invalid/market", False),
        ("git@example.invalid:market.git", False),
        ("http://127.0.0.1:8000", False),
    ],
)
def test_an_unencrypted_address_is_known_as_that(address, unprotected, tmp_path):
    assert is_unprotected(candidates(address, None, tmp_path)[0]) == unprotected


def test_an_unencrypted_address_needs_the_fingerprint(market, user, monkeypatch):
    monkeypatch.setattr(locations, "THIS_MACHINE", ())
    real = fingerprint(read_site(market.folder).root)
    with serving(market.folder) as server:
        with pytest.raises(Refused, match="not encrypted"):
            user.add("acme", server.url)
        assert not server.requested
        assert user.add("acme", server.url, real).kind == "web"
