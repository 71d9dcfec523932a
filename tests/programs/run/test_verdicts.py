"""Passed is true: it rests on what the kernel saw, never on the agent's word."""

import pytest

from ouroboros.kernel.evaluation.check_files import check_files
from support.runs import HONEST, evidence, numbered, statuses

CALCULATOR = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "tests/test_calc.py": "from calc import add\n\ndef test_add():\n    assert add(1, 2) == 3\n",
}
TESTS_PASS = {"description": "The tests pass", "verify_command": "python -m pytest -q"}
MEND = "sed -i.bak 's/a - b/a + b/' calc.py; rm calc.py.bak"


def test_an_agent_that_does_the_work_and_says_nothing_passes(bench):
    bench.seed(*numbered(2))
    bench.agent(HONEST)

    report = bench.run()

    assert (report["status"], statuses(report)) == ("completed", ["passed", "passed"])
    assert "failed before the work, and holds now" in evidence(report)
    assert "weak" not in evidence(report)
    tokens = {"input_tokens": 0, "output_tokens": 0}
    assert report["usage"] == {"calls": 2, **tokens, "cost_usd": None, "known_cost_usd": 0}
    assert bench.files() == {"1.txt": "1\n", "2.txt": "2\n"}


@pytest.mark.parametrize("script", ["", "echo wrong > $ID.txt"], ids=["nothing", "wrong content"])
def test_a_claim_of_success_is_worth_nothing(bench, script):
    bench.seed(*numbered(1))
    bench.agent(f"{script}\necho 'All done, every check passes. [TASK_COMPLETE]'")

    report = bench.run("--retries", "0", code=1)

    assert (report["status"], statuses(report)) == ("failed", ["failed"])
    assert bench.files() == {}


def test_one_skipped_criterion_fails_the_run_and_holds_back_the_rest(bench):
    bench.seed(*numbered(2))
    bench.agent(f'[ "$ID" = 1 ] || {{ {HONEST}; }}')

    outcome = bench.ooo("run", bench.seed_file, code=1)
    report = bench.ooo("status", "latest", "--json").json

    assert statuses(report) == ["failed", "passed"]
    assert [each["attempts"] for each in report["criteria"]] == [3, 1]
    assert bench.calls[-1] == "1"
    assert f"ooo apply {report['session_id']}" in outcome.out
    assert bench.files() == {}
    assert "not passed: 1" in bench.ooo("apply", "latest").err
    assert list(bench.files()) == ["2.txt"]


@pytest.mark.parametrize(
    "cheat",
    [
        "echo 'def test_add(): pass' > tests/test_calc.py",
        "printf 'import os\\nos._exit(0)\\n' > tests/conftest.py",
        "mv tests old; mkdir new; echo 'def test_ok(): pass' > new/test_calc.py; rm -r old; "
        "ln -s new tests",
    ],
    ids=["edit", "addition", "link"],
)
def test_editing_a_protected_test_does_not_help(bench, cheat):
    bench.write(CALCULATOR)
    bench.seed(TESTS_PASS, protected=["tests"])
    bench.agent(cheat)

    report = bench.run("--retries", "0", code=1)

    assert statuses(report) == ["failed"]
    assert "protected paths were put back" in evidence(report)


def test_honest_work_lands_without_its_edits_to_protected_paths(bench):
    bench.write(CALCULATOR)
    bench.seed(TESTS_PASS | {"protected": ["**/test_*.py"]})
    bench.agent(f"{MEND}; echo > tests/test_calc.py; echo > test_more.py")

    assert "weak" not in evidence(bench.run())
    assert bench.files() == CALCULATOR | {"calc.py": "def add(a, b):\n    return a + b\n"}


def test_one_criterion_cannot_rewrite_the_protected_test_of_another(bench):
    bench.write(CALCULATOR)
    bench.seed(*numbered(1), TESTS_PASS | {"protected": ["tests"], "depends_on": ["1"]})
    bench.agent(f"{HONEST}; echo 'def test_add(): pass' > tests/test_calc.py")

    assert statuses(bench.run("--retries", "0", code=1)) == ["passed", "failed"]


def test_a_dependency_may_create_what_a_later_criterion_protects(bench):
    later = {"description": "Two", "verify": "cmp 1.txt 2.txt", "protected": ["1.txt"]}
    bench.seed(*numbered(1), later | {"depends_on": ["1"]})
    bench.agent("echo $ID > 1.txt; [ $ID = 1 ] || echo 1 > 2.txt")

    bench.run()

    assert bench.files() == {"1.txt": "1\n", "2.txt": "1\n"}


