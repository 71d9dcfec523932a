"""What every runtime offers. Nothing that an agent reports here decides a verdict."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from ..process.confinement import Confinement
from ..redaction import redact_prompt
from .faults import Fault
from .usage import UNMETERED_CALL, Usage

# Reading alone; also editing files; also running commands; all that with the agent's guards off.
Access = Literal["read", "edit", "full", "unrestricted"]


@dataclass(frozen=True)
class AgentSession:
    """A conversation that the agent keeps, and can continue in the same folder."""

    id: str
    usage: Usage
    """Of all its turns so far. Some agents report this sum, and not the last turn's part."""


@dataclass
class Turn:
    """How one call went."""

    text: str = ""
    usage: Usage = UNMETERED_CALL
    fault: Fault | None = None
    session_id: str | None = None
    refused_files: tuple[str, ...] = ()
    """Those that the CLI's own guards would not let it write."""
    used_tools: bool = False
    """Set by the adapters whose CLI reports no tokens for a turn that failed."""

    @property
    def was_served(self) -> bool:
        """Whether the model answered at least once."""
        return self.used_tools or self.usage.tokens > 0


@dataclass
class Pulse:
    """Signs of life, kept up to date while the agent runs."""

    pid: int | None = None
    output_bytes: int = 0
    denial: str = ""
    """The first line of a confined agent's output that tells of a denied access."""


@dataclass(frozen=True)
class Task:
    prompt: str
    folder: Path
    timeout: int
    access: Access = "full"
    model: str | None = None
    resume: AgentSession | None = None
    mcp_servers: Mapping[str, list[str]] = field(default_factory=dict[str, list[str]])
    """The command line of each stdio server, by name."""
    criteria: tuple[str, ...] = ()
    """The ids of those that it is for."""
    variables: Mapping[str, str] = field(default_factory=dict[str, str])
    confinement: Confinement = field(default_factory=Confinement)
    home: Path | None = None
    """Its own HOME, while it is confined."""
    redirect: Callable[[str], str] = lambda word: word
    """Makes a word of its command line that names the user's folder name the copy."""
    log: Path = Path(os.devnull)
    on_activity: Callable[[str], None] = lambda _: None
    pulse: Pulse = field(default_factory=Pulse)

    def __post_init__(self) -> None:
        # Here, so that no caller and no adapter can hand an agent a secret.
        object.__setattr__(self, "prompt", redact_prompt(self.prompt))

    @property
    def is_confined(self) -> bool:
        """By our sandbox, which then takes the place of the agent's own."""
        sandbox = self.confinement.sandbox
        return sandbox is not None and sandbox.confines_agents and self.access != "unrestricted"

    @property
    def spent_before(self) -> Usage:
        return self.resume.usage if self.resume else Usage()


class AgentRuntime(Protocol):
    name: str
    can_read_only: bool
    """Whether it can be asked to study the project and change nothing."""

    async def work(self, task: Task) -> Turn:
        """Let the agent change the files in `task.folder`."""
        ...


class Backend(Protocol):
    name: str

    async def answer(self, prompt: str, schema: Mapping[str, Any]) -> Turn:
        """Ask, with no tools, for JSON in the shape of `schema`. The caller validates it."""
        ...
