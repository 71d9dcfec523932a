import os
import signal
import threading
from pathlib import Path

import pexpect
import pytest

from support.advice import EVOLVING, LESSON
from support.command import wait_until
from support.runs import statuses
from support.todo_goal import ANSWERS, GOAL, WRITE_TODO, decision, draft, gap, interview

NO_RETRIES = {"OUROBOROS_RETRIES": "0"}


@pytest.fixture
def model(bench, model_server):
    bench.ooo.env |= model_server.openai_env
    bench.agent(WRITE_TODO)
    model_server.answers |= ANSWERS | EVOLVING
    return model_server


def test_from_a_korean_goal_to_checked_files(bench, model):
    outcome = bench.ooo("auto", GOAL)

    assert bench.work_files() == {"todo.py"}
    assert "Assumption: Items are kept in todo.txt." in outcome.err
    assert outcome.out.endswith("  python todo.py add milk\n  python todo.py\n")
    assert GOAL in bench.prompt(1) and "Items are kept in todo.txt." in bench.prompt(1)
    assert "우유" not in bench.prompt(1)
    invoked = [e for e in bench.ooo("audit", "--json").json if e["event_type"] == "plugin.invoked"]
    assert {event["plugin"]["name"] for event in invoked} == {"auto", "interview", "seed", "run"}


def test_json_reports_the_run_and_the_whole_spend(bench, model):
    report = bench.ooo("auto", GOAL, "--json").json

    assert (report["status"], report["grade"], statuses(report)) == ("completed", "A", ["passed"])
    assert (report["ambiguity_score"], report["usage"]["calls"]) == (0.1, 5)
    assert report["assumptions"] == ["Items are kept in todo.txt."]
    assert bench.ooo("seed", "validate", report["seed_path"], "--json").json["goal"] == GOAL
    again = ("auto", "--resume", report["auto_session_id"], "--skip-run")
    assert "--status" in bench.ooo(*again, code=2).err


def test_work_that_fails_is_exit_1_with_nothing_to_try(bench, model):
    bench.agent("echo 'print(1)' > todo.py")
    assert "Try it" not in bench.ooo("auto", GOAL, code=1, env=NO_RETRIES).out
    assert bench.files() == {}


def test_rejected_work_evolves(bench, model):
    bench.agent(f'grep -q "{LESSON}" "$NOTES/prompt $ID $TRY" || exit\n{WRITE_TODO}')

    report = bench.ooo("auto", GOAL, "--json", env=NO_RETRIES).json

    assert (report["status"], report["stop_reason"]) == ("completed", "qa passed")
    assert statuses(report) == ["passed"] and bench.work_files() == {"todo.py"}
    assert report["usage"]["calls"] == len(model.questions) + len(bench.calls)


def test_a_one_line_change_gets_a_short_seed_and_few_calls(bench, model):
    bench.commit({"greet.py": 'print("Helo")\n'})
    bench.agent("sed -i s/Helo/Hello/ greet.py")
    model.answers["InterviewRound"] = interview(0.95, decisions=[])
    model.answers["Draft"] = draft(
        description="`python greet.py` prints Hello",
        verify_command="python greet.py",
        expected_artifacts=[],
        output_assertion="Hello",
    )

    report = bench.ooo("auto", "Mend the typo in greet.py", "--json").json

    assert report["usage"]["calls"] == len(model.questions) + len(bench.calls) == 5
    assert len(Path(report["seed_path"]).read_text().splitlines()) <= 20
    assert (bench.work_files(), bench.files()["greet.py"]) == ({"greet.py"}, 'print("Hello")\n')


def test_the_interview_goes_on_until_the_gate(bench, model):
    model.answers["InterviewRound"] = [interview(0.79, [gap("format")]), interview(0.8)]

    report = bench.ooo("auto", GOAL, "--skip-run", "--json").json

    assert (report["ambiguity_score"], report["current_round"]) == (0.2, 2)
    assert report["assumptions"] == ["Items are kept in todo.txt.", "The usual format."]


def test_a_goal_that_stays_vague_is_not_run(bench, model):
    model.answers["InterviewRound"] = interview(0.5, [gap("the purpose")])

    outcome = bench.ooo("auto", GOAL, "--max-interview-rounds", "2", code=1)

    assert "What about the purpose?" in outcome.err
    assert (len(model.questions), bench.calls) == (2, [])


