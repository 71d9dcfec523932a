"""`ooo seed amend`."""

from pathlib import Path

from ....kernel.context import Context, Result
from ....kernel.errors import Refused
from ....kernel.files import given_path
from ....kernel.prompts import render_prompt
from ....kernel.seed.differences import describe_differences, differences
from ....kernel.seed.files import save_seed
from ....kernel.seed.model import Seed
from ....kernel.settings import Value
from ....kernel.store.ids import new_id
from ....kernel.workspace.project import find_project
from ...run.request import read_seed
from ...sessions.consultation import CONSULTATIONS, Concluded, consulting
from ...sessions.flags import given_flags
from ...sessions.spending import metered_model
from ...survey import survey_project
from ..conversation import MAX_ANSWER_CHARACTERS, checked_text
from ..drafting.findings import grade
from ..drafting.revision import propose
from .delivery import deliver, describe_delivery, findings_if_forced, free_path, listed_findings


class SeedAmended(Concluded):
    parent_seed_id: str | None
    seed_path: Path


async def amend(
    context: Context,
    *,
    file: str,
    change: str,
    output: str | None,
    project_dir: str | None,
    **settings: Value,
) -> Result:
    copy = free_path(context, output)
    change = checked_text(change, "The change", MAX_ANSWER_CHARACTERS)
    seed = read_seed(context, file)
    await _tell_of_amendments(context, seed)
    project = await find_project(given_path(context.cwd, project_dir or ""), context.home)
    survey = await survey_project(project, context.home, f"{seed.goal}\n{change}")
    prompt = render_prompt(__file__, "amend", seed=seed, change=change)
    id, parent = new_id("amend"), seed.metadata.seed_id
    async with consulting(context, id, given_flags(settings), "interview") as journal:
        child, findings = await propose(
            metered_model(context, journal, "interview"), prompt, seed, survey
        )
        if child is None or grade(findings) == "C":
            raise Refused(f"The amended Seed could not run:\n{listed_findings(findings)}")
        if not (changed := differences(seed, child)):
            raise Refused("The model found nothing to change.", "Say the change more exactly.")
        path = save_seed(child, context.home)
        await journal.record(SeedAmended(parent_seed_id=parent, seed_path=path))
    path, findings = deliver(path, copy), [*findings_if_forced(child), *findings]
    data = {
        "seed_id": child.metadata.seed_id,
        "seed_path": str(path),
        "seed": child.to_json(),
        "parent_seed_id": parent,
        "differences": [each.to_json() | {"change": each.change} for each in changed],
        "grade": grade(findings),
        "findings": [finding.problem for finding in findings],
        "usage": journal.state.usage.to_json(),
    }
    return Result(data, f"{describe_differences(changed)}\n\n{describe_delivery(path, findings)}")


async def _tell_of_amendments(context: Context, seed: Seed) -> None:
    """Whoever names the first file again most likely believes that it holds the earlier change."""
    family, latest = {seed.metadata.seed_id}, None
    for amendment in await _amendments(context):
        if amendment.parent_seed_id in family:
            latest = amendment.seed_path
            family.add(latest.stem)  # A stored Seed's file is named after its id.
    if latest:
        context.user.tell(
            "Warning: this Seed has been amended since, and the new one will lack those changes. "
            f"To build on the latest amendment, amend {latest} instead."
        )


async def _amendments(context: Context) -> list[SeedAmended]:
    """The oldest first."""
    ids = [id for id in await CONSULTATIONS.ids(context.store) if id.startswith("amend_")]
    sessions = [await CONSULTATIONS.load(context.store, id) for id in reversed(ids)]
    conclusions = (each for session in sessions for each in session.conclusions)
    return [SeedAmended.model_validate(each.to_json()) for each in conclusions]
