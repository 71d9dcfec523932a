"""The second stage, a model's judgement of one criterion, and when it calls for the third."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import Field

from ..errors import BadInput
from ..prompts import render_prompt
from ..runtimes.budget import Meter
from ..runtimes.factory import with_model
from ..runtimes.faults import PromptTooLong
from ..runtimes.model import Answer, Model, NoUsableAnswer, create_model, find_model
from ..seed.model import Seed
from ..settings import Settings
from ..text import one_line
from . import consensus
from .consensus import Opinion
from .material import Material
from .verdicts import Findings, Judgement

MANUAL_REQUEST = "manual_request"


class Ruling(Opinion):
    drift: float = Field(ge=0, le=1)
    uncertainty: float = Field(ge=0, le=1)
    reward_hacking_risk: float = Field(ge=0, le=1)


class PartNotes(Answer):
    notes: str


@dataclass(frozen=True)
class Judges:
    seed: Seed
    settings: Settings
    meter: Meter
    model: Model
    voters: Mapping[str, Model]
    always_consensus: bool
    claim: str = ""
    """A text about the work that the caller has handed in."""

    async def judge(self, findings: Findings, material: Material, lateral: bool) -> Judgement:
        """Raises NoUsableAnswer. `lateral`: the work came of a lateral persona's advice."""
        while True:
            try:
                return await self._judge(findings, material, lateral)
            except PromptTooLong:
                if (smaller := material.in_smaller_parts()) is None:
                    raise
                material = smaller

    async def _judge(self, findings: Findings, material: Material, lateral: bool) -> Judgement:
        criteria, settings = [findings.subject.id], self.settings
        model = self.meter.metered(self.model, criteria)
        case = await self._case(findings, material, model)
        threshold = settings.satisfaction_threshold
        prompt = render_prompt(__file__, "judge", case=case, threshold=threshold)
        ruling = await model.ask(prompt, Ruling)
        judgement = first_judgement(ruling, findings.commit, material, settings)
        trigger = consensus_trigger(ruling, self.seed, settings, self.always_consensus, lateral)
        if trigger is None:
            return judgement
        voters = {name: self.meter.metered(each, criteria) for name, each in self.voters.items()}
        try:
            if voters:
                return await consensus.by_models(
                    judgement.but(trigger=trigger), case, voters, settings
                )
            return await consensus.by_roles(judgement.but(trigger=trigger), case, model, settings)
        except NoUsableAnswer:
            if judgement.approved:
                raise
            # Only a consensus that was reached can overturn a rejection.
            return judgement

    async def _case(self, findings: Findings, material: Material, model: Model) -> str:
        def case(introduction: str, work: str) -> str:
            values = {"seed": self.seed, "findings": findings, "claim": self.claim}
            return render_prompt(__file__, "case", introduction=introduction, work=work, **values)

        whole = "The diff from the project as it was to the project as it is now"
        if not material.has_changes:
            whole = "Nothing was changed. The project as it stands"
        if len(material.parts) == 1:
            return case(f"{whole}:", material.parts[0])
        notes: list[str] = []
        for number, part in enumerate(material.parts, start=1):
            name = f"part {number} of {len(material.parts)}"
            prompt = render_prompt(__file__, "part", case=case(f"{whole}, {name}:", part))
            notes.append(f"Notes on {name}:\n{(await model.ask(prompt, PartNotes)).notes}")
        return case("It is too large to show at once. A reader has noted:", "\n\n".join(notes))


def create_judges(
    seed: Seed, settings: Settings, meter: Meter, *, always_consensus: bool, claim: str = ""
) -> Judges | None:
    found = find_judges(settings, required=always_consensus)
    return Judges(seed, settings, meter, *found, always_consensus, claim) if found else None


def find_judges(settings: Settings, *, required: bool) -> tuple[Model, dict[str, Model]] | None:
    """The judge, and the voters by name. None where judges are off or no model is at hand."""
    if not settings.stage2_enabled:
        if required:
            raise BadInput("--consensus needs the judges, and they are turned off.")
        return None
    model = create_model(settings, "judge") if required else find_model(settings, "judge")
    if model is None:
        return None
    names = filter(None, (name.strip() for name in (settings.consensus_models or "").split(",")))
    return model, {name: create_model(with_model(settings, name)) for name in names}


def first_judgement(
    ruling: Ruling, commit: str, material: Material, settings: Settings
) -> Judgement:
    objection = ""
    if _is_vetoed(ruling, settings):
        objection = f"the risk that the work games its check is {ruling.reward_hacking_risk:g}. "
    elif ruling.approved and ruling.score < settings.satisfaction_threshold:
        objection = f"its score of {ruling.score:g} is below {settings.satisfaction_threshold}. "
    parts = f" (Judged in {len(material.parts)} parts.)" if len(material.parts) > 1 else ""
    return Judgement(
        approved=ruling.approved and not objection,
        reason=objection + one_line(ruling.reason, 1500) + parts,
        commit=commit,
        files=material.files,
        score=ruling.score,
        drift=ruling.drift,
        is_vetoed=_is_vetoed(ruling, settings),
    )


def consensus_trigger(
    ruling: Ruling, seed: Seed, settings: Settings, requested: bool, lateral: bool
) -> str | None:
    """No consensus can lift a veto, and none is sought on a plain rejection unless asked for."""
    if _is_vetoed(ruling, settings):
        return None
    if requested:
        return MANUAL_REQUEST
    if not settings.stage3_enabled or not ruling.approved:
        return None
    triggers = {
        "seed_modification": seed.metadata.parent_seed_id is not None,
        "seed_drift_alert": ruling.drift > settings.drift_threshold,
        "stage2_uncertainty": ruling.uncertainty > settings.uncertainty_threshold,
        "lateral_thinking_adoption": lateral,
    }
    return next((name for name, applies in triggers.items() if applies), None)


def _is_vetoed(ruling: Ruling, settings: Settings) -> bool:
    return ruling.reward_hacking_risk >= settings.reward_hacking_threshold
