"""Which plugin a name leads to, and what the user is told about it."""

import json

import pytest

from ouroboros.kernel.errors import Refused
from ouroboros.plugins.platforms import this_platform
from support.plugins import command, write_plugin

ELSEWHERE = ["macos" if this_platform().startswith("linux") else "linux"]


def test_a_folder_does_not_pass_for_a_signed_plugin(market, user, ooo):
    user.add("acme", market.folder)
    market.publish()
    write_plugin(ooo.root, "hello", version="9.0.0").rename(ooo.project / "hello")
    assert ooo("plugin", "install", "hello", "--yes", "--json").json["signed"]
    ooo("plugin", "remove", "hello")

    for folder in ("./hello", write_plugin(ooo.root, commands=[command(namespace="hello")])):
        assert "acme/hello" in ooo("plugin", "install", folder, "--yes", code=1).err
    ooo("plugin", "install", "./hello", "--allow-unsigned")


def test_a_bare_name_means_a_folder_only_if_every_marketplace_has_answered(market, user, ooo):
    user.add("acme", market.folder)
    write_plugin(ooo.root).rename(ooo.project / "probe")
    ooo("plugin", "install", "probe")
    market.folder.rename(market.root / "away")
    assert "./probe" in ooo("plugin", "install", "probe", code=1).err
    ooo("plugin", "install", "./probe")


def test_the_newest_version_for_this_platform_is_chosen(market, user, ooo):
    market.publish(schema_version="1.1", platforms=[this_platform()])
    market.publish(version="2.0.0", schema_version="1.1", platforms=ELSEWHERE)
    market.publish("foreign", schema_version="1.1", platforms=ELSEWHERE)
    user.add("acme", market.folder)

    assert user.install("hello").entry.version == "1.0.0"
    assert "Nothing newer" in ooo("plugin", "outdated").out
    for source in ("hello@2.0.0", "foreign", market.root / "sources/foreign"):
        with pytest.raises(Refused, match=f"is for {ELSEWHERE[0]}, and this machine is"):
            user.install(source, unsigned=True)
    assert f"(only {ELSEWHERE[0]})" in ooo("plugin", "search", "foreign").out
    assert f"(not this {this_platform()})" in ooo("plugin", "info", "foreign").out


def test_license_homepage_and_readme_are_shown_as_text(market, user, ooo):
    about = {"license": "MIT\x1b[2J", "homepage": "https://example.test/hello"}
    readme = "\ufeff# Hello\r\n\r\nIt asks for nothing <b>\x1b[2J\r\n"
    market.publish(schema_version="1.1", files={"Readme.md": readme}, **about)
    user.add("acme", market.folder)
    expected = (
        "License: MIT\\x1b[2J\nHomepage: https://example.test/hello\n"
        "Its README:\n  | # Hello\n  |\n  | It asks for nothing <b>\\x1b[2J\n"
    )
    assert ooo("plugin", "info", "hello").out.endswith(expected)
    user.install("hello")
    assert ooo("plugin", "info", "hello").out.endswith(expected)
    assert ooo("plugin", "search", "hello", "--json").json[0]["homepage"] == about["homepage"]
    page = (market.folder / "index.html").read_text()
    assert "nothing &lt;b&gt;" in page and about["homepage"] in page


def test_an_expired_index_draws_a_warning_and_stops_nothing(market, user, ooo):
    market.publish()
    user.add("acme", market.folder)
    user.install("hello")
    user.install(write_plugin(ooo.root))
    assert ooo("hello", "go").err == ""
    path = user.home.path / "marketplaces/acme/marketplace.json"
    record = json.loads(path.read_text())
    record["marketplace"]["expires_at"] = "2020-01-02T00:00:00Z"
    path.write_text(json.dumps(record))

    called = ooo("hello", "go")

    assert called.out == "ran\n" and ooo("probe", "go").err == ""
    for said in (called.err, ooo("plugin", "list").err, ooo("doctor", code=None).out):
        assert "`acme` expired on 2020-01-02" in said and "ooo marketplace refresh acme" in said
