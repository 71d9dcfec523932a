"""An interview as the fold of its events, and what it does next. No I/O."""

from typing import Literal

from ...kernel.store.journal import Payload
from ...kernel.workspace.project import Project
from ..sessions import Session
from .ambiguity import ambiguity
from .answers import Clarity, Gap
from .conversation import QUESTIONS_A_ROUND
from .ledger import Entry

LEAST_ROUNDS = 3
CLEAR_IN_A_ROW = 2

Step = Literal["assess", "ask", "assume", "offer", "complete", "give_up", "rest"]


class Interview(Session):
    KIND = "interview"
    NOUN = "interview"
    HINT = "`ooo interview list` shows them."

    goal: str
    brief: str
    project: Project | None
    mode: Literal["asking", "closing", "assuming", "completed"] = "asking"
    """`closing`: the user has said `done`, or the rounds are used up.
    `assuming`: they have left the gaps to the model."""
    brownfield: bool = False
    ledger: tuple[Entry, ...] = ()
    gaps: tuple[Gap, ...] = ()
    """All that is open, the risky first."""
    due: int = 0
    """How many of the first gaps are still to be asked in this round."""
    clarity: Clarity | None = None
    is_assessed: bool = False
    """Whether the clarity takes in the whole ledger."""
    rounds: int = 0
    rounds_alone: int = 0
    """Since the user last answered."""
    clear_in_a_row: int = 0

    @property
    def ambiguity(self) -> float | None:
        return self.clarity and ambiguity(self.clarity, self.brownfield)

    @property
    def risks(self) -> tuple[Gap, ...]:
        return tuple(gap for gap in self.gaps if gap.risk != "none")

    @property
    def questions(self) -> tuple[Gap, ...]:
        """Those that an answer given now is to."""
        if self.mode == "closing":
            return self.gaps
        if self.mode == "assuming" and self.risks:
            return self.risks[:QUESTIONS_A_ROUND]
        return self.gaps[: self.due or QUESTIONS_A_ROUND]

    def passes(self, gate: float) -> bool:
        score = self.ambiguity
        return self.is_assessed and score is not None and score <= gate and not self.risks

    def changes(self, event: str, payload: Payload) -> Payload | None:
        match event:
            case "assessed":
                return self._assessed(payload)
            case "response.recorded":
                count = payload["questions"]
                return {
                    "ledger": (*self.ledger, *payload["entries"]),
                    "gaps": self.gaps[count:],
                    "due": max(0, self.due - count),
                    "is_assessed": False,
                    "rounds_alone": 0,
                    "mode": "assuming" if self.mode == "assuming" else "asking",
                }
            case "assumed":
                ledger = (*self.ledger, *payload["entries"])
                return {"ledger": ledger, "gaps": self.risks, "due": 0, "is_assessed": False}
            case "turned":
                return {"mode": payload["mode"]}
            case "completed":
                ledger = (*self.ledger, *payload["entries"])
                return {"ledger": ledger, "gaps": (), "due": 0, "mode": "completed"}
            case _:
                return None

    def _assessed(self, payload: Payload) -> Payload:
        """The model can withdraw only its own entries, and only the user closes a risky gap."""
        numbered = enumerate(self.ledger, start=1)
        kept = [e for n, e in numbered if not (e.is_the_models and n in payload["withdrawn"])]
        gaps = {gap.question: gap for gap in map(Gap.model_validate, payload["gaps"])}
        gaps |= {gap.question: gap for gap in self.risks}
        return {
            "ledger": tuple(dict.fromkeys([*kept, *map(Entry.model_validate, payload["entries"])])),
            "gaps": sorted(gaps.values(), key=lambda gap: gap.risk == "none"),
            "due": min(len(gaps), QUESTIONS_A_ROUND),
            "clarity": payload["clarity"],
            "brownfield": payload["brownfield"],
            "is_assessed": True,
            "rounds": self.rounds + 1,
            "rounds_alone": self.rounds_alone + (self.mode == "assuming"),
            "clear_in_a_row": self.clear_in_a_row + 1 if payload["clear"] else 0,
        }


def next_step(interview: Interview, gate: float, max_rounds: int) -> Step:
    if interview.mode == "completed":
        return "rest"
    if interview.mode == "assuming":
        return _next_alone(interview, gate, max_rounds)
    may_ask = interview.mode == "asking" and interview.due > 0
    if not interview.is_assessed:
        return "ask" if may_ask else "assess"
    # The latest round's questions have not been put yet.
    answered_rounds = interview.rounds - 1
    is_settled = interview.clear_in_a_row >= CLEAR_IN_A_ROW and answered_rounds >= LEAST_ROUNDS
    if is_settled and interview.passes(gate):
        return "complete"
    if may_ask and answered_rounds < max_rounds:
        return "ask"
    return "complete" if interview.passes(gate) else "offer"


def _next_alone(interview: Interview, gate: float, max_rounds: int) -> Step:
    if interview.risks:
        return "ask"
    if not interview.is_assessed:
        return "assess"
    is_last = interview.rounds_alone >= max_rounds
    if interview.passes(gate) and (interview.clear_in_a_row or is_last):
        return "complete"
    return "give_up" if is_last else "assume"
