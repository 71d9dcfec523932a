"""What an interview has settled, and on whose word. A source that a model claims is checked."""

from collections.abc import Collection, Sequence
from typing import Literal

from ...kernel.frozen import Frozen
from .answers import Gap, LedgerSection, ModelDecision
from .conversation import is_quoted_from, show_questions

EntrySource = Literal["user_goal", "user_answer", "observed", "repo_fact", "assumption"]

# An agent that answers for its user puts one of these before a fact that it looked up itself.
_OBSERVED = ("[from-code]", "[from-repo]", "[from-research]", "[from-data]")


class LedgerEntry(Frozen):
    section: LedgerSection
    question: str
    answer: str
    source: EntrySource
    evidence: str = ""
    """The user's own words, or the file that shows it."""

    @property
    def is_the_models(self) -> bool:
        return self.source not in ("user_answer", "observed")


def weigh(decision: ModelDecision, users_words: str, files: Collection[str]) -> LedgerEntry | Gap:
    """A fact whose evidence cannot be found is an assumption. A risky one becomes a question."""
    entry = LedgerEntry(**decision.model_dump(exclude={"source", "risk"}), source="assumption")
    if decision.source == "goal" and is_quoted_from(decision.evidence, users_words):
        return entry.but(source="user_goal")
    # Only the user can accept a risk, whatever a file of the project says.
    if decision.risk != "none":
        return Gap(
            section=decision.section,
            topic=decision.question,
            question=decision.question,
            recommended=decision.answer,
            risk=decision.risk,
        )
    if decision.source == "project" and decision.evidence.strip() in files:
        return entry.but(source="repo_fact")
    return entry.but(evidence="")


def answered(gaps: Sequence[Gap], answer: str) -> LedgerEntry:
    """Keeps the questions and recommendations too, since the answer may refer to them."""
    source = "observed" if answer.startswith(_OBSERVED) else "user_answer"
    return LedgerEntry(
        section=gaps[0].section if gaps else "goal",
        question=show_questions(gaps),
        answer=answer,
        source=source,
    )


def recommended(gap: Gap, source: EntrySource) -> LedgerEntry:
    return LedgerEntry(
        section=gap.section, question=gap.question, answer=gap.recommended, source=source
    )
