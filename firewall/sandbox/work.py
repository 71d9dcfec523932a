"""The sandbox for agents, setup commands and checks. See docs/confinement.md."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from ...kernel import process
from ...kernel.errors import EXIT_PAUSED
from ...kernel.home import Home
from ...kernel.process.confinement import Bounds
from ...kernel.process.ports import Ports
from .launching import Program, launch, locate_program
from .policy import CannotEnforce, Rules

_HOW_TO_LIFT = (
    "To run agents and checks with all of your own rights instead: "
    "`ooo config set confine false`, or OUROBOROS_CONFINE=false."
)


class CannotConfine(CannotEnforce):
    exit_code = EXIT_PAUSED


@dataclass
class WorkSandbox:
    home: Home
    name: str = "landlock" if sys.platform == "linux" else "seatbelt"
    # Seatbelt does not nest, and we cannot test agents on macOS without their own.
    confines_agents: bool = sys.platform == "linux"
    watches_ports: bool = sys.platform == "linux"

    async def run(
        self,
        bounds: Bounds,
        ports: Ports | None,
        argv: Sequence[str],
        *,
        cwd: Path,
        env: Mapping[str, str],
        timeout: float,
        **options: Unpack[process.RunOptions],
    ) -> process.Finished:
        self.home.create()  # Only what exists can be left out of a grant.
        program = Program(locate_program(argv[0], env), argv, cwd, env)
        try:
            with ExitStack() as resources:
                rules = self._rules(bounds, ports, resources)
                return await launch(
                    rules, program, home=self.home, any_host=True, timeout=timeout, **options
                )
        except CannotEnforce as error:
            raise CannotConfine(error.message, _HOW_TO_LIFT) from None

    def _rules(self, bounds: Bounds, ports: Ports | None, resources: ExitStack) -> Rules:
        if sys.platform == "linux":
            from .linux import prepare_work
            from .work_paths import plan_work_access

            return prepare_work(plan_work_access(bounds, self.home.path), ports, resources)
        if sys.platform == "darwin":
            from .seatbelt import work_profile

            return Rules((os.fsencode(work_profile(bounds, self.home.path)),))
        raise CannotEnforce(f"There is a sandbox for Linux and macOS, but none for {sys.platform}.")


async def proven_sandbox(home: Home) -> WorkSandbox:
    """The trial start has a canary, as every later one has."""
    sandbox, argv = WorkSandbox(home), ["/bin/sh", "-c", ":"]
    finished = await sandbox.run(Bounds(), None, argv, cwd=Path("/"), env={}, timeout=60)
    if not finished.succeeded:
        raise CannotConfine("No shell starts in the sandbox.", _HOW_TO_LIFT)
    return sandbox
