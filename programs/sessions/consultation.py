"""A consultation is the session of a command that asks the model and is done, such as `qa`."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import get_args

from pydantic import ConfigDict

from ...kernel.context import Context
from ...kernel.runtimes.model import ModelRole, create_model
from ...kernel.store.aggregates import Event, Journal
from .flags import Flags
from .state import FlagsChanged, ModelAsked, Session, SessionAggregate, SessionStarted, fold_common


class ConsultationStarted(SessionStarted):
    TYPE = "consultation.started"


class ConsultationResumed(FlagsChanged):
    TYPE = "consultation.resumed"


class Concluded(Event):
    """Each command records a subclass with fields of its own. When read, those are extras."""

    TYPE = "consultation.concluded"

    model_config = ConfigDict(extra="allow")


ConsultationEvent = ConsultationStarted | ConsultationResumed | ModelAsked | Concluded


class Consultation(Session):
    conclusions: tuple[Concluded, ...] = ()


def fold(consultation: Consultation | None, event: ConsultationEvent) -> Consultation:
    if isinstance(event, ConsultationStarted):
        return Consultation(**dict(event))
    assert consultation
    match event:
        case ConsultationResumed() | ModelAsked():
            return fold_common(consultation, event)
        case Concluded():
            # Through JSON, so that the state is the same after recording as after reading.
            conclusion = Concluded.from_json(event.to_json())
            return consultation.but(conclusions=(*consultation.conclusions, conclusion))


CONSULTATIONS = SessionAggregate[Consultation, ConsultationEvent](
    "consultation",
    Consultation,
    get_args(ConsultationEvent),
    fold,
    flags_changed=ConsultationResumed,
)
ConsultationJournal = Journal[Consultation, ConsultationEvent]


@asynccontextmanager
async def consulting(
    context: Context, id: str, flags: Flags, role: ModelRole
) -> AsyncGenerator[ConsultationJournal]:
    # Raises if there is no model, before anything is recorded.
    create_model(context.settings.with_flags(**flags), role)
    if not await CONSULTATIONS.exists(context.store, id):
        await CONSULTATIONS.create(context.store, id, ConsultationStarted(id=id, flags=flags))
    async with CONSULTATIONS.resume(context.store, id, flags) as journal:
        yield journal
