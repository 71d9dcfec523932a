"""What a model is shown of a project."""

import pytest

from ouroboros.programs.survey import BRIEF, FULL, Survey, show
from ouroboros.programs.survey.definitions import definitions_in
from ouroboros.programs.survey.instructions import read_instructions
from ouroboros.programs.survey.passages import passages_of
from ouroboros.programs.survey.sources import MOST_BYTES_PARSED
from support.todo_goal import ANSWERS, WRITE_TODO, interview

BASKET = """from .money import to_cents


class Basket:
    def subtotal(self):
        return to_cents(sum(self.line_amounts))
"""
SHOP = {
    "README.md": "# Shop\nThanks to [our sponsor](https://example.org)!\n",
    "src/shop/core/basket.py": BASKET,
    "src/shop/core/money.py": "def to_cents(amount):\n    return amount * HUNDRED\n",
    "src/shop/till.py": "def charge(order):\n    return order.subtotal() + POSTAGE\n",
    "src/shop/stock.py": "def reserve(item):\n    # 재고를 잠근다\n    return item.HELD\n",
    "tests/test_basket.py": "def test_sum(basket):\n    assert basket.subtotal() == EXPECTED\n",
}
FILLER = {
    f"src/{name}.py": "".join(f"def {name}_{n}(x):\n    return x + {n}\n\n" for n in range(200))
    for name in ("alpha", "beta", "gamma", "delta", "kappa", "omega", "sigma", "theta")
}
KEY = "-----BEGIN RSA PRIVATE KEY-----\n" + "MIIEowIBAAKCAQEA7bq98abcdEFGH" * 2 + "\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.fixture
def survey(tmp_path):
    def of(files, goal, also=()):
        write(tmp_path / "project", files)
        return Survey(tmp_path / "project", [*files, *also], goal)

    return of


@pytest.mark.parametrize(
    ("path", "text", "names"),
    [
        ("a.py", "X = 1\nT = {\n}\nclass A:\n  @p\n  def f(s):\n    def g(): 1\n", "T A A.f"),
        ("a.ts", "export const f = () => 1\nexport class K {\n  m() {}\n}\n", "f K K.m"),
        ("a.js", "exports.parse = function () {\n}\nfunction* g() {}\n", "parse g"),
        ("a.go", "package a\nfunc (s *S) M() {}\ntype S struct{}\n", "M S"),
        ("a.rs", "struct S;\nimpl<T> S<T> {\n  fn m(&self) {}\n}\n", "S S S.m"),
        ("A.java", "class A {\n  A() {}\n  void m() {}\n}\n", "A A.A A.m"),
        ("a.c", "static char *name_of(int n) {\n  return 0;\n}\n", "name_of"),
        ("a.rb", "module M\n  class A\n    def m; end\n  end\nend\n", "M M.A M.A.m"),
        ("a.py", "def broken(:\n\ndef fine():\n    pass\n", "broken fine"),
        ("a.zig", "fn main() void {}\n", ""),
    ],
)
def test_definitions_by_language(path, text, names):
    assert [each.name for each in definitions_in(path, text)] == names.split()


@pytest.mark.parametrize(
    "text", [BASKET, "x = 1\n" * 500, "def f():\n" + "    y = 2\n" * 400, "a = " + "[\n" * 5000]
)
def test_passages_hold_every_line_once(text):
    assert "".join(each.text for each in passages_of("a.py", text)) == text


@pytest.mark.parametrize(
    ("path", "text", "short"),
    [
        (
            "a.py",
            'def f():\n    """One.\n\n    Two.\n    Three.\n    """\n    return 1\n',
            'def f():\n    """One. [cut]"""\n    return 1\n',
        ),
        ("a.js", "/**\n * One.\n *\n * Two.\n *\n */\nf()\n", "/**\n * One. [cut] */\nf()\n"),
        ("a.py", 'SQL = """a\nb\nc\nd\ne\n"""\n', 'SQL = """a\nb\nc\nd\ne\n"""\n'),
    ],
)
def test_abridging_cuts_long_comments_and_no_data(path, text, short):
    assert [each.abridged().text for each in passages_of(path, text)] == [short]


@pytest.mark.parametrize(
    "goal",
    [
        "Make Basket.subtotal round to cents",
        "the subtotals of baskets are wrong",
        "Basket.subtotal을 센트 단위로 반올림해 주세요",
        "让`subtotal`四舍五入",
        "Runde die Summe in basket.py",
        'subtotal" OR (NEAR * ^',
    ],
)
def test_a_goal_leads_to_its_definition_and_to_what_that_calls_and_is_called_by(survey, goal):
    context = survey(SHOP | FILLER, goal).describe()

    assert all(mark in context for mark in ("line_amounts", "HUNDRED", "POSTAGE", "EXPECTED"))
    assert len(context.encode()) <= FULL


def test_words_without_spaces_find_comments_in_their_language(survey):
    assert "HELD" in survey(SHOP | FILLER, "재고가 두 번 줄어든다").describe(BRIEF)


def test_a_goal_that_leads_nowhere_gets_the_map_and_what_is_most_used(survey):
    context = survey(SHOP | FILLER, "ラウンドして").describe()
    assert "src/shop/stock.py: reserve" in context and "HELD" not in context
    assert "line_amounts" in context


@pytest.mark.parametrize(
    ("path", "goal"),
    [
        ("docs/My Spec.md", 'Build what is in "docs/My Spec.md"'),
        ("README.md", "The README says what to do"),
        ("docs/notes.md", "Add the widget"),
        (".github/workflows/ci.yml", "Mend .github/workflows/ci.yml"),
        ("caf\udce9.py", "Add the widget"),
    ],
)
def test_other_files_that_a_goal_leads_to(survey, path, goal):
    text = "# Some words\n" * 100 + "# A widget needs many words, to be told at length.\n" * 30
    assert "needs many words" in survey(FILLER | {path: text}, goal).describe()


