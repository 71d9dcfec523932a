"""`ooo qa`."""

from collections.abc import Sequence
from dataclasses import dataclass

from ....kernel.context import Context, Result
from ....kernel.errors import EXIT_NOT_PASSED, EXIT_OK, BadInput
from ....kernel.evaluation.material import PART_CHARACTERS
from ....kernel.evaluation.trees import Trees
from ....kernel.prompts import render_prompt
from ....kernel.runtimes.model import Model
from ....kernel.seed.model import Seed
from ....kernel.settings import Value
from ....kernel.store.ids import new_id
from ....kernel.text import one_line
from ....kernel.tree.records import RUNS
from ...interview.conversation import MAX_ANSWER_CHARACTERS, Given, checked_text, text_or_file
from ...run.delivery.finding import find_run
from ...run.delivery.storage import work_of
from ...run.request import read_seed
from ...sessions.consultation import consulting
from ...sessions.flags import given_flags
from ...sessions.spending import metered_model
from ...sessions.state import checked_id
from ..reading import read_changes
from .grading import CriterionGraded, Graded, QaVerdict, Quality, graded

_MARKS: dict[QaVerdict, str] = {"pass": "✓", "revise": "?", "fail": "✗"}


@dataclass(frozen=True)
class _Material:
    """All that the prompt shows, apart from the quality bar."""

    text: str
    kind: str
    seed: Seed | None
    reference: str | None = None
    earlier: Sequence[Graded] = ()
    is_diff: bool = False


async def artifact(
    context: Context,
    *,
    artifact: str | None,
    quality_bar: str | None,
    run: str | None,
    artifact_type: str,
    reference: str | None,
    seed: str | None,
    pass_threshold: float,
    qa_session_id: str | None,
    **settings: Value,
) -> Result:
    state = await RUNS.load(context.store, await find_run(context, run)) if run else None
    loaded = read_seed(context, seed) if seed else state and state.seed
    if not (quality_bar or loaded):
        raise BadInput("There is no quality bar.", 'Say what it must be: --quality-bar "..."')
    bar = quality_bar or "It achieves the goal."
    bar = checked_text(bar, "A quality bar", MAX_ANSWER_CHARACTERS)
    text, source = Given("", f"the work of {state.id}") if state else _given(context, artifact)
    if reference:
        reference = text_or_file(context.cwd, reference, "The reference", PART_CHARACTERS).text
    id = checked_id(qa_session_id or new_id("qa"), "A QA session's id")
    async with consulting(context, id, given_flags(settings), "qa") as journal:
        model, conclusions = metered_model(context, journal, "qa"), journal.state.conclusions
        if state:
            trees = Trees(work_of(context.home, state), state.project)
            purpose = f"{state.seed.goal}\n{bar}"
            text = await read_changes(trees, state.base, state.head, purpose, model)
        earlier = [Graded.from_json(each.to_json()) for each in conclusions[-1:]]
        material = _Material(text, artifact_type, loaded, reference, earlier, is_diff=bool(state))
        found = await _grade(model, material, bar, pass_threshold)
        await journal.record(found)
    data = found.to_json() | {
        "qa_session_id": id,
        "iteration": len(conclusions) + 1,
        "source": source,
        "usage": journal.state.usage.to_json(),
    }
    suggestions = [f"  Suggested: {one_line(each)}" for each in found.suggestions]
    lines = _lines(found, source) + suggestions
    return Result(data, "\n".join(lines), EXIT_OK if found.passed else EXIT_NOT_PASSED)


async def checklist(
    context: Context,
    *,
    artifact: str | None,
    seed: str | None,
    artifact_type: str,
    pass_threshold: float,
    **settings: Value,
) -> Result:
    if seed is None:
        raise BadInput("A checklist is a Seed's criteria.", "Name the Seed with --seed FILE.")
    loaded, given = read_seed(context, seed), _given(context, artifact)
    material = _Material(given.text, artifact_type, loaded)
    items: list[CriterionGraded] = []
    async with consulting(context, new_id("qa"), given_flags(settings), "qa") as journal:
        model = metered_model(context, journal, "qa")
        for each in loaded.acceptance_criteria:
            found = await _grade(model, material, each.description, pass_threshold)
            items.append(CriterionGraded(**dict(found), id=each.id, description=each.description))
            await journal.record(items[-1])
    passed = sum(item.passed for item in items)
    data = {
        "final_approved": passed == len(items),
        "seed_goal": loaded.goal,
        "ac_count": len(items),
        "passed_count": passed,
        "pass_rate": round(passed / len(items), 4),
        "checklist": [item.to_json() for item in items],
        "run_feedback": [each for item in items if not item.passed for each in item.differences],
        "usage": journal.state.usage.to_json(),
    }
    lines = [line for item in items for line in _lines(item, f"{item.id} {item.description}")]
    lines += ["", f"{passed} of {len(items)} met, going by {given.source}. No check was run."]
    return Result(data, "\n".join(lines), EXIT_OK if passed == len(items) else EXIT_NOT_PASSED)


def _given(context: Context, artifact: str | None) -> Given:
    if artifact is None:
        raise BadInput("There is no artifact.", "Give a file, or the text itself.")
    return text_or_file(context.cwd, artifact, "The artifact", PART_CHARACTERS)


async def _grade(model: Model, material: _Material, bar: str, threshold: float) -> Graded:
    if not 0 < threshold <= 1:
        raise BadInput("--pass-threshold is above 0, and at most 1.")
    prompt = render_prompt(__file__, "qa", bar=bar, threshold=threshold, **vars(material))
    return graded(await model.ask(prompt, Quality), threshold)


def _lines(found: Graded, subject: str) -> list[str]:
    return [
        f"{_MARKS[found.verdict]} {found.verdict}, with {found.score:g}: {one_line(subject)}",
        f"  {one_line(found.reasoning)}",
        *(f"  - {one_line(each)}" for each in found.differences),
    ]
