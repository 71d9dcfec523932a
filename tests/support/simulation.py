"""A run in memory, for tests of its rules. Decisions and folds are real; each step is scripted.

A commit is a dict of files. The check `NAME` holds where that file is there, and `NAME=TEXT` where
it has that text. Each ` !OTHER` after that names a file that must not be there.
"""

from collections import Counter
from pathlib import Path

from ouroboros.kernel.evaluation.mechanical import Mechanical
from ouroboros.kernel.evaluation.verdicts import (
    Baseline,
    Checked,
    CheckResult,
    EarlyFailure,
    Judged,
    Judgement,
    WrittenCheck,
)
from ouroboros.kernel.runtimes.usage import UNMETERED_CALL
from ouroboros.kernel.seed.model import Seed
from ouroboros.kernel.settings import Settings
from ouroboros.kernel.tree.events import RunPaused, RunStarted
from ouroboros.kernel.tree.folding import fold
from ouroboros.kernel.tree.nodes import Resumable, Work
from ouroboros.kernel.tree.report import report_run
from ouroboros.kernel.tree.run import Options
from ouroboros.kernel.workspace.project import Project
from ouroboros.programs.run.decide.decision import Record
from ouroboros.programs.run.decide.next_step import next_step
from ouroboros.programs.run.decide.results import at_end, at_start, ending, resumption
from ouroboros.programs.run.run_settings import values_to_record
from ouroboros.programs.run.steps import contract

APPROVAL = {"approved": True, "reason": "It is there.", "score": 0.9, "drift": 0}
REJECTION = APPROVAL | {"approved": False, "reason": "It is rude.", "score": 0.1}


def criterion(id, check="", **more):
    """With `check=None` it is in prose. By default it wants the file that is named like its id."""
    command = str(id) if check == "" else check
    return {"id": str(id), "description": f"Wants {id}", "verify_command": command, **more}


def criteria(count):
    return [criterion(number) for number in range(1, count + 1)]


def honest(ids, tries, files):
    return files | dict.fromkeys(ids, "done")


def idle(ids, tries, files):
    return files


def options(has_planner=False, has_judge=False, **given):
    settings = Settings().with_flags(**given)
    return Options(
        runtime="command",
        jobs=settings.jobs,
        retries=settings.retries,
        flags={},
        apply=True,
        in_place=False,
        consensus=False,
        has_planner=has_planner,
        has_judge=has_judge,
        recorded=values_to_record(settings),
    )


def started(*wanted, seed=None, mechanical=None, inherited=(), **given):
    return RunStarted(
        id="run_1",
        started_at="2026-01-01T00:00:00+00:00",
        seed=Seed(goal="The goal", acceptance_criteria=wanted, **(seed or {})),
        project=Project(root=Path("/project")),
        mechanical=Mechanical(**(mechanical or {})),
        options=options(**given),
        base="0",
        inherited=inherited,
    )


