"""Finds out what a check shows of the work. It takes up to four runs to tell:

before        the old code with the old tests
after         the new code with the tests as the work left them
by old rules  the new code with the old tests, if the work changed any
on old code   the old code with the new tests, if those are all that there is to go by
"""

import re
from collections.abc import Hashable
from dataclasses import dataclass

from ..seed.patterns import is_covered
from ..text import listed
from .checker import Checker
from .comparison import Comparison, baseline_of, excuses_old_failures
from .original_rules import Restoration, commit_with, file_of, find_restoration, shown_change
from .plugin_commands import plugin_words
from .tests import Tally
from .trees import Trees
from .verdicts import Baseline, Checked, CheckResult, Rules, Subject

_MAY_CHANGE = "A Seed that means to change them lists them under `may_change`"


@dataclass(frozen=True)
class Examiner:
    checker: Checker
    trees: Trees
    base: str | None
    """The commit from before any work. None if there is none."""

    async def examine(
        self,
        subject: Subject,
        rules: Rules,
        commit: str,
        occasion: Hashable = None,
        *,
        again: bool = False,
        reported_before: CheckResult | None = None,
    ) -> Checked:
        """`again` confirms a pass. `reported_before` stands in for a missing base."""
        assert subject.check
        check, before = subject.check, reported_before
        if self.base:
            before = await self.checker.baseline(check, self.base, is_guard=subject.is_guard)
        trial = _Trial(self, subject, rules, commit, occasion)
        checked = await trial.checked(before, again=False)
        has_failed = checked.result.outcome != "held"
        if has_failed and self.base and self.checker.forget_recalled(check, self.base):
            # The environment may have changed since that run, in a way that we cannot see.
            return await self.examine(subject, rules, commit, occasion, again=again)
        if again and not has_failed and not await self._tests_pass_again(subject, checked):
            return await trial.checked(before, again=True)
        return checked

    async def _tests_pass_again(self, subject: Subject, checked: Checked) -> bool:
        ids = checked.tests.now_pass if checked.tests else ()
        if not ids or not subject.check:
            return False
        tests = (await self.checker.run_tests(subject.check, checked.commit, ids)).tests
        return tests is not None and set(ids) <= set(tests.passed)


