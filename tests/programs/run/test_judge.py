import pytest

from support.runs import APPROVE, HONEST, REJECT, evidence, numbered, statuses


@pytest.fixture
def judge(bench, model_server):
    bench.ooo.env |= model_server.openai_env
    model_server.answers["Ruling"] = APPROVE
    return model_server


def test_a_criterion_without_a_check_is_judged_from_the_diff(bench, judge):
    bench.seed("Greets politely")
    bench.agent("echo 'good morning' > greeting.txt; echo 'trust me'")

    report = bench.run()

    (prompt,) = judge.prompts("Ruling")
    assert "Greets politely" in prompt and "+good morning" in prompt
    assert "trust me" not in prompt
    assert "The judge approved it: The diff shows it." in evidence(report)
    assert (report["usage"]["calls"], report["usage"]["input_tokens"]) == (3, 200)


def test_a_rejection_is_retried_with_its_reason(bench, judge):
    judge.answers["Ruling"] = [REJECT, APPROVE]
    bench.seed("Greets politely")
    bench.agent("echo $TRY > greeting.txt")

    assert statuses(bench.run()) == ["passed"]
    assert "The greeting is rude." in bench.prompt(1, 2)
    assert bench.files() == {"greeting.txt": "2\n"}


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (REJECT, "failed"),
        ("Looks good to me! PASS", "unverified"),
    ],
)
def test_a_weak_check_needs_a_real_approval(bench, judge, reply, status):
    judge.answers["Ruling"] = reply
    bench.seed({"description": "A report", "expected_artifacts": ["1.txt"]})
    bench.agent(HONEST)

    assert statuses(bench.run("--retries", "0", code=1)) == [status]


@pytest.mark.parametrize(("reply", "status"), [(REJECT, "failed"), (APPROVE, "unverified")])
def test_no_judge_can_pass_an_agent_that_did_nothing(bench, judge, reply, status):
    judge.answers["Ruling"] = reply
    bench.write({"greeting.txt": "go away\n"})
    bench.seed("Greets politely")
    bench.agent("")

    assert statuses(bench.run("--retries", "0", code=1)) == [status]
    assert "greeting.txt\ngo away" in judge.prompts("Ruling")[0]


def test_a_diff_that_cannot_be_shown_is_not_approved(bench, judge):
    bench.seed("Counts")
    bench.agent("seq 400000 > numbers.txt")

    report = bench.run(code=1)

    assert (statuses(report), judge.prompts("Ruling")) == (["unverified"], [])
    assert "too large to be judged" in evidence(report)


def test_an_agent_cannot_hide_its_diff_behind_attributes(bench, judge):
    bench.seed("Greets politely")
    bench.agent("echo '* binary' > .gitattributes; echo 'go away' > greeting.txt")
    bench.run()
    assert "+go away" in judge.prompts("Ruling")[0]


def test_a_file_whose_name_is_not_utf8_is_judged_like_any_other(bench, judge):
    bench.seed("Greets politely")
    bench.agent("echo hello > \"$(printf 'test_caf\\351.py')\"")
    assert bench.run() == bench.ooo("status", "latest", "--json").json


def test_a_judgement_is_made_again_once_later_work_has_landed(bench, judge):
    judge.answers["Ruling"] = lambda prompt: (
        REJECT if "Greets politely" in prompt and "+go away" in prompt else APPROVE
    )
    bench.seed("Greets politely", {"description": "b", "verify": "cat 2.txt"})
    bench.agent(f"{HONEST}")
    bench.run("--sequential", "--no-apply")
    assert sum("Greets politely" in prompt for prompt in judge.prompts("Ruling")) == 2

    bench.agent(f"{HONEST}; [ $ID = 1 ] || echo 'go away' > 1.txt")
    report = bench.run("--sequential")
    assert [each["attempts"] for each in report["criteria"]] == [2, 1]
    assert bench.files() == {"1.txt": "1\n", "2.txt": "2\n"}


def test_no_qa_turns_off_the_judge_and_not_the_checks(bench, judge):
    bench.seed("Greets politely", *numbered(2))
    bench.agent("echo 1 > 1.txt")

    report = bench.run("--no-qa", "--retries", "0", code=1)

    assert (statuses(report), judge.prompts("Ruling")) == (["unverified", "passed", "failed"], [])


def test_a_judge_without_a_login_pauses_the_run_and_the_work_is_kept(bench, judge):
    judge.status = 401
    bench.seed("Greets politely")
    bench.agent(HONEST)

    paused = bench.run(code=3)
    assert (paused["status"], statuses(paused)) == ("paused", ["pending"])
    assert "not logged in" in paused["reason"]

    judge.status = 200
    assert (statuses(bench.resume()), bench.calls) == (["passed"], ["1"])


def test_an_unverified_run_can_be_resumed_with_a_judge(bench, model_server):
    model_server.answers["Ruling"] = APPROVE
    bench.seed("Greets politely")
    bench.agent(HONEST)
    bench.run(code=1)

    assert statuses(bench.resume(env=model_server.openai_env)) == ["passed"]
    assert (bench.calls, bench.files()) == (["1"], {"1.txt": "1\n"})


@pytest.mark.parametrize(("on_resume", "status"), [(None, "failed"), ("0.8", "passed")])
def test_a_resume_keeps_the_bar_that_the_run_began_under(bench, judge, on_resume, status):
    bench.seed("Greets politely")
    bench.agent(HONEST)
    name = "OUROBOROS_SATISFACTION_THRESHOLD"
    bench.run("--plan-only", "--retries", "0", code=3, env={name: "0.99"})

    assert statuses(bench.resume(code=None, env=on_resume and {name: on_resume})) == [status]
