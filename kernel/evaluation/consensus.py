"""The third stage: several opinions, where one judge's is not enough."""

from collections.abc import Mapping, Sequence

from pydantic import Field

from ..prompts import render_prompt
from ..runtimes.model import Answer, Model, NoUsableAnswer, Text
from ..settings import Settings
from ..text import one_line
from .verdicts import Judgement, Vote


class Opinion(Answer):
    reason: Text
    approved: bool
    score: float = Field(ge=0, le=1)


async def by_models(
    first: Judgement, case: str, voters: Mapping[str, Model], settings: Settings
) -> Judgement:
    votes = [await _vote(name, model, case, settings) for name, model in voters.items()]
    approved = tally(votes, settings)
    agreeing = [vote for vote in votes if vote.approved == approved]
    count = f"{sum(vote.approved is True for vote in votes)} of {len(votes)} voted for it."
    reason = f"{count} {agreeing[0].reason}" if agreeing else count
    return first.but(approved=approved, reason=reason, consensus="models", votes=tuple(votes))


async def by_roles(first: Judgement, case: str, model: Model, settings: Settings) -> Judgement:
    votes: list[Vote] = []
    for role in ("advocate", "devil", "judge"):
        vote = await _vote(role, model, case, settings, votes if role == "judge" else ())
        if vote.approved is None:
            raise NoUsableAnswer(f"the consensus lacks its {role}: {vote.reason}")
        votes.append(vote)
    last = votes[-1]
    return first.but(
        approved=last.approved, reason=last.reason, consensus="roles", votes=tuple(votes)
    )


def tally(votes: Sequence[Vote], settings: Settings) -> bool:
    cast = [vote.approved for vote in votes if vote.approved is not None]
    if len(cast) < settings.consensus_min_votes:
        needed = settings.consensus_min_votes
        raise NoUsableAnswer(f"the consensus needs {needed} usable votes, and got {len(cast)}.")
    return sum(cast) / len(cast) >= settings.consensus_threshold


async def _vote(
    voter: str, model: Model, case: str, settings: Settings, arguments: Sequence[Vote] = ()
) -> Vote:
    prompt = render_prompt(__file__, "vote", role=voter, case=case, arguments=arguments)
    try:
        opinion = await model.ask(prompt, Opinion)
    except NoUsableAnswer as error:
        return Vote(voter=voter, approved=None, reason=error.message)
    approved = opinion.approved and opinion.score >= settings.satisfaction_threshold
    return Vote(voter=voter, approved=approved, reason=one_line(opinion.reason, 1500))
