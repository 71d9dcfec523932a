"""`ooo seed ID`."""

from pathlib import Path
from typing import Any

from ....kernel.context import Context, Result
from ....kernel.errors import EXIT_NOT_PASSED, Refused
from ....kernel.redaction import Verbatim, redact_prompt
from ....kernel.seed.files import load_seed
from ....kernel.store.journal import Journal
from ....kernel.text import one_line
from ....kernel.workspace.project import find_project
from ...sessions import begin_session, given_flags, has_session, holding_session, until_stopped
from ...survey import survey_project
from ..drafting.findings import grade
from .authoring import Author
from .delivery import deliver, free_path, listed_findings
from .state import Brief, Drafting, Settled


async def generate(
    context: Context,
    *,
    session_id: str,
    force: bool,
    output: str | None,
    max_repair_rounds: int,
    **options: Any,
) -> Result:
    flags, copy = given_flags(options), free_path(context, output)
    interview = (await context.call("interview", "show", session_id=session_id)).data
    brief = _brief(interview, force)
    id = brief.session_id
    if not await has_session(context.store, Drafting, id):
        await begin_session(context.store, Drafting, id, flags, brief=brief)
    async with holding_session(context, Drafting, id, flags) as journal:
        if journal.state.brief != brief:
            await journal.record("drafting.briefed", brief=brief)
        work = _write(context, journal, max_repair_rounds, copy)
        resume = f"ooo seed {id}" + " --force" * force
        return await until_stopped(context, work, lambda: _report(journal.state), resume)


def _brief(interview: dict[str, Any], force: bool) -> Brief:
    """A question that is still open takes its recommended answer, labelled, unless it is risky."""
    id, gaps = interview["session_id"], interview["gaps"]
    if not (interview["seed_ready"] or force):
        questions = [f"  - {one_line(gap['question'])}" for gap in gaps]
        heading = f"{id} has not passed the gate: its ambiguity is {interview['ambiguity_score']}."
        if any(gap["risk"] != "none" for gap in gaps):
            heading = f"{id} has a risky question open."
        hint = f"Go on with `ooo interview --resume {id}`, perhaps with --assume. Or pass --force."
        raise Refused("\n".join([heading, *questions]), hint)
    brief = Brief.model_validate(interview)
    assumed = [
        Settled(question=gap["question"], answer=gap["recommended"], source="assumption")
        for gap in gaps
        if gap["risk"] == "none"
    ]
    unresolved = None if interview["seed_ready"] else tuple(gap["question"] for gap in gaps)
    return brief.but(ledger=(*brief.ledger, *assumed), unresolved=unresolved)


async def _write(
    context: Context, journal: Journal[Drafting], max_repairs: int, copy: Path | None
) -> Result:
    drafting = journal.state
    if drafting.seed_path and not drafting.seed_path.exists():
        await journal.record("drafting.saved", seed_path=None)
    if journal.state.seed_path is None or drafting.findings:
        brief = drafting.brief
        project = await find_project(brief.project_dir, context.home) if brief.project_dir else None
        survey = await survey_project(project, context.home, f"{brief.goal}\n{brief.brief}")
        await Author(context, journal, survey).write_seed(max_repairs)
    drafting = journal.state
    if drafting.seed_path is None:
        problems = listed_findings(drafting.findings)
        text = f"✗ No Seed was written. Its draft has grade C:\n{problems}"
        return Result(_report(drafting) | {"status": "failed"}, text, EXIT_NOT_PASSED)
    # From the file, for that is what will run.
    content = drafting.seed_path.read_text(encoding="utf-8")
    seed = load_seed(drafting.seed_path).seed
    data, text = deliver(seed, drafting.seed_path, copy, drafting.findings)
    # A host may hand this text back to be run, so its example passwords have to stay.
    shown = Verbatim(redact_prompt(f"{content}\n{text}"))
    return Result(_report(drafting) | data | {"status": "completed"}, shown)


def _report(drafting: Drafting) -> dict[str, Any]:
    return {
        "interview_id": drafting.id,
        "ambiguity_score": drafting.brief.ambiguity_score,
        "seed_id": None,
        "seed_path": None,
        "grade": drafting.draft and grade(drafting.findings),
        "findings": [finding.problem for finding in drafting.findings],
        "how_to_try": drafting.draft and drafting.draft.how_to_try,
        "usage": drafting.usage.to_json(),
    }
