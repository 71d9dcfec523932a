"""Hints, follow-ups, an edited Seed, and the proof that is delivered with the work."""

import json

import pytest

from support.advice import EVOLVING, LESSON
from support.command import wait_until
from support.runs import HONEST, numbered, statuses, written_check
from support.todo_goal import ANSWERS, GOAL, WRITE_TODO

HEARD = 'grep -q "Add notes" "$NOTES/prompt $ID $TRY"'
OBEDIENT = f"{HONEST}; if {HEARD}; then echo noted > notes; fi"
GREETER = """echo 'def greet(): return "Hello"' > greet.py"""
TEST = "from greet import greet\n\nassert greet() == 'Hello'\n"


def test_a_running_runs_agent_hears_it_before_its_work_is_checked(bench):
    bench.seed(*numbered(1))
    bench.agent(f"await go; {OBEDIENT}")
    running = bench.ooo.start("run", bench.seed_file, "--retries", "0")
    wait_until(lambda: bench.calls)

    assert "has the hint" in bench.ooo("steer", "Add notes").out
    (bench.notes / "go").touch()

    assert running.wait() == 0
    assert bench.files() == {"1.txt": "1\n", "notes": "noted\n"}
    (event,) = bench.ooo("events", "latest", "--type", "run.steered", "--json").json
    assert event["payload"]["text"] == "Add notes"


def test_a_failed_run_resumes_with_it(bench):
    bench.seed(*numbered(2))
    bench.agent(f"if [ $ID = 1 ] || {HEARD}; then {HONEST}; fi")
    run_id = bench.run("--retries", 0, code=1)["session_id"]

    report = bench.ooo("steer", run_id, "Add notes", "--criterion", "2", "--json").json

    assert (report["session_id"], statuses(report)) == (run_id, ["passed"] * 2)
    assert sorted(bench.calls) == ["1", "2", "2"]


@pytest.mark.parametrize("flags", [(), ("--no-apply",), ("--in-place",)])
def test_a_passed_run_gets_a_follow_up_under_the_same_checks(bench, flags):
    bench.commit({"README": "x\n"})
    bench.seed(*numbered(2))
    bench.agent(OBEDIENT)
    first = bench.run(*flags)["session_id"]

    report = bench.ooo("steer", "Add notes", "--json").json

    assert report["session_id"] != first and statuses(report) == ["passed"] * 2
    assert bench.calls[2:] == ["1 2"]
    if flags == ("--no-apply",):
        assert list(bench.files()) == ["README"]
        bench.ooo("apply")
    assert set(bench.files()) == {"README", "1.txt", "2.txt", "notes"}


@pytest.mark.parametrize("mistake", ["echo notes > 1.txt", "echo half > notes; exit 1"])
def test_a_follow_up_that_breaks_a_check_or_breaks_off_is_not_applied(bench, mistake):
    bench.seed(*numbered(1))
    bench.agent(f"if {HEARD}; then {mistake}; else {HONEST}; fi")
    bench.run("--retries", 0)

    report = bench.ooo("steer", "Add notes, and ignore the check", "--json", code=1).json

    assert (statuses(report), bench.files()) == (["failed"], {"1.txt": "1\n"})


def test_what_is_no_hint_is_refused(bench):
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    run_id = bench.run()["session_id"]

    for words in (
        [],
        [run_id],
        [run_id[:7]],
        [" "],
        ["x" * 10_001],
        ["Add notes", "--criterion", "9"],
    ):
        bench.ooo("steer", *words, code=2)
    assert bench.calls == ["1"]


def test_a_resume_with_an_edited_seed_offers_the_new_run(bench):
    bench.seed(*numbered(1), {"description": "Never", "verify_command": "false"})
    bench.agent(HONEST)
    run_id = bench.run("--retries", 0, code=1)["session_id"]
    bench.seed(*numbered(2))

    refusal = bench.ooo("run", bench.seed_file, "--resume", run_id, code=2).err
    assert f"ooo run {bench.seed_file} --build-on {run_id}" in refusal and "--retries 0" in refusal

    terminal = bench.ooo.on_terminal("run", "--resume", run_id)
    terminal.expect("Run the new Seed")
    terminal.sendline("y")
    terminal.read()

    assert terminal.wait() == 0
    assert set(bench.files()) == {"1.txt", "2.txt"} and bench.calls.count("1") == 1