@dataclass(frozen=True)
class _Trial:
    examiner: Examiner
    subject: Subject
    rules: Rules
    commit: str
    occasion: Hashable

    async def checked(self, before: CheckResult | None, *, again: bool) -> Checked:
        subject, base, trees = self.subject, self.examiner.base, self.examiner.trees
        assert subject.check
        baseline = baseline_of(subject, before) if before else _NO_BASE
        before = before or CheckResult(outcome="held")
        after = await self._run(self.commit, before, again=again)
        found, old_files = Restoration(), dict[str, str]()
        if base and not after.setup_failed:
            seen = list(filter(None, [before.tests, after.tests]))
            found = await find_restoration(
                subject.check, self.rules, base, self.commit, seen, trees
            )
            old_files = await trees.files(base) if seen else {}
        comparison = Comparison(subject, before, lambda id: self._may_vanish(id, old_files, found))
        checked = Checked(commit=self.commit, result=after, before=baseline)

        failure = comparison.failure_in(after, has_old_tests=not found.original)
        # The work may drop a script that we merely guessed at. Its tests still have to pass.
        is_dropped = subject.is_detected and found.original and after.tests is None
        if failure and not is_dropped:
            return _concluded(checked, failure, comparison.tally(after, None, None))

        lacked_tests = comparison.lacked_its_tests(
            found.changes, lambda id: file_of(id, old_files) is not None
        )
        by_old_rules = None
        if found.original:
            restored = await commit_with(found.original, self.commit, trees)
            by_old_rules = await self._run(restored, before, is_partial=True)
            failure = comparison.failure_in(by_old_rules, has_old_tests=True)
            broke_old = self._breaks_old_tests(comparison, by_old_rules, old_files)
            if failure and (broke_old or not lacked_tests):
                change = await shown_change(restored, self.commit, trees)
                failure = _only_by_changed_rules(failure, list(found.original), change)
                return _concluded(checked, failure, comparison.tally(by_old_rules, None, None))
            lacked_tests = lacked_tests and failure is not None
        else:
            lacked_tests = lacked_tests and bool(found.changes.allowed and after.tests)

        on_old_code = await self._new_tests_on_old_code(found, before) if lacked_tests else None
        tally = comparison.tally(after, by_old_rules, on_old_code)
        judging = by_old_rules if by_old_rules and is_dropped else after
        checked = _concluded(checked, judging.but(outcome="held", problem=""), tally)
        if subject.criterion.invariant:
            return checked.but(is_excused=comparison.is_excused(judging))
        written = [*found.original] if on_old_code else []
        return checked.but(
            altered_tests=[*written, *found.changes.allowed, *await self._unsorted(after, found)],
            doubt=await self._doubt(comparison, checked, found, on_old_code),
        )

    async def _run(
        self, commit: str, before: CheckResult, *, again: bool = False, is_partial: bool = False
    ) -> CheckResult:
        """A partial tree may lack artifacts, for a test can be one."""
        check = self.subject.check
        assert check
        if plugin_words(check):
            # Only a plugin is shown the diff, so other checks share results whatever the base.
            # Without a base every file is new, or it would be shown nothing.
            base = self.examiner.base or await self.examiner.trees.repository.empty_tree()
            check = check.but(base=base)
        return await self.examiner.checker.run(
            check.but(artifacts=()) if is_partial else check,
            commit,
            self.occasion,
            excused=before if excuses_old_failures(self.subject, before) else None,
            is_guard=self.subject.is_guard and not is_partial,
            again=again,
        )

    def _may_vanish(self, id: str, old_files: dict[str, str], found: Restoration) -> bool:
        path = file_of(id, old_files)
        return is_covered(path, self.rules.may_change) if path else bool(found.changes.allowed)

    def _breaks_old_tests(
        self, comparison: Comparison, by_old_rules: CheckResult, old_files: dict[str, str]
    ) -> bool:
        """As opposed to missing a file or a test that the work was to add."""
        was = comparison.tests_before
        failing = comparison.failing_tests(by_old_rules, has_old_tests=True)
        was_absent = (
            {id for id in was.unloadable if not file_of(id, old_files)} if was else set[str]()
        )
        return bool(failing.keys() - was_absent)

    async def _new_tests_on_old_code(self, found: Restoration, before: CheckResult) -> CheckResult:
        base = self.examiner.base
        assert base
        commit = await commit_with(found.new, base, self.examiner.trees)
        return await self._run(commit, before, is_partial=True)

    async def _unsorted(self, after: CheckResult, found: Restoration) -> list[str]:
        """With no results by test, a changed file that may steer the check is named."""
        base, check = self.examiner.base, self.subject.check
        if after.tests or not base or not check:
            return []
        altered = await self.examiner.trees.altered_tests(check, base, self.commit)
        return [p for p in altered if p not in found.original and p not in found.changes.allowed]

    async def _doubt(
        self,
        comparison: Comparison,
        checked: Checked,
        found: Restoration,
        on_old_code: CheckResult | None,
    ) -> str:
        """Why a check that failed before and holds now still proves nothing by itself."""
        tally, was = checked.tests, comparison.tests_before
        has_news = tally is None or bool(tally.now_pass)
        if on_old_code and (not has_news or (tally is None and on_old_code.outcome != "failed")):
            return "the new tests pass on the old code too"
        if tally and not has_news and (tally.flaky or (was and was.failed)):
            return "no test has gone from failing to passing" + ", but flaky ones" * bool(
                tally.flaky
            )
        if self.subject.is_flaky:
            return "it has both held and failed on the same files"
        if found.doubtful and not await self._holds_without(found, comparison):
            return (
                f"it holds only with the work's changes to {listed(found.doubtful)}, which may be "
                "a part of the check (if not, say so with `may_change`)"
            )
        if self.subject.revealed or await self._has_copied_an_answer():
            return "the agent saw an expected output that its criterion does not state"
        return ""

    async def _holds_without(self, found: Restoration, comparison: Comparison) -> bool:
        """Without the work's changes to the doubtful files."""
        commit = await commit_with(found.doubtful, self.commit, self.examiner.trees)
        result = await self._run(commit, comparison.before, is_partial=True)
        return comparison.failure_in(result, has_old_tests=False) is None

    async def _has_copied_an_answer(self) -> bool:
        base, trees = self.examiner.base, self.examiner.trees
        if not self.subject.within_reach or not base:
            return False
        diff = await trees.repository.diff(base, self.commit, context=3, limit=10**7) or ""
        lines = diff.splitlines()
        added = "\n".join(line for line in lines if re.match(r"\+(?!\+\+ )", line))
        rest = "\n".join(line for line in lines if line.startswith((" ", "-", "+++ ")))
        return any(text in added and text not in rest for text in self.subject.within_reach)


_NO_BASE = Baseline(outcome="undecided", in_empty_folder=True)


def _concluded(checked: Checked, result: CheckResult, tally: Tally | None) -> Checked:
    """The lists of all tests and findings are too long to be recorded each time."""
    return checked.but(result=result.but(tests=None, findings=()), tests=tally)


def _only_by_changed_rules(failure: CheckResult, paths: list[str], change: str) -> CheckResult:
    return failure.but(
        outcome="failed",
        problem=f"it holds only with the work's changes to {listed(paths)}. With those as they "
        f"were, {failure.problem}. {_MAY_CHANGE}",
        output=f"{failure.output.rstrip()}\n{change}".strip(),
        evades_tests=True,
    )
