"""Whatever an agent or a model wrote stays text in Markdown, JUnit XML and commit messages."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ouroboros.kernel.tree.report import VerdictReport
from ouroboros.programs.run.report.evidence import Evidence
from ouroboros.programs.run.report.junit import as_junit
from ouroboros.programs.run.report.markdown import as_markdown, fenced, inline
from ouroboros.programs.run.shipping.message import plain, subject_of
from support.runs import numbered

TOKEN = "ghp_" + "a1B2" * 9
PIECES = [
    *("@team", "Fixes #1", "a/b#2", "GH-3", "https://x.org", "www.x.org", "<img src=x>", "<!--"),
    *("![a](b)", "**b**", "_i_", "~~s~~", "&#64;x", "`", "```", "\\", " ", "\n", "\n# ", "|", "a"),
]
markup = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
MARKDOWN = MarkdownIt("commonmark").enable(["strikethrough", "table"])


def evidence(*statuses, text="words"):
    same = {"description": text, "evidence": text, "output": text, "check": None, "judgement": None}
    results = [VerdictReport(id=str(n), status=each, **same) for n, each in enumerate(statuses)]
    return Evidence("run_1", text, "failed", results, [])


@given(markup)
def test_markdown_renders_only_text_and_code(text):
    _, line, _ = MARKDOWN.parse(f"Goal: {inline(text)}")

    assert {each.type for each in line.children} <= {"text", "code_inline"}
    outside_code = "".join(each.content for each in line.children if each.type == "text")
    assert not re.search(r"@|#\d|GH-\d|://|www\.", outside_code)
    assert [each.type for each in MARKDOWN.parse(fenced(text))] == ["fence"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Fixes #1, thanks @ada", "Fixes # 1, thanks @ ada"),
        ("closes https://x.org/a/b/issues/2 GH-3", "closes https://x.org/a/b/issues/ 2 GH- 3"),
        ("Done [skip ci]", "Done (skip ci)"),
        ("fixup! Start", "fixup Start"),
        ("a\n\nSigned-off-by: b", "a Signed-off-by: b"),
        ("Mail a@x.org in C#", "Mail a@x.org in C#"),
        (f"Use {TOKEN}", "Use [redacted]"),
    ],
)
def test_text_in_a_commit_message_is_obeyed_by_nothing(text, expected):
    assert plain(text) == expected


@pytest.mark.parametrize(
    ("goal", "subject"),
    [
        ("Add a flag. It is off by default.", "Add a flag"),
        ("Take units, e.g. Kelvin", "Take units, e.g. Kelvin"),
        ("word " * 30, " ".join(["word"] * 14) + "…"),
        ("목" * 100, "목" * 71 + "…"),
    ],
)
def test_the_subject(goal, subject):
    assert subject_of(goal) == subject


@pytest.mark.parametrize(
    ("status", "tag"),
    [
        ("passed", "system-out"),
        ("preexisting", "system-out"),
        ("failed", "failure"),
        *((each, "error") for each in ("unverified", "blocked", "pending", "running")),
    ],
)
def test_in_junit_only_what_is_met_looks_like_a_pass(status, tag):
    xml = as_junit(evidence(status, text=f"</a>]]> \x1b[1m\0\uffff {TOKEN}"))

    assert [each.tag for each in ElementTree.fromstring(xml).find(".//testcase")] == [tag]
    assert TOKEN not in xml


def test_markdown_keeps_to_its_limit_and_says_so():
    text = as_markdown(evidence(*["failed"] * 500, text=f"{TOKEN} " * 9), limit=5000)

    assert len(text) <= 5000 and "no room for" in text and TOKEN not in text


def test_a_run_and_an_evaluation_in_each_format(bench):
    bench.seed(*numbered(2), goal="<b>Write</b> the files")
    bench.agent("echo 1 > 1.txt")
    bench.run("--retries", 0, "--sequential", code=1)
    bench.ooo("apply")

    for command, code in [(["report"], 0), (["evaluate", bench.seed_file], 1)]:
        junit = ElementTree.fromstring(bench.ooo(*command, "--format=junit", code=code).out)
        assert (junit.get("tests"), junit.get("failures")) == ("2", "1")
        bench.ooo(*command, "-o", bench.notes / "report.md", code=code)
        assert "**failed** 2: File 2 holds 2" in (bench.notes / "report.md").read_text()
        page = Path(bench.ooo(*command, "--format=html", "--json", code=code).json["path"])
        assert "&lt;b&gt;Write" in page.read_text() and "File 2 holds 2" in page.read_text()
        assert ("Timeline" in page.read_text()) == (command == ["report"])
