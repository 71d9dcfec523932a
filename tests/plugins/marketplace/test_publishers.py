"""Who may publish and under which name, and what a revocation reaches."""

import json

import pytest

from ouroboros.kernel import keys
from ouroboros.kernel.errors import Refused
from ouroboros.plugins.revocations import revocations_path
from support.marketplace import maintained_by, sign, signer_of
from support.plugins import permission

SECOND, THIRD = keys.generate(), keys.generate()


@pytest.mark.parametrize(
    "name", ["Acme Tools", "acme-tools", "\u0410cme T00ls", "Ácme\u200b Tools"]
)
def test_a_publishers_name_stands_for_one_key(market, name):
    market.publish(known_as="Acme Tools")
    market.publish("second", known_as=name)
    with pytest.raises(Refused, match="The publisher `"):
        market.publish("third", known_as=name, key=SECOND)
    market.revoke(signer_of(market.author))
    assert market.publish("third", known_as=name, key=SECOND).is_new


def test_names_that_mislead(market, ooo):
    for name in ("Ouroboros", "built-in", signer_of(SECOND).name, "..."):
        with pytest.raises(Refused, match="cannot be a publisher's name"):
            market.publish(known_as=name)
    for name, key in (("a", SECOND), ("b", THIRD)):
        keys.save_public(ooo.project / name, key)
    ooo("plugin", "publisher", "add", "acme", "--key", "a")
    assert "known already" in ooo("plugin", "publisher", "add", "Acme", "--key", "b", code=1).err


def test_a_co_maintainer_publishes_and_users_follow_with_their_grants(market, user):
    asks = {"permissions": [permission("filesystem:read")]}
    market.publish(**asks)
    user.add("acme", market.folder)
    user.install("hello")
    with pytest.raises(Refused, match="belongs to"):
        market.publish(version="1.1.0", key=SECOND, files=maintained_by(SECOND))
    market.publish(version="1.1.0", files=maintained_by(market.author, SECOND), **asks)
    market.publish(version="1.2.0", key=SECOND, files=maintained_by(SECOND, THIRD), **asks)
    market.publish(version="1.3.0", key=THIRD, **asks)
    with pytest.raises(Refused, match="belongs to"):
        market.publish(version="1.4.0")

    user.told.clear()
    updated = user.install("hello")

    assert (updated.entry.signer, updated.state) == (signer_of(THIRD), "trusted")
    assert "It asks to" not in "".join(user.told)


def test_an_operator_cannot_name_a_maintainer(market, user):
    market.publish()
    user.add("acme", market.folder)
    user.install("hello")
    market.publish(version="1.1.0")
    listed = (signer_of(SECOND).to_json(),)
    sign(
        market,
        lambda it: it.with_release(
            "hello", "1.1.0", it.plugins["hello"]["1.1.0"].but(maintainers=listed)
        ),
    )
    market.publish(version="1.2.0", key=SECOND, files=maintained_by(SECOND))
    with pytest.raises(Refused, match="This one is signed by"):
        user.install("hello")


def test_the_list_of_a_revoked_version_counts_for_nothing(market, user):
    market.publish(files=maintained_by(market.author, SECOND))
    user.add("acme", market.folder)
    user.install("hello")
    market.revoke("hello@1.0.0")
    with pytest.raises(Refused, match="belongs to"):
        market.publish(version="1.1.0", key=SECOND)
    market.publish(version="1.1.0", key=SECOND, new_publisher=True)
    with pytest.raises(Refused, match="This one is signed by"):
        user.install("hello")


def test_an_old_package_does_not_bring_a_dropped_maintainer_back(market):
    market.publish(version="2.0.0")
    market.publish(version="0.9.0", files=maintained_by(market.author, SECOND))
    with pytest.raises(Refused, match="belongs to"):
        market.publish(version="3.0.0", key=SECOND)
    market.publish(version="1.0.0", key=SECOND, new_publisher=True)
    assert market.publish(version="1.0.1", key=SECOND).is_new