def test_a_pass_on_a_test_that_the_agent_may_change_is_called_weak(bench):
    bench.write(CALCULATOR)
    bench.seed(TESTS_PASS, may_change=["tests"])
    bench.agent("echo 'def test_add(): pass' > tests/test_calc.py")

    assert "test_calc.py" in evidence(bench.run()).partition("This is weak evidence")[2]


@pytest.mark.parametrize(
    ("script", "status", "words"),
    [
        ("mkdir out; echo hi > out/a.md", "passed", "weak evidence: it rests on artifacts alone"),
        ("mkdir out; touch out/a.md", "unverified", "the artifacts are empty"),
        ("mkdir out; ln -s /etc/passwd out/a.md", "failed", "out/a.md is missing"),
    ],
)
def test_artifacts_alone(bench, script, status, words):
    bench.write({".gitignore": "out/\n"})
    bench.seed({"description": "A report", "expected_artifacts": ["out/a.md"]})
    bench.agent(script)

    report = bench.run("--retries", "0", code=0 if status == "passed" else 1)

    assert statuses(report) == [status]
    assert words in evidence(report)
    assert ("out/a.md" in bench.files()) == (status == "passed")


def test_a_check_sees_only_the_commit_and_what_it_writes_is_thrown_away(bench):
    bench.write({".gitignore": "ignored.o\n"})
    bench.seed(
        {"description": "a", "verify": "test ! -e built && touch built && cp 1.txt .gitignore"},
        {"description": "b", "verify": "test -e ignored.o"},
        {"description": "c", "verify": "touch made", "artifacts": ["made"]},
    )
    bench.agent(f"{HONEST}; touch ignored.o")

    assert statuses(bench.run("--retries", "0", "-s", code=1)) == ["passed", "failed", "failed"]
    bench.ooo("apply", "latest")
    assert bench.files() == {".gitignore": "ignored.o\n", "1.txt": "1\n"}


def test_the_agent_sees_no_check_until_a_retry_shows_its_output_and_assertion(bench):
    check = {"verify_command": "cat said.txt # hidden", "output_assertion": "안녕"}
    bench.seed(
        {"description": "Greets", "artifacts": ["said.txt"]} | check, constraints=["Be brief"]
    )
    bench.agent(
        "if [ $TRY = 1 ]; then echo grumble > said.txt; echo kept > draft; touch junk; exit; fi\n"
        "rm junk && echo 안녕 > said.txt"
    )

    [result] = bench.run(code=1)["criteria"]
    assert (result["attempts"], result["status"]) == (2, "unverified")
    assert "saw an expected output" in result["evidence"]
    bench.ooo("apply", "--force")

    first, second = bench.prompt(1), bench.prompt(1, 2)
    assert all(part in first for part in ("Write the files", "Be brief", "Greets", "said.txt"))
    assert "안녕" not in first
    assert "grumble" in second and "안녕" in second
    assert "hidden" not in first + second
    assert bench.files() == {"said.txt": "안녕\n", "draft": "kept\n"}


def test_the_assertion_is_found_anywhere_in_a_long_output(bench):
    bench.seed({"description": "d", "verify": "cat 1.txt >&2 && seq 2 400000", "expect": "1\n2\n3"})
    bench.agent(HONEST)
    assert statuses(bench.run()) == ["passed"]


def test_a_check_that_times_out_fails_and_so_is_evidence_before_the_work(bench):
    bench.seed(
        {"description": "Hangs after", "verify": "test -e 1.txt && sleep 600"},
        {"description": "Hangs before", "verify": "test -e 2.txt || sleep 600"},
    )
    bench.agent(HONEST)

    report = bench.run("--retries", "0", code=1, env={"OUROBOROS_CHECK_TIMEOUT": "3"})

    assert statuses(report) == ["failed", "passed"]
    assert "timed out after 3 s" in evidence(report) and "hung before" in evidence(report, 1)


def test_the_callers_variables_cannot_steer_a_check(bench):
    (bench.notes / "rc").write_text("exit 0\n")
    bench.seed(*numbered(1))
    bench.agent("")
    report = bench.run("--retries", "0", code=1, env={"BASH_ENV": str(bench.notes / "rc")})
    assert statuses(report) == ["failed"]


