"""One generation of a lineage: its Seed, and how its run and its review went."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict

from ...kernel.frozen import Frozen
from ...kernel.seed.model import Seed
from ...kernel.tree.failures import fingerprint
from ...kernel.tree.report import report_run
from ...kernel.tree.run import Run

Action = Literal["continue", "converged", "ontology_stable", "stagnated", "exhausted"]


class RunResult(Frozen):
    """How a generation's run ended."""

    approved: bool
    statuses: dict[str, str]
    """By criterion."""
    findings: str
    """A hash of what failed, and how."""

    @classmethod
    def of(cls, run: Run) -> "RunResult":
        report = report_run(run)
        faults = [(each.id, fingerprint(each.output)) for each in report.unmet]
        return cls(
            approved=run.status == "completed",
            statuses={each.id: each.status for each in report.criteria},
            findings=hashlib.sha256(repr(faults).encode()).hexdigest()[:16],
        )

    @property
    def passed(self) -> list[str]:
        return [id for id, status in self.statuses.items() if status == "passed"]

    @property
    def score(self) -> float:
        return round(len(self.passed) / len(self.statuses), 4)


class Wondering(Frozen):
    questions: tuple[str, ...] = ()
    lessons: tuple[str, ...] = ()


class GoalReview(Frozen):
    """What `qa` made of a generation's work as a whole. Its other keys are kept as extras."""

    model_config = ConfigDict(extra="allow")

    passed: bool
    score: float | None
    differences: tuple[str, ...]


class Generation(Frozen):
    number: int
    seed: Seed
    seed_path: Path
    run_id: str | None
    """None where only the Seed evolved."""
    wondering: Wondering = Wondering()
    withheld: tuple[str, ...] = ()
    """Changes to the user's own demands, which the model proposed and the user did not accept."""
    outcome: RunResult | None = None
    qa: GoalReview | None = None
    action: Action = "continue"
    reason: str = ""

    @property
    def score(self) -> float | None:
        return self.outcome.score if self.outcome else None
