"""What a check's runs before and after the work come to, test by test and finding by finding."""

import asyncio

import pytest

from ouroboros.kernel.evaluation.comparison import Comparison, baseline_of
from ouroboros.kernel.evaluation.lint_findings import new_findings, read_findings
from ouroboros.kernel.evaluation.luck import steady
from ouroboros.kernel.evaluation.tests import Tally, TestRun
from ouroboros.kernel.evaluation.verdicts import CheckResult, Subject
from ouroboros.kernel.seed.model import Check, Criterion


def ran(tests, exit_code=None, **more):
    """Each word is a test: `a` passed, `!a` failed, `~a` was skipped and `?a` did not finish."""
    if tests is None:
        return CheckResult(outcome="failed" if exit_code else "held", **more)

    def marked(mark):
        return [word[1:] for word in tests.split() if word[0] == mark]

    run = TestRun(
        runners=["any"],
        passed=[word for word in tests.split() if word[0].isalpha()],
        failed=dict.fromkeys(marked("!"), "It is wrong."),
        skipped=marked("~"),
        unfinished=marked("?"),
        is_complete=not marked("?"),
    )
    has_failed = run.failed if exit_code is None else exit_code
    return CheckResult(outcome="failed" if has_failed else "held", tests=run, **more)


def subject(kind="criterion", command="run-tests"):
    criterion = Criterion(id="1", description="d", invariant=kind != "criterion")
    source = "project" if kind == "guard" else "seed"
    return Subject(criterion=criterion, check=Check(command=command), source=source)


@pytest.mark.parametrize(
    ("kind", "before", "after", "problem"),
    [
        ("criterion", ran("a !b"), ran("a b"), None),
        ("criterion", ran("a !b"), ran("a b c ~d"), None),
        ("criterion", ran("a !b"), ran("a"), "1 test did not pass (b)"),
        ("criterion", ran("a !b"), ran("a ~b"), "1 test did not pass (b)"),
        ("criterion", ran("a !b"), ran("b"), "1 test did not pass (a)"),
        ("criterion", ran("a !b"), ran("a ?b"), "1 test did not pass (b)"),
        ("criterion", ran("a !b"), ran("a !b", exit_code=0), "1 test did not pass (b)"),
        ("criterion", ran("a !b"), ran(None), "none ran after it"),
        ("criterion", ran(None, 1), ran(""), "it ran no test"),
        ("criterion", ran(None, 1), ran("~a"), "no test passed"),
        ("criterion", ran(None, 1), ran(None), None),
        ("criterion", ran("a[1.0] !b"), ran("a[1.1] b"), None),
        ("criterion", ran("a[1] !a[2]"), ran("a[1]"), "(a[2])"),
        ("criterion", ran("x.rs::a !b"), ran("y.rs::a b"), None),
        ("criterion", ran("x::a y::a !b"), ran("y::a b"), "(x::a)"),
        ("criterion", ran("a !b"), ran("b", flaky_tests=["a"]), None),
        ("invariant", ran("a b"), ran("a !b", exit_code=0), "(b)"),
        ("invariant", ran("a !b", exit_code=0), ran("a !b", exit_code=0), None),
        ("invariant", ran("a !b"), ran("a !b"), "(b)"),
        ("invariant", ran(""), ran(""), "it ran no test"),
        ("guard", ran("a !b"), ran("a !b"), None),
        ("guard", ran("a !b"), ran("!a b"), "1 test did not pass (a)"),
        ("guard", ran("a !b"), ran("!a !b"), "1 test did not pass (a)"),
        ("guard", ran("a !b"), ran("a !b !c"), "(c)"),
        ("guard", ran("a !b"), ran("!b"), "(a)"),
        ("guard", ran("a !b"), ran(None, 1), "none ran after it"),
        ("guard", ran(""), ran(""), None),
        ("guard", ran("!a ?b"), ran("!a ?b"), None),
        ("guard", ran("!a ?b"), ran("a !b"), "(b)"),
        ("guard", ran("a !x::b"), ran("a !y::b"), None),
        ("guard", ran("y::b !x::b"), ran("!y::b"), "(y::b)"),
        ("guard", ran("a !b"), ran("a b", 1, findings=["c: x"]), "1 new finding"),
        ("guard", ran("a !b"), ran("a b", 1, problem="it exited with 1"), "it exited"),
        ("guard", ran(None, 1, findings=["a: x"]), ran(None, 1, output="TypeError"), "1 new"),
        (
            "guard",
            ran(None, 1, output="a FAILED in 2 s"),
            ran(None, 1, output="a FAILED in 3 s\nb ok"),
            None,
        ),
        (
            "guard",
            ran(None, 1, output="a FAILED"),
            ran(None, 1, output="b FAILED"),
            "1 new finding",
        ),
        ("guard", ran(None), ran(None, 1, problem="it exited with 1"), "it exited with 1"),
        ("guard", ran(None, 1, findings=["a: x"]), ran(None, 1, findings=["a: x"]), None),
        (
            "guard",
            ran(None, 1, findings=["a: x"]),
            ran(None, 1, findings=["a: y"]),
            "1 new finding",
        ),
    ],
)
def test_whether_the_work_falls_short(kind, before, after, problem):
    failure = Comparison(subject(kind), before).failure_in(after, has_old_tests=True)
    assert (failure is None) == (problem is None)
    assert failure is None or (failure.outcome == "failed" and problem in failure.problem)


