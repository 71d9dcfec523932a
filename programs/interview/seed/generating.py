"""`ooo seed ID`."""

from pathlib import Path

from ....kernel.context import Context, Result
from ....kernel.errors import EXIT_NOT_PASSED, Refused
from ....kernel.redaction import Verbatim, redact_prompt
from ....kernel.seed.files import load_seed
from ....kernel.settings import Value
from ....kernel.text import one_line
from ....kernel.workspace.project import find_project
from ...sessions.flags import given_flags
from ...sessions.stopping import Stopped, until_stopped
from ...survey import survey_project
from ..drafting.findings import grade
from ..report import InterviewReport
from .authoring import Author
from .delivery import deliver, describe_delivery, findings_if_forced, free_path, listed_findings
from .report import report_drafting
from .state import (
    DRAFTINGS,
    Brief,
    BriefChanged,
    DraftingJournal,
    DraftingStarted,
    SeedSaved,
    Settled,
)


async def generate(
    context: Context,
    *,
    session_id: str,
    force: bool,
    output: str | None,
    max_repair_rounds: int,
    **settings: Value,
) -> Result:
    flags, copy = given_flags(settings), free_path(context, output)
    shown = await context.call("interview", "show", session_id=session_id)
    brief = brief_of(InterviewReport.model_validate(shown.data), force)
    id = brief.session_id
    if not await DRAFTINGS.exists(context.store, id):
        await DRAFTINGS.create(context.store, id, DraftingStarted(id=id, flags=flags, brief=brief))
    async with DRAFTINGS.resume(context.store, id, flags) as journal:
        if journal.state.brief != brief:
            await journal.record(BriefChanged(brief=brief))
        work = _write(context, journal, max_repair_rounds, copy)
        result = await until_stopped(context.user, work, f"ooo seed {id}" + " --force" * force)
    if isinstance(result, Stopped):
        return result.as_result(report_drafting(journal.state))
    return result


def brief_of(interview: InterviewReport, force: bool) -> Brief:
    """An open question takes its recommended answer as an assumption, unless it is risky."""
    id, gaps = interview.session_id, interview.gaps
    if not (interview.seed_ready or force):
        questions = [f"  - {one_line(gap.question)}" for gap in gaps]
        heading = f"{id} has not passed the gate: its ambiguity is {interview.ambiguity_score}."
        if any(gap.risk != "none" for gap in gaps):
            heading = f"{id} has a risky question open."
        hint = f"Go on with `ooo interview --resume {id}`, perhaps with --assume. Or pass --force."
        raise Refused("\n".join([heading, *questions]), hint)
    settled = [
        Settled(question=each.question, answer=each.answer, source=each.source)
        for each in interview.ledger
    ]
    assumed = [
        Settled(question=gap.question, answer=gap.recommended, source="assumption")
        for gap in gaps
        if gap.risk == "none"
    ]
    return Brief(
        session_id=id,
        goal=interview.goal,
        brief=interview.brief,
        project_dir=Path(interview.project_dir) if interview.project_dir else None,
        is_brownfield=interview.is_brownfield,
        ambiguity_score=interview.ambiguity_score,
        ledger=(*settled, *assumed),
        unresolved=None if interview.seed_ready else tuple(gap.question for gap in gaps),
    )


async def _write(
    context: Context, journal: DraftingJournal, max_repairs: int, copy: Path | None
) -> Result:
    drafting = journal.state
    if drafting.seed_path and not drafting.seed_path.exists():
        await journal.record(SeedSaved(seed_path=None))
    if journal.state.seed_path is None or drafting.findings:
        brief = drafting.brief
        project = await find_project(brief.project_dir, context.home) if brief.project_dir else None
        # If the goal is in another language than the code, what was settled has the code's names.
        words = "\n".join([brief.goal, brief.brief, *(each.answer for each in brief.ledger)])
        survey = await survey_project(project, context.home, words)
        await Author(context, journal, survey).write_seed(max_repairs)
    drafting = journal.state
    report = report_drafting(drafting)
    if drafting.seed_path is None:
        problems = listed_findings(drafting.findings)
        text = f"✗ No Seed was written. Its draft has grade C:\n{problems}"
        return Result(report.to_json(), text, EXIT_NOT_PASSED)
    # Read from the file, because the user may have edited it, and the file is what runs.
    content = drafting.seed_path.read_text(encoding="utf-8")
    seed = load_seed(drafting.seed_path).seed
    path = deliver(drafting.seed_path, copy)
    findings = [*findings_if_forced(seed), *drafting.findings]
    report = report.but(
        status="completed",
        seed_id=seed.metadata.seed_id,
        seed_path=str(path),
        grade=grade(findings),
        findings=tuple(finding.problem for finding in findings),
    )
    # A host may hand this text back to be run, so its example passwords have to stay.
    text = Verbatim(redact_prompt(f"{content}\n{describe_delivery(path, findings)}"))
    return Result(report.to_json() | {"seed": seed.to_json()}, text)
