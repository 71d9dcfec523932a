"""Takes an interview as far as it can go: to its end, or to a question that nobody can answer."""

from dataclasses import dataclass

from ...kernel.context import Context
from ...kernel.prompts import render_prompt
from ..sessions.spending import metered_model
from ..survey import BRIEF, FULL, is_brownfield, survey_project
from ..survey.asking import ask_about
from .answers import InterviewRound
from .conversation import ask_user
from .events import Assumed, InterviewCompleted
from .rules import (
    InterviewStep,
    after_model_reply,
    after_user_answer,
    assumptions,
    change_mode,
    next_step,
)
from .state import Interview, InterviewJournal
from .summary import HOW_TO_TYPE, describe_gaps, describe_score


def _size_of_context(interview: Interview) -> int:
    """A round that follows only the model's own assumptions has nothing new to read up on."""
    return BRIEF if interview.rounds_alone else FULL


@dataclass
class Interviewer:
    context: Context
    journal: InterviewJournal
    on_terminal: bool

    def __post_init__(self) -> None:
        settings = self.journal.state.settings(self.context)
        self.gate, self.max_rounds = settings.ambiguity_threshold, settings.max_interview_rounds
        self._has_explained = False

    async def conduct(self) -> InterviewStep:
        """Returns the step at which it stopped."""
        while True:
            interview = self.journal.state
            match step := next_step(interview, self.gate, self.max_rounds):
                case "assess":
                    await self._assess()
                case "assume":
                    await self.journal.record(Assumed(entries=assumptions(interview)))
                case "complete":
                    await self.journal.record(InterviewCompleted(entries=assumptions(interview)))
                case "ask" if self.on_terminal:
                    await self._ask()
                case "offer" if interview.mode == "asking":
                    await self.journal.record(*change_mode(interview, "closing"))
                case "offer" if self.on_terminal and await self._offer():
                    pass
                case _:
                    return step

    async def _assess(self) -> None:
        interview = self.journal.state
        answers = (entry.answer for entry in interview.ledger if not entry.is_the_models)
        users_words = "\n".join([interview.goal, interview.brief, *answers])
        survey = await survey_project(interview.project, self.context.home, users_words)
        model = metered_model(self.context, self.journal, "interview")
        question = render_prompt(__file__, "round", interview=interview)
        size = _size_of_context(interview)
        reply = await ask_about(survey, model, question, InterviewRound, size)
        brownfield = is_brownfield(interview.project, survey)
        assessed = after_model_reply(interview, reply, survey.files, brownfield, self.gate)
        await self.journal.record(assessed)
        if self.on_terminal or interview.mode == "assuming":
            self.context.user.tell(f"\n{describe_score(self.journal.state, self.gate)}")

    async def _ask(self) -> None:
        interview = self.journal.state
        if not self._has_explained:
            self.context.user.tell(f"\n{HOW_TO_TYPE}")
            self._has_explained = True
        for number, gap in enumerate(interview.questions, start=1):
            answer = await ask_user(self.context.user, gap, number)
            await self.journal.record(*after_user_answer(self.journal.state, answer, [gap]))
            if self.journal.state.mode == "closing":
                break

    async def _offer(self) -> bool:
        """Returns whether the user goes on, by answering more or by allowing assumptions."""
        interview = self.journal.state
        self.context.user.tell(f"\n{describe_gaps(interview, self.gate)}")
        may_ask = interview.gaps and interview.rounds <= self.max_rounds
        choices = ("assume", "continue", "stop") if may_ask else ("assume", "stop")
        choice = await self.context.user.choose("Fill the gaps with labelled assumptions?", choices)
        if goes_on := choice in ("assume", "continue"):
            mode = "assuming" if choice == "assume" else "asking"
            await self.journal.record(*change_mode(interview, mode))
        return goes_on
