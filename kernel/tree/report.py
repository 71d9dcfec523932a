"""A run as its callers receive it. `to_json` of a report is what `--json` prints."""

from collections.abc import Collection
from typing import Literal

from pydantic import computed_field

from ..evaluation.tests import Tally
from ..evaluation.verdicts import Judgement, Subject, Verdict
from ..frozen import Frozen
from ..redaction import redact_data, redact_text
from ..runtimes.usage import Usage
from ..seed.model import Check
from ..store import EventStore
from ..store.aggregates import Observed
from ..text import listed, one_line
from ..workspace.environment import Environment
from .nodes import Node, ReplacedCheck
from .records import RUNS
from .run import Run, RunStatus

CriterionStatus = Literal[
    "passed", "failed", "unverified", "preexisting", "blocked", "running", "pending"
]


class CriterionResult(Frozen):
    """How one criterion stands, and why."""

    id: str
    description: str
    status: CriterionStatus
    evidence: str
    output: str = ""

    @property
    def is_met(self) -> bool:
        return self.status in ("passed", "preexisting")


class CheckReport(Check):
    source: str
    """Who wrote it."""


class VerdictReport(CriterionResult):
    check: CheckReport | None
    judgement: Judgement | None
    tests: Tally | None = None


class NodeReport(VerdictReport):
    attempts: int
    usage: Usage
    phases: dict[str, str]
    children: tuple["NodeReport", ...]
    replaced_check: ReplacedCheck | None = None
    worker: str | None = None


class PassCount(Frozen):
    passed: int
    total: int


class RunReport(Frozen):
    session_id: str
    status: RunStatus
    reason: str | None
    goal: str
    seed_id: str | None
    project_dir: str
    runtime: str
    started_at: str
    branch: str | None
    commit: str
    applied: bool
    left_out: tuple[str, ...]
    undelivered: tuple[str, ...]
    set_aside: tuple[str, ...]
    environment: Environment | None
    usage: Usage
    criteria: tuple[NodeReport, ...]
    """The Seed's."""
    mechanical: tuple[NodeReport, ...]
    """The project's own commands."""
    unusable_guards: tuple[str, ...] = ()
    """Commands that were detected, each with why it guards nothing here."""

    @property
    def nodes(self) -> tuple[NodeReport, ...]:
        return self.criteria + self.mechanical

    @property
    def unmet(self) -> list[NodeReport]:
        return [each for each in self.nodes if not each.is_met]

    @computed_field
    @property
    def progress(self) -> PassCount:
        passed = sum(each.status == "passed" for each in self.criteria)
        return PassCount(passed=passed, total=len(self.criteria))

    # The rest repeat the fields above, under the keys that callers of `ouroboros-ai` read.

    @computed_field
    @property
    def execution_id(self) -> str:
        return self.session_id

    @computed_field
    @property
    def runtime_backend(self) -> str:
        return self.runtime

    @computed_field
    @property
    def success(self) -> bool:
        return self.status == "completed"

    @computed_field
    @property
    def is_active(self) -> bool:
        return self.status == "running"

    @computed_field
    @property
    def is_completed(self) -> bool:
        return self.status == "completed"

    @computed_field
    @property
    def is_failed(self) -> bool:
        return self.status == "failed"


def shown_run(observed: Observed[Run]) -> Run:
    """A run whose owner was killed is shown as paused."""
    run = observed.state
    if run.status == "running" and not observed.has_owner:
        return run.stopped("paused", "Its process ended before the run did.")
    return run


async def observe_run(store: EventStore, run_id: str) -> Run:
    return shown_run(await RUNS.observe(store, run_id))


def report_run(run: Run) -> RunReport:
    blocked = run.tree.blocked()
    tops = [node for node in run.tree.nodes.values() if node.decides_the_run]
    return RunReport(
        session_id=run.id,
        status=run.status,
        reason=run.reason or None,
        goal=run.seed.goal,
        seed_id=run.seed.metadata.seed_id,
        project_dir=str(run.project.folder),
        runtime=run.options.runtime,
        started_at=run.started_at,
        branch=run.branch,
        commit=run.head,
        applied=run.applied == run.offered,
        left_out=run.left_out,
        undelivered=tuple(run.undelivered),
        set_aside=run.set_aside,
        environment=run.environment,
        usage=run.usage,
        criteria=tuple(_report_node(run, n, blocked) for n in tops if n.source != "project"),
        mechanical=tuple(_report_node(run, n, blocked) for n in tops if n.source == "project"),
        unusable_guards=tuple(
            f"`{node.check.command}`: {node.baseline.unusable}"
            for node in run.tree.nodes.values()
            if node.check and node.baseline and node.is_unusable
        ),
    )


def brief_report(run: Run) -> dict[str, object]:
    """For a plugin that may not read the project: no evidence, since that quotes its files."""
    report = report_run(run)
    return redact_data(
        {
            "session_id": run.id,
            "status": run.status,
            "reason": one_line(redact_text(run.reason).partition("\n")[0], 300) or None,
            "goal": run.seed.goal,
            "project": run.project.folder.name,
            "applied": report.applied,
            "usage": run.usage.to_json(),
            "criteria": [_briefly(each) for each in report.criteria],
            "mechanical": [_briefly(each) for each in report.mechanical],
        }
    )


def _briefly(result: CriterionResult) -> dict[str, str]:
    return {"id": result.id, "description": result.description, "status": result.status}


def report_verdict(subject: Subject, verdict: Verdict | None) -> VerdictReport:
    return VerdictReport(
        id=subject.id,
        description=subject.criterion.description,
        status=verdict.status if verdict else "pending",
        evidence=verdict.evidence if verdict else "",
        output=verdict.output if verdict else "",
        check=subject.check and CheckReport(source=subject.source, **dict(subject.check)),
        judgement=verdict.judgement if verdict else None,
        tests=verdict.tests if verdict else None,
    )


def _report_node(run: Run, node: Node, blocked: Collection[str]) -> NodeReport:
    report = report_verdict(node, node.verdict)
    if node.id in blocked:
        needed = node.criterion.depends_on
        unmet = [id for id in needed if run.tree.nodes[id].stage != "landed"]
        evidence = f"It depends on {listed(unmet or needed)}, which did not pass."
        report = report.but(status="blocked", evidence=evidence, output="")
    elif node.stage not in ("landed", "given_up"):
        at_work = run.status == "running" and node.stage != "open"
        report = report.but(status="running" if at_work else "pending")
    if node.stage == "open" and node.work and node.work.blocked:
        evidence = f"The agent says that it is blocked: {one_line(node.work.blocked, 1000)}"
        report = report.but(evidence=evidence, output="")
    if node.note:
        report = report.but(evidence=f"{report.evidence} {node.note}".strip())
    if replaced := node.replaced_check:
        command = one_line(replaced.check.command or "", 80)
        note = f"An earlier check, `{command}`, was found wrong: {one_line(replaced.reason, 500)}"
        report = report.but(evidence=f"{report.evidence} {note}".strip())
    return NodeReport(
        replaced_check=node.replaced_check,
        **dict(report),
        attempts=node.attempts,
        worker=node.worker,
        usage=node.usage,
        phases={name: phase.result for name, phase in node.phases.items()},
        children=tuple(_report_node(run, run.tree.nodes[id], blocked) for id in node.children),
    )