def test_a_thief_does_not_keep_the_name_through_a_second_key(market):
    market.publish(files=maintained_by(market.author, SECOND))
    market.publish(version="2.0.0", key=SECOND, files=maintained_by(THIRD))
    market.publish(version="3.0.0", key=THIRD)
    market.revoke(signer_of(SECOND))
    assert "`hello` 3.0.0 is still on offer" in market.told[-1]
    market.revoke("hello@3.0.0")
    with pytest.raises(Refused, match="belongs to"):
        market.publish(version="4.0.0", key=THIRD)
    assert market.publish(version="4.0.0").is_new


@pytest.mark.parametrize("dropping_version", ["skipped", "installed beside a pin"])
def test_a_dropped_maintainer_gets_no_grants(market, user, ooo, dropping_version):
    market.publish(files=maintained_by(market.author, SECOND))
    user.add("acme", market.folder)
    user.install("hello")
    market.publish(version="2.0.0", files=maintained_by(market.author))
    if dropping_version != "skipped":
        ooo("plugin", "pin", "hello")
        user.install("hello")
        with pytest.raises(Refused, match="This one is signed by"):
            user.install(market.pack(version="2.1.0", key=SECOND))
    market.publish(version="3.0.0", key=SECOND, new_publisher=True)
    with pytest.raises(Refused, match="This one is signed by"):
        user.install("hello")


def test_maintainers_are_added_and_removed_by_command(market, ooo):
    folder = market.pack().with_name("sources") / "hello"
    keys.save_public(ooo.project / "b.pub", SECOND)
    keys.save_private(ooo.project / "a.key", market.author)
    adding = ("plugin", "maintainer", "add", folder, "--key", "b.pub", "--json")
    assert ooo(*adding).json == ooo(*adding).json == [signer_of(SECOND).to_json()]
    assert "not among its maintainers" in ooo("plugin", "pack", folder, "--key", "a.key").err
    assert ooo("plugin", "maintainer", "remove", *adding[3:]).json == []


def test_a_whole_plugin_is_revoked_for_good(market, user):
    for name, version in [("hello", "1.0.0"), ("hello", "2.0.0"), ("other", "1.0.0")]:
        market.publish(name, version)
    user.add("acme", market.folder)
    user.install("hello@1.0.0")
    assert len(market.revoke("hello", whole=True).versions) == 2
    with pytest.raises(Refused, match="It leaks tokens"):
        user.install("hello")
    assert (user.plugin().state, user.install("other").state) == ("revoked", "trusted")
    with pytest.raises(Refused, match="revoked as a whole"):
        market.publish(version="3.0.0", key=SECOND, new_publisher=True)


def test_a_revoked_key_stops_all_that_it_signed_wherever_from(market, user, ooo):
    market.publish()
    market.publish("other", key=SECOND)
    user.add("acme", market.folder)
    user.install(market.pack("unlisted"))
    where = ("--marketplace", market.folder, "--keys", market.home.path / "marketplace-keys")
    fingerprint = signer_of(market.author).name
    done = ooo("marketplace", "revoke", fingerprint, "--reason", "Stolen.", *where, "--json")
    assert [each["name"] for each in done.json["versions"]] == ["hello"]

    user.refresh()

    assert "`unlisted` installed" in user.told[-1]
    assert "Stolen." in ooo("unlisted", "go", code=1).err
    for attempt in (lambda: user.install(market.pack("later")), lambda: market.publish("later")):
        with pytest.raises(Refused, match="Stolen"):
            attempt()
    assert user.install("other").state == "trusted"


def test_a_revoked_key_with_no_version_here_is_fetched_again_if_it_was_lost(market, user):
    user.install(market.pack())
    market.revoke(signer_of(market.author))
    user.add("acme", market.folder)
    revocations_path(user.home).unlink()
    user.refresh()
    assert user.plugin().state == "revoked"

    record = user.home.path / "marketplaces/acme/marketplace.json"
    as_released = json.loads(record.read_text())
    del as_released["marketplace"]["revocations"], as_released["marketplace"]["token_variable"]
    record.write_text(json.dumps(as_released))
    revocations_path(user.home).unlink()
    user.refresh()
    assert user.plugin().state == "revoked"
