"""`ooo unstuck`."""

from collections.abc import Sequence

from ....kernel.context import Context, Result
from ....kernel.errors import BadInput
from ....kernel.process.tasks import for_each
from ....kernel.prompts import render_prompt
from ....kernel.runtimes.model import Answer, Text
from ....kernel.settings import Value
from ....kernel.store.ids import new_id
from ....kernel.text import did_you_mean, one_line
from ...interview.conversation import MAX_GOAL_CHARACTERS, checked_text
from ...run.delivery.finding import find_run
from ...run.stagnation import PERSONAS
from ...sessions.consultation import Concluded, consulting
from ...sessions.flags import given_flags
from ...sessions.spending import metered_model
from .history import history_of
from .investigation import investigate

EVERY_PERSONA = ("hacker", "researcher", "simplifier", "architect", "contrarian")


class Advice(Answer):
    diagnosis: Text
    approach: Text
    first_step: Text
    questions: list[str]


class Advised(Concluded):
    persona: str
    advice: Advice


def chosen_personas(names: Sequence[str], pattern: str | None) -> list[str]:
    by_pattern: dict[str, str] = {str(key): value for key, value in PERSONAS.items()}
    wanted = [word.strip().lower() for name in names for word in name.split(",")]
    for name in set(wanted) - {*EVERY_PERSONA, "all"}:
        hint = did_you_mean(name, EVERY_PERSONA) or f"They are {', '.join(EVERY_PERSONA)}."
        raise BadInput(f"There is no persona `{one_line(name, 40)}`.", hint)
    wanted = wanted or [by_pattern[pattern] if pattern else "all"]
    return [each for each in EVERY_PERSONA if each in wanted or "all" in wanted]


async def think(
    context: Context,
    *,
    problem: str | None,
    run: str | None,
    persona: Sequence[str],
    approach: str | None,
    tried: Sequence[str],
    pattern: str | None,
    **settings: Value,
) -> Result:
    personas = chosen_personas(persona, pattern)
    values: dict[str, object] = {"approach": approach, "tried": tried, "pattern": pattern}
    values["problem"] = problem and checked_text(problem, "The problem", MAX_GOAL_CHARACTERS)
    run_id = await find_run(context, run or "latest") if run or not problem else None
    values["history"] = run_id and await history_of(context.store, run_id)
    advice: dict[str, Advice] = {}
    async with consulting(context, new_id("unstuck"), given_flags(settings), "reflect") as journal:
        model = metered_model(context, journal, "reflect")
        values["findings"] = await investigate(context, journal, values)

        # Each is asked separately, so that none is swayed by another's answer.
        async def consult(persona: str) -> None:
            prompt = render_prompt(__file__, "unstuck", persona=persona, **values)
            advice[persona] = await model.ask(prompt, Advice)
            await journal.record(Advised(persona=persona, advice=advice[persona]))

        await for_each(personas, consult, context.settings.jobs)
    first = advice[personas[0]]
    data = {
        "persona": personas[0] if len(personas) == 1 else "all",
        "persona_count": len(personas),
        "approach_summary": first.approach,
        "questions_count": sum(len(each.questions) for each in advice.values()),
        "advice": [{"persona": name} | advice[name].to_json() for name in personas],
        "session_id": run_id,
        "usage": journal.state.usage.to_json(),
    }
    return Result(data, "\n\n".join(_describe(name, advice[name]) for name in personas))


def _describe(persona: str, advice: Advice) -> str:
    parts = {
        "Why it is stuck": advice.diagnosis,
        "Instead": advice.approach,
        "First": advice.first_step,
    }
    lines = [f"  {label}: {one_line(text)}" for label, text in parts.items()]
    return "\n".join(
        [persona.capitalize(), *lines, *(f"  Ask: {one_line(q)}" for q in advice.questions)]
    )