@pytest.mark.parametrize(
    ("command", "counts"),
    [
        ("pytest | tail -3", True),
        ("pytest 2>&1 | grep -q passed", True),
        ("pytest | grep -q ' 0 failed'", True),
        ("pytest && ! grep -r TODO src", True),
        ("pytest > log; code=$?; tail log; exit $code", True),
        ("pytest; test $? -eq 0", True),
        ("pytest && grep -q ValueError calc.py", True),
        ("pytest && python cli.py --list && ! python cli.py --bad", True),
        ("! pytest | grep -q failed", True),
        ("pytest; test $? -eq 1", False),
        ("pytest > log; grep -q failed log", False),
        ("! pytest tests/test_bug.py", False),
        ("pytest | grep -q '1 failed'", False),
        ("pytest --collect-only | grep test_new", False),
    ],
)
def test_a_failing_test_counts_unless_the_command_looks_for_one(command, counts):
    masked, about = ran("a !b", exit_code=0), subject(command=command)
    assert baseline_of(about, masked).outcome == ("failed" if counts else "held")
    assert bool(Comparison(about, masked).failure_in(masked, has_old_tests=True)) == counts


@pytest.mark.parametrize(
    ("before", "outcome"),
    [
        (CheckResult(outcome="undecided", timed_out=True), "failed"),
        (CheckResult(outcome="undecided"), "undecided"),
        (ran(""), "failed"),
        (ran("~a"), "failed"),
        (CheckResult(outcome="failed", is_flaky=True), "undecided"),
    ],
)
def test_a_hang_before_the_work_is_evidence_and_a_flake_is_none(before, outcome):
    assert baseline_of(subject(), before).outcome == outcome


def test_a_retry_gets_each_failing_tests_name_and_message_last():
    after = ran("!a !b", output="a long log\n" * 50)
    failure = Comparison(subject(), ran("a !b")).failure_in(after, has_old_tests=True)
    assert failure.output.endswith("a: It is wrong.\nb: It is wrong.")


def test_the_tally_as_a_person_reads_it():
    before, after = ran("a b !c !d"), ran("a b c !d e", flaky_tests=["f"])
    tally = Comparison(subject("guard"), before).tally(after, ran("a b c !d"), None)
    assert tally.describe() == (
        "1 test now passes (c), 2 still pass, 1 is new, 1 was failing before (d), 1 is flaky (f)"
    )
    assert Tally(still_pass=412).describe() == "412 tests still pass"


HELD, FAILED = ran(None), ran(None, 1)


