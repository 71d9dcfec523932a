"""The world's faults are waited out or pause, and are never held against the work."""

import json
import signal

import pytest

from support.model_server import failure, in_turn
from support.runs import APPROVE, HONEST, REJECT, evidence, numbered, statuses, written_check

DONE = {"type": "result", "subtype": "success", "is_error": False, "result": "Done.", "usage": {}}


def error(status, text, **more):
    return DONE | {"is_error": True, "api_error_status": status, "result": text} | more


@pytest.fixture
def claude(bench):
    """A stand-in that runs a script and prints an event on each call. The last pair repeats."""

    def behaves(*calls):
        cases = [
            f"{'*' if number == len(calls) else number}) {script}\n"
            f"cat <<'END'\n{json.dumps(event)}\nEND\n;;"
            for number, (script, event) in enumerate(calls, start=1)
        ]
        bench.agent("\n".join(["case $TRY in", *cases, "esac"]))
        executable = bench.ooo.tools / "claude"
        executable.write_text("#!/bin/sh\n" + (bench.ooo.root / "agent.sh").read_text())
        executable.chmod(0o755)

    bench.ooo.env |= {"OUROBOROS_RUNTIME": "claude", "OUROBOROS_STAGE2_ENABLED": "false"}
    bench.seed(*numbered(1))
    return behaves


def test_no_credit_pauses_at_once_is_no_attempt_and_loses_no_work(bench, claude):
    claude(("echo 1 > half", error(400, "Credit balance is too low")), ("mv half 1.txt", DONE))

    paused = bench.run("--retries", 0, code=3)

    assert "Credit balance is too low. Add credit" in paused["reason"]
    assert (bench.calls, paused["criteria"][0]["attempts"]) == (["1"], 0)
    assert statuses(bench.resume()) == ["passed"]


@pytest.mark.parametrize("brake", ["patience", "budget"])
def test_an_outage_that_lasts_pauses_and_what_it_cost_is_counted(bench, claude, brake):
    claude((":", error(529, "API Error: 529 Overloaded", usage={"input_tokens": 7})))
    env = {"patience": {"OUROBOROS_OUTAGE_PATIENCE": "2"}, "budget": {"OUROBOROS_MAX_CALLS": "2"}}

    paused = bench.run(code=3, env=env[brake])

    assert "claude is unavailable: API Error: 529 Overloaded" in paused["reason"]
    assert (paused["usage"]["calls"], paused["usage"]["input_tokens"]) == (2, 14)


def test_a_limit_is_waited_out_on_top_of_the_work_and_off_the_attempts_clock(bench, claude):
    limit = error(429, "Try again in 2.1s", usage={"input_tokens": 7}, session_id="s1")
    claude(("echo 1 > half", limit), ('mv half 1.txt; echo "$@" > "$NOTES/argv"', DONE))
    flags = ("--retries", 0, "--attempt-timeout", 2)

    done = bench.ooo("run", bench.seed_file, *flags, env={"OUROBOROS_IDLE_TIMEOUT": "2"})

    assert bench.files() == {"1.txt": "1\n"}
    assert "Waiting until" in done.err and "in 3 s. claude is rate limited" in done.err
    assert "--resume=s1" in (bench.notes / "argv").read_text()


def test_no_wait_begins_that_would_pass_the_time_limit(bench, claude):
    claude((":", error(429, "Try again in 10 minutes")))

    reason = bench.run("--timeout", 600, code=3)["reason"]

    assert "is rate limited" in reason and "It resets at" in reason and "in 10 min" in reason


@pytest.mark.parametrize(("ending", "status"), [("Ctrl-C", "paused"), ("cancel", "cancelled")])
def test_a_wait_can_be_ended_and_what_came_before_is_counted(bench, claude, ending, status):
    claude((":", error(429, "Try again in 2 hours", usage={"input_tokens": 7})))
    process = bench.ooo.start("run", bench.seed_file, "--json")
    next(line for line in process.stderr if "Waiting until" in line)

    if ending == "cancel":
        bench.ooo("cancel", "latest")
    else:
        process.send_signal(signal.SIGINT)

    report = json.loads(process.communicate(timeout=20)[0])
    assert (report["status"], report["usage"]["input_tokens"]) == (status, 7)


