from pathlib import Path

import pytest

from support.runs import numbered

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)></pre><script>alert(2)</script>"
TOKEN = "ghp_" + "a1B2" * 9


def test_the_page_shows_the_whole_run_and_all_text_stays_text(bench, model, page):
    failing = {"description": MARKUP, "verify_command": f"echo '{MARKUP}' {TOKEN}; false"}
    bench.write({"1.txt": "old\n"})
    bench.seed(*numbered(1), failing, goal=f"목표 {MARKUP}")
    bench.agent(
        f"[ $TRY = 2 ] && echo 1 > 1.txt; echo '{MARKUP}' | tee '<b> b.html'; seq 2500 > long"
    )
    bench.run("--retries", 1, "--sequential", code=1)
    page.goto(Path(bench.ooo("report", "latest").out.strip()).as_uri())

    assert page.inner_text("h1") == f"목표 {MARKUP}"
    assert page.inner_text("#summary").startswith("Failed: 1 of 2 passed, 1 failed.")
    passed, failed = page.locator(".criterion").all_inner_texts()
    assert "failed before the work, and holds now" in passed and "2 attempts" in passed
    assert "tokens" in passed
    assert MARKUP in failed and TOKEN not in page.content()
    outcomes = [text.split(",")[0] for text in page.locator(".outcome").all_inner_texts() if text]
    assert outcomes == ["failed", "failed", "landed", "failed"]
    diffs = dict(
        zip(page.locator(".diff code").all_inner_texts(), page.locator(".diff").all(), strict=True)
    )
    assert "-old\n+1" in diffs["1.txt"].inner_text()
    assert MARKUP in diffs["<b> b.html"].inner_text()
    diffs["long"].locator("summary").click()
    assert "501 more lines are not shown" in diffs["long"].inner_text()

    assert page.requested == [page.url] and page.locator("img, script").count() == 0
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_folder_as_output_is_named_in_the_error(bench):
    bench.seed(*numbered(1))
    bench.agent("echo 1 > 1.txt")
    bench.run()

    assert f"{bench.notes}: " in bench.ooo("report", "latest", "-o", bench.notes, code=None).err
