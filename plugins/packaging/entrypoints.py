"""Whether the files that a manifest starts are among the plugin's files."""

import glob
import os
import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from ...kernel.errors import BadInput
from ...kernel.text import one_line
from ..manifest import HOME_PLACEHOLDER, OWN_PYTHON, Manifest
from .contents import INCLUDE_FILE

_OWN_PATH = re.compile(re.escape(HOME_PLACEHOLDER) + r"""/([^\s"':;,]+)""")
_SCRIPT = re.compile(r"(?![-/$])\S+\.(pyz?|[cm]?[jt]s|(ba)?sh|rb|pl|php|lua|jar)|\./\S+")


def check_entrypoints(manifest: Manifest, tree: Path) -> None:
    if faults := entrypoint_faults(manifest, tree):
        raise BadInput(
            f"`{manifest.name}` could not start: {faults[0]}.",
            f"Add the file or mend the manifest. If git ignores it, list it in {INCLUDE_FILE}.",
        )


def entrypoint_faults(manifest: Manifest, tree: Path) -> list[str]:
    lines = dict.fromkeys((manifest.entrypoint, *(hook.entrypoint for hook in manifest.hooks)))
    return [fault for line in lines for fault in _faults(shlex.split(line), manifest, tree)]


def _faults(words: list[str], manifest: Manifest, tree: Path) -> Iterator[str]:
    for place, word in enumerate(words):
        for name in _paths_in(word, may_be_script=place == 0 or _is_first_operand(words, place)):
            path = Path(os.path.normpath(tree / name))
            if not (path.is_relative_to(tree) and _exists(path, as_is=place == 0)):
                yield f"its entrypoint `{one_line(name, 200)}` is not among its files"
            elif place == 0 and not (path.is_file() and os.access(path, os.X_OK)):
                yield f"its entrypoint `{one_line(name, 200)}` is not executable"
    if words[0] in OWN_PYTHON and "-m" in words[1:-1] and not manifest.dependencies:
        place = words.index("-m")
        module = words[place + 1]
        is_for_python = all(word.startswith("-") for word in words[1:place])
        if is_for_python and not _has_module(module, tree):
            yield f"its entrypoint, the module `{one_line(module, 200)}`, is not among its files"


def _is_first_operand(words: list[str], place: int) -> bool:
    return all(word.startswith("-") and word not in ("-c", "-m", "-e") for word in words[1:place])


def _paths_in(word: str, *, may_be_script: bool) -> list[str]:
    if may_be_script and word.startswith(f"{HOME_PLACEHOLDER}/"):
        return [word.removeprefix(f"{HOME_PLACEHOLDER}/")]
    if may_be_script and HOME_PLACEHOLDER not in word and _SCRIPT.fullmatch(word):
        return [word]
    return _OWN_PATH.findall(word)


def _exists(path: Path, *, as_is: bool) -> bool:
    """Node finds `main.js` by the name `main`."""
    return path.exists() or (not as_is and any(path.parent.glob(f"{glob.escape(path.name)}.*js")))


def _has_module(module: str, tree: Path) -> bool:
    if module.partition(".")[0] in sys.stdlib_module_names:
        return True
    stem = module.replace(".", "/")
    return any((tree / name).is_file() for name in (f"{stem}.py", f"{stem}/__main__.py"))
