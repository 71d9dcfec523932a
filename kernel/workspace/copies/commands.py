"""The variables that commands get in a copy, and running the steps that prepare one."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from ... import process
from ...process.denials import DENIAL_ADVICE, denial_in
from ...process.shell import run_shell
from ...text import one_line
from ..paths import folders_above
from ..staging import is_venv
from .copy import Copy
from .layout import OUTSIDE_PYTHON
from .pythons import BorrowedPython
from .setup_steps import Step, cause_in
from .uv_in_copy import showing_borrowed, write_wrapper

STEP_TIMEOUT_SECONDS = 1800
_PROBE_SECONDS = 60
_KEPT_BYTES = 200_000

_WHERE_FROM = """
import importlib.util, json, sys
del sys.path[0]
specs = {name: importlib.util.find_spec(name) for name in sys.argv[1:]}
print(json.dumps({name: spec.origin for name, spec in specs.items() if spec and spec.has_location}))
"""


def variables_for(copy: Copy, pythons: Sequence[BorrowedPython]) -> dict[str, str]:
    """Without these, a check could find the user's code in place of the work."""
    variables = copy.redirect.variables(process.inherited_environment())
    variables.pop("HOME", None)
    outside = next((each for each in pythons if each.path is None), None)
    venv = _projects_venv(copy, pythons)
    tools = [venv / "bin"] if venv else []
    above = folders_above(copy.prefix)
    tools += filter(Path.is_dir, (copy.root / folder / "node_modules/.bin" for folder in above))
    tools += [copy.path_of(OUTSIDE_PYTHON) / "bin"] if outside else []
    variables["PATH"] = os.pathsep.join(dict.fromkeys([*map(str, tools), *copy.search_path]))
    if venv:
        variables["VIRTUAL_ENV"] = str(venv)
        variables |= {} if venv.name == ".venv" else {"UV_PROJECT_ENVIRONMENT": str(venv)}
    elif outside and "VIRTUAL_ENV" in os.environ:
        variables["VIRTUAL_ENV"] = str(copy.path_of(OUTSIDE_PYTHON))
    below = (each for each in reversed(pythons) if not copy.prefix.startswith(each.folder))
    venvs = {copy.root / each.folder: copy.path_of(each.path) for each in below if each.path}
    if venv or venvs:
        variables |= _for_uv(copy, {copy.folder: venv, **venvs}, variables["PATH"])
    return variables


def _for_uv(copy: Copy, venvs: Mapping[Path, Path | None], search_path: str) -> dict[str, str]:
    """`venvs` go by the folders of their projects."""
    variables = {"UV_NO_SYNC": "1"}
    if uv := process.find_executable("uv", search_path):
        wrapper = copy.place / "commands/uv/uv"
        write_wrapper(wrapper, uv, venvs)
        variables["PATH"] = f"{wrapper.parent}{os.pathsep}{search_path}"
    return variables


def _projects_venv(copy: Copy, pythons: Sequence[BorrowedPython]) -> Path | None:
    """The one that the user has for it, or else the one that a step has made."""
    serving = [each for each in pythons if copy.prefix.startswith(each.folder)]
    own = (each for each in serving if each.origin == "project" or each.own.distributions)
    made = (copy.root / f / name for f in folders_above(copy.prefix) for name in (".venv", "venv"))
    paths = [*(copy.path_of(each.path or OUTSIDE_PYTHON) for each in own), *made]
    return next(filter(is_venv, paths), None)


class SetupResult(NamedTuple):
    problem: str = ""
    """What went wrong, if the step failed."""
    cause: str = ""
    """The lines of its output that report trouble, even if the step succeeded."""


async def run_step(step: Step, copy: Copy) -> SetupResult:
    output = bytearray()

    def keep(data: bytes) -> None:
        output.extend(data)
        # Both ends: a cause stands near the start of some tools' output and at the end of others'.
        del output[_KEPT_BYTES:-_KEPT_BYTES]

    folder = copy.root / step.folder
    try:
        with showing_borrowed(folder / venv) if (venv := step.uv_installs_into) else nullcontext():
            finished = await run_shell(
                copy.redirect.text(step.command),
                folder,
                copy.variables,
                copy.confinement,
                STEP_TIMEOUT_SECONDS,
                keep,
            )
    except process.CannotStart as error:
        return SetupResult(error.message.rstrip("."))
    cause = cause_in(output.decode(errors="replace").replace(f"{copy.root}/", ""))
    if finished.succeeded:
        return SetupResult(cause=cause)
    ending = f"exited with {finished.exit_code}" if finished.ending == "exited" else "was stopped"
    advice = DENIAL_ADVICE if copy.confinement.sandbox and denial_in(bytes(output)) else ""
    told = (f"the setup command `{one_line(shown(step, copy.place), 120)}` {ending}", cause, advice)
    return SetupResult(". ".join(part.rstrip(".") for part in told if part), cause)


def shown(step: Step, place: Path) -> str:
    return step.describe().replace(f"{place}/python/bin/", "").replace(str(place), "…")


async def modules_from_elsewhere(copy: Copy, pythons: Iterable[BorrowedPython]) -> str:
    """Names one of the project's own modules that Python would not import from the copy."""
    for python in (each for each in pythons if each.own.modules):
        venv = copy.path_of(python.path or OUTSIDE_PYTHON)
        with suppress(process.CannotStart, ValueError):
            finished = await copy.confinement.run(
                [str(venv / "bin/python"), "-B", "-c", _WHERE_FROM, *python.own.modules],
                cwd=copy.folder,
                env={**process.inherited_environment(["PYTHONSAFEPATH"]), **copy.variables},
                timeout=_PROBE_SECONDS,
            )
            origins: dict[str, str] = json.loads(finished.stdout)
            for name, origin in origins.items():
                if not Path(origin).resolve().is_relative_to(copy.place):
                    return f"Python would import `{name}` from {origin}, and not from the copy"
    return ""
