import itertools
import shutil
import stat

import pytest

from ouroboros.kernel import keys
from ouroboros.kernel.errors import BadInput, Refused
from ouroboros.kernel.files import write_atomically
from ouroboros.plugins.manage import marketplace_operator
from ouroboros.plugins.marketplace import site as sites
from ouroboros.plugins.marketplace.metadata import fingerprint
from ouroboros.plugins.packaging.package import pack
from support.marketplace import Person
from support.plugins import command, repack, write_plugin


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def key_files(market, kind):
    return list((market.home.path / "marketplace-keys").glob(f"{kind}-*.key"))


def test_the_published_folder_is_readable_and_holds_no_private_key(market):
    market.publish()
    assert not any(b"PRIVATE KEY" in each for each in contents(market.folder).values())
    assert all(path.stat().st_mode & stat.S_IROTH for path in contents(market.folder))
    assert [stat.S_IMODE(each.stat().st_mode) for each in key_files(market, "*")] == [0o600] * 2


def test_a_published_version_never_changes(market):
    assert market.publish().is_new
    before = contents(market.folder)
    assert not market.publish().is_new
    for version, more in [
        ("1.0.0", {"description": "Changed."}),
        ("1.00.0", {}),
        ("1.0.0", {"key": keys.generate(), "new_publisher": True}),
    ]:
        with pytest.raises(Refused, match="never changes"):
            market.publish(version=version, **more)
    assert contents(market.folder) == before
    market.revoke("hello@1.0.0")
    with pytest.raises(Refused, match="was revoked"):
        market.publish()


def test_a_name_belongs_to_its_publisher_until_the_operator_hands_it_over(market, user):
    heir = keys.generate()
    market.publish(known_as="Acme")
    with pytest.raises(Refused, match="belongs to key"):
        market.publish(version="1.1.0", key=heir)
    market.publish(version="1.1.0", key=heir, new_publisher=True)
    with pytest.raises(Refused, match="belongs to key"):
        market.publish(version="1.2.0")
    market.publish("world")
    user.add("acme", market.folder)
    offers = [user.find(each) for each in ("hello", "hello@1.0.0", "world")]
    assert [each.publisher_name for each in offers] == ["", "Acme", "Acme"]
    assert offers[0].publisher.key == keys.public_key(heir)


def test_unsigned_tampered_and_reserved_packages_are_not_published(market):
    before = contents(market.folder)
    unsigned = market.root / "unsigned.oooplugin"
    pack(write_plugin(market.root, "plain"), unsigned, None)
    tampered = market.pack()
    repack(tampered, lambda folder: (folder / "plugin/main.py").write_text("changed"))
    reserved = market.pack("runner", commands=[command(namespace="run")])
    for archive, said in [(unsigned, "unsigned"), (tampered, "verify"), (reserved, "reserved")]:
        with pytest.raises(Refused, match=said):
            market.operate(lambda it, file=archive: it.publish(file, None, new_publisher=False))
    assert contents(market.folder) == before


def test_publishing_a_near_name_warns(market):
    market.publish("hello")
    assert not market.told
    market.publish("he11o")
    market.publish("autoo")
    assert "`hello`" in market.told[0] and "`auto`" in market.told[1]


@pytest.mark.parametrize(
    ("version", "reason"),
    [("hello", "x"), ("helo@1.0.0", "x"), ("hello@2.0.0", "x"), ("hello@1.0.0", " \n")],
)
def test_a_revocation_needs_a_published_version_and_a_reason(market, version, reason):
    market.publish()
    with pytest.raises(BadInput):
        market.revoke(version, reason)


@pytest.mark.parametrize("part", ["targets/*.json", "metadata/*targets*", "metadata/time*"])
def test_a_folder_that_someone_changed_is_not_signed(market, part):
    market.publish()
    for path in market.folder.glob(part):
        path.write_bytes(path.read_bytes().replace(b'"length":', b'"length":1,"was":'))
    with pytest.raises(Refused, match="changed since it was signed"):
        market.operate(lambda it: it.renew(None))


