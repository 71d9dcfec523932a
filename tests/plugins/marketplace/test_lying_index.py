"""A server that lies in each way. The user refuses it, and keeps what was true."""

import asyncio
import json
import shutil
import threading

import pytest
from tuf.api.metadata import Metadata

from ouroboros.kernel import keys
from ouroboros.kernel.errors import Refused
from ouroboros.plugins.marketplace import site as sites
from ouroboros.plugins.marketplace.client import download_offer
from ouroboros.plugins.marketplace.index import Index
from ouroboros.plugins.marketplace.metadata import role_key
from ouroboros.plugins.marketplace.offers import check_package, resolve, versions
from ouroboros.plugins.packaging import fetching
from ouroboros.plugins.packaging.fetching import Unreachable, no_bar
from ouroboros.plugins.packaging.package import unpack
from support.marketplace import Market, own_key, sign
from support.web_server import serving


@pytest.fixture
def served(market, user):
    """The user has seen 1.0.0, and has yet to see 1.1.0. `old` and `seen` are earlier copies."""
    shutil.copytree(market.folder, market.root / "old")
    market.publish()
    shutil.copytree(market.folder, market.root / "seen")
    with serving(market.folder) as server:
        user.add("acme", server.url)
        market.publish(version="1.1.0")
        yield server


def changed(version, **fields):
    def edit(index):
        return index.with_release(
            "hello", version, index.plugins["hello"][version].model_copy(update=fields)
        )

    return edit


def newest(market, pattern):
    if pattern == "index":
        found = (market.folder / "targets").glob("*.json")
        return next(each for each in found if b"1.1.0" in each.read_bytes())
    return max((market.folder / "metadata").glob(f"*{pattern}.json"))


def edit_file(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def put_back(market, copy):
    shutil.copytree(market.root / copy, market.folder, dirs_exist_ok=True)


def edited_index(market, _):
    edit_file(newest(market, "index"), b"1.1.0", b"6.6.6")


def edited_targets(market, _):
    edit_file(newest(market, "targets"), b'"version": 3', b'"version": 4')


def edited_snapshot(market, _):
    edit_file(newest(market, "snapshot"), b'"version": 3', b'"version": 2')


def edited_timestamp(market, _):
    edit_file(newest(market, "timestamp"), b'"expires": "20', b'"expires": "21')


def unsigned_timestamp(market, _):
    path = newest(market, "timestamp")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"signatures": []}))


def signed_by_a_stranger(market, _):
    sign(market, key=keys.generate())


def another_marketplace(market, _):
    other = Market(market.root / "other")
    for version in ("1.0.0", "1.1.0", "1.2.0"):
        other.publish(version=version)
    shutil.copytree(other.folder, market.folder, dirs_exist_ok=True)


def rolled_back(market, _):
    put_back(market, "old")


def old_targets_under_a_new_name(market, _):
    shutil.copy(market.folder / "metadata/2.targets.json", newest(market, "targets"))


def expired(market, monkeypatch):
    in_days = sites._in_days
    with monkeypatch.context() as clock:
        clock.setattr(sites, "_in_days", lambda _: in_days(-1))
        sign(market)


def expired_root(market, _):
    root = sites.next_root(
        sites.read_site(market.folder).root, own_key(market, "root"), own_key(market)
    )
    root.expires = sites._in_days(-1)
    sites.write_root(market.folder, root, [own_key(market, "root")])


def root_replaced_with_the_index_key(market, _):
    stranger, index_key = keys.generate(), own_key(market)
    root = sites.next_root(sites.read_site(market.folder).root, stranger, index_key)
    sites.write_root(market.folder, root, [stranger, index_key])


def replayed_root(market, _):
    shutil.copy(sites.root_path(market.folder, 1), sites.root_path(market.folder, 2))


def retired_key(market, _):
    retired = own_key(market)
    market.operate(lambda it: it.rotate(root_too=False))
    sign(market, key=retired)


def endless_timestamp(market, _):
    newest(market, "timestamp").write_bytes(b" " * 1_000_000)


def endless_index(market, _):
    with newest(market, "index").open("ab") as file:
        file.write(b" " * 1_000_000)


def a_login_page(market, _):
    newest(market, "timestamp").write_text("<html>\x1b[2JPlease log in</html>")


def changed_version(market, _):
    sign(market, changed("1.0.0", digest="sha256:" + "0" * 64))


def changed_publisher(market, _):
    sign(market, changed("1.0.0", publisher={"key": keys.public_key(keys.generate())}))


def dropped_version(market, _):
    sign(market, lambda it: it.but(plugins={"hello": {"1.1.0": it.plugins["hello"]["1.1.0"]}}))


def a_path_for_a_name(market, _):
    sign(
        market,
        lambda it: it.model_copy(update={"plugins": it.plugins | {"../x": it.plugins["hello"]}}),
    )


def an_identity_without_an_issuer(market, monkeypatch):
    monkeypatch.setattr(sites, "render_catalog", lambda *_: "")
    sign(market, changed("1.1.0", publisher={"identity": "a@example.invalid"}))


def a_newer_format(market, _):
    sign(market, lambda index: index.but(format="ouroboros-os/2"))


def no_json(market, monkeypatch):
    monkeypatch.setattr(Index, "encode", lambda _: b"[" * 100_000)
    sign(market)


def a_plugin_twice(market, monkeypatch):
    index = sites.read_site(market.folder).index
    entry = json.dumps(index.to_json()["plugins"]["hello"])
    twice = index.encode().replace(b'"plugins":{', f'"plugins":{{"hello":{entry},'.encode())
    monkeypatch.setattr(Index, "encode", lambda _: twice)
    sign(market)


