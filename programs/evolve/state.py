"""A lineage: the generations of one Seed, as the fold of its events, and when they should end."""

import hashlib
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from ...kernel.frozen import Frozen
from ...kernel.runtimes.usage import Usage
from ...kernel.seed.differences import differences
from ...kernel.seed.model import Seed
from ...kernel.store.journal import Payload
from ...kernel.tree.failures import fingerprint
from ...kernel.tree.report import report_run
from ...kernel.tree.run import Run
from ...kernel.workspace.project import Project
from ..sessions import Session

MAX_GENERATIONS = 30
WINDOW = 3
ALIKE = 0.95
LEAST_GAIN = 0.01
RECURRING_SHARE = 0.7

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
    qa: dict[str, Any] | None = None
    action: Action = "continue"
    reason: str = ""

    @property
    def score(self) -> float | None:
        return self.outcome.score if self.outcome else None


class Lineage(Session):
    KIND = "lineage"
    NOUN = "lineage"
    HINT = "`ooo lineage status` lists them."

    project: Project
    users_seed: Seed
    """What the user has asked for, or agreed to. No generation may ask for less."""
    is_amended: bool = False
    """The user has handed in a new Seed, which the next generation runs as it is."""
    generations: tuple[Generation, ...] = ()
    wondering: Wondering | None = None
    pending: Generation | None = None
    """With `wondering`, the next generation as far as it has come."""
    loop_began_after: int | None = None
    """While a loop of `ralph` has not ended: the generations that there were before it."""
    set_aside: tuple[Generation, ...] = ()
    rewound_to: int = 0
    in_folder: str | None = None
    """The run whose work was in the user's folder after the last rewind."""
    spent: dict[str, Usage] = {}  # noqa: RUF012 (pydantic copies it)
    """By the id of the run or review."""

    def changes(self, event: str, payload: Payload) -> Payload | None:
        match event:
            case "amended" | "wondered" | "generation.started" | "loop.started" | "loop.stopped":
                return payload
            case "moved":
                return {"project": payload["project"]}
            case "spent":
                return {"spent": {**self.spent, **payload}}
            case "generation.completed":
                generations = (*self.generations, payload["generation"])
                return {
                    "generations": generations,
                    "pending": None,
                    "wondering": None,
                    "is_amended": False,
                }
            case "rewound":
                kept = payload["to_generation"]
                return {
                    "generations": self.generations[:kept],
                    "set_aside": (*self.set_aside, *self.generations[kept:]),
                    "pending": None,
                    "wondering": None,
                    "loop_began_after": None,
                    "rewound_to": kept,
                    "in_folder": payload["in_folder"],
                }
            case _:
                return None

    @property
    def status(self) -> str:
        """A stagnated lineage stays active, since the user may know a way on."""
        is_open = self.pending or self.is_amended or len(self.generations) in (0, self.rewound_to)
        action = "continue" if is_open else self.generations[-1].action
        return action if action in ("converged", "exhausted") else "active"

    @property
    def last_run(self) -> str | None:
        return next((each.run_id for each in reversed(self.generations) if each.run_id), None)

    def spent_besides(self, id: str | None = None) -> Usage:
        return sum((usage for name, usage in self.spent.items() if name != id), self.usage)

    def report(self) -> dict[str, Any]:
        parents = [None, *self.generations]
        return {
            "lineage_id": self.id,
            "status": self.status,
            "goal": self.users_seed.goal,
            "project_dir": str(self.project.folder),
            "generations": [*map(report_generation, self.generations, parents)],
            "set_aside": [report_generation(each, None) for each in self.set_aside],
            "best_generation": best_generation(self),
            "usage": self.spent_besides().to_json(),
        }


def report_generation(generation: Generation, parent: Generation | None) -> dict[str, Any]:
    outcome = generation.outcome
    changed = differences(parent.seed, generation.seed) if parent else []
    return {
        "generation": generation.number,
        "action": generation.action,
        "reason": generation.reason,
        "seed_path": str(generation.seed_path),
        "session_id": generation.run_id,
        "executed": outcome is not None,
        "score": generation.score,
        "statuses": outcome.statuses if outcome else {},
        "findings_hash": outcome and outcome.findings,
        "similarity": similarity(parent.seed, generation.seed) if parent else None,
        "changes": [each.to_json() | {"change": each.change} for each in changed],
        "questions": list(generation.wondering.questions),
        "withheld": list(generation.withheld),
        "qa": generation.qa,
    }


def best_generation(lineage: Lineage) -> int | None:
    """By the user's own criteria, and then by all. Of equals, the later."""
    own = {each.id for each in lineage.users_seed.acceptance_criteria}
    ranks = [
        (outcome.approved, len(own.intersection(outcome.passed)), outcome.score, each.number)
        for each in lineage.generations
        if (outcome := each.outcome)
    ]
    return max(ranks)[-1] if ranks else None


def similarity(one: Seed, other: Seed) -> float:
    ours, theirs = ({f.name: f for f in seed.ontology_schema.fields} for seed in (one, other))
    shared = ours.keys() & theirs.keys()
    typed = [name for name in shared if ours[name].type == theirs[name].type]
    same = [name for name in typed if ours[name].description == theirs[name].description]
    total = 0.5 * len(shared) + 0.3 * len(typed) + 0.2 * len(same)
    return round(total / len(ours | theirs), 4) if ours or theirs else 1.0


def next_action(generations: Sequence[Generation]) -> tuple[Action, str]:
    """What follows from the last of them, and why."""
    last = generations[-1]
    if last.outcome and last.outcome.approved:
        return "converged", "Every criterion has passed."
    if len(generations) >= MAX_GENERATIONS:
        return "exhausted", f"A lineage has {MAX_GENERATIONS} generations at most."
    if len(generations) < WINDOW:
        return "continue", ""
    if last.outcome is None and _alike(*generations[-2:]):
        return "ontology_stable", "The ontology has stopped changing."
    if pattern := _stagnation(generations):
        return "stagnated", pattern
    return "continue", ""


def _stagnation(generations: Sequence[Generation]) -> str | None:
    recent = generations[-WINDOW:]
    scores = [each.score for each in recent if each.score is not None]
    steps = [after - before for before, after in pairwise(scores)]
    # Most Seeds have no ontology, and would otherwise be stopped while they still improve.
    has_just_begun_work = recent[-1].outcome and not recent[-2].outcome
    if has_just_begun_work or (steps and steps[-1] >= LEAST_GAIN):
        return None
    if all(_alike(*pair) for pair in pairwise(recent)):
        return f"The ontology has been the same for {WINDOW} generations, with no gain."
    if len(scores) == WINDOW and all(abs(step) < LEAST_GAIN for step in steps):
        return f"The score has not moved in {WINDOW} generations."
    last_four = generations[-4:]
    if all(map(_alike, last_four, last_four[2:])):
        return "The ontology oscillates between two states."
    asked = set(recent[-1].wondering.questions)
    earlier = {question for each in recent[:-1] for question in each.wondering.questions}
    if asked and len(asked & earlier) >= RECURRING_SHARE * len(asked):
        return "The same questions keep coming back."
    return None


def _alike(one: Generation, other: Generation) -> bool:
    return similarity(one.seed, other.seed) >= ALIKE
