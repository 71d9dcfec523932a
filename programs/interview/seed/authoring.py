"""From an interview to a Seed: drafted, graded and repaired."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypeVar

from ....kernel.context import Context
from ....kernel.prompts import render_prompt
from ....kernel.seed.files import save_seed
from ....kernel.seed.model import Seed
from ....kernel.seed.outline import outline
from ....kernel.store.ids import new_id
from ....kernel.text import counted
from ...sessions.spending import metered_model
from ...survey import BRIEF, MEDIUM, Survey
from ...survey.asking import Informed, ask_about
from ..drafting.findings import SeedFinding, grade, inspect, validated
from .state import Brief, Draft, DraftingJournal, SeedDrafted, SeedReviewed, SeedSaved

A = TypeVar("A", bound=Informed)


class Review(Informed):
    faults: list[str]


def seed_document(brief: Brief, draft: Draft) -> dict[str, Any]:
    """The goal stays the user's own words. The model writes only what serves it."""
    assumed = (entry.answer for entry in brief.ledger if entry.source == "assumption")
    forced = {"degraded": True, "unresolved_slots": brief.unresolved}
    return {
        "goal": brief.goal,
        "constraints": [*draft.constraints, *(f"Assumption: {text}" for text in assumed)],
        "acceptance_criteria": [criterion.to_json() for criterion in draft.criteria],
        "protected": draft.protected,
        "may_change": draft.may_change,
        "ontology_schema": {"fields": [term.to_json() for term in draft.terms]},
        "brownfield_context": {"project_type": "brownfield"} if brief.is_brownfield else None,
        "metadata": {
            "seed_id": new_id("seed"),
            "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
            "ambiguity_score": brief.ambiguity_score,
            "interview_id": brief.session_id,
            "decision_provenance": Counter(entry.source for entry in brief.ledger),
            **({} if brief.unresolved is None else forced),
        },
    }


async def inspect_draft(
    brief: Brief, draft: Draft, files: Collection[str]
) -> tuple[SeedFinding, ...]:
    seed, findings = validated(seed_document(brief, draft))
    if seed:
        findings += await inspect(seed, seed.acceptance_criteria, files)
    if seed and not seed.constraints:
        problem = "No constraint says what is out of scope, or what must not change."
        findings.append(SeedFinding(problem=problem, blocks=False))
    return tuple(findings)


@dataclass
class Author:
    context: Context
    journal: DraftingJournal
    survey: Survey

    async def write_seed(self, max_repairs: int) -> None:
        """Repairs end at grade A, at the limit, or when one mends nothing."""
        if self.journal.state.draft is None:
            await self._draft()
        await self._review_once()
        for _ in range(max_repairs):
            if not (before := self.journal.state.findings):
                break
            await self._draft()
            if self.journal.state.findings == before:
                break
            await self._review_once()
        drafting = self.journal.state
        if grade(drafting.findings) != "C" and drafting.seed_path is None:
            path = save_seed(self._seed(), self.context.home)
            await self.journal.record(SeedSaved(seed_path=path))

    async def _draft(self) -> None:
        drafting = self.journal.state
        earlier, size = drafting.draft, BRIEF if drafting.draft else MEDIUM
        draft = await self._ask("draft", Draft, size, earlier=earlier, findings=drafting.findings)
        # A draft that comes back unchanged keeps its findings, including the reviewer's.
        findings = drafting.findings
        if draft != drafting.draft:
            findings = await inspect_draft(drafting.brief, draft, self.survey.files)
        await self.journal.record(SeedDrafted(draft=draft, findings=findings))
        self._tell_grade("Seed repaired" if drafting.draft else "Seed drafted")

    async def _review_once(self) -> None:
        """Asks the model for faults that no rule can find. Only once: it would always find more."""
        if self.journal.state.findings or self.journal.state.reviewed:
            return
        review = await self._ask("review", Review, BRIEF, seed=outline(self._seed()))
        findings = tuple(SeedFinding(problem=fault, blocks=False) for fault in review.faults)
        await self.journal.record(SeedReviewed(findings=findings))
        self._tell_grade("Seed reviewed")

    def _seed(self) -> Seed:
        drafting = self.journal.state
        assert drafting.draft
        seed, _ = validated(seed_document(drafting.brief, drafting.draft))
        assert seed
        return seed

    def _tell_grade(self, step: str) -> None:
        findings = self.journal.state.findings
        found = f", {counted(len(findings), 'finding')}" if findings else ""
        is_forced = self.journal.state.brief.unresolved is not None
        result = "forced" if is_forced else f"grade {grade(findings)}"
        self.context.user.tell(f"{step}: {result}{found}")

    async def _ask(self, prompt_name: str, shape: type[A], size: int, **values: object) -> A:
        question = render_prompt(__file__, prompt_name, brief=self.journal.state.brief, **values)
        model = metered_model(self.context, self.journal, "interview")
        return await ask_about(self.survey, model, question, shape, size)
