"""What the programs that talk to a model share: a state folded from events, an owner, a budget."""

import asyncio
import hashlib
import math
import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from ..kernel.config import checked_flag
from ..kernel.context import Context, Result
from ..kernel.errors import EXIT_PAUSED, BadInput, NotConfirmed, OuroborosError
from ..kernel.frozen import Frozen, StoredFlags
from ..kernel.redaction import redact_text
from ..kernel.runtimes.budget import Meter, reached_limit
from ..kernel.runtimes.model import Model, ModelRole, create_model
from ..kernel.runtimes.usage import Usage
from ..kernel.settings import SETTINGS, Settings, Value
from ..kernel.store import EventStore, Stream
from ..kernel.store.ids import resolve_id
from ..kernel.store.journal import Journal, Payload, UnknownEvent
from ..kernel.workspace.history import ids_in_project

Flags = Mapping[str, Value]
# Text flags that take only certain values.
_CHECKED_FLAGS = (
    *("runtime", "llm_backend", "permission_mode"),
    *("model_tier", "commit_policy", "worktree_policy"),
)


class Session(Frozen):
    """A subclass's fields and event payloads are a stored format."""

    KIND: ClassVar[str]
    """The aggregate's type. Its first event is `KIND.started`."""
    NOUN: ClassVar[str]
    HINT: ClassVar[str]
    """How to find one."""

    id: str
    created_at: str
    flags: StoredFlags
    """Settings that were given as flags. They hold until a later call gives others."""
    usage: Usage = Usage()
    """Of its own calls to the model."""

    def changes(self, event: str, payload: Payload) -> Payload | None:
        """The fields that an event changes, or None for an unknown event. `KIND.` is left off."""
        return None

    def settings(self, context: Context) -> Settings:
        return context.settings.with_flags(**self.flags)


S = TypeVar("S", bound=Session)


async def session_ids(store: EventStore, shape: type[Session]) -> list[str]:
    """Newest first."""
    return await store.ids(f"{shape.KIND}.started")


async def find_session(context: Context, shape: type[Session], given: str) -> str:
    """`latest` is this project's."""
    ids = await session_ids(context.store, shape)
    if given != "latest" or not ids:
        return resolve_id(given, ids, shape.NOUN, shape.HINT)
    if latest := await anext(ids_in_project(context.store, shape.KIND, context.cwd), None):
        return latest
    hint = f"Change into the project's folder, or give an id. The newest elsewhere is {ids[0]}."
    raise BadInput(f"There is no {shape.NOUN} yet in {context.cwd}.", hint)


async def has_session(store: EventStore, shape: type[Session], id: str) -> bool:
    return await store.last(Stream(shape.KIND, id)) is not None


async def begin_session(
    store: EventStore, shape: type[Session], id: str, flags: Flags, **fields: Any
) -> None:
    journal = await _open(store, shape, id)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    await journal.record(f"{shape.KIND}.started", id=id, created_at=now, flags=flags, **fields)


async def load_session(store: EventStore, shape: type[S], id: str) -> S:
    return (await _open(store, shape, id)).state


@asynccontextmanager
async def holding_session(
    context: Context, shape: type[S], id: str, flags: Flags
) -> AsyncGenerator[Journal[S]]:
    """Be its one writer, under the flags of this call."""
    async with context.store.leases.hold(_lock_name(shape, id), label=id):
        journal = await _open(context.store, shape, id)
        journal.require_originals()
        if not flags.items() <= journal.state.flags.items():
            await journal.record(f"{shape.KIND}.resumed", flags=flags)
        yield journal


async def is_held(store: EventStore, shape: type[Session], id: str) -> bool:
    return await store.leases.is_held(_lock_name(shape, id))


def checked_id(given: str, what: str) -> str:
    """An id that the caller chose. It is printed in commands for the user to paste."""
    if not re.fullmatch(r"\w[\w.:-]{0,99}", given) or given == "latest":
        raise BadInput(f"{what} is 1 to 100 letters, digits, `_`, `.`, `:` and `-`, not `latest`.")
    return given


def given_flags(options: Mapping[str, Any]) -> dict[str, Value]:
    """Those of a command's options that are settings, and were given."""
    flags = {name: value for name, value in options.items() if name in SETTINGS}
    if not math.isfinite(flags.get("max_cost") or 0):
        raise BadInput("--max-cost takes a number of dollars.")
    for name in _CHECKED_FLAGS:
        if value := flags.get(name):
            flags[name] = checked_flag(name, value)
    if path := flags.get("mcp_config"):
        # It is kept with the session, which may be resumed from another folder.
        flags["mcp_config"] = str(Path(path).expanduser().absolute())
    return {name: value for name, value in flags.items() if value is not None}


