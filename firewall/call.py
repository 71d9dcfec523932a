"""The types of `invoke`: a call, who makes it, and what it is made to."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from ..kernel.context import Context, Result, User
from ..kernel.extensions import Placement
from ..kernel.home import Home
from ..kernel.settings import Settings
from ..kernel.store import EventStore
from ..plugins.audit_trail import AuditEvent, Trail
from ..plugins.manifest import Command, Manifest
from . import audit

if TYPE_CHECKING:
    from ..kernel.jobs.keys import JobKey


@dataclass(frozen=True)
class Call:
    """What is asked for."""

    namespace: str
    """For a plugin, its name will do as well."""
    command: str
    arguments: Mapping[str, object] = field(default_factory=dict[str, object])
    """For a first-party program: values by the keywords that its manifest declares."""
    argv: Sequence[str] = ()
    """For a plugin: the words after its command, which it parses itself."""
    job_key: "JobKey | None" = None
    """Make the call in a job, or get the job that has this key already."""
    confirmed: bool = False
    """The user has agreed to this very call. Unlike `--yes`, it covers nothing more."""
    placement: Placement | None = None
    """For a plugin that a run calls. The caller's folder is then the user's project."""


class Streams(NamedTuple):
    """Where a plugin's input comes from, and where its output goes."""

    stdin: bytes | None
    """None hands over our own."""
    stdout: Callable[[bytes], object]
    stderr: Callable[[bytes], object]


@dataclass(frozen=True)
class Caller:
    """Who is calling, and from where."""

    cwd: Path
    home: Home
    settings: Settings
    store: EventStore
    user: User
    assume_yes: bool = False
    """The user has confirmed beforehand, with `ooo --yes`."""
    streams: Streams | None = None
    """Without them, a plugin gets no input, and what it prints becomes part of its result."""
    on_link: Callable[[dict[str, str]], Awaitable[None]] | None = None

    async def audit(self, events: Sequence[AuditEvent]) -> None:
        await audit.append(self.store, events)


class FirewallContext(Context, Protocol):
    async def invoke(self, call: Call) -> Result:
        """For one plugin's call of another. What that prints becomes its result."""
        ...


class CallRecord(NamedTuple):
    """A call in the form that may be stored and shown."""

    trail: Trail
    redacted_argv: Sequence[str]
    secrets: Sequence[str]
    """The values to hide in any other text about this call."""


class Execution(Protocol):
    """The run of a command, or the start of its job. `invoke` audits between these steps."""

    @property
    def trail(self) -> Trail:
        """The call's trail, with the scopes that are in force."""
        ...

    @property
    def granted(self) -> Sequence[str]: ...

    async def before(self) -> None:
        """Raises Refused to keep the command from running."""
        ...

    async def run(self) -> tuple[Result, Mapping[str, object]]:
        """The result, and facts about it for the audit log."""
        ...

    async def after(self, result: Result) -> None: ...


class Target(Protocol):
    """A first-party program or a plugin, as `invoke` sees either."""

    @property
    def namespace(self) -> str: ...

    @property
    def manifest(self) -> Manifest | None:
        """None for a plugin whose files have changed."""
        ...

    @property
    def secrets(self) -> Sequence[str]:
        """The values of the variables that it was granted."""
        ...

    def trail(self, command_field: Mapping[str, object]) -> Trail: ...

    def check(self) -> Manifest:
        """Raises Refused if none of its commands may run."""
        ...

    def check_command(self, command: Command) -> None:
        """Raises Refused if this command may not run with what is granted, or from this folder."""
        ...

    def check_unchanged(self) -> None:
        """Raises Refused if the user has withdrawn anything since `check`."""
        ...

    def prepared(
        self, command: Command, call: Call, record: CallRecord, context: FirewallContext
    ) -> AbstractAsyncContextManager[Execution]:
        """`call` has been validated. Leaving the block clears up after the command."""
        ...
