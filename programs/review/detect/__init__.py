"""`ooo detect`."""

from typing import Any

import tomlkit

from ....kernel.context import Context, Result
from ....kernel.errors import BadInput, Refused
from ....kernel.evaluation.mechanical import COMMANDS, MECHANICAL_FILE, read_mechanical
from ....kernel.files import given_path, write_atomically
from ....kernel.workspace.toolchains import detect_commands

_HEADING = """\
# `ooo run` and `ooo evaluate` run these with bash, in a copy of the project.
# Keys: setup, lint, build, test, static, coverage, timeout (300), coverage_threshold (0.7).
# lint, test and static are detected if you leave them out. `lint = false` switches one off.
"""


async def commands(context: Context, *, dir: str | None, force: bool) -> Result:
    folder = given_path(context.cwd, dir or "").resolve()
    path = folder / MECHANICAL_FILE
    if not folder.is_dir():
        raise BadInput(f"The folder {folder} does not exist.")
    if path.parent.resolve() != path.parent:
        raise Refused(f"{path.parent} is a link, which could lead anywhere.")
    if path.exists() and not force:
        kept = read_mechanical(folder).model_dump(include={"setup", *COMMANDS})
        found = {name: command for name, command in kept.items() if command}
        return _result(found, str(path), "is already there, and was kept; --force replaces it")
    detected = detect_commands(folder)
    if not detected:
        hint = f'Write {path} yourself, with lines such as: test = "make test"'
        raise Refused(f"No Python, Node, Go or Rust commands were found in {folder}.", hint)
    found = {name: detected[name] for name in COMMANDS if name in detected}
    library: Any = tomlkit
    write_atomically(path, (_HEADING + library.dumps(found)).encode(), 0o666)
    return _result(found, str(path), "is written")


def _result(found: dict[str, str], path: str, outcome: str) -> Result:
    lines = [f"{path} {outcome}.", *(f"  {name}: {command}" for name, command in found.items())]
    return Result({"path": path, "commands": found}, "\n".join(lines))