def handed_on(context: Context, session: Session, spent: Usage) -> dict[str, Value]:
    """The flags for a command that it calls, which gets what `spent` leaves of the budget."""
    settings = session.settings(context)
    limits = {
        "max_calls": (settings.max_calls, spent.calls),
        "max_tokens": (settings.max_tokens, spent.tokens),
        "max_cost": (settings.max_cost, spent.known_cost_usd),
    }
    shared = ("runtime", "llm_backend", *limits)
    left = {name: max(0, round(limit - used, 6)) for name, (limit, used) in limits.items() if used}
    return {name: value for name, value in session.flags.items() if name in shared} | left


def agent_flags(session: Session) -> dict[str, Value]:
    """Further flags for a command that it calls, if that command starts agents."""
    shared = ("retries", "permission_mode", "mcp_config", "commit_policy")
    return {name: value for name, value in session.flags.items() if name in shared}


def whole_budget(settings: Settings, spent: Usage) -> list[str]:
    """A line for when a command that it called has stopped at its own, smaller, share."""
    reached = reached_limit(settings, spent, 0)
    return [f"That was the rest of a budget of {reached[0]} ({reached[1]})."] if reached else []


def meter_of(
    context: Context, journal: Journal[S], spent: Callable[[], Usage] | None = None
) -> Meter:
    """It records calls in the journal. `spent` is all that counts against the budget."""

    async def record(_criteria: Sequence[str], usage: Usage) -> None:
        await journal.record("model.called", usage=usage)

    return Meter(journal.state.settings(context), spent or (lambda: journal.state.usage), record)


def metered_model(
    context: Context, journal: Journal[S], role: ModelRole, spent: Callable[[], Usage] | None = None
) -> Model:
    meter = meter_of(context, journal, spent)
    return meter.metered(create_model(meter.settings, role))


class Consultation(Session):
    """A command that asks the model and is done. Its record is what it spent, and concluded."""

    KIND = "consultation"

    conclusions: tuple[dict[str, Any], ...] = ()

    def changes(self, event: str, payload: Payload) -> Payload | None:
        return {"conclusions": (*self.conclusions, payload)} if event == "concluded" else None


@asynccontextmanager
async def consulting(
    context: Context, id: str, options: Mapping[str, Any], role: ModelRole
) -> AsyncGenerator[Journal[Consultation]]:
    flags = given_flags(options)
    create_model(context.settings.with_flags(**flags), role)
    if not await has_session(context.store, Consultation, id):
        await begin_session(context.store, Consultation, id, flags)
    async with holding_session(context, Consultation, id, flags) as journal:
        yield journal


async def until_stopped(
    context: Context, work: Awaitable[Result], report: Callable[[], dict[str, Any]], resume: str
) -> Result:
    """An error or Ctrl-C becomes a result, which has what was spent and the way to go on."""
    try:
        return await work
    except asyncio.CancelledError:
        reason, exit_code = "It was interrupted.", EXIT_PAUSED
    except NotConfirmed:
        raise  # A door that can still reach the user may ask, and call again.
    except OuroborosError as error:
        reason, exit_code = f"{redact_text(error.message)}\n{error.hint}".strip(), error.exit_code
    context.user.tell(reason)
    status = "paused" if exit_code == EXIT_PAUSED else "failed"
    data = report() | {"status": status, "reason": reason, "resume_command": resume}
    return Result(data, f"{status.capitalize()}. To go on: {resume}", exit_code)


def _lock_name(shape: type[Session], id: str) -> str:
    """A caller may have chosen the id, so it is no fit name for a file."""
    return f"{shape.KIND}_{hashlib.sha256(id.encode()).hexdigest()[:16]}"


async def _open(store: EventStore, shape: type[S], id: str) -> Journal[S]:
    def fold(session: S | None, event_type: str, payload: Payload) -> S:
        if session is None:
            return shape.model_validate(payload)
        event = event_type.removeprefix(f"{shape.KIND}.")
        if event_type == "model.called":
            return session.but(usage=session.usage + Usage.model_validate(payload["usage"]))
        if event == "resumed":
            return session.but(flags=session.flags | payload["flags"])
        if (changes := session.changes(event, payload)) is None:
            raise UnknownEvent(id, event_type)
        return shape.model_validate({**dict(session), **changes})

    journal = Journal(store, Stream(shape.KIND, id), fold)
    await journal.load(shape)
    return journal
