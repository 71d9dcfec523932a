"""Wonder and Reflect: from how a generation went to the Seed of the next."""

from dataclasses import dataclass

from ...kernel.context import Context
from ...kernel.prompts import render_prompt
from ...kernel.runtimes.model import Model, NoUsableAnswer, Text
from ...kernel.seed.differences import describe_differences, weakenings
from ...kernel.seed.model import Seed
from ...kernel.text import one_line
from ...kernel.tree.records import RUNS
from ...kernel.tree.report import report_run
from ..interview.drafting.findings import grade, validated
from ..interview.drafting.revision import propose
from ..sessions.spending import metered_model
from ..survey import Survey, survey_project
from ..survey.asking import Informed, ask_about
from .events import UsersSeedChanged, Wondered
from .generations import Wondering
from .state import LineageJournal

MAX_LESSONS = 8


class Wonder(Informed):
    questions: list[Text]
    lessons: list[Text]


def with_demands_of(users: Seed, child: Seed) -> Seed | None:
    """The child, with all that the user asked for put back as it was. What it added stays."""
    own = {each.id: each for each in users.acceptance_criteria}
    added = [each for each in child.acceptance_criteria if each.id not in own]
    restored = child.but(
        goal=users.goal,
        constraints=users.constraints,
        protected=users.protected,
        may_change=users.may_change,
        acceptance_criteria=(*own.values(), *added),
    )
    return validated(restored.model_dump(mode="json", exclude_defaults=True))[0]


def with_lessons(child: Seed, users: Seed, lessons: tuple[str, ...]) -> Seed:
    """Replaces the last generation's lessons, in a field that agents see and judges do not."""
    patterns = (*users.brownfield_context.existing_patterns, *lessons)
    return child.but(brownfield_context=child.brownfield_context.but(existing_patterns=patterns))


def _words_of(seed: Seed) -> str:
    return "\n".join([seed.goal, *(each.description for each in seed.acceptance_criteria)])


@dataclass
class Regenerator:
    context: Context
    journal: LineageJournal

    async def next_seed(self) -> tuple[Seed, list[str]]:
        """Also returns the changes that were left out because the user did not accept them."""
        lineage = self.journal.state
        parent = lineage.generations[-1].seed
        model = metered_model(
            self.context, self.journal, "reflect", lambda: self.journal.state.spent_besides()
        )
        survey = await survey_project(lineage.project, self.context.home, _words_of(parent))
        values = {"lineage": lineage, "seed": parent} | await self._last_run()
        wondering = lineage.wondering or await self._wonder(survey, model, values)
        prompt = render_prompt(__file__, "reflect", wondering=wondering, **values)
        child, findings = await propose(model, prompt, parent, survey)
        if child is None or grade(findings) == "C":
            raise NoUsableAnswer(f"The next Seed could not run: {one_line(findings[0].problem)}")
        child, withheld = await self._within_consent(child, parent)
        return with_lessons(child, lineage.users_seed, wondering.lessons), withheld

    async def _last_run(self) -> dict[str, object]:
        if (run_id := self.journal.state.last_run) is None:
            return {"was_run": False, "unmet": []}
        report = report_run(await RUNS.load(self.context.store, run_id))
        return {"was_run": True, "unmet": report.unmet}

    async def _wonder(self, survey: Survey, model: Model, values: dict[str, object]) -> Wondering:
        answer = await ask_about(survey, model, render_prompt(__file__, "wonder", **values), Wonder)
        lessons = tuple(answer.lessons[:MAX_LESSONS])
        wondering = Wondering(questions=tuple(answer.questions), lessons=lessons)
        await self.journal.record(Wondered(wondering=wondering))
        return wondering

    async def _within_consent(self, child: Seed, parent: Seed) -> tuple[Seed, list[str]]:
        users, user = self.journal.state.users_seed, self.context.user
        if not (weakened := weakenings(users, child)):
            return child, []
        user.tell(f"The model would change what you asked for:\n{describe_differences(weakened)}")
        if user.present and await user.confirm("Accept that?"):
            agreed = child.but(brownfield_context=users.brownfield_context)
            await self.journal.record(UsersSeedChanged(users_seed=agreed))
            return child, []
        user.tell("That is left out. To make such a change yourself, pass your Seed with --seed.")
        return with_demands_of(users, child) or parent, [each.heading for each in weakened]
