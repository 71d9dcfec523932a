"""The shape of the model's answer in a round. The prompt beside this file explains each key."""

from typing import Literal

from ...kernel.runtimes.model import Answer, Text
from ..interview.conversation import Question


class OpenPoint(Question):
    classification: Literal["planning", "development", "decide_later"]


class Story(Answer):
    persona: Text
    action: Text
    benefit: Text
    sentence: Text


class Headings(Answer):
    user_stories: Text
    constraints: Text
    success_criteria: Text
    assumptions: Text
    decide_later: Text
    for_developers: Text


class ProductRound(Answer):
    product_name: Text
    goal: Text
    user_stories: list[Story]
    constraints: list[str]
    success_criteria: list[str]
    assumptions: list[str]
    open_points: list[OpenPoint]
    headings: Headings
