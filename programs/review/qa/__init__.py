"""`ooo qa`."""

from typing import Any

from ....kernel.context import Context, Result
from ....kernel.errors import EXIT_NOT_PASSED, EXIT_OK, BadInput
from ....kernel.evaluation.material import PART_CHARACTERS
from ....kernel.evaluation.trees import Trees
from ....kernel.prompts import render_prompt
from ....kernel.runtimes.model import Answer, Model, Share, Text
from ....kernel.store.ids import new_id
from ....kernel.text import one_line
from ....kernel.tree.records import RUNS
from ...interview.conversation import MAX_ANSWER_CHARACTERS, Given, checked_text, text_or_file
from ...run.delivery.finding import find_run
from ...run.delivery.storage import work_of
from ...run.request import read_seed
from ...sessions import checked_id, consulting, metered_model
from ..reading import read_changes

WORTH_REVISING = 0.4
_LOOP_ACTIONS = {"pass": "done", "revise": "continue", "fail": "escalate"}
_MARKS = {"pass": "✓", "revise": "?", "fail": "✗"}


class Dimension(Answer):
    name: Text
    score: Share


class Quality(Answer):
    reasoning: Text
    differences: list[str]
    suggestions: list[str]
    dimensions: list[Dimension]
    meets_the_bar: bool
    score: Share


def verdict_of(quality: Quality, threshold: float) -> str:
    if quality.meets_the_bar and quality.score >= threshold:
        return "pass"
    return "revise" if quality.score >= WORTH_REVISING else "fail"


async def artifact(
    context: Context, *, run: str | None, pass_threshold: float, **options: Any
) -> Result:
    state = await RUNS.load(context.store, await find_run(context, run)) if run else None
    seed = read_seed(context, options["seed"]) if options["seed"] else state and state.seed
    if not (options["quality_bar"] or seed):
        raise BadInput("There is no quality bar.", 'Say what it must be: --quality-bar "..."')
    bar = checked_text(
        options["quality_bar"] or "It achieves the goal.", "A quality bar", MAX_ANSWER_CHARACTERS
    )
    given = Given("", f"the work of {state.id}") if state else _given(context, options)
    reference = (
        options["reference"]
        and text_or_file(context.cwd, options["reference"], "The reference", PART_CHARACTERS).text
    )
    id = checked_id(options["qa_session_id"] or new_id("qa"), "A QA session's id")
    async with consulting(context, id, options, "qa") as journal:
        model, earlier, text = (
            metered_model(context, journal, "qa"),
            journal.state.conclusions,
            given.text,
        )
        if state:
            trees, purpose = (
                Trees(work_of(context.home, state), state.project),
                f"{state.seed.goal}\n{bar}",
            )
            text = await read_changes(trees, state.base, state.head, purpose, model)
        values = {
            "seed": seed,
            "reference": reference,
            "earlier": earlier[-1:],
            "is_diff": bool(state),
        }
        found = await _judge(model, text, bar, pass_threshold, options["artifact_type"], values)
        await journal.record("consultation.concluded", **found)
    data = found | {
        "qa_session_id": id,
        "iteration": len(earlier) + 1,
        "source": given.source,
        "usage": journal.state.usage.to_json(),
    }
    lines = _lines(found, given.source) + [
        f"  Suggested: {one_line(each)}" for each in found["suggestions"]
    ]
    return Result(data, "\n".join(lines), EXIT_OK if found["passed"] else EXIT_NOT_PASSED)


async def checklist(
    context: Context, *, seed: str | None, pass_threshold: float, **options: Any
) -> Result:
    if seed is None:
        raise BadInput("A checklist is a Seed's criteria.", "Name the Seed with --seed FILE.")
    loaded, given = read_seed(context, seed), _given(context, options)
    values: dict[str, Any] = {"seed": loaded, "reference": None, "earlier": (), "is_diff": False}
    items: list[dict[str, Any]] = []
    async with consulting(context, new_id("qa"), options, "qa") as journal:
        model = metered_model(context, journal, "qa")
        for each in loaded.acceptance_criteria:
            kind = options["artifact_type"]
            found = await _judge(model, given.text, each.description, pass_threshold, kind, values)
            items.append({"id": each.id, "description": each.description} | found)
            await journal.record("consultation.concluded", **items[-1])
    passed = sum(item["passed"] for item in items)
    data = {
        "final_approved": passed == len(items),
        "seed_goal": loaded.goal,
        "ac_count": len(items),
        "passed_count": passed,
        "pass_rate": round(passed / len(items), 4),
        "checklist": items,
        "run_feedback": [
            each for item in items if not item["passed"] for each in item["differences"]
        ],
        "usage": journal.state.usage.to_json(),
    }
    lines = [line for item in items for line in _lines(item, f"{item['id']} {item['description']}")]
    lines += [
        "",
        f"{passed} of {len(items)} met, going by {given.source}. No check was run.",
    ]
    return Result(data, "\n".join(lines), EXIT_OK if passed == len(items) else EXIT_NOT_PASSED)


def _given(context: Context, options: dict[str, Any]) -> Given:
    if (given := options["artifact"]) is None:
        raise BadInput("There is no artifact.", "Give a file, or the text itself.")
    return text_or_file(context.cwd, given, "The artifact", PART_CHARACTERS)


async def _judge(
    model: Model, text: str, bar: str, threshold: float, kind: str, values: dict[str, Any]
) -> dict[str, Any]:
    if not 0 < threshold <= 1:
        raise BadInput("--pass-threshold is above 0, and at most 1.")
    prompt = render_prompt(
        __file__, "qa", text=text, bar=bar, threshold=threshold, kind=kind, **values
    )
    quality = await model.ask(prompt, Quality)
    verdict = verdict_of(quality, threshold)
    return quality.to_json() | {
        "dimensions": {each.name: each.score for each in quality.dimensions},
        "verdict": verdict,
        "passed": verdict == "pass",
        "loop_action": _LOOP_ACTIONS[verdict],
        "pass_threshold": threshold,
    }


def _lines(found: dict[str, Any], subject: str) -> list[str]:
    verdict = found["verdict"]
    return [
        f"{_MARKS[verdict]} {verdict}, with {found['score']:g}: {one_line(subject)}",
        f"  {one_line(found['reasoning'])}",
        *(f"  - {one_line(each)}" for each in found["differences"]),
    ]
