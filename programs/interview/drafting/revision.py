"""A child of a Seed. The model names only what changes, so all else stays exactly as it was."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import Any, cast

from ....kernel.prompts import render_prompt
from ....kernel.runtimes.model import Model
from ....kernel.seed.model import Seed
from ....kernel.store.ids import new_id
from ...survey import Survey
from ...survey.asking import Informed, ask_about
from .findings import SeedFinding, inspect, validated
from .shapes import DraftCriterion, Term

MAX_REPAIRS = 2

# In a Seed's metadata: the ids of removed criteria, which no later one may take.
_RETIRED = "retired_criteria"


class Revision(Informed):
    """`revision.prompt.md` explains the keys."""

    goal: str | None
    constraints_added: list[str]
    constraints_removed: list[int]
    criteria_changed: list[DraftCriterion]
    criteria_added: list[DraftCriterion]
    criteria_removed: list[str]
    terms: list[Term] | None


async def propose(
    model: Model, prompt: str, seed: Seed, survey: Survey
) -> tuple[Seed | None, list[SeedFinding]]:
    """Ask for a revision, and for its repair for as long as that mends something."""
    child, findings, repair = None, list[SeedFinding](), ""
    for _ in range(1 + MAX_REPAIRS):
        revision = await ask_about(survey, model, prompt + repair, Revision)
        before, (child, findings) = findings, await revise(seed, revision, survey.files)
        if not findings or findings == before:
            break
        repair = "\n" + render_prompt(__file__, "repair", earlier=revision, findings=findings)
    return child, findings


async def revise(
    seed: Seed, revision: Revision, files: Collection[str]
) -> tuple[Seed | None, list[SeedFinding]]:
    """The child, unless it is no Seed at all, and what is wrong with what the model wrote."""
    if problems := _misnamed(seed, revision):
        return None, [SeedFinding(problem=problem, blocks=True) for problem in problems]
    document = seed.model_dump(mode="json", exclude_defaults=True)
    numbered = enumerate(seed.constraints, start=1)
    kept = [text for number, text in numbered if number not in revision.constraints_removed]
    document["goal"] = revision.goal or seed.goal
    document["constraints"] = [*dict.fromkeys([*kept, *revision.constraints_added])]
    document["acceptance_criteria"] = _criteria(seed, revision)
    document["metadata"] = _metadata(seed, revision)
    if revision.terms is not None:
        ontology = seed.ontology_schema.to_json()
        before = {field["name"]: field for field in ontology["fields"]}
        fields = [before.get(term.name, {}) | term.to_json() for term in revision.terms]
        document["ontology_schema"] = ontology | {"fields": fields}
    child, findings = validated(document)
    if child is None:
        return None, findings
    # What the loader said of the parent was shown when that was read.
    _, known = validated(seed.model_dump(mode="json", exclude_defaults=True))
    checks = {(each.description, each.check) for each in seed.acceptance_criteria}
    written = [e for e in child.acceptance_criteria if (e.description, e.check) not in checks]
    prose = {each.id for each in seed.acceptance_criteria if each.check is None}
    written = [each for each in written if each.check or each.id not in prose]
    findings = [each for each in findings if each not in known]
    return child, findings + await inspect(child, written, files)


def _misnamed(seed: Seed, revision: Revision) -> list[str]:
    ids = {criterion.id for criterion in seed.acceptance_criteria}
    named = [*revision.criteria_removed, *(each.id for each in revision.criteria_changed)]
    added = [each.id for each in revision.criteria_added]
    numbers = range(1, len(seed.constraints) + 1)
    return [
        *(f"There is no criterion `{id}`." for id in named if id not in ids),
        *(f"The id `{id}` is taken." for id in added if id in ids or added.count(id) > 1),
        *(f"There is no constraint {n}." for n in revision.constraints_removed if n not in numbers),
    ]


def _criteria(seed: Seed, revision: Revision) -> list[dict[str, Any]]:
    changed = {each.id: each.to_json() for each in revision.criteria_changed}
    criteria: list[dict[str, Any]] = []
    for criterion in seed.acceptance_criteria:
        values = criterion.model_dump(mode="json", exclude_defaults=True)
        if criterion.id in changed:
            values |= changed[criterion.id] | {"semantic_ac_key": None}
            if values["verify_command"]:
                values["verify_exemption_reason"] = None
        if criterion.id not in revision.criteria_removed:
            criteria.append(values)
    taken = [*(criterion.id for criterion in seed.acceptance_criteria), *_retired(seed)]
    added = enumerate(revision.criteria_added, start=_highest_number(taken) + 1)
    new_ids = {each.id: str(number) for number, each in added}
    criteria += [each.to_json() | {"id": new_ids[each.id]} for each in revision.criteria_added]
    for values in criteria:
        needed = (id for id in values.get("depends_on", ()) if id not in revision.criteria_removed)
        values["depends_on"] = [new_ids.get(id, id) for id in needed]
    return criteria


def _highest_number(ids: Iterable[str]) -> int:
    return max((int(id) for id in ids if id.isdecimal()), default=0)


def _retired(seed: Seed) -> list[str]:
    found = (seed.metadata.model_extra or {}).get(_RETIRED)
    return [*map(str, cast(list[object], found))] if isinstance(found, list) else []


def _metadata(seed: Seed, revision: Revision) -> dict[str, Any]:
    """`origin` is kept: a plugin's commands do not become the user's by being amended."""
    retired = [*_retired(seed), *revision.criteria_removed]
    return seed.metadata.model_dump(mode="json", exclude_defaults=True) | {
        "seed_id": new_id("seed"),
        "parent_seed_id": seed.metadata.seed_id,
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        **({_RETIRED: retired} if retired else {}),
    }