class Simulation:
    """Set the attributes that script the steps, then call `finish`."""

    def __init__(self, *wanted, files=None, **given):
        self.agent = honest
        """From an attempt's criteria, how often they were tried, and its files, to new files."""
        self.fault = ""
        self.judge = lambda id, files: APPROVAL
        """None stands for no usable answer."""
        self.write_check = lambda node: WrittenCheck(check=None, source="model")
        self.is_check_wrong = False
        self.dispute = ""
        self.blocked = ""
        self.pauses = []
        self.luck = lambda step: None
        """A result for this step, in place of the true one."""
        self.failing_tests = {}
        """Before any work, by criterion."""
        self.placements = {}
        self.parts = []
        self.pick = lambda active: 0
        """Which of the active steps ends next."""
        self.commits = {"0": files or {}}
        self.steps, self.active, self.events, self.run = [], [], [], None
        self._tries = Counter()
        self.record(started(*wanted, **given))

    def record(self, *events):
        for event in events:
            self.events.append(event)
            self.run = fold(self.run, event)

    def begin_steps(self):
        while not self.pauses and (decision := next_step(self.run, self.active)):
            if isinstance(decision, Record):
                self._follow(decision)
            else:
                self.record(*at_start(self.run, decision))
                self.active.append(decision)
                self.steps.append(decision)
            assert len(self.events) + len(self.steps) < 10_000, "the run does not end"

    def end_step(self):
        step = self.active.pop(self.pick(self.active))
        self._follow(at_end(self.run, step, getattr(self, f"_{step.kind}")(step)))

    def _follow(self, record):
        self.record(*record.events)
        self.pauses += filter(None, [record.pause])

    def finish(self):
        self.begin_steps()
        while self.active:
            self.end_step()
            self.begin_steps()
        self.record(RunPaused(reason=self.pauses[0]) if self.pauses else ending(self.run))
        return self

    def resume(self, **given):
        """Whatever is active is lost, as in a kill."""
        if self.run.status == "running":
            self.record(RunPaused(reason="It was interrupted."))
        self.active, self.pauses = [], []
        self.record(resumption(self.run, options(**given) if given else self.run.options))
        return self

    def of_kind(self, kind):
        return [step for step in self.steps if step.kind == kind]

    def payloads(self, event_type):
        return [event for event in self.events if event_type == event.TYPE]

    @property
    def calls(self):
        return [" ".join(step.criteria) for step in self.of_kind("attempt")]

    @property
    def report(self):
        return report_run(self.run)

    @property
    def statuses(self):
        return [each.status for each in self.report.nodes]

    @property
    def files(self):
        return self.commits[self.run.head]

    def _commit(self, parent, files):
        if files == self.commits[parent]:
            return parent
        self.commits[name := str(len(self.commits))] = files
        return name

    def _result(self, check, commit):
        wanted, *unwanted = check.command.split(" !")
        name, _, text = wanted.partition("=")
        found = self.commits[commit].get(name)
        if found is not None and text in found and self.commits[commit].keys().isdisjoint(unwanted):
            return CheckResult(outcome="held")
        return CheckResult(outcome="failed", problem="it exited with 1", output=found or "")

    def _baseline(self, step):
        check = step.subject.check
        outcome = self._result(check, "0").outcome if check else "no_check"
        failure = None
        if outcome == "failed" and step.subject.source != "project":
            failure = EarlyFailure(tests=self.failing_tests.get(step.subject.id, ()), output="Red.")
        return contract.BaselineResult(baseline=Baseline(outcome=outcome), early_failure=failure)

    def _write_checks(self, step):
        checks = {node.id: self.write_check(node) for node in step.nodes}
        return contract.WriteChecksResult(checks=checks)

    def _plan(self, step):
        return contract.PlanResult(placements=self.placements)

    def _discover(self, step):
        return contract.DiscoverResult(text="What there is.")

    def _define(self, step):
        parts = [contract.Part(description=text, depends_on=needs) for text, needs in self.parts]
        return contract.DefineResult(problem="The crux.", parts=parts)

    def _attempt(self, step):
        self._tries[step.criteria] += 1
        files = self.agent(step.criteria, self._tries[step.criteria], self._start_of(step))
        commit = self._commit(step.commit, files)
        return contract.AttemptResult(
            work=Work(
                attempt=step.number,
                base=step.commit,
                commit=commit,
                fault=self.fault,
                dispute=self.dispute,
                blocked=self.blocked,
            ),
            usage=UNMETERED_CALL,
            phases={},
            resumable=Resumable(
                criteria=step.criteria,
                session=f"session {step.number}",
                usage=UNMETERED_CALL,
                folder=Path("/copy"),
                model=step.model,
            ),
        )

    def _start_of(self, step):
        files = step.earlier_work and self._merged(step.earlier_work, step.commit)[0]
        return self.commits[step.commit] if files is None else files

    def _check(self, step):
        result = self._result(step.subject.check, step.commit)
        is_old = step.subject.source == "project" and step.subject.baseline.outcome == "failed"
        if is_old and result.outcome == "failed":
            return Checked(commit=step.commit, result=CheckResult(outcome="held"), is_excused=True)
        return Checked(commit=step.commit, result=self.luck(step) or result)

    def _keep(self, step):
        files = {file.path: file.content for group in step.tests for file in group}
        commit = self._commit(step.commit, self.commits[step.commit] | files)
        return contract.KeepResult(commit=commit, paths=list(files))

    def _review_check(self, step):
        return contract.ReviewCheckResult(is_wrong=self.is_check_wrong, reason="It wants 5.")

    def _judge(self, step):
        commit, id = step.findings.commit, step.findings.subject.id
        files = self.commits[commit]
        if (answer := self.judge(id, files)) is None:
            return Judged(commit=commit, failure="it talked nonsense.")
        return Judged(commit=commit, judgement=Judgement(commit=commit, files=(id,), **answer))

    def _merge(self, step):
        tip, commits, conflicts = step.onto, {}, {}
        for work in (part.work for part in step.parts):
            if (files := self._merged(work, tip)[0]) is not None:
                tip = commits[work.attempt] = self._commit(tip, files)
            elif clashes := self._merged(work, step.onto)[1]:
                conflicts[work.attempt] = clashes
        return contract.MergeResult(commits=commits, conflicts=conflicts)

    def _merged(self, work, onto):
        base, ours, theirs = (self.commits[each] for each in (work.base, onto, work.commit))
        changed = {name for name in {*base, *theirs} if base.get(name) != theirs.get(name)}
        if clashes := [n for n in changed if ours.get(n) not in (base.get(n), theirs.get(n))]:
            return None, sorted(clashes)
        files = {name: text for name, text in ours.items() if name not in changed}
        return files | {name: theirs[name] for name in changed if name in theirs}, []
