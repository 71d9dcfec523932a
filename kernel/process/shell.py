"""Runs a command line that a Seed or a project gives, the same way in any terminal."""

import os
from collections.abc import Mapping
from pathlib import Path

from .confinement import Confinement
from .pipes import Sink
from .running import Finished, inherited_environment

# Each of these can make an interpreter, a test runner or the shell load something else, so that
# the same tree would pass in one terminal and fail in another.
_STEERING_VARIABLES = (
    *("PYTHONSTARTUP", "PYTHONHOME", "PYTEST_ADDOPTS", "PYTEST_PLUGINS"),
    *("NODE_OPTIONS", "LD_PRELOAD", "DYLD_INSERT_LIBRARIES"),
    *("BASH_ENV", "ENV", "SHELLOPTS", "BASHOPTS", "BASH_XTRACEFD", "BASH_COMPAT"),
    *("PS4", "IFS", "CDPATH", "GLOBIGNORE"),
)
_FORCING_COLOUR = ("FORCE_COLOR", "CLICOLOR_FORCE", "PY_COLORS", "CARGO_TERM_COLOR")
# Under CI, test runners end where they would watch for changes. Yarn would freeze its lock file.
UNATTENDED = {"CI": "1", "NO_COLOR": "1", "YARN_ENABLE_IMMUTABLE_INSTALLS": "false"}


async def run_shell(
    command: str,
    folder: Path,
    variables: Mapping[str, str],
    confinement: Confinement,
    timeout: float,
    on_output: Sink,
    hooks: Mapping[str, str] | None = None,
) -> Finished:
    """`hooks` are variables of our own, which may steer a test runner as the user's may not."""
    shell_functions = [name for name in os.environ if name.startswith("BASH_FUNC_")]
    dropped = {*_STEERING_VARIABLES, *_FORCING_COLOUR, *shell_functions}
    given = {name: value for name, value in variables.items() if name not in dropped}
    return await confinement.run(
        ["bash", "-c", "--", command],
        cwd=folder,
        env={**inherited_environment(dropped), **UNATTENDED, **given, **(hooks or {})},
        timeout=timeout,
        on_stdout=on_output,
        merge_stderr=True,
    )