def test_a_risky_guess_stops_it_with_a_question_until_that_is_answered(bench, model):
    risky = interview(0.95, decisions=[decision("Charge the card.", risk="payment")])
    model.answers["InterviewRound"] = [risky, interview(0.95)]

    report = bench.ooo("auto", GOAL, "--yes", "--json", code=3).json
    assert (report["status"], "the card" in report["pending_question"]) == ("blocked", True)
    assert "payment" in report["blocker"]
    assert "the card" in bench.ooo("auto", "--resume", "latest", code=3).err
    assert len(model.questions) == 1

    bench.ooo("auto", "--resume", "latest", "--answer", "Use the test mode", "--skip-run")
    assert "Use the test mode" in model.prompts("Draft")[0]


def test_the_ledger_names_each_source_and_believes_only_what_is_there(bench, model):
    bench.write({"setup.py": ""})
    decisions = [
        decision("In Python.", "goal", "파이썬으로"),
        decision("Has a setup.", "project", "setup.py"),
        decision("In Rust.", "goal", "in Rust"),
        decision("Uses Django.", "project", "manage.py"),
    ]
    model.answers["InterviewRound"] = interview(0.9, decisions=decisions)

    shown = bench.ooo("auto", GOAL, "--skip-run", "--show-ledger").err
    report = bench.ooo("auto", "--show-ledger", "--json").json

    assert "[your goal: 파이썬으로] In Python." in shown and "[ASSUMED] In Rust." in shown
    sources = [entry["source"] for entry in report["ledger"]]
    assert sources == ["user_goal", "repo_fact", "assumption", "assumption"]


def test_one_budget_holds_over_all_phases(bench, model):
    first = bench.ooo("auto", GOAL, "--max-calls", 2, code=3)
    assert (len(model.questions), "a budget of 2 calls" in first.out) == (2, True)

    second = bench.ooo("auto", "--resume", "latest", "--max-calls", 4, "--json", code=3).json
    assert (second["usage"]["calls"], len(model.questions), bench.calls) == (4, 3, ["1"])
    assert bench.ooo("auto", "--status", "--json").json["status"] == "paused"

    last = bench.ooo("auto", "--resume", "latest", "--max-calls", 5, "--json").json
    assert (last["status"], last["usage"]["calls"]) == ("completed", 5)


def test_the_time_limit_pauses_it(bench, model):
    released = threading.Event()
    model.answers["InterviewRound"] = lambda _: (released.wait(), interview(0.9))[1]

    report = bench.ooo("auto", GOAL, "--timeout", 1, "--json", code=3).json
    released.set()

    assert (report["status"], report["blocker"]) == ("paused", "The time limit of 1 s is reached.")


def test_a_faulty_draft_is_repaired(bench, model):
    model.answers["Draft"] = [draft(invariant=True), draft()]

    assert bench.ooo("auto", GOAL, "--skip-run", "--json").json["grade"] == "A"
    faults = model.prompts("Draft")[1].partition("Mend these faults")[2]
    assert "Every criterion is an invariant" in faults


def test_a_reviewers_finding_is_repaired(bench, model):
    model.answers["Review"] = {"faults": ["Criterion 1 does not say where items go."]}
    model.answers["Draft"] = [draft(), draft(description="Reworded")]

    path = bench.ooo("auto", GOAL, "--skip-run", "--json").json["seed_path"]

    assert "does not say where items go" in model.prompts("Draft")[1]
    assert "Reworded" in Path(path).read_text()


@pytest.mark.parametrize(
    ("fault", "grade"), [({"invariant": True}, "C"), ({"output_assertion": "Saved!"}, "B")]
)
def test_a_seed_that_is_not_repaired_does_not_run(bench, model, fault, grade):
    model.answers["Draft"] = draft(**fault)

    outcome = bench.ooo("auto", GOAL, "--json", code=1)

    assert (outcome.json["grade"], len(model.prompts("Draft")), bench.calls) == (grade, 2, [])
    assert ("ooo run " in outcome.err) == (grade == "B")


def test_a_model_that_answers_in_prose_stops_it_and_resume_goes_on_from_there(bench, model):
    model.answers["Draft"] = "Sure! Here is a plan."
    assert "no usable answer" in bench.ooo("auto", GOAL, code=1).err

    model.answers["Draft"] = draft()
    bench.ooo("auto", "--resume", "latest")

    assert (len(model.prompts("InterviewRound")), bench.work_files()) == (1, {"todo.py"})


