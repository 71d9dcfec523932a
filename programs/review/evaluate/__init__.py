"""`ooo evaluate`: the three stages, on a project as it stands."""

import asyncio
from collections.abc import Sequence
from typing import Any

from ....kernel.context import Context, Result
from ....kernel.errors import EXIT_NOT_PASSED, EXIT_OK
from ....kernel.runtimes.budget import OverBudget
from ....kernel.runtimes.patience import time_budget
from ....kernel.seed.model import Seed
from ....kernel.settings import Value
from ....kernel.tree.report import VerdictReport, report_verdict
from ...interview.conversation import checked_text
from ...run.report.evidence import Evidence
from ...run.report.writing import format_for, write_report
from ...run.summary import tally, verdict_lines
from .assessment import Assessment, assess
from .request import what_to_evaluate, without_may_change

MAX_ARTIFACT_CHARACTERS = 150_000


async def project(
    context: Context,
    *,
    seed: str | None,
    run: str | None,
    criterion: Sequence[str],
    project_dir: str | None,
    base: str | None,
    ignore_may_change: bool,
    format: str | None,
    output: str | None,
    artifact: str | None,
    artifact_type: str | None,
    no_qa: bool,
    consensus: bool,
    dry_run: bool,
    yes: bool,
    **flags: Value,
) -> Result:
    claim = _claim(artifact, artifact_type)
    settings = context.settings.with_flags(**flags, stage2_enabled=False if no_qa else None)
    request, base = await what_to_evaluate(
        context, settings, seed, run, criterion, project_dir, base
    )
    if ignore_may_change and request.seed.changeable:
        request = request._replace(seed=without_may_change(request.seed))
        context.user.tell("The Seed's `may_change` is ignored.")
    if dry_run:
        return await request.dry_run(context, settings)
    if not yes:
        await request.confirm_if_foreign(context.user)
    try:
        async with asyncio.timeout(settings.timeout):
            with time_budget(settings.timeout):
                assessment = await assess(context, settings, request, base, consensus, claim)
    except TimeoutError:
        message = f"The time limit of {settings.timeout} s is reached."
        raise OverBudget(message, "Evaluate again with a higher --timeout.") from None
    result = _result(assessment, run)
    if not (format or output):
        return result
    evidence = _evidence(assessment, request.seed)
    written = write_report(context, evidence, format_for(format, output), output, assessment.usage)
    text = f"{result.text}\nReport: {written.text}" if "path" in written.data else written.text
    return Result(result.data | written.data, text, result.exit_code)


def _evidence(assessment: Assessment, seed: Seed) -> Evidence:
    reports = [report_verdict(subject, verdict) for subject, verdict in assessment.verdicts]
    return Evidence(
        id=assessment.id,
        goal=seed.goal,
        outcome="approved" if assessment.approved else "not approved",
        criteria=[each for each in reports if not each.id.startswith("@")],
        guards=[each for each in reports if each.id.startswith("@")],
        constraints=seed.constraints,
    )


def _claim(artifact: str | None, kind: str | None) -> str:
    if not (artifact and artifact.strip()):
        return ""
    text = checked_text(artifact, "The artifact", MAX_ARTIFACT_CHARACTERS)
    return f"Its kind: {kind}\n{text}" if kind else text


def _result(assessment: Assessment, run: str | None) -> Result:
    reports = [report_verdict(subject, verdict) for subject, verdict in assessment.verdicts]
    criteria = [each for each in reports if not each.id.startswith("@")]
    mechanical = [each for each in reports if each.id.startswith("@")]
    data = {
        "evaluation_id": assessment.id,
        "status": "completed" if assessment.approved else "failed",
        "approved": assessment.approved,
        "criteria": [each.to_json() for each in criteria],
        "mechanical": [each.to_json() for each in mechanical],
        "usage": assessment.usage.to_json(),
        "environment": assessment.environment.to_json(),
        "session_id": run,
        "final_approved": assessment.approved,
        **_stages(assessment),
        **_checklist(criteria),
    }
    outcome = "Approved" if assessment.approved else "Not approved"
    summary = f"{outcome}: {tally(criteria, mechanical)}. {assessment.usage.describe()}."
    text = "\n".join([*verdict_lines(reports), "", *assessment.environment.describe(), summary])
    return Result(data, text, EXIT_OK if assessment.approved else EXIT_NOT_PASSED)


def _stages(assessment: Assessment) -> dict[str, Any]:
    """None for a stage that was not reached."""
    checks = [each for _, each in assessment.verdicts if each.check]
    judged = [each.judgement for _, each in assessment.verdicts if each.judgement]
    voted = [each for each in judged if each.consensus]
    have_held = [each.check == "held" or each.status == "preexisting" for each in checks]
    return {
        "highest_stage": 3 if voted else 2 if judged else 1,
        "stage1_passed": all(have_held) if checks else None,
        "stage2_ac_compliance": all(each.approved for each in judged) if judged else None,
        "stage2_score": min((each.score for each in judged), default=None),
        "stage3_approved": all(each.approved for each in voted) if voted else None,
    }


def _checklist(criteria: Sequence[VerdictReport]) -> dict[str, Any]:
    unmet = [each for each in criteria if each.status != "passed"]
    passed = len(criteria) - len(unmet)
    return {
        "multi_ac": len(criteria) > 1,
        "ac_count": len(criteria),
        "passed_count": passed,
        "pass_rate": round(passed / len(criteria), 4),
        "checklist": [
            {"ac_text": each.description, "passed": each.status == "passed"} for each in criteria
        ],
        "run_feedback": [f"{each.description}: {each.evidence}" for each in unmet],
    }
