"""What a run needs of plugins. The firewall provides it, and each call passes through `invoke`.

rfcs/roles.md has the request and the reply of each role.
"""

from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

Role = Literal["check", "runtime", "model", "veto", "listener"]
PINS_FILE = Path(".ouroboros", "plugins.lock")
"""In a project: the plugins that it is worked on with."""
Sink = Callable[[bytes], object]


class Extension(NamedTuple):
    """A plugin's command, as a run calls it."""

    plugin: str
    namespace: str
    command: str
    role: Role | None
    """None for an ordinary command that a Seed or a project names as a check."""
    argv: tuple[str, ...] = ()
    events: tuple[str, ...] = ()
    """Those that a listener hears."""
    is_required: bool = False
    """By the machine's policy, so that no flag may leave it out."""
    is_sandboxed: bool = True
    may_read_project: bool = False
    """By a scope of its own. A role shows it the work, and not the project's history."""
    secrets: tuple[str, ...] = ()
    """The values of the variables that it was granted."""
    is_denied: Callable[[str], bool] = lambda _: False
    """Whether the user keeps it from reading this path of the project."""

    @property
    def line(self) -> str:
        return f"ooo {self.namespace} {self.command}"


class Placement(NamedTuple):
    """Where a call takes place, and for how long."""

    workspace: Path | None = None
    """With none, it sees no project."""
    readable: tuple[Path, ...] = ()
    may_write: bool = False
    timeout: int | None = None
    """In place of the one in its manifest."""


class Ended(NamedTuple):
    exit_code: int
    ending: str
    """`exited`, `timed_out` or `cannot_start`."""
    notes: tuple[str, ...] = ()
    """What the user would have been told, such as what the sandbox denied."""
    lacks_grant: bool = False


class Extensions(Protocol):
    """The plugins that are in force for one project."""

    def in_role(self, role: Role, *, only_required: bool = False) -> list[Extension]:
        """Those that were granted it. Raises if one of them, or a required one, is not whole."""
        ...

    def warnings(self) -> list[str]:
        """Of checks and vetoes that a user might take to be in force, and that are not."""
        ...

    def offering(self, role: Role) -> dict[str, Extension]:
        """By plugin, granted or not."""
        ...

    def require_usable(self, extension: Extension) -> None:
        """Raises what a call would be refused with."""
        ...

    def named(self, words: Sequence[str]) -> Extension | None:
        """The command that `ooo WORDS` would call. None for one of our own."""
        ...

    async def call(
        self, extension: Extension, placement: Placement, stdin: bytes, stdout: Sink, stderr: Sink
    ) -> Ended:
        """Raises an OuroborosError if the firewall refuses it."""
        ...

    def listening(
        self, run_id: str, after: int, sequence: Callable[[], int]
    ) -> AbstractAsyncContextManager[None]:
        """Listeners hear of the events from `after` to `sequence()` at the end. Never raises."""
        ...


# A model is chosen deep within many programs, from the settings alone.
at_hand: ContextVar[Callable[[], Extensions] | None] = ContextVar("extensions", default=None)


@contextmanager
def offering(find: Callable[[], Extensions]) -> Generator[None]:
    """Within the block, these plugins can be chosen as the runtime or the model."""
    token = at_hand.set(find)
    try:
        yield
    finally:
        at_hand.reset(token)