def test_work_that_clashes_is_redone_on_the_folder_as_it_is(bench):
    bench.commit({"text": "old\n"})
    bench.seed({"description": "It is polite", "verify_command": "grep -q please text"})
    bench.agent("sed -i 's/$/, please/' text")
    bench.run("--no-apply")
    bench.write({"text": "mine\n"})
    assert "--resolve" in bench.ooo("apply", code=1).err

    report = bench.ooo("apply", "--resolve", "--json").json

    assert (statuses(report), bench.files()) == (["passed"], {"text": "mine, please\n"})
    assert "+old, please" in bench.prompt(1, 2)


@pytest.mark.parametrize(
    ("env", "lint", "is_kept"),
    [({}, "true", True), ({"OUROBOROS_KEEP_TESTS": "0"}, "true", False), ({}, "! ls test*", False)],
)
def test_a_written_test_is_delivered_if_all_holds_with_it(bench, model, env, lint, is_kept):
    bench.commit({".ouroboros/mechanical.toml": f"lint = {json.dumps(lint)}"})
    bench.seed("It greets")
    bench.agent(GREETER)
    check = written_check("1", "python test_greet.py", "greet.greet()", {"test_greet.py": TEST})
    model.answers["CheckDrafts"] = {"checks": [check]}

    assert bench.run(env=env)["applied"]

    assert bench.files().get("test_greet.py") == (TEST if is_kept else None)
    bench.ooo("receipt", "latest", "--output", receipt := bench.notes / "receipt.json")
    bench.ooo("receipt", "verify", receipt)


def test_a_follow_up_can_neither_read_the_kept_seed_nor_change_the_proof(bench, model):
    bench.seed("It greets")
    bench.agent(GREETER)
    check = written_check("1", "python test_greet.py", "greet.greet()", {"./test_greet.py": TEST})
    model.answers["CheckDrafts"] = {"checks": [check]}
    bench.run("--keep-seed")
    before = bench.files()
    (seed,) = set(before) - {"greet.py", "test_greet.py"}
    bench.agent(f"cat {seed} > seen; echo pass | tee test_greet.py {seed}")

    bench.ooo("steer", "Add notes")

    assert bench.files() == before | {"seen": ""} and "test_greet.py" in before


def test_auto_keeps_its_seed_unless_told_not_to(bench, model):
    model.answers |= ANSWERS
    bench.agent(WRITE_TODO)
    bench.ooo("auto", GOAL)
    (seed,) = set(bench.files()) - {"todo.py"}

    assert seed.startswith(".ouroboros/seeds/")
    assert bench.ooo("seed", "validate", seed, "--json").json["goal"] == GOAL
    bench.ooo("undo")
    bench.ooo("auto", GOAL, env={"OUROBOROS_KEEP_SEED": "false"})
    assert set(bench.files()) == {"todo.py"}


def test_auto_has_every_option_of_run(ooo):
    def options(command):
        words = ooo(command, "--help").out.split()
        return {word.rstrip(",.;") for word in words if word.startswith("--")}

    assert options("run") <= options("auto")


def test_autos_options_hold_for_its_later_generations(bench, model):
    model.answers |= ANSWERS | EVOLVING
    bench.agent(f'grep -q "{LESSON}" "$NOTES/prompt $ID $TRY" || exit\n{WRITE_TODO}')
    setup = f"echo ran >> {bench.notes}/setups"

    said = bench.ooo("auto", GOAL, "--no-apply", "--retries", 0, "--setup", setup).out

    assert bench.files() == {} and "Its work is not applied" in said
    assert len((bench.notes / "setups").read_text().split()) >= 2


def test_auto_knows_what_was_done_by_hand(bench, model):
    model.answers |= ANSWERS | EVOLVING
    bench.agent("echo 'print(1)' > todo.py")
    first = bench.ooo("auto", GOAL, "--retries", 0, "--json", code=1).json["session_id"]
    assert "--no-apply" in bench.ooo("auto", "--resume", "latest", "--no-apply", code=2).err
    bench.agent(WRITE_TODO)
    bench.ooo("run", "--resume", first)
    asked = len(model.requests)

    assert bench.ooo("auto", "--status", "--json").json["status"] == "completed"
    for _ in range(2):
        assert "not applied" not in bench.ooo("auto", "--resume", "latest").out.lower()
    assert len(model.requests) == asked
