"""Compares a check's runs before and after the work, test by test. No I/O."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..seed.model import Check
from ..text import counted, listed, one_line
from .intent import wants_tests_to_pass
from .lint_findings import are_mere_lines, failure_lines, grown_counts, new_findings
from .plugin_commands import plugin_words
from .tests import Tally, TestRun
from .verdicts import Baseline, CheckResult, EarlyFailure, RuleChanges, Subject

MOST_FAILURES_SHOWN = 20
MOST_NAMES_KEPT = 1000
_SKIPPED, _NOT_RUN = "It was skipped.", "It did not run."


def tests_of(check: Check, result: CheckResult) -> TestRun | None:
    return result.tests if result.tests and wants_tests_to_pass(check) else None


def baseline_of(subject: Subject, before: CheckResult) -> Baseline:
    assert subject.check
    tests = tests_of(subject.check, before)
    outcome = before.outcome
    if before.is_flaky and outcome != "held":
        outcome = "undecided"
    elif before.timed_out:
        outcome = "failed"
    elif outcome == "held" and tests and not excuses_old_failures(subject, before):
        # A pipe can hide the runner's exit code, and some runners are content with no test.
        outcome = "failed" if _failures(tests) or not tests.passed else outcome
    return Baseline(
        outcome=outcome,
        command_held=before.command_held,
        hung=before.timed_out,
        is_flaky=before.is_flaky,
    )


def early_failure(subject: Subject, before: CheckResult) -> EarlyFailure:
    """Only an invariant's output is ever shown."""
    assert subject.check
    tests = tests_of(subject.check, before)
    failures = _failures(tests) if tests else {}
    shown = _failed_by(before, failures) if failures else before
    return EarlyFailure(
        tests=tuple(sorted(failures)[:MOST_NAMES_KEPT]),
        output=f"{shown.problem}.\n{shown.output}".strip() if subject.is_guard else "",
    )


def excuses_old_failures(subject: Subject, before: CheckResult) -> bool:
    """A guard has to stay as good as it was. Any other check has to hold."""
    return subject.source == "project" or (subject.criterion.invariant and before.outcome == "held")