@pytest.mark.parametrize(
    ("runs", "before", "outcome", "flaky"),
    [
        ([HELD], None, "held", False),
        ([FAILED, FAILED], None, "failed", False),
        ([FAILED, HELD, FAILED], None, "failed", True),
        ([FAILED, HELD, HELD, FAILED], None, "failed", True),
        ([FAILED, HELD, HELD, HELD], None, "held", True),
        ([FAILED], FAILED, "failed", False),
        ([ran("a !b"), ran("!b")], None, "failed", ()),
        ([ran("a !b")], ran("a !b"), "failed", ()),
        ([ran("a !b"), ran("b"), ran("a b")], None, "held", ("b",)),
        ([ran("a !b"), ran("b"), ran("!a b"), ran("a b")], None, "held", ("a", "b")),
        # It passes alone, and fails whenever the others run too.
        ([ran("a !b"), ran("b"), ran("a !b")], None, "failed", ()),
    ],
)
def test_a_failure_is_run_again(runs, before, outcome, flaky):
    left = list(runs[1:])

    async def again(ids):
        return left.pop(0)

    result = asyncio.run(steady(runs[0], again, before))

    assert (result.outcome, result.flaky_tests if result.tests else result.is_flaky) == (
        outcome,
        flaky,
    )
    assert left == []


@pytest.mark.parametrize(
    ("output", "finding"),
    [
        ("a.py:3:8: F401 `os` imported but unused", "a.py: F401 `os` imported but unused"),
        ("./a.py:3:80: E501 line too long (91 > 79)", "a.py: E501 line too long (N > N)"),
        ("F401 [*] `os` is unused\n --> a.py:3:8\n  |", "a.py: F401 [*] `os` is unused"),
        ("a.py:3: error: Bad  [arg-type]\na.py:3: note: See", "a.py: error: Bad [arg-type]"),
        ("/copy/a.py\n  /copy/a.py:3:1 - error: Bad", "a.py: error: Bad"),
        ("src/a.ts(3,1): error TS2304: No 'x'.", "src/a.ts: error TS2304: No 'x'."),
        ("/copy/a.js\n  3:7  error  'x' is unused  no-vars", "a.js: error 'x' is unused no-vars"),
        ("# m\n./a.go:3:2: unreachable code", "a.go: unreachable code"),
        ("error[E0425]: no `x`\n --> src/a.rs:3:5", "src/a.rs: error[E0425]: no `x`"),
    ],
)
def test_a_finding_is_read_without_its_line(output, finding):
    assert read_findings(f"Checking\n{output}\nFound 1 error.", "/copy") == (finding,)


@pytest.mark.parametrize(
    ("before", "after", "is_excused"),
    [
        ("Found 3 errors.", "Found 4 errors.", False),
        ("Found 1 error in 1 file", "Found 2 errors in 2 files", False),
        ("3 style violation(s)", "10 style violation(s)", False),
        ("FAILED: 3 of 20", "FAILED: 7 of 20", False),
        ("3 of 20 cases failed", "7 of 20 cases failed", False),
        ("17 passed, 3 failed in 0.2s", "16 passed, 4 failed in 0.1s", False),
        ("FAILED (failures=2, errors=1)", "FAILED (failures=1, errors=2)", False),
        ("a.py: 3 problems\nb.py: 1 problem", "a.py: 2 problems\nb.py: 2 problems", False),
        ("Found 3 errors.", "Found 2 errors.", True),
        ("17 passed, 3 failed in 0.2s", "19 passed, 3 failed in 0.9s", True),
        ("3 errors, 2 warnings", "3 errors, 5 warnings", True),
        ("line 3 errors out", "line 9 errors out", True),
        ("check.sh:3 error", "check.sh:9 error", True),
        ("job 4711 failed", "job 4790 failed", True),
        ("12:00:01 failed: 30ms", "12:00:09 failed: 41ms", True),
        ("failed: 2026-01-01", "failed: 2027-01-01", True),
    ],
)
def test_old_faults_that_are_only_counted_excuse_no_more_of_them(before, after, is_excused):
    was, now = (ran(None, 1, output=each) for each in (before, after))
    failure = Comparison(subject("guard"), was).failure_in(now, has_old_tests=False)
    assert (failure is None) == is_excused


@pytest.mark.parametrize(
    ("before", "after", "new"),
    [
        (["a: x"], ["a: x"], []),
        (["a: x"], ["b: x"], []),
        (["a: x"], ["a: x", "a: x"], ["a: x"]),
        (["a: x", "a: y"], ["a: z"], ["a: z"]),
    ],
)
def test_which_findings_are_new(before, after, new):
    assert new_findings(before, after) == new
