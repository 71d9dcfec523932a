"""An auto session, as the fold of its events. Each phase keeps its own state in its own stream."""

from pathlib import Path
from typing import Any, Literal

from ...kernel.runtimes.usage import Usage
from ...kernel.store.journal import Payload
from ...kernel.workspace.project import Project
from ..sessions import Session

_EVENTS = ("interviewed", "seeded", "approved", "ran", "rejected", "evolved", "ended")
Phase = Literal["interview", "seed_generation", "run", "evolve", "complete"]


class Auto(Session):
    KIND = "auto"
    NOUN = "auto session"
    HINT = "`--resume latest` takes this project's newest."

    goal: str
    brief: Path | None
    project: Project
    interview_id: str
    phase: Phase = "interview"
    status: str = "running"
    blocker: str | None = None
    questions: tuple[dict[str, str], ...] = ()
    """Those at which it stopped."""
    ledger: tuple[dict[str, str], ...] = ()
    rounds: int = 0
    ambiguity: float | None = None
    grade: str | None = None
    seed_path: Path | None = None
    how_to_try: str | None = None
    run_id: str | None = None
    lineage_id: str | None = None
    spent: dict[str, Usage] = {}  # noqa: RUF012 (pydantic copies it)
    """By phase, as each last reported it."""

    def changes(self, event: str, payload: Payload) -> Payload | None:
        if event not in _EVENTS:
            return None
        return {**payload, "spent": self.spent | payload.get("spent", {})}

    def spent_besides(self, *phases: str) -> Usage:
        return sum((usage for name, usage in self.spent.items() if name not in phases), Usage())

    @property
    def resume_command(self) -> str:
        return f"ooo auto --resume {self.id}" + ' --answer "..."' * bool(self.questions)

    def report(self) -> dict[str, Any]:
        is_over = self.phase == "complete"
        return {
            "auto_session_id": self.id,
            "session_id": self.run_id,
            "execution_id": self.run_id,
            "is_terminal": self.status in ("completed", "failed"),
            "run_session_id": self.run_id,
            "interview_session_id": self.interview_id,
            "lineage_id": self.lineage_id,
            "status": self.status,
            "phase": self.phase,
            "goal": self.goal,
            "current_round": self.rounds,
            "ambiguity_score": self.ambiguity,
            "assumptions": [
                each["answer"] for each in self.ledger if each["source"] == "assumption"
            ],
            "ledger": [*self.ledger],
            "grade": self.grade,
            "seed_path": self.seed_path and str(self.seed_path),
            "how_to_try": self.how_to_try,
            "blocker": self.blocker,
            "pending_question": self.questions[0]["question"] if self.questions else None,
            "questions": [*self.questions],
            "resume_capability": "none" if is_over else "resume",
            "resume_command": None if is_over else self.resume_command,
            "usage": self.spent_besides().to_json(),
        }