def test_a_small_project_is_shown_whole(survey):
    assert "HELD" in survey(SHOP, "ラウンドして").describe()


def test_every_context_of_a_project_begins_alike(survey):
    one, other = (survey(SHOP | FILLER, goal).describe() for goal in ("alpha_3", "subtotal"))
    start = one.partition("Parts of its files")[0]
    assert other.startswith(start) and "src/shop/till.py: charge" in start
    assert "# Shop" in start and "sponsor" not in start


def test_a_project_too_large_to_parse_is_searched(survey):
    count = MOST_BYTES_PARSED // 100_000 + 2
    bulk = {f"a{n}.lua": "-- of no interest at all, really\n" * 3200 for n in range(count)}
    assert "line_amounts" in survey(SHOP | bulk, "Round the subtotal").describe()


def test_a_document_that_the_goal_names_is_shown_whole(survey):
    spec = "".join(f"Rule {n} is one of the many rules.\n\n" for n in range(1200))
    context = survey(SHOP | FILLER | {"docs/SPEC.md": spec}, "Build SPEC.md.").describe()
    assert spec.strip() in context


def test_a_look_up_finds_files_and_names_that_were_not_shown(survey):
    found = survey(SHOP | FILLER | {"data/rates.json": '{"EUR": 7}\n'}, "alpha")
    shown = found.passages(BRIEF)

    more = found.look_up(["data/rates.json", "reserve", "alpha"], shown)

    assert '"EUR": 7' in show(more) and "HELD" in show(more)
    assert not {each[:2] for each in more} & {each[:2] for each in shown}


def test_no_secret_link_or_binary_is_shown_even_if_it_is_asked_for(survey, tmp_path):
    write(tmp_path, {"outside.py": "OUTSIDE = 1\n", "project/keep": ""})
    (tmp_path / "project/link.py").symlink_to(tmp_path / "outside.py")
    files = {
        ".env": "WORD=sesame\n",
        "secrets.yaml": "word: sesame\n",
        "blob.py": b"sesame\0",
        "deploy.py": f'PEM = """{KEY}-----END RSA PRIVATE KEY-----"""\n',
    }
    asked = [*files, "link.py", "../outside.py", str(tmp_path / "outside.py")]
    found = survey(files, " ".join(asked), also=["link.py"])

    context = found.describe() + show(found.look_up(asked, []))

    assert "PEM = " in context
    assert not any(mark in context for mark in ("sesame", "OUTSIDE", "MIIEow"))


def test_instructions_come_from_every_agents_places(tmp_path):
    files = {
        "AGENTS.md": "At the root.",
        "app/.cursorrules": "Wide.".encode("utf-16"),
        "app/.hermes.md": f"@{'x' * 300}.md",
        "app/CLAUDE.md": "See @docs/style.md and @seed.yaml and @../../outside.md",
        "app/docs/style.md": "Imported.",
        "app/seed.yaml": "Hidden.",
        "app/.claude/rules/api/errors.md": "A rule.",
        "app/.cursor/rules/x.mdc": "\ufeffFor Cursor.\r\n",
        "app/.github/copilot-instructions.md": "Long. " * 100,
        "app/web/AGENTS.md": "Nested.",
        "../outside.md": "Outside.",
    }
    write(root := tmp_path / "repository", files)
    (root / "app/AGENTS.md").symlink_to("CLAUDE.md")
    (root / "app/GEMINI.md").symlink_to(tmp_path / "outside.md")

    found = read_instructions(root / "app", ["web/AGENTS.md"], 500, root)

    assert found.texts == {
        "CLAUDE.md": files["app/CLAUDE.md"],
        "docs/style.md": "Imported.",
        ".claude/rules/api/errors.md": "A rule.",
        ".cursor/rules/x.mdc": "For Cursor.",
        ".hermes.md": files["app/.hermes.md"],
        "../AGENTS.md": "At the root.",
    }
    assert found.others == [".github/copilot-instructions.md", ".cursorrules", "web/AGENTS.md"]
    assert list(read_instructions(root / "app", ["CLAUDE.md"], 300, None).texts) == ["CLAUDE.md"]


def test_the_model_asks_for_more_within_a_bound(bench, model):
    bench.commit(SHOP | FILLER)
    asked = [["charge"], ["reserve"], ["alpha_9"]]
    model.answers["InterviewRound"] = [interview(0.9) | {"look_up": each} for each in asked]

    bench.ooo("interview", "合計を丸めて")

    first, second, third = model.prompts("InterviewRound")
    assert "POSTAGE" not in first and "POSTAGE" in second and "HELD" in third
    assert third.startswith(second.partition("\n# Your task")[0])


def test_each_call_of_auto_gets_what_it_needs(bench, model):
    bench.commit(FILLER | {"todo.py": "# far above\n" + "\n" * 100 + "# close by\n"})
    bench.agent(WRITE_TODO.replace("cat >", "cat >>"))
    model.answers |= ANSWERS

    bench.ooo("auto", "A todo list, in the manner of alpha_7, beta_7 and gamma_7")

    asked = dict(model.questions)
    assert (list(asked), bench.calls) == (["InterviewRound", "Draft", "Review", "Ruling"], ["1"])
    assert "def alpha_7(" in asked["Draft"] and len(asked["Review"]) < len(asked["Draft"]) / 2
    assert "close by" in asked["Ruling"] and "far above" not in asked["Ruling"]