def test_renewing_revives_an_expired_index_and_leaves_no_pile(market, user, monkeypatch):
    in_days = sites._in_days
    with monkeypatch.context() as clock:
        clock.setattr(sites, "_in_days", lambda _: in_days(-1))
        market.publish()
    with pytest.raises(Refused, match="expired"):
        user.add("acme", market.folder)
    market.operate(lambda it: it.renew(90))
    for _ in range(3):
        market.operate(lambda it: it.renew(None))
    assert user.add("acme", market.folder).expires_at > sites.as_text(in_days(89))
    assert len(list(market.folder.glob("*/*.json"))) == 7


def test_the_root_is_renewed_on_the_way_or_its_key_asked_for(market, user, monkeypatch):
    with monkeypatch.context() as short:
        short.setattr(sites, "ROOT_DAYS", 10)
        market.operate(lambda it: it.rotate(root_too=False))
    first = user.add("acme", market.folder)
    (root_key,) = key_files(market, "root")
    root_key.rename(market.root / "safe")
    market.publish()
    assert "when its root expires" in market.told[-1]
    (market.root / "safe").rename(root_key)
    assert market.operate(lambda it: it.renew(None)).root.expires > sites._in_days(700)
    assert (
        user.find("hello") and fingerprint(sites.read_site(market.folder).root) == first.fingerprint
    )


def test_users_follow_rotations_and_either_fingerprint_adds_it(market, user, tmp_path):
    first = user.add("acme", market.folder).fingerprint
    for each in key_files(market, "index"):
        each.unlink()
    with pytest.raises(Refused, match="index key"):
        market.publish()
    assert fingerprint(market.operate(lambda it: it.rotate(root_too=False)).root) == first
    second = fingerprint(market.operate(lambda it: it.rotate(root_too=True)).root)
    market.publish()
    assert user.find("hello").version == "1.0.0"
    assert second != first and second in user.told[-1]
    for name, known in (("early", first), ("late", second)):
        assert Person(tmp_path / name).add("acme", market.folder, known).fingerprint == second


class Crash(BaseException):
    pass


@pytest.mark.parametrize("work", ["publish", "rotate"])
def test_a_crash_at_any_write_leaves_a_marketplace_that_works(market, tmp_path, monkeypatch, work):
    market.publish()
    shutil.copytree(market.folder, tmp_path / "before")
    attempt = {
        "publish": lambda: market.publish(version="1.1.0"),
        "rotate": lambda: market.operate(lambda it: it.rotate(root_too=True)),
    }[work]
    for allowed in itertools.count():
        shutil.rmtree(market.folder)
        shutil.copytree(tmp_path / "before", market.folder)
        user = Person(tmp_path / f"user-{allowed}")
        user.add("acme", market.folder)
        writes = iter(range(allowed))

        def write(*arguments, writes=writes):
            if next(writes, None) is None:
                raise Crash
            write_atomically(*arguments)

        try:
            with monkeypatch.context() as crashing:
                for module in (sites, marketplace_operator):
                    crashing.setattr(module, "write_atomically", write)
                attempt()
            break
        except Crash:
            assert user.find("hello@1.0.0")
            attempt()
            assert user.find("hello").version == ("1.1.0" if work == "publish" else "1.0.0")
            assert user.find("hello").version in (market.folder / "index.html").read_text()
    assert allowed == 6


def test_a_plugin_past_its_share_of_the_index_is_not_published(market, monkeypatch):
    monkeypatch.setattr("ouroboros.plugins.marketplace.releasing.MAX_PLUGIN_BYTES", 2500)
    market.publish("small", "1.0.0")
    with pytest.raises(Refused, match="limit of 2,500 bytes"):
        market.publish("small", "1.0.1")
