"""The plugins that ship with Ouroboros. Each has tests of its own under catalog/."""

import pytest

from ouroboros.kernel.errors import Refused
from ouroboros.plugins.manage.admission import Allowances
from ouroboros.plugins.manage.install import Installer
from ouroboros.plugins.manage.update import update_plugin
from ouroboros.plugins.marketplace import builtin
from ouroboros.plugins.packaging.fetching import no_bar
from ouroboros.plugins.packaging.package import pack, unpack
from ouroboros.plugins.signer import THIS_RELEASE
from support.marketplace import Market, Person
from support.plugins import permission, write_plugin


@pytest.mark.parametrize("name", builtin.builtin_folders())
def test_each_is_fit_to_be_packed_under_its_folders_name(name, tmp_path):
    package, _ = pack(builtin.builtin_folders()[name], tmp_path / "package", None)
    assert package.manifest.name == name


def test_a_new_user_finds_one_and_installs_it_with_consent(ooo):
    offered = {row["name"]: row for row in ooo("plugin", "search", "--json").json}
    assert offered.keys() == builtin.builtin_folders().keys()
    assert "shipped with Ouroboros" in ooo("plugin", "info", "github-issue").out
    write_plugin(ooo.root, "github-issue").rename(ooo.project / "github-issue")

    strict = {"OUROBOROS_REQUIRE_KNOWN_PUBLISHERS": "true"}
    installed = ooo("plugin", "install", "github-issue", "--json", env=strict).json

    assert installed["artifact_digest"] == offered["github-issue"]["digest"]
    assert (installed["granted_scopes"], installed["sandboxed"]) == ([], True)
    assert "--accept-signer" in ooo("plugin", "install", "./github-issue", "--yes", code=1).err


def test_an_update_follows_the_release_either_way_and_keeps_the_grant(tmp_path, monkeypatch):
    monkeypatch.setattr(builtin, "CATALOG", tmp_path / "sources")
    user, asks = Person(tmp_path / "user"), [permission("filesystem:read")]
    write_plugin(tmp_path, "hello", permissions=asks)
    user.install("hello")

    def update():
        entry = user.plugin().entry
        return user.do(lambda it: update_plugin(entry, Installer(it, Allowances(), no_bar)))

    assert update() is None
    for version in ("2.0.0", "1.5.0"):
        write_plugin(tmp_path, "hello", permissions=asks, version=version)
        user.told.clear()
        assert update().entry.version == version
        assert "It asks to" not in "".join(user.told) and user.plugin().state == "trusted"


def test_a_marketplace_with_the_same_name_never_wins_silently(tmp_path):
    market, user = Market(tmp_path / "operator"), Person(tmp_path / "user")
    market.publish("github-issue", "99.0.0")
    with pytest.raises(Refused, match="ship with Ouroboros"):
        user.add("builtin", market.folder)
    user.add("acme", market.folder)
    with pytest.raises(Refused, match="more than one") as caught:
        user.install("github-issue")
    assert "builtin/github-issue" in caught.value.hint
    user.install("builtin/github-issue")
    with pytest.raises(Refused, match="shipped with Ouroboros"):
        user.install("acme/github-issue")


def test_no_package_passes_for_one(tmp_path):
    pack(write_plugin(tmp_path), tmp_path / "package", lambda _: (THIS_RELEASE, {}))
    with pytest.raises(Refused, match="malformed"):
        unpack(tmp_path / "package", tmp_path / "files")