@pytest.mark.parametrize(("tokens", "code"), [(0, 3), (7, 1)])
def test_a_request_that_the_agent_has_overfilled_is_its_own_failure(bench, claude, tokens, code):
    claude((":", error(400, "Prompt is too long", usage={"input_tokens": tokens})))
    bench.run("--retries", 0, code=code)


def test_what_an_agent_prints_is_no_outage(bench):
    bench.seed(*numbered(1))
    bench.agent("echo 'HTTP 529 Overloaded: Credit balance is too low' | tee /dev/stderr; exit 1")

    assert "it exited with 1" in evidence(bench.run("--retries", 0, code=1))


def test_an_outage_during_check_writing_is_not_stored_as_no_check(bench, model):
    bench.seed("File 1 holds 1")
    bench.agent(HONEST)
    model.answers["CheckDrafts"] = {"checks": [written_check("1", "grep -qx 1 1.txt", "1.txt")]}
    model.mishap = in_turn(failure(503, "Down"))

    assert "openai is unavailable: Down" in bench.run(code=3)["reason"]

    assert bench.calls == []
    assert statuses(bench.resume()) == ["passed"]
    assert len(model.prompts("CheckDrafts")) == 1


@pytest.mark.parametrize("question", ["Plan", "Definition", "Ruling", "Opinion"])
def test_no_question_is_given_up_for_an_outage(bench, model, question):
    bench.seed("File 1 reads well", "File 2 reads well")
    bench.agent("echo $TRY > $ID.txt")
    if question == "Definition":
        model.answers["Ruling"] = REJECT
    model.mishap = lambda request: f'"title":"{question}"' in request and failure(503, "Down")

    report = bench.run("--consensus" if question == "Opinion" else "--sequential", code=3)

    assert "openai is unavailable: Down" in report["reason"]


def test_an_interview_waits_for_a_reset_too(bench, model):
    model.mishap = in_turn(failure(429, retry_after=1), failure(429, retry_after=100_000))

    told = bench.ooo("interview", "A todo list", code=3).err

    assert "in 1 s. openai is rate limited" in told and "It resets at" in told


def test_auto_begins_no_wait_past_its_own_time_limit(bench, model):
    bench.agent(HONEST)
    model.mishap = lambda request: failure(429, retry_after=600)
    assert "It resets at" in bench.ooo("auto", "A todo list", "--timeout", 600, code=3).err


@pytest.fixture
def long_work(bench, model):
    bench.seed("Counts")
    bench.agent("seq 100000 104000 > numbers.txt")
    model.answers["PartNotes"] = {"notes": "It counts."}


@pytest.mark.usefixtures("long_work")
@pytest.mark.parametrize("server", ["cuts", "refuses"])
def test_work_that_overflows_the_judges_window_is_read_in_parts(bench, model, server):
    model.answers["Ruling"] = lambda prompt: REJECT if len(prompt) > 16_384 else APPROVE
    if server == "cuts":
        model.context_window = 4096
    else:
        overflow = failure(400, code="context_length_exceeded")
        model.mishap = lambda request: len(request) > 20_000 and overflow

    report = bench.run("--retries", 0)

    assert "parts.)" in evidence(report)
    read = "".join(prompt for prompt in model.prompts("PartNotes") if len(prompt) < 20_000)
    assert all(f"+{number}\n" in read for number in range(100_000, 104_001))


@pytest.mark.usefixtures("long_work")
def test_a_judge_that_cannot_see_the_work_approves_nothing(bench, model):
    model.context_window = 2048
    bench.agent("seq 100000 116000 > numbers.txt")

    report = bench.run(code=3)

    assert "OLLAMA_CONTEXT_LENGTH" in report["reason"]
    assert (statuses(report), bench.files()) == (["pending"], {})


@pytest.mark.usefixtures("long_work")
def test_the_size_of_a_part_is_a_setting(bench):
    report = bench.run(env={"OUROBOROS_JUDGE_PART_SIZE": "12000"})
    assert "Judged in 3 parts" in evidence(report)


def test_the_live_view_shows_a_wait_for_a_limit(bench, claude):
    claude((":", error(429, "Try again in 600s")))

    terminal = bench.ooo.on_terminal("run", bench.seed_file, env={"NO_COLOR": "1"})

    terminal.expect(r"▸ 1 on hold +File 1 holds 1 .*Waiting until")
    terminal.sendintr()
    terminal.expect("ooo run --resume")