def an_endless_plugin(market, _):
    sign(market, changed("1.1.0", capabilities=("state",) * 600_000))


LIES = {
    edited_index: "differs from what was signed",
    edited_targets: "differs from what was signed",
    edited_snapshot: "differs from what was signed",
    edited_timestamp: "not signed by the marketplace's keys",
    unsigned_timestamp: "not signed by the marketplace's keys",
    signed_by_a_stranger: "not signed by the marketplace's keys",
    another_marketplace: "not signed by the marketplace's keys",
    rolled_back: "rolled back",
    old_targets_under_a_new_name: "differs from what was signed",
    expired: "has expired",
    expired_root: "has expired",
    root_replaced_with_the_index_key: "not signed by the marketplace's keys",
    replayed_root: "rolled back",
    retired_key: "not signed by the marketplace's keys",
    endless_timestamp: "larger than the limit",
    endless_index: "larger than the limit",
    a_login_page: "does not verify",
    changed_version: "changed `hello` 1.0.0",
    changed_publisher: "changed `hello` 1.0.0",
    dropped_version: "dropped `hello` 1.0.0",
    a_path_for_a_name: "malformed",
    an_identity_without_an_issuer: "malformed",
    a_newer_format: "ouroboros-os/2",
    no_json: "malformed",
    a_plugin_twice: "each plugin once",
    an_endless_plugin: "limit of 4,000,000 bytes",
}


def test_an_honest_index_is_accepted(market, user, served):
    sign(market)
    assert user.find("hello").version == "1.1.0"


@pytest.mark.parametrize("lie", LIES, ids=lambda lie: lie.__name__)
def test_a_lie_is_refused_each_time_and_installs_nothing(market, user, served, monkeypatch, lie):
    known = versions(user.home, "acme", "hello")
    lie(market, monkeypatch)
    with pytest.raises(Refused, match=LIES[lie]):
        user.refresh()
    with pytest.raises(Refused, match=LIES[lie]):
        user.find("hello")
    assert versions(user.home, "acme", "hello") == known


def test_the_user_recovers_once_the_server_is_honest_again(market, user, served):
    shutil.copytree(market.folder, market.root / "honest")
    edited_index(market, None)
    with pytest.raises(Refused):
        user.refresh()
    put_back(market, "honest")
    assert user.find("hello").version == "1.1.0"


def test_a_frozen_index_is_refused_once_it_expires(market, user, served, monkeypatch):
    user.refresh()
    later = sites._in_days(31)
    signed = type(Metadata.from_file(str(newest(market, "timestamp"))).signed)
    monkeypatch.setattr(signed, "is_expired", lambda self, _=None: later >= self.expires)
    monkeypatch.setattr("ouroboros.plugins.stored.now", lambda: sites.as_text(later))
    with pytest.raises(Refused, match="has expired"):
        user.refresh()
    with pytest.raises(Refused, match="expired on"):
        resolve(user.home, "hello")


@pytest.mark.parametrize("swap", [lambda it: it[:-1] + b"x", lambda it: it[:-1], lambda it: it * 2])
def test_a_changed_package_is_refused_and_not_kept(market, user, served, tmp_path, swap):
    offer = user.find("hello")
    (package,) = market.folder.glob("packages/hello/*1.1.0*")
    package.write_bytes(swap(package.read_bytes()))
    with pytest.raises(Refused, match="differs from what was signed"):
        asyncio.run(download_offer(user.home, offer, tmp_path / "got", no_bar))
    assert not (tmp_path / "got").exists()


@pytest.mark.parametrize("claim", ["name", "version", "digest", "publisher"])
def test_a_genuine_package_must_be_what_the_index_claims(market, user, served, tmp_path, claim):
    fields = {
        "digest": {"digest": "sha256:" + "0" * 64},
        "publisher": {"publisher": {"key": keys.public_key(keys.generate())}},
    }.get(claim, {})
    name = "other" if claim == "name" else "hello"
    version = "2.0.0" if claim == "version" else "1.1.0"
    sign(
        market,
        lambda it: it.with_release(name, version, it.plugins["hello"]["1.1.0"].but(**fields)),
    )
    (package,) = market.folder.glob("packages/hello/*1.1.0*")
    with pytest.raises(Refused, match=f"the {claim} "):
        check_package(user.find(name), unpack(package, tmp_path / "files"))


def test_a_revocation_cannot_be_taken_back_or_hidden_in_a_bad_index(market, user, served):
    market.revoke("hello@1.0.0")
    changed_publisher(market, None)
    with pytest.raises(Refused, match="never changes"):
        user.refresh()
    sign(market, changed("1.0.0", revoked=None, publisher={"key": keys.public_key(market.author)}))
    with pytest.raises(Refused, match="It leaks tokens"):
        user.find("hello@1.0.0")


def test_a_server_that_stalls_is_given_up_on(user, served, monkeypatch):
    monkeypatch.setattr(fetching, "MAX_SILENT_SECONDS", 0.2)
    over = threading.Event()
    served.routes["/metadata/timestamp.json"] = lambda _: over.wait(60)
    with pytest.raises(Unreachable, match="no answer"):
        user.refresh()
    over.set()


def test_a_forged_first_root_does_not_pass_for_the_real_fingerprint(market, user):
    real = sites.read_site(market.folder).root
    stranger = keys.generate()
    forged = sites.next_root(None, stranger, stranger)
    forged.add_key(real.get_key(real.roles["root"].keyids[0]), "root")
    sign(market, key=stranger)
    sites.write_root(market.folder, forged, [stranger])
    with pytest.raises(Refused, match="exactly one"):
        user.add("acme", market.folder, keys.fingerprint(role_key(real, "root")))