@dataclass(frozen=True)
class Comparison:
    subject: Subject
    before: CheckResult
    may_vanish: Callable[[str], bool] = lambda _: False
    """Whether a test is in a file that the Seed lets the work change."""

    @property
    def check(self) -> Check:
        assert self.subject.check
        return self.subject.check

    @property
    def tests_before(self) -> TestRun | None:
        return tests_of(self.check, self.before)

    @property
    def is_lenient(self) -> bool:
        return excuses_old_failures(self.subject, self.before)

    def failure_in(self, result: CheckResult, *, has_old_tests: bool) -> CheckResult | None:
        """None if it is as good as is asked. With `has_old_tests`, none of those may be missing."""
        was, tests = self.tests_before, tests_of(self.check, result)
        if failing := self.failing_tests(result, has_old_tests=has_old_tests):
            return _failed_by(result, failing)
        if result.outcome == "undecided":
            return None if self.is_lenient and self.before.outcome == "undecided" else result
        problem = ""
        if tests is None and has_old_tests and was and was.has_results:
            problem = "tests ran before the work, and none ran after it"
        elif (
            tests
            and not tests.is_complete
            and not (self.is_lenient and was and not was.is_complete)
        ):
            problem = "its test runner was cut short"
        elif (
            tests
            and not tests.passed
            and not result.flaky_tests
            and self.subject.source != "project"
        ):
            problem = "no test passed in it" if tests.skipped else "it ran no test"
        if problem:
            problem, is_silenced = _both(result.problem, problem), result.outcome == "held"
            return result.but(outcome="failed", problem=problem, evades_tests=is_silenced)
        if result.outcome == "held":
            return None
        if not self.is_lenient or self.before.outcome == "held":
            return result
        return self._new_failure_in(result)

    def _new_failure_in(self, result: CheckResult) -> CheckResult | None:
        """Of a guard that fails as a whole, as it did before the work, but in no new test."""
        before, was, tests = self.before, self.tests_before, tests_of(self.check, result)
        if tests and (_failures(tests) or tests.unfinished or result.flaky_tests):
            return None
        if are_mere_lines(result.findings) and (
            grown := grown_counts(before.output, result.output)
        ):
            return _failed_by_findings(result, grown)
        if result.findings:
            added = new_findings(before.findings, result.findings)
        elif plugin_words(self.check):
            return result
        elif before.outcome == "undecided":
            added = []
        elif lines := failure_lines(result.output):
            added = new_findings(failure_lines(before.output), lines)
        else:
            old_cause_is_gone = before.findings or (was and _failures(was))
            return result if old_cause_is_gone else None
        return _failed_by_findings(result, added) if added else None

    def failing_tests(self, result: CheckResult, *, has_old_tests: bool) -> dict[str, str]:
        """Each with its message, or with why it did not pass."""
        was, tests = self.tests_before, tests_of(self.check, result)
        if tests is None:
            return {}
        flaky = {*self.before.flaky_tests, *result.flaky_tests}
        excused = {*self._old_failures_in(tests), *flaky}
        if failing := {id: text for id, text in _failures(tests).items() if id not in excused}:
            return failing
        # They are a cause only where no failure explains them, as one does under `pytest -x`.
        excused |= {*_failures(was), *was.unfinished} if was and self.is_lenient else set[str]()
        failing = {id: "It did not finish." for id in tests.unfinished if id not in excused}
        if was and has_old_tests:
            required = [*was.passed, *(() if self.is_lenient else was.failed)]
            failing = self._lost([id for id in required if id not in flaky], tests) | failing
        if was and has_old_tests and not self.is_lenient:
            failing |= dict.fromkeys(_all_skipped(was.unloadable, tests), _SKIPPED)
        return failing

    def _old_failures_in(self, tests: TestRun) -> list[str]:
        """Those that a guard had before the work, also if their file has moved."""
        if not (self.is_lenient and self.tests_before):
            return []
        old, now = _failures(self.tests_before), _failures(tests)
        gone = old.keys() - {*now, *tests.passed}
        moved = {id.partition("::")[2] for id in gone if "::" in id}
        passed_before = set(self.tests_before.passed)
        return [
            id
            for id in now
            if id in old or (id not in passed_before and id.partition("::")[2] in moved)
        ]

    def is_excused(self, result: CheckResult) -> bool:
        """It has no new failure, but has old ones."""
        tests = tests_of(self.check, result)
        has_failures = result.outcome != "held" or bool(tests and _failures(tests))
        return has_failures and self.subject.source == "project"

    def lacked_its_tests(self, changes: RuleChanges, was_there: Callable[[str], bool]) -> bool:
        """Whether it failed before the work only because the work was to bring the tests."""
        was = self.tests_before
        if self.is_lenient or baseline_of(self.subject, self.before).outcome == "held":
            return False
        if was and (was.failed or was.unfinished or any(map(was_there, was.unloadable))):
            return False
        harmless = ("test", "inline tests", "settings", "shared") if was else ("settings",)
        if was and was.passed:
            harmless = ("test", "inline tests")
        return all(kind in harmless for kind in changes.modified.values())

    def tally(
        self, after: CheckResult, by_old_rules: CheckResult | None, on_old_code: CheckResult | None
    ) -> Tally | None:
        tests = tests_of(self.check, after)
        if tests is None:
            return None
        was = self.tests_before or TestRun(runners=())
        tried = (by_old_rules and tests_of(self.check, by_old_rules)) or tests
        passed_before = set(was.passed)
        if on_old_code:
            old = tests_of(self.check, on_old_code)
            tried, passed_before = tests, passed_before | set(old.passed if old else ())
        runs = filter(None, [self.before, after, by_old_rules])
        flaky = sorted({id for each in runs for id in each.flaky_tests})
        not_news = passed_before | set(flaky)
        now_pass = [id for id in tried.passed if id not in not_news]
        still_pass = set(was.passed) & {*tried.passed, *tests.passed}
        old_failures = set(self._old_failures_in(tests))
        return Tally(
            now_pass=tuple(now_pass[:MOST_NAMES_KEPT]),
            still_pass=len(still_pass),
            new=len(set(tests.passed).difference(tried.passed, was.passed)),
            failing=tuple(id for id in _failures(tests) if id not in old_failures)[
                :MOST_NAMES_KEPT
            ],
            failed_before=tuple(id for id in _failures(tests) if id in old_failures),
            flaky=tuple(flaky),
        )

    def _lost(self, required: list[str], tests: TestRun) -> dict[str, str]:
        passed, skipped = set(tests.passed), set(tests.skipped)
        was = set(self.tests_before.passed if self.tests_before else ())
        # A test's parameters can come from the program, and an inline test moves with its code.
        renamed = {_bare_name(id) for id in passed - was}
        families = {id.partition("[")[0] for id in passed}
        lost: dict[str, str] = {}
        for id in (id for id in required if id not in passed and not self.may_vanish(id)):
            if id in skipped:
                lost[id] = _SKIPPED
            elif id not in was or not (
                _bare_name(id) in renamed or ("[" in id and id.partition("[")[0] in families)
            ):
                lost[id] = _NOT_RUN
        return lost


def _all_skipped(files: Iterable[str], tests: TestRun) -> list[str]:
    """Those of the files that have a skipped test and no passed one."""
    skipped = {id.partition("::")[0] for id in tests.skipped}
    passed = {id.partition("::")[0] for id in tests.passed}
    return [file for file in files if file in skipped and file not in passed]


def _bare_name(id: str) -> str:
    return re.split(r"::|\.| > ", id.partition("[")[0])[-1]


def _failures(tests: TestRun) -> dict[str, str]:
    return tests.unloadable | tests.failed


def _both(first: str, second: str) -> str:
    return ", and ".join(filter(None, [first, second]))


def _failed_by(result: CheckResult, failing: dict[str, str]) -> CheckResult:
    """The messages go last, where the end of the output is shown."""
    names = listed(one_line(id, 120) for id in failing)
    problem = f"{counted(len(failing), 'test')} did not pass ({names})"
    shown = list(failing.items())[:MOST_FAILURES_SHOWN]
    lines = [f"{id}: {one_line(message, 500)}" for id, message in shown]
    return result.but(
        outcome="failed",
        problem=_both(result.problem, problem),
        output="\n".join([result.output.rstrip(), *lines]).strip(),
        evades_tests=not {_SKIPPED, _NOT_RUN}.isdisjoint(failing.values()),
    )


def _failed_by_findings(result: CheckResult, added: list[str]) -> CheckResult:
    return result.but(
        problem=f"it has {counted(len(added), 'new finding')}",
        output="\n".join([result.output.rstrip(), "New:", *added[:MOST_FAILURES_SHOWN]]),
    )
