"""The shape of the model's answer in a round. The prompt beside this file explains each key."""

from typing import Literal

from ...kernel.runtimes.model import Answer, Share, Text
from ..survey.asking import Informed
from .conversation import Question

LedgerSection = Literal[
    "goal",
    "actors",
    "inputs",
    "outputs",
    "constraints",
    "non_goals",
    "acceptance_criteria",
    "verification_plan",
    "failure_modes",
    "runtime_context",
]
Risk = Literal["none", "credentials", "payment", "data_loss", "other_harm"]


class ModelDecision(Answer):
    section: LedgerSection
    question: Text
    answer: Text
    source: Literal["goal", "project", "assumption"]
    evidence: str
    risk: Risk


class Gap(Question):
    section: LedgerSection
    topic: Text
    risk: Risk


class Clarity(Answer):
    goal_clarity: Share
    constraint_clarity: Share
    success_criteria_clarity: Share
    context_clarity: Share


class InterviewRound(Informed):
    decisions: list[ModelDecision]
    withdrawn: list[int]
    gaps: list[Gap]
    clarity: Clarity
