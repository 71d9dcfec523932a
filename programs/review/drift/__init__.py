"""`ooo drift`."""

from collections.abc import Mapping, Sequence

from ....kernel.context import Context, Result
from ....kernel.errors import EXIT_NOT_PASSED, EXIT_OK, BadInput
from ....kernel.evaluation.material import PART_CHARACTERS
from ....kernel.evaluation.trees import Trees
from ....kernel.files import given_path
from ....kernel.prompts import render_prompt
from ....kernel.runtimes.model import Answer, Model, Share, Text
from ....kernel.seed.model import Seed
from ....kernel.seed.outline import outline
from ....kernel.settings import Value
from ....kernel.store.ids import new_id
from ....kernel.text import one_line
from ....kernel.tree.records import RUNS
from ....kernel.tree.run import Run
from ....kernel.workspace.project import locate_project
from ...interview.conversation import is_quoted_from, text_or_file
from ...run.delivery.finding import find_run
from ...run.delivery.storage import work_of
from ...run.request import read_seed
from ...sessions.consultation import Concluded, consulting
from ...sessions.flags import given_flags
from ...sessions.spending import metered_model
from ..reading import read_changes, read_uncommitted

WEIGHTS = {"goal": 0.5, "constraint": 0.3, "ontology": 0.2}
PER_KNOWN_VIOLATION = 0.1


class Straying(Answer):
    evidence: list[str]
    reason: Text
    drift: Share


class Drift(Answer):
    goal: Straying
    constraint: Straying
    ontology: Straying
    suggestions: list[str]


class DriftMeasured(Concluded):
    goal: float
    constraint: float
    ontology: float


def drifts(answer: Drift, seed: Seed, known_violations: int) -> dict[str, float]:
    """A Seed without constraints, or without terms, has no drift from them."""
    judged = answer.constraint.drift if seed.constraints else 0.0
    return {
        "goal": answer.goal.drift,
        "constraint": max(judged, min(1.0, round(PER_KNOWN_VIOLATION * known_violations, 4))),
        "ontology": answer.ontology.drift if seed.ontology_schema.fields else 0.0,
    }


def combined(parts: Mapping[str, float]) -> float:
    return round(sum(WEIGHTS[name] * drift for name, drift in parts.items()), 4)


async def measure(
    context: Context,
    *,
    seed: str | None,
    run: str | None,
    output: str | None,
    violation: Sequence[str],
    concept: Sequence[str],
    project_dir: str | None,
    **settings: Value,
) -> Result:
    if seed is None or run:
        state = await RUNS.load(context.store, await find_run(context, run or "latest"))
        loaded = read_seed(context, seed) if seed else state.seed
    else:
        state, loaded = None, read_seed(context, seed)
    async with consulting(context, new_id("drift"), given_flags(settings), "judge") as journal:
        model = metered_model(context, journal, "judge")
        work = await _work(context, loaded, state, model, output, project_dir)
        if not work.strip():
            raise BadInput("There is no work to measure.")
        told = {"violations": violation, "concepts": concept}
        answer = await model.ask(
            render_prompt(__file__, "drift", seed=loaded, work=work, **told), Drift
        )
        parts = drifts(answer, loaded, len(violation))
        await journal.record(DriftMeasured(**parts))
    result = _result(answer, parts, work, context.settings.drift_threshold)
    data = result.data | {
        "session_id": state and state.id,
        "seed_id": loaded.metadata.seed_id,
        "usage": journal.state.usage.to_json(),
    }
    return Result(data, result.text, result.exit_code)


async def _work(
    context: Context,
    seed: Seed,
    run: Run | None,
    model: Model,
    output: str | None,
    project_dir: str | None,
) -> str:
    purpose = f"How far the work strays from this goal, its constraints and terms:\n{outline(seed)}"
    if output is not None:
        return text_or_file(context.cwd, output, "The output", PART_CHARACTERS).text
    if run:
        trees = Trees(work_of(context.home, run), run.project)
        return await read_changes(trees, run.base, run.head, purpose, model)
    folder = given_path(context.cwd, project_dir or "")
    return await read_uncommitted(
        await locate_project(folder, context.home), context.home, purpose, model
    )


def _result(answer: Drift, parts: Mapping[str, float], work: str, threshold: float) -> Result:
    total = combined(parts)
    is_acceptable = total <= threshold
    standing = "✓ Drift {} is within" if is_acceptable else "✗ Drift {} is above"
    lines = [f"{standing.format(total)} the threshold of {threshold:g}."]
    evidence: dict[str, object] = {}
    for name, drift in parts.items():
        found: Straying = getattr(answer, name)
        quotes = [each for each in found.evidence if is_quoted_from(each, work)]
        evidence[name] = {"reason": found.reason, "quotes": quotes}
        lines.append(f"  {name} {drift:g} (weight {WEIGHTS[name]}): {one_line(found.reason)}")
        lines += [f"    | {one_line(each, 200)}" for each in quotes]
    lines += [f"  Suggested: {one_line(each)}" for each in answer.suggestions]
    data: dict[str, object] = {f"{name}_drift": drift for name, drift in parts.items()}
    data |= {
        "combined_drift": total,
        "is_acceptable": is_acceptable,
        "threshold": threshold,
        "evidence": evidence,
        "suggestions": answer.suggestions,
    }
    return Result(data, "\n".join(lines), EXIT_OK if is_acceptable else EXIT_NOT_PASSED)
