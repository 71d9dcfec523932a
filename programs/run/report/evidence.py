"""What a report says, whether of a run or of an evaluation, and in whichever format."""

from collections.abc import Sequence
from typing import NamedTuple

from ....kernel.tree.report import VerdictReport, report_run
from ....kernel.tree.run import Run
from ..summary import missing_guards, tally


class Evidence(NamedTuple):
    id: str
    goal: str
    outcome: str
    criteria: Sequence[VerdictReport]
    guards: Sequence[VerdictReport]
    """The project's own commands."""
    constraints: Sequence[str] = ()
    notes: Sequence[str] = ()

    @property
    def results(self) -> list[VerdictReport]:
        return [*self.criteria, *self.guards]

    @property
    def summary(self) -> str:
        return tally(self.criteria, self.guards)


def evidence_of(run: Run) -> Evidence:
    report = report_run(run)
    notes = [run.reason] if run.reason else []
    notes += [f"Left out: {each}." for each in run.left_out]
    notes += missing_guards(run, report)
    return Evidence(
        id=run.id,
        goal=run.seed.goal,
        outcome=run.status,
        criteria=report.criteria,
        guards=report.mechanical,
        constraints=run.seed.constraints,
        notes=notes,
    )
