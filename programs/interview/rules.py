"""What an interview does next, and what it makes of a reply. No I/O."""

from collections.abc import Collection, Sequence
from typing import Literal

from .ambiguity import is_clear
from .answers import Gap, InterviewRound
from .conversation import DONE, QUESTIONS_A_ROUND, is_word
from .events import Assessed, InterviewMode, ModeChanged, UserAnswered
from .ledger import LedgerEntry, answered, recommended, weigh
from .state import Interview

MIN_ROUNDS = 3
CLEAR_IN_A_ROW = 2

InterviewStep = Literal["assess", "ask", "assume", "offer", "complete", "give_up", "done"]
"""`offer`: ask the user whether the remaining gaps may be filled with assumptions."""


def next_step(interview: Interview, gate: float, max_rounds: int) -> InterviewStep:
    if interview.mode == "completed":
        return "done"
    if interview.mode == "assuming":
        return _next_step_without_user(interview, gate, max_rounds)
    may_ask = interview.mode == "asking" and interview.due > 0
    if not interview.is_assessed:
        return "ask" if may_ask else "assess"
    # The latest round's questions have not been asked yet.
    answered_rounds = interview.rounds - 1
    is_settled = interview.clear_in_a_row >= CLEAR_IN_A_ROW and answered_rounds >= MIN_ROUNDS
    if is_settled and interview.passes(gate):
        return "complete"
    if may_ask and answered_rounds < max_rounds:
        return "ask"
    return "complete" if interview.passes(gate) else "offer"


def _next_step_without_user(interview: Interview, gate: float, max_rounds: int) -> InterviewStep:
    if interview.risks:
        return "ask"
    if not interview.is_assessed:
        return "assess"
    is_last = interview.rounds_alone >= max_rounds
    if interview.passes(gate) and (interview.clear_in_a_row or is_last):
        return "complete"
    return "give_up" if is_last else "assume"


def takes_answers(interview: Interview, max_rounds: int) -> bool:
    """Past the limit, only what no assumption can settle: a risk, or a goal that stays vague."""
    return interview.rounds <= max_rounds or bool(interview.risks) or interview.mode == "assuming"


def after_model_reply(
    interview: Interview,
    reply: InterviewRound,
    files: Collection[str],
    brownfield: bool,
    gate: float,
) -> Assessed:
    """The model can withdraw only its own entries, and only the user can close a risky gap."""
    users_words = f"{interview.goal}\n{interview.brief}"
    weighed = [weigh(decision, users_words, files) for decision in reply.decisions]
    models_own = [n for n, each in enumerate(interview.ledger, start=1) if each.is_the_models]
    found = [*reply.gaps, *(each for each in weighed if isinstance(each, Gap)), *interview.risks]
    gaps = {gap.question: gap for gap in found}
    return Assessed(
        entries=tuple(each for each in weighed if isinstance(each, LedgerEntry)),
        withdrawn=tuple(number for number in reply.withdrawn if number in models_own),
        gaps=tuple(sorted(gaps.values(), key=lambda gap: gap.risk == "none")),
        due=min(len(gaps), QUESTIONS_A_ROUND),
        clarity=reply.clarity,
        brownfield=brownfield,
        clear=is_clear(reply.clarity, brownfield, gate),
    )


def after_user_answer(
    interview: Interview, answer: str, gaps: Sequence[Gap]
) -> Sequence[UserAnswered | ModeChanged]:
    """`gaps` are those that were asked. An empty answer accepts what was recommended for them."""
    if is_word(answer, DONE):
        return change_mode(interview, "closing")
    if answer:
        entries = (answered(gaps, answer),)
    else:
        entries = tuple(recommended(gap, "user_answer") for gap in gaps)
    return [UserAnswered(entries=entries, questions=len(gaps))] if entries else []


def change_mode(interview: Interview, mode: InterviewMode) -> Sequence[ModeChanged]:
    return [] if interview.mode in (mode, "completed") else [ModeChanged(mode=mode)]


def assumptions(interview: Interview) -> tuple[LedgerEntry, ...]:
    """For all open gaps. `next_step` never calls for these while a risky one is open."""
    return tuple(recommended(gap, "assumption") for gap in interview.gaps)