def test_skip_run_runs_no_command_and_resume_then_does(bench, model):
    command = f"touch '{bench.notes}/ran' && python todo.py add 우유 && python todo.py"
    model.answers["Draft"] = draft(verify_command=command)

    session = bench.ooo("auto", GOAL, "--skip-run", "--json").json["auto_session_id"]
    assert list(bench.notes.iterdir()) == []

    bench.ooo("auto", "--resume", session, cwd=bench.notes)
    assert (len(model.prompts("Draft")), bench.work_files()) == (1, {"todo.py"})


def test_ctrl_c_during_the_interview_pauses(bench, model):
    asked, released = threading.Event(), threading.Event()
    model.answers["Draft"] = lambda _: (asked.set(), released.wait(), draft())[2]
    process = bench.ooo.start("auto", GOAL)
    wait_until(asked.is_set)

    os.killpg(process.pid, signal.SIGINT)
    out, _ = process.communicate()
    released.set()

    assert (process.returncode, "ooo auto --resume auto_" in out) == (3, True)


def test_after_kill_9_during_the_run_resume_finishes_the_same_run(bench, model):
    bench.agent(f"[ $TRY = 1 ] && sleep 600\n{WRITE_TODO}")
    process = bench.ooo.start("auto", GOAL)
    wait_until(lambda: bench.calls)
    process.kill()
    process.wait()

    bench.ooo("auto", "--resume", "latest")

    assert [run["status"] for run in bench.ooo("status", "--json").json] == ["completed"]
    assert len(model.prompts("Draft")) == 1


def test_the_model_reads_the_project_but_not_its_secrets(bench, model):
    (bench.notes / "outside").write_text("OUTSIDE")
    (bench.project / "linked.py").symlink_to(bench.notes / "outside")
    bench.write({"README.md": "A shop", "app.py": "def price(): ...", ".gitignore": "local.py\n"})
    bench.write({"local.py": "IGNORED", ".env": "DOTENV", "secrets.py": "HIDDEN"})

    bench.ooo("auto", "Use .env and local.py", "--skip-run")

    prompt = model.prompts("InterviewRound")[0]
    assert "A shop" in prompt and "def price()" in prompt
    assert not any(word in prompt for word in ("IGNORED", "DOTENV", "HIDDEN", "OUTSIDE"))
    assert "secrets.py" not in prompt and "\n.env\n" not in prompt


def test_without_a_model_it_says_so_before_it_starts(bench):
    assert "--llm-backend" in bench.ooo("auto", GOAL, code=1).err
    assert "no auto session yet" in bench.ooo("auto", "--resume", "latest", code=2).err


def answer(terminal, text):
    terminal.expect(r"\[(run|edit)\] ")
    terminal.sendline(text)


def exit_code(terminal):
    terminal.expect(pexpect.EOF)
    return terminal.wait()


def test_a_terminal_is_shown_the_seed_and_may_stop(bench, model):
    terminal = bench.ooo.on_terminal("auto", GOAL)
    for shown in ("Assumption: Items", "stores an item", "todo.py add 우유", str(bench.project)):
        terminal.expect_exact(shown)
    answer(terminal, "s")

    assert (exit_code(terminal), bench.calls) == (3, [])


def test_a_terminal_may_edit_the_seed_and_mend_a_bad_edit(bench, model):
    editor = bench.ooo.tools / "editor"
    editor.write_text(
        '#!/bin/sh\nif grep -q "^goal: twice" "$1"\n'
        'then sed -i.bak "/^goal: twice/d; s/우유/빵/" "$1"\n'
        'else echo "goal: twice" >> "$1"; fi\n'
    )
    editor.chmod(0o755)
    terminal = bench.ooo.on_terminal("auto", GOAL, env={"EDITOR": "editor"})

    answer(terminal, "edit")
    terminal.expect("duplicate key `goal`")
    answer(terminal, "edit")
    terminal.expect("add 빵")
    answer(terminal, "")

    assert exit_code(terminal) == 0
    assert "빵" in bench.ooo("status", "latest").out


def test_yes_skips_the_question(bench, model):
    assert exit_code(bench.ooo.on_terminal("auto", GOAL, "--yes")) == 0
