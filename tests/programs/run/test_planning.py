"""The plan, written checks, the Double Diamond and splitting."""

import asyncio
import json

import pytest
import yaml

from ouroboros.programs.run.steps.write_checks import CheckDraft, fault_in_text
from support.runs import HONEST, evidence, numbered, statuses, step, written_check

GREET_TEST = "from greet import greet\nassert greet('Ann') == 'Hello, Ann'\n"
GREETER = """echo 'def greet(name): return "Hello, " + name' > greet.py"""
INTERFACE = "greet.py has greet(name), which returns 'Hello, NAME'."


def greeting_check(test=GREET_TEST):
    return written_check("1", "python check_greet.py", INTERFACE, {"check_greet.py": test})


def test_one_call_groups_and_orders_the_criteria(bench, model):
    bench.seed(*numbered(3))
    bench.agent(HONEST)
    model.answers["Plan"] = {"steps": [step("3"), step("1", "2", after=["3"])]}

    assert statuses(bench.run()) == ["passed"] * 3
    assert bench.calls == ["3", "1 2"]
    assert len(model.prompts("Plan")) == 1


def test_an_unusable_plan_loses_no_criterion_and_overrules_no_dependency(bench, model):
    first, second = numbered(2)
    bench.seed(first, second | {"depends_on": ["1"]})
    bench.agent(HONEST)
    model.answers["Plan"] = "First do one, then the other."

    assert statuses(bench.run()) == ["passed"] * 2
    assert bench.calls == ["1", "2"]


def test_a_written_check_decides_and_stays_out_of_the_agents_reach(bench, model):
    bench.seed("It greets by name")
    before = bench.seed_file.read_bytes()
    bench.agent(f'ls -A > "$NOTES/seen"; {GREETER}')
    model.answers["CheckDrafts"] = {"checks": [greeting_check()]}

    report = bench.run()

    assert "The model-written check `python check_greet.py` failed before" in evidence(report)
    assert INTERFACE in bench.prompt(1)
    assert "check_greet" not in bench.prompt(1) + (bench.notes / "seen").read_text()
    assert list(bench.files()) == ["greet.py"]
    assert bench.seed_file.read_bytes() == before


def test_an_agents_file_cannot_stand_in_for_a_written_one(bench, model):
    bench.seed("It greets by name")
    bench.agent("echo pass > check_greet.py")
    model.answers["CheckDrafts"] = {"checks": [greeting_check()]}

    assert statuses(bench.run("--retries", 0, code=1)) == ["failed"]


@pytest.mark.parametrize(
    ("draft", "complaint"),
    [
        (greeting_check("def broken(:\n"), "Python cannot parse"),
        (written_check("1", "if then"), "could not be parsed by bash"),
        (written_check("1", "python secret.py"), "the agent is never told of"),
        (written_check("1", "false", files={"../out.py": ""}), "outside the project"),
    ],
)
def test_what_is_wrong_with_a_check_before_it_is_run(draft, complaint):
    check = CheckDraft(**draft).written().check
    assert complaint in asyncio.run(fault_in_text(check, INTERFACE, []))


@pytest.mark.parametrize(
    ("draft", "complaint"),
    [
        (greeting_check("pass\n"), "held before any work"),
        (written_check("1", "python secret.py"), "the agent is never told of"),
    ],
)
def test_a_useless_check_is_rewritten(bench, model, draft, complaint):
    bench.seed("It greets by name")
    bench.agent(GREETER)
    model.answers["CheckDrafts"] = [{"checks": [draft]}, {"checks": [greeting_check()]}]

    assert "failed before the work, and holds now" in evidence(bench.run())
    assert complaint in model.prompts("CheckDrafts")[1]


def test_a_check_that_stays_broken_is_dropped_for_the_judge(bench, model):
    bench.seed("It greets by name")
    bench.agent(GREETER)
    model.answers["CheckDrafts"] = {"checks": [greeting_check("import no_such_library\n")]}
    model.answers["BrokenChecks"] = {"broken": [{"criterion": "1", "problem": "A bad import."}]}

    report = bench.run()

    assert report["criteria"][0]["check"] is None
    assert "The judge approved" in evidence(report)
    assert "was itself broken: A bad import." in evidence(report)


