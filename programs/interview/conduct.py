"""Takes an interview as far as it can go: to its end, or to a question that nobody can answer."""

from dataclasses import dataclass

from ...kernel.context import Context
from ...kernel.prompts import render_prompt
from ...kernel.store.journal import Journal
from ..sessions import metered_model
from ..survey import Survey, is_brownfield, survey_project
from .ambiguity import is_clear
from .answers import Gap, InterviewRound
from .conversation import DONE, ask_user, is_word
from .ledger import Entry, answered, recommended, weigh
from .state import Interview, Step, next_step
from .summary import HOW_TO_TYPE, describe_gaps, describe_score


def round_prompt(interview: Interview, survey: Survey) -> str:
    return render_prompt(__file__, "round", interview=interview, survey=survey)


@dataclass
class Interviewer:
    context: Context
    journal: Journal[Interview]
    on_terminal: bool

    def __post_init__(self) -> None:
        settings = self.journal.state.settings(self.context)
        self.gate, self.max_rounds = settings.ambiguity_threshold, settings.max_interview_rounds
        self._has_explained = False

    async def take_answer(self, answer: str, gaps: tuple[Gap, ...]) -> None:
        """An empty answer takes what was recommended."""
        if is_word(answer, DONE):
            await self.turn("closing")
            return
        entries = [recommended(gap, "user_answer") for gap in gaps]
        if entries := [answered(gaps, answer)] if answer else entries:
            event = "interview.response.recorded"
            await self.journal.record(event, entries=entries, questions=len(gaps))

    async def turn(self, mode: str) -> None:
        if self.journal.state.mode not in (mode, "completed"):
            await self.journal.record("interview.turned", mode=mode)

    async def conduct(self) -> Step:
        """Returns the step at which it stopped."""
        while True:
            match step := next_step(self.journal.state, self.gate, self.max_rounds):
                case "assess":
                    await self._assess()
                case "assume":
                    await self.journal.record("interview.assumed", entries=self._assumptions())
                case "complete":
                    await self.journal.record("interview.completed", entries=self._assumptions())
                case "ask" if self.on_terminal:
                    await self._ask()
                case "offer" if self.journal.state.mode == "asking":
                    await self.turn("closing")
                case "offer" if self.on_terminal and await self._offer():
                    pass
                case _:
                    return step

    async def _assess(self) -> None:
        interview = self.journal.state
        users_words = f"{interview.goal}\n{interview.brief}"
        survey = await survey_project(interview.project, self.context.home, users_words)
        model = metered_model(self.context, self.journal, "interview")
        answer = await model.ask(round_prompt(interview, survey), InterviewRound)
        found = [weigh(decision, users_words, survey.files) for decision in answer.decisions]
        brownfield = is_brownfield(interview.project, survey)
        await self.journal.record(
            "interview.assessed",
            entries=[each for each in found if isinstance(each, Entry)],
            withdrawn=answer.withdrawn,
            gaps=[*answer.gaps, *(each for each in found if isinstance(each, Gap))],
            clarity=answer.clarity,
            brownfield=brownfield,
            clear=is_clear(answer.clarity, brownfield, self.gate),
        )
        if self.on_terminal or interview.mode == "assuming":
            self.context.user.tell(f"\n{describe_score(self.journal.state, self.gate)}")

    async def _ask(self) -> None:
        interview = self.journal.state
        if not self._has_explained:
            self.context.user.tell(f"\n{HOW_TO_TYPE}")
            self._has_explained = True
        for number, gap in enumerate(interview.questions, start=1):
            await self.take_answer(await ask_user(self.context.user, gap, number), (gap,))
            if self.journal.state.mode == "closing":
                break

    async def _offer(self) -> bool:
        """Whether the user goes on, in one way or the other."""
        interview = self.journal.state
        self.context.user.tell(f"\n{describe_gaps(interview, self.gate)}")
        may_ask = interview.gaps and interview.rounds <= self.max_rounds
        choices = ("assume", "continue", "stop") if may_ask else ("assume", "stop")
        choice = await self.context.user.choose("Fill the gaps with labelled assumptions?", choices)
        if goes_on := choice in ("assume", "continue"):
            await self.turn("assuming" if choice == "assume" else "asking")
        return goes_on

    def _assumptions(self) -> list[Entry]:
        """No step that calls for these is reached while a risky gap is open."""
        return [recommended(gap, "assumption") for gap in self.journal.state.gaps]
