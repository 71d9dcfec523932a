import shlex

import pytest

from ouroboros.kernel import keys
from support.plugins import command, permission
from support.web_server import serving

pytestmark = pytest.mark.browser

MARKUP = '"></p></article><img src=x onerror=alert(1)><script>alert(2)</script> & {{ 7 * 7 }}'


def test_it_shows_each_plugin_and_finds_it(market, page, ooo):
    market.publish(description="Greets you.", known_as="Acme Tools")
    asks = [
        permission("github:read", hosts=["api.github.com"], env=["GITHUB_TOKEN"]),
        permission("network:write", required=False),
    ]
    commands = [command("fetch", "issues", summary="Turn an ÉPIC into a Seed.")]
    market.publish("issues", permissions=asks, commands=commands)
    market.publish("issues", "2.0.0")
    market.publish("old-one")
    market.revoke("issues@2.0.0")
    market.revoke("old-one@1.0.0", "Abandoned.")
    with serving(market.root) as server:
        page.goto(f"{server.url}/acme/")
        card = page.locator("#plugin-issues").text_content()
        for expected in (
            "issues 1.0.0",
            "Acme Tools",
            keys.fingerprint(keys.public_key(market.author)),
            "github:read api.github.com, variable GITHUB_TOKEN",
            "network:write any host, optional",
            "ooo issues fetch",
            "2.0.0 (revoked: It leaks tokens.)",
            "ooo plugin install issues",
        ):
            assert expected in card
        revoked = page.locator("#plugin-old-one").text_content()
        assert "Revoked: Abandoned." in revoked and "install" not in revoked
        for typed, found in [("seed épic", ["issues"]), ("GREET", ["hello"]), ("[*", [])]:
            page.fill("#search", typed)
            assert page.locator("article:visible h2 a").all_text_contents() == found
        assert page.inner_text("#count") == "0 of 3 plugins"
        ooo(*shlex.split(page.inner_text("#add"))[1:])
    assert page.requested == [f"{server.url}/acme/"]


def test_markup_stays_text_and_long_words_fit_a_phone(market, page):
    market.publish(
        schema_version="1.1",
        license=MARKUP,
        homepage="https://example.test/'onclick=alert(3)" + "w" * 200,
        description=MARKUP + "W" * 300,
        known_as=MARKUP,
        commands=[command(namespace="hello", summary=MARKUP)],
        permissions=[permission("filesystem:read", read=[MARKUP])],
    )
    market.revoke("hello@1.0.0", MARKUP)
    market.publish("documented", files={"README.md": f"</pre></details>{MARKUP}\n" + "W" * 300})
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((market.folder / "index.html").as_uri())
    page.click("summary")
    assert page.locator("#plugin-hello").text_content().count(MARKUP) == 6
    assert MARKUP in page.inner_text("pre.readme")
    assert page.locator("img, main script, dd a").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("(it = document.querySelector('article')).scrollWidth <= it.clientWidth")
