"""What a program is given, and what it gives back. The firewall implements `Context`."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from .errors import EXIT_OK
from .home import Home
from .settings import Settings
from .store import EventStore

if TYPE_CHECKING:
    from .extensions import Extensions
    from .process.confinement import Sandbox

Tone = Literal["waiting", "active", "good", "doubtful", "bad"]

# A line of a result that opens with one of these is coloured to match, where colour is wanted.
MARKS: dict[Tone, str] = {"waiting": "·", "active": "▸", "good": "✓", "doubtful": "?", "bad": "✗"}


@dataclass(frozen=True)
class Result:
    data: Any = None
    """JSON data, for `--json` and for a calling program."""
    text: str = ""
    """The same for a person to read."""
    exit_code: int = EXIT_OK
    form: Literal["text", "patch", "log"] = "text"
    """A patch or a log may be long, so a terminal pages it and an MCP reply cuts it."""
    piped: str | None = None
    """What a pipe gets in place of `text`, byte for byte. It must be redacted and inert."""
    updates: "AsyncIterator[Result] | None" = None
    """For a terminal that follows: each has the text that is new, and all of the data so far."""


@dataclass(frozen=True)
class Progress:
    """The present state of one piece of work. It replaces the last report with the same id."""

    id: str
    title: str
    state: str
    tone: Tone
    activity: str = ""
    spend: str = ""
    parent: str | None = None
    """The id of the piece that this is a part of."""
    phase: str = ""
    """What is being done for it just now. A live view shows this in place of the state."""


class User(Protocol):
    """The person at the other end, reached through whichever door the call came in by."""

    @property
    def present(self) -> bool:
        """Whether a question can be answered. Ask nothing when it cannot."""
        ...

    def tell(self, text: str) -> None: ...

    def show(self, heading: str, progress: Progress) -> None: ...

    async def confirm(self, question: str) -> bool:
        """Yes or no. Anything but a plain yes is no."""
        ...

    async def choose(self, question: str, choices: Sequence[str]) -> str | None:
        """One of `choices`, of which the first is recommended. None if the user backs out."""
        ...

    async def ask(self, prompt: str) -> str | None:
        """Whatever the user types. None if they back out."""
        ...

    async def edit(self, path: Path) -> None: ...


class Context(Protocol):
    @property
    def cwd(self) -> Path:
        """The caller's folder. Relative paths in arguments start here."""
        ...

    @property
    def home(self) -> Home: ...

    @property
    def settings(self) -> Settings: ...

    @property
    def store(self) -> EventStore: ...

    @property
    def user(self) -> User: ...

    async def call(self, namespace: str, command: str, /, **arguments: Any) -> Result:
        """Call another first-party command, through the firewall. `no_wait` makes it a job."""
        ...

    async def work_sandbox(self) -> "Sandbox | None":
        """For agents, setup and checks, once a trial has shown that it holds. None if lifted."""
        ...

    def extensions(self, folder: Path) -> "Extensions":
        """The plugins that take part in work on the project in this folder."""
        ...

    async def announce_rewind(self, rewind: Mapping[str, Any]) -> None:
        """Run the plugins' `on_rewind` hooks. None of them can undo or fail the rewind."""
        ...

    async def link(self, **ids: str) -> None:
        """Name what this call works on, such as `session_id`, for those who follow it as a job."""
        ...
