"""An auto session as JSON, and as a person reads it."""

from typing import Any

from ...kernel.text import one_line
from .state import Auto


def auto_json(auto: Auto) -> dict[str, Any]:
    is_over = auto.phase == "complete"
    return {
        "auto_session_id": auto.id,
        "session_id": auto.run_id,
        "execution_id": auto.run_id,
        "is_terminal": auto.status in ("completed", "failed"),
        "run_session_id": auto.run_id,
        "interview_session_id": auto.interview_id,
        "lineage_id": auto.lineage_id,
        "status": auto.status,
        "phase": auto.phase,
        "goal": auto.goal,
        "current_round": auto.rounds,
        "ambiguity_score": auto.ambiguity,
        "assumptions": [each.answer for each in auto.ledger if each.source == "assumption"],
        "ledger": [each.to_json() for each in auto.ledger],
        "grade": auto.grade,
        "seed_path": auto.seed_path and str(auto.seed_path),
        "how_to_try": auto.how_to_try,
        "blocker": auto.blocker,
        "pending_question": auto.questions[0].question if auto.questions else None,
        "questions": [each.to_json() for each in auto.questions],
        "resume_capability": "none" if is_over else "resume",
        "resume_command": None if is_over else auto.resume_command,
        "usage": auto.spent_besides().to_json(),
    }


def describe_auto(auto: Auto) -> str:
    rows = {
        "grade": auto.grade,
        "seed path": auto.seed_path and str(auto.seed_path),
        "run session id": auto.run_id,
        "lineage id": auto.lineage_id,
        "blocker": auto.blocker,
        "pending question": auto.questions[0].question if auto.questions else None,
        "resume command": None if auto.phase == "complete" else auto.resume_command,
    }
    lines = [f"{auto.id} {auto.status}, in phase {auto.phase}: {one_line(auto.goal, 200)}"]
    lines += [f"  {label + ':':<17} {one_line(text)}" for label, text in rows.items() if text]
    return "\n".join(lines)
