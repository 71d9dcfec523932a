"""How the hooks get into a command: by its variables, and by a file in the copy's own venv."""

import json
import os
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ...process import find_executable
from ...workspace.checkouts import Checkout
from .files import is_inside, read_plain_file

HOOKS = Path(__file__).resolve().with_name("hooks")
_PYTHON_HOOKS = str(HOOKS / "python")
_PATH_FILE = (
    f"import sys; sys.path.append({_PYTHON_HOOKS!a}); "
    "sys.version_info >= (3, 8) and __import__('ooo_test_hooks'); sys.path.pop()\n"
)
# For tox.ini, tox.toml and pyproject.toml.
_TOX_PASSES = [
    f"{section}.pass_env+=PYTHONPATH,OOO_TEST_*"
    for section in ("testenv", "env_run_base", "tool.tox.env_run_base")
]
_LARGEST_SCRIPTS = 1024 * 1024


def hook_variables(command: str, checkout: Checkout, records: Path) -> dict[str, str]:
    def before(name: str, *added: str, separator: str = os.pathsep) -> str:
        present = checkout.variables.get(name, os.environ.get(name, ""))
        return separator.join(filter(None, [*added, present]))

    preload = f"--require {json.dumps(str(HOOKS / 'node/preload.cjs'), ensure_ascii=False)}"
    search_path = before("PATH") or os.defpath
    tools = ["go", "cargo", *(["node"] if _sets_node_options(command, checkout.folder) else [])]
    shims = [str(HOOKS / "shims" / tool) for tool in tools if find_executable(tool, search_path)]
    return {
        "OOO_TEST_RECORDS": str(records),
        "OOO_TEST_PROJECT": str(checkout.folder),
        "OOO_TEST_PRELOAD": preload,
        "NODE_OPTIONS": preload,
        "PYTHONPATH": before("PYTHONPATH", _PYTHON_HOOKS),
        "TOX_OVERRIDE": before("TOX_OVERRIDE", *_TOX_PASSES, separator=";"),
        "PATH": os.pathsep.join([*shims, search_path]),
    }


@contextmanager
def hooked_venv(checkout: Checkout) -> Generator[None]:
    """For a command that sets PYTHONPATH itself. A venv of the user's is never written to."""
    venv = checkout.variables.get("VIRTUAL_ENV")
    is_copy = checkout.redirect.old != checkout.redirect.new
    sites = list(Path(venv).glob("lib/*/site-packages")) if venv and is_copy else []
    with ExitStack() as added:
        for site in sites:
            if is_inside(site, checkout.writable):
                file = site / "ooo_test_hooks.pth"
                added.callback(_remove, file, checkout.writable)
                with suppress(OSError), file.open("x") as opened:
                    opened.write(_PATH_FILE)
        yield


def _remove(file: Path, copy: Path) -> None:
    if is_inside(file.parent, copy):  # The command may have put a link in the folder's place.
        with suppress(OSError):
            file.unlink()


def _sets_node_options(command: str, folder: Path) -> bool:
    """Only then is `node` itself replaced, which slows down each start of it a little."""
    files = (
        read_plain_file(folder / name, _LARGEST_SCRIPTS) for name in ("package.json", "Makefile")
    )
    return "NODE_OPTIONS" in command or any(b"NODE_OPTIONS" in each for each in files)