def test_the_user_reads_a_written_check_and_replaces_it(bench, model):
    bench.seed("It greets by name")
    bench.agent(GREETER)
    model.answers["CheckDrafts"] = {"checks": [greeting_check("assert False\n")]}
    run_id = bench.run("--plan-only", code=3)["session_id"]
    path = bench.ooo.home / "runs" / run_id / "checks" / "1.yaml"
    written = yaml.safe_load(path.read_text())
    assert written["files"] == {"check_greet.py": "assert False\n"}

    path.write_text(json.dumps(written | {"command": "true"}))
    assert "does not fail on the project as it was" in bench.resume(code=3)["reason"]
    assert not bench.calls

    path.write_text(json.dumps(written | {"files": {"check_greet.py": GREET_TEST}}))
    assert evidence(bench.resume()).startswith("Your check")


def test_a_simple_criterion_does_all_four_phases_in_one_call(bench, model):
    bench.seed(*numbered(1))
    bench.agent(HONEST + r"; printf 'Discover: a\nDefine: b\n**Design:** c\nDeliver: d\n'")

    phases = bench.run()["criteria"][0]["phases"]

    assert [phases[name] for name in ("discover", "define", "design")] == ["a", "b", "c"]
    assert phases["deliver"].endswith(". d")
    assert not model.prompts("Definition")


def test_hard_work_is_studied_first_and_each_phase_feeds_the_next(bench, model):
    bench.write({"layout.py": "COLUMNS = 7\n"})
    bench.seed(*numbered(2))
    bench.agent(HONEST)
    model.answers["Plan"] = {"steps": [step("1", tokens=9000, tools=9, depth=9), step("2")]}
    model.answers["Definition"] = {"problem": "The columns are the crux.", "children": []}

    phases = bench.run()["criteria"][0]["phases"]

    assert "layout.py" in phases["discover"]
    (defining,) = model.prompts("Definition")
    assert "COLUMNS = 7" in defining
    assert "The columns are the crux." in bench.prompt(1)
    assert "crux" not in bench.prompt(2)


def split_into(*children):
    parts = [{"description": text, "depends_on": needs} for text, needs in children]
    return {"problem": "Too big.", "children": parts}


BOTH_HALVES = {"description": "Both halves", "verify_command": "test -s 1.1.txt -a -s 1.2.txt"}


def test_a_criterion_that_proves_too_big_is_split(bench, model):
    bench.seed(BOTH_HALVES)
    bench.agent(f'[ "$ID" = 1 ] || {{ {HONEST}; }}')
    model.answers["Definition"] = split_into(("The roof", [1]), ("The walls", []))

    (parent,) = bench.run()["criteria"]

    assert bench.calls == ["1", "1.2", "1.1"]
    assert [(each["id"], each["status"]) for each in parent["children"]] == [
        ("1.1", "passed"),
        ("1.2", "passed"),
    ]
    assert "failed before the work, and holds now" in parent["evidence"]


def test_the_plan_picks_the_terms_that_an_attempt_is_told(bench, model):
    fields = [
        {"name": "invoice", "type": "object", "description": "A bill to a customer"},
        {"name": "courier", "type": "object", "description": "Who carries a parcel"},
    ]
    bench.seed(*numbered(2), ontology_schema={"name": "Shop", "fields": fields})
    bench.agent(HONEST)
    model.answers["Plan"] = {"steps": [step("1", terms=["invoice"]), step("2", terms=["courier"])]}

    bench.run()

    assert "A bill to a customer" in bench.prompt(1)
    assert "Who carries a parcel" not in bench.prompt(1)


def test_reference_paths_stay_unchanged(bench):
    bench.write({"vendor/lib.py": "original\n"})
    references = [{"path": "vendor", "role": "reference"}]
    bench.seed(*numbered(1), brownfield_context={"context_references": references})
    bench.agent(HONEST + "; echo changed > vendor/lib.py")

    bench.run()

    assert bench.files() == {"1.txt": "1\n", "vendor/lib.py": "original\n"}


def test_failures_bring_a_dearer_model_and_then_a_personas_advice(bench):
    bench.seed({"description": "It is right", "verify_command": "cat out; grep -q right out"})
    bench.agent("echo same > out")
    settings = {"FRUGAL_MODEL": "small", "STANDARD_MODEL": "medium", "STAGNATION_WINDOW": "2"}

    report = bench.run(
        "--retries", 20, code=1, env={f"OUROBOROS_{k}": v for k, v in settings.items()}
    )

    started = bench.ooo("events", "latest", "--type", "attempt.started", "--json").json
    assert [each["payload"]["model"] for each in started] == ["small", "small", "medium"]
    assert "Try another way" in bench.prompt(1, 3) and "Try another way" not in bench.prompt(1, 2)
    assert "they got nowhere (spinning)" in evidence(report)
