"""`ooo pm` and `ooo brownfield`."""

import json
from pathlib import Path

import pytest

from ouroboros.programs.pm.answers import ProductRound
from ouroboros.programs.pm.rules import after_model_reply, after_user_answer, next_step
from ouroboros.programs.pm.state import PlanningStarted, ProductDrafted, fold
from support.todo_goal import ANSWERS

SECTIONS = ("user_stories", "constraints", "success_criteria", "assumptions", "decide_later")


def product(**points):
    story = {
        "persona": "구독자",
        "action": "pause",
        "benefit": "saves",
        "sentence": "구독자는 쉰다.",
    }
    return {
        "product_name": "Pause",
        "goal": "Fewer people cancel.",
        "user_stories": [story],
        "constraints": [],
        "success_criteria": ["Cancellations fall."],
        "assumptions": [],
        "open_points": [
            {"question": f"{name}?", "recommended": f"The usual {name}.", "classification": kind}
            for name, kind in points.items()
        ],
        "headings": {name: name.upper() for name in (*SECTIONS, "for_developers")},
    }


ROUNDS = [
    product(length="planning", database="development", price="planning"),
    product(database="development", countries="decide_later"),
]


def planning_after(*turns):
    """A turn is the model's draft, or what the user types for the next question."""
    planning = fold(None, PlanningStarted(id="pm", flags={}, idea="i", repos=(), folder="/p"))
    for turn in turns:
        if isinstance(turn, str):
            event = after_user_answer(turn, planning.due[:1])
        else:
            event = after_model_reply(planning, ProductRound.model_validate(turn))
        planning = fold(planning, type(event).from_json(event.to_json()))
    return planning


MANY = product(db="development", **dict.fromkeys("abcde", "planning"))


@pytest.mark.parametrize(
    ("turns", "step", "due"),
    [
        ([], "draft", []),
        ([ROUNDS[0]], "ask", ["length?", "price?"]),
        ([ROUNDS[1]], "write", []),
        ([ROUNDS[0], "A month"], "ask", ["price?"]),
        ([ROUNDS[0], "A month", ""], "draft", []),
        ([ROUNDS[0], "later", "Later."], "write", []),
        ([ROUNDS[0], "done"], "write", ["length?", "price?"]),
        ([ROUNDS[0], "A month", "done"], "draft", ["price?"]),
        ([MANY], "ask", ["a?", "b?", "c?"]),
        ([MANY, "later", MANY], "ask", ["b?", "c?", "d?"]),
        ([MANY, MANY, MANY], "write", ["a?", "b?", "c?"]),
    ],
)
def test_the_next_step_within_two_rounds(turns, step, due):
    planning = planning_after(*turns)
    assert (next_step(planning, 2), [each.question for each in planning.due]) == (step, due)


def test_a_draft_of_0_1_0_is_read_as_that_release_read_it():
    planning = fold(planning_after(MANY, "later"), ProductDrafted.from_json({"draft": MANY}))
    assert [each.question for each in planning.due] == ["b?", "c?", "d?"]


def test_a_repositorys_name_need_not_be_utf_8(bench):
    (bench.ooo.user_home / "caf\udce9" / ".git").mkdir(parents=True)
    bench.ooo("brownfield", "scan")

    assert bench.ooo("brownfield", "list", "--json").json["total"] == 1


def test_on_a_terminal_only_product_questions_are_asked(bench, model):
    model.answers["ProductRound"] = ROUNDS
    bench.write({".ouroboros/pm.md": "an earlier brief"})
    terminal = bench.ooo.on_terminal("pm", "Let people pause")
    for question, answer in [("1. length", ""), ("2. price", "later"), ("Hand it over", "stop")]:
        terminal.expect(rf"{question}.*[>\]] ")
        terminal.sendline(answer)
    terminal.expect("ooo auto --brief")

    brief = bench.files()[".ouroboros/pm.md"]
    assert "## USER_STORIES\n\n- 구독자는 쉰다." in brief
    assert "## DECIDE_LATER\n\n- price?\n- countries?\n\n## FOR_DEVELOPERS\n\n- database?" in brief
    assert "A: The usual length." in model.prompts("ProductRound")[1]
    assert bench.files()[".ouroboros/pm.1.md"] == "an earlier brief"


def test_round_by_round_and_over_to_the_interview(bench, model):
    model.answers |= ANSWERS | {"ProductRound": ROUNDS}
    first = bench.ooo("pm", "Let people pause", "--json").json
    assert [each["question"] for each in first["questions"]] == ["length?", "price?"]

    answering = ("pm", "--resume", first["session_id"], "--answer", "A month, and free")
    model.status = 429
    bench.ooo(*answering, code=3)
    model.status = 200
    done = bench.ooo("pm", "--resume", "latest", "--then", "interview", "--json").json

    assert "A: A month, and free" in model.prompts("ProductRound")[1]
    assert json.loads(Path(done["seed_path"]).read_text())["decide_later_items"] == ["countries?"]
    assert "Fewer people cancel." in done["interview"]["goal"]


def test_rounds_are_bounded_and_what_is_open_is_kept(bench, model):
    model.answers["ProductRound"] = product(length="planning")
    bench.ooo.env["OUROBOROS_MAX_INTERVIEW_ROUNDS"] = "1"
    bench.ooo("pm", "Let people pause")

    assert "- length?" in bench.ooo("pm", "-r", "latest", "--answer", "Who knows").out
    assert "limit of 1 round" in bench.ooo("pm", "-r", "latest", "--answer", "More", code=1).err


def test_the_default_repositories_inform_it(bench, model):
    home = bench.ooo.user_home
    for name in ("shop", "work/billing", "work/deep/er", ".hidden", "node_modules/dep"):
        (home / name).mkdir(parents=True)
        bench.git("init", "-q", cwd=home / name)
    (home / "work/billing/README.md").write_text("Invoices go out monthly.")
    (home / "work/billing/.env").write_text("CANARY")
    model.answers["ProductRound"] = product()

    found = bench.ooo("brownfield", "scan", "--json").json["repos"]
    assert [each["name"] for each in found] == ["shop", "billing"]
    bench.ooo("brownfield", "default", "3", code=2)
    bench.ooo("brownfield", "default", "2")
    bench.ooo("brownfield", "scan")
    assert "2 * billing" in bench.ooo("brownfield", "list").out

    bench.ooo("pm", "Let people pause")
    (prompt,) = model.prompts("ProductRound")
    assert "Invoices go out monthly." in prompt and "CANARY" not in prompt