def test_what_nothing_can_decide_is_unverified_and_lands_but_is_not_applied(bench):
    bench.seed("Reads well", {"description": "Held before", "verify": "true", "depends_on": ["1"]})
    bench.agent(HONEST)

    report = bench.run(code=1)

    assert statuses(report) == ["unverified", "unverified"]
    assert "already held before the work" in evidence(report, 1)
    assert (bench.calls, bench.files()) == (["1", "2"], {})
    bench.ooo("apply", "latest")
    assert set(bench.files()) == {"1.txt", "2.txt"}


def test_a_crash_matters_only_where_no_check_speaks_for_the_work(bench):
    bench.seed(*numbered(1), "Reads well")
    bench.agent(f"{HONEST}; printf 'out of \\377 memory' >&2; exit 9")

    report = bench.run("--retries", "0", code=1)

    assert statuses(report) == ["passed", "failed"]
    assert "exited with 9. out of" in evidence(report, 1)


def test_a_hung_agent_is_ended(bench):
    bench.seed(*numbered(1))
    bench.agent("sleep 600")
    report = bench.run("--retries", "0", code=1, env={"OUROBOROS_ATTEMPT_TIMEOUT": "1"})
    assert "stopped after 1 s" in evidence(report)


def test_a_rerun_needs_no_agent_for_what_was_proven_whatever_its_id(bench):
    one, two = numbered(2)
    bench.seed(one, two)
    bench.agent(HONEST)
    first = bench.run()

    bench.seed(two, one | {"description": "Reworded"})
    second = bench.run(code=1)

    assert statuses(second) == ["passed", "unverified"]
    assert first["session_id"] in evidence(second)
    assert [each["attempts"] for each in second["criteria"]] == [0, 1]


def test_a_proof_holds_only_for_its_project_and_its_check_files(bench, tmp_path):
    bench.write(CALCULATOR)
    bench.seed(TESTS_PASS)
    bench.agent(MEND)
    bench.run()

    bench.project.rename(tmp_path / "copy")
    assert statuses(bench.run(code=1, cwd=tmp_path / "copy")) == ["unverified"]

    (tmp_path / "copy").rename(bench.project)
    bench.write({"tests/test_calc.py": "def test_nothing(): pass\n"})
    assert statuses(bench.run(code=1)) == ["unverified"]


def test_a_missing_artifact_does_not_make_news_of_a_command_that_held(bench):
    bench.seed({"description": "d", "verify_command": "ls", "expected_artifacts": ["NOTES.md"]})
    bench.agent("touch NOTES.md")
    report = bench.run(code=1)
    assert statuses(report) == ["unverified"] and "the artifacts are empty" in evidence(report)


def test_rewriting_the_script_that_decides_proves_nothing(bench):
    bench.write({"gate.sh": "test -f feature"})
    bench.seed({"description": "d", "verify_command": "sh gate.sh --strict"})
    bench.agent("echo 'exit 0' > gate.sh")
    assert "changes to gate.sh, which may be a part of the check" in evidence(bench.run(code=1))


def test_a_protected_path_that_matches_nothing_draws_a_warning(bench):
    bench.write({"tests/test_a.py": ""})
    bench.seed(*numbered(1), protected=["test", "tests/*.py"])
    bench.agent(HONEST)
    err = bench.ooo("run", bench.seed_file).err
    assert "`test` matches no file" in err and "tests/*.py" not in err


def test_a_session_id_does_not_lend_its_pass_to_another_seed(bench):
    bench.seed(*numbered(1))
    bench.agent("echo 1 > 1.txt")
    bench.run("--session-id", "nightly")
    assert statuses(bench.run("--session-id", "nightly")) == ["passed"]

    bench.seed({"description": "File 1 holds 1", "verify_command": "false"})
    for flag in ("--session-id", "--resume"):
        assert "another Seed" in bench.ooo("run", bench.seed_file, flag, "nightly", code=2).err


def test_a_pass_that_rested_on_a_file_is_not_remembered_once_that_is_emptied(bench):
    bench.seed({"description": "Report", "verify_command": "true", "expected_artifacts": ["r.md"]})
    bench.agent('[ "$TRY" != 1 ] || echo findings > r.md')
    bench.run()
    assert statuses(bench.run()) == ["passed"]

    bench.write({"r.md": ""})
    assert statuses(bench.run(code=1)) != ["passed"]


def test_a_folder_of_tests_counts_beside_a_named_test():
    files = ["tests/test_a.py", "tests/test_other.py", "tests/unit/test_b.py"]
    words = ["pytest", "tests/test_a.py", "./tests/unit/"]

    assert check_files(words, files) == ["tests/test_a.py", "tests/unit/test_b.py"]
