"""What the kernel needs of a sandbox for agents, setup and checks. The firewall provides one."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol, Unpack

from ..files import remove_tree
from .ports import Ports
from .running import Finished, RunOptions, run

# They sign with keys that are hidden. Before Landlock ABI 9 their sockets cannot be closed.
_KEY_AGENTS = ("SSH_AUTH_SOCK", "GPG_AGENT_INFO")
# pnpm keeps its locks in the last, or without it in /tmp, which may be closed.
_TEMP_VARIABLES = ("TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR")


@dataclass(frozen=True)
class Bounds:
    """A command reads all but `hidden`, and writes only in `writable`. Paths hold no link."""

    writable: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    """Exceptions to `hidden`, as the writable paths are too."""
    hidden: tuple[Path, ...] = ()
    shared_temp: tuple[Path, ...] = ()
    """Writable, but the sockets that other programs have there stay closed."""


class Sandbox(Protocol):
    name: str
    confines_agents: bool
    """Where it does not, agents keep their own sandboxes."""
    watches_ports: bool

    async def run(
        self,
        bounds: Bounds,
        ports: Ports | None,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        timeout: float,
        **options: Unpack[RunOptions],
    ) -> Finished:
        """As `process.run`. Raises Refused, before the program starts, if it cannot be held."""
        ...


@dataclass(frozen=True)
class Confinement:
    sandbox: Sandbox | None = None
    """None where the user has lifted it."""
    bounds: Bounds = field(default_factory=Bounds)
    ports_lock: Path | None = None
    ports: Ports | None = None
    """A check's claims. Any other command shares the ports that it opens."""

    def hides(self, path: Path) -> bool:
        bounds = self.bounds
        is_allowed = any(map(path.is_relative_to, (*bounds.readable, *bounds.writable)))
        return not is_allowed and any(map(path.is_relative_to, bounds.hidden))

    def widened(
        self, *, readable: Iterable[Path] = (), writable: Iterable[Path] = ()
    ) -> "Confinement":
        bounds = replace(
            self.bounds,
            readable=(*self.bounds.readable, *(path.resolve() for path in readable)),
            writable=(*self.bounds.writable, *(path.resolve() for path in writable)),
        )
        return replace(self, bounds=bounds)

    def without_writing(self, folder: Path) -> "Confinement":
        """The writable path that holds `folder` can then only be read."""
        holders = [path for path in self.bounds.writable if folder.is_relative_to(path)]
        rest = tuple(path for path in self.bounds.writable if path not in holders)
        return replace(self, bounds=replace(self.bounds, writable=rest)).widened(readable=holders)

    async def run(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        timeout: float,
        **options: Unpack[RunOptions],
    ) -> Finished:
        if self.sandbox is None:
            return await run(argv, cwd=cwd, env=env, timeout=timeout, **options)
        # Not beside the copy: the path of a Unix socket made in it must fit into 108 bytes.
        temp = Path(tempfile.mkdtemp(prefix="ooo-")).resolve()
        with ExitStack() as held:
            held.callback(remove_tree, temp)
            ports = self.ports
            if ports is None and self.ports_lock:
                ports = held.enter_context(Ports(self.ports_lock, is_check=False))
            bounds = self.widened(writable=[temp]).bounds
            env = {name: value for name, value in env.items() if name not in _KEY_AGENTS}
            env |= dict.fromkeys(_TEMP_VARIABLES, str(temp))
            return await self.sandbox.run(
                bounds, ports, argv, cwd=cwd, env=env, timeout=timeout, **options
            )
