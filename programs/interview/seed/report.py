"""The writing of a Seed, as its callers receive it."""

from typing import Literal

from ....kernel.frozen import Frozen
from ....kernel.runtimes.usage import Usage
from ..drafting.findings import Grade, grade
from .state import Drafting


class SeedReport(Frozen):
    status: Literal["completed", "paused", "failed"]
    interview_id: str
    ambiguity_score: float | None
    seed_id: str | None = None
    seed_path: str | None = None
    grade: Grade | None
    findings: tuple[str, ...]
    how_to_try: str | None
    usage: Usage


def report_drafting(drafting: Drafting) -> SeedReport:
    """Its status is `failed` until the caller adds the Seed that it delivered."""
    return SeedReport(
        status="failed",
        interview_id=drafting.id,
        ambiguity_score=drafting.brief.ambiguity_score,
        grade=drafting.draft and grade(drafting.findings),
        findings=tuple(finding.problem for finding in drafting.findings),
        how_to_try=drafting.draft and drafting.draft.how_to_try,
        usage=drafting.usage,
    )
