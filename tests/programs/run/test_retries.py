"""What agents are told and start from, their way out, and the calls that are saved."""

import pytest

from support.advice import EVOLVING
from support.runs import HONEST, REJECT, evidence, numbered, statuses
from support.todo_goal import ANSWERS, GOAL, WRITE_TODO

SUITE = "python -m unittest -q"
CALC = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": "import unittest, calc\nclass T(unittest.TestCase):\n"
    "    def test_add(self): self.assertEqual(calc.add(2, 2), 4)\n"
    "    def test_zero(self): self.assertEqual(calc.add(0, 0), 0)\n",
}
MEND = "sed -i 's/a - b/a + b/' calc.py"


@pytest.mark.parametrize("flags", [(), ("--in-place",)])
def test_a_retry_finds_its_work_applied(bench, flags):
    bench.commit({"README": "x\n"})
    bench.seed({"description": "Both", "verify_command": "test -f a -a -f b"})
    bench.agent("if [ -f a ]; then echo > b; else echo > a; fi")

    assert statuses(bench.run(*flags)) == ["passed"]
    assert len(bench.calls) == 2 and "are in this folder already" in bench.prompt(1, 2)


def test_a_retry_has_its_work_on_top_of_what_has_landed_since(bench):
    bench.seed({"description": "All", "verify_command": "test -f a -a -f b"}, numbered(2)[1])
    bench.agent(
        f"if [ $ID = 2 ]; then {HONEST}; elif [ $TRY = 1 ]; then echo > a; else cp 2.txt b; fi"
    )
    assert statuses(bench.run("--retries", 1)) == ["passed"] * 2


def test_a_retry_does_not_inherit_a_cheat(bench):
    bench.commit(CALC)
    bench.seed({"description": "It adds", "verify_command": SUITE})
    bench.agent(f"if [ $TRY = 1 ]; then sed -i 's/, 4)/, 0)/' test_calc.py; else {MEND}; fi")

    assert statuses(bench.run()) == ["passed"]
    assert bench.files()["test_calc.py"] == CALC["test_calc.py"]
    assert "None of the last attempt's changes" in bench.prompt(1, 2)


def test_the_brief_and_the_study_hold_what_bears_on_the_work(bench, model):
    rules = {"CLAUDE.md": "Use tabs.", ".claude/rules/io.md": "Never print."}
    bench.commit(rules | {".ouroboros/mechanical.toml": 'lint = "test -f CLAUDE.md"'})
    kept = {"description": "The rules stay", "verify_command": "test -d .claude", "invariant": True}
    bench.seed(*numbered(2), kept)
    bench.agent(f'if [ $ID$TRY = 11 ]; then echo "a wrong turn" > CLAUDE.md; else {HONEST}; fi')

    bench.run("--retries", 1)

    brief = bench.prompt(1, 2)
    assert all(text in brief for text in (*rules.values(), "`test -f CLAUDE.md`", "rules stay"))
    assert "test -d .claude" not in brief
    assert "need no step\n- The rules stay" in model.prompts("Plan")[0]
    (study,) = model.prompts("Definition")
    assert "+a wrong turn" in study and "The check failed" in study


def test_a_blocked_agent_is_no_pass_and_its_work_is_kept_for_the_resume(bench):
    bench.seed(*numbered(1))
    bench.agent(f'[ $TRY = 2 ] || {{ {HONEST}; echo "No key." > "$OUROBOROS_BLOCKED_FILE"; }}')

    report = bench.run(code=3)

    assert (statuses(report), bench.files()) == (["pending"], {})
    assert "blocked on criterion 1: No key." in bench.ooo("status", "latest").out
    assert statuses(bench.resume()) == ["passed"]
    assert bench.files() == {"1.txt": "1\n"}


def test_the_way_out_shows_no_file_that_it_links_to(bench):
    (private := bench.ooo.user_home / "private").write_text("sesame")
    bench.seed(*numbered(1))
    bench.agent(f'ln -s {private} "$OUROBOROS_BLOCKED_FILE"')
    assert bench.run(code=3)["reason"].endswith("It gave no reason.")


def test_auto_does_not_evolve_around_a_blocked_agent(bench, model):
    model.answers |= ANSWERS | EVOLVING
    bench.agent(f'{WRITE_TODO}\necho "It contradicts itself." > "$OUROBOROS_BLOCKED_FILE"')

    outcome = bench.ooo("auto", GOAL, code=3)

    assert "It contradicts itself." in outcome.out
    assert (bench.calls, model.prompts("Wonder")) == (["1"], [])


def test_a_resume_lands_work_whose_check_the_user_has_mended(bench):
    service = bench.notes / "service"
    bench.seed({"description": "It works", "verify_command": f"test -f 1.txt -a -f {service}"})
    bench.agent(HONEST)
    bench.run("--retries", 0, code=1)
    service.touch()

    assert statuses(bench.resume()) == ["passed"]
    assert bench.calls == ["1"]


def test_a_broken_invariant_stops_the_run_unless_a_criterion_shares_its_failure(bench, model):
    bench.commit(CALC)
    green = {"description": "All is green", "verify_command": SUITE, "invariant": True}
    bench.seed("It is polite", green)
    bench.agent(MEND)

    reason = bench.run(code=3)["reason"]

    assert "test_add" in reason and "0 != 4" in reason
    assert not bench.calls and not model.requests

    bench.seed({"description": "It adds", "verify_command": f"{SUITE} -k add"}, green)
    assert statuses(bench.run()) == ["passed"] * 2


def test_a_criterion_that_is_met_needs_no_agent_if_the_judge_sees_that(bench, model):
    bench.commit({"greeting.py": "WORDS = 'Good day'\n"})
    bench.seed({"description": "It greets politely", "verify_command": "python greeting.py"})
    bench.agent("exit 0")

    report = bench.run()

    assert "The judge approved" in evidence(report) and not bench.calls
    assert [title for title, _ in model.questions] == ["Ruling"]
    assert "Good day" in model.prompts("Ruling")[0]

    model.answers["Ruling"] = REJECT
    assert statuses(bench.run("--retries", 0, code=1)) == ["failed"]
    assert bench.calls == ["1"]
