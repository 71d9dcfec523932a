"""Sorts the files that git leaves out into environments, secrets, build output and the rest."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ...redaction.secret_files import looks_secret
from ..applying import is_folder
from ..paths import folder_of, lies_in
from ..staging import is_venv

Kind = Literal["cache", "venv", "node_modules", "secret", "output", "compiled", "plain"]

# Tools make these again by themselves, and an old one could outlast a change to its source.
_CACHE = re.compile(
    r"""(^|/)(
        __pycache__ | \.(mypy|pytest|ruff)_cache | \.(tox|nox|hypothesis|eggs|coverage|DS_Store)
      | \.(cache|next|turbo|parcel-cache|nyc_output|eslintcache|gradle|terraform|direnv|git)
      | htmlcov | [^/]+\.(pyc|tsbuildinfo) | dist/[^/]+\.(tar\.gz|whl)
      | build/(lib|lib\.[^/]+|temp\.[^/]+|bdist\.[^/]+|__editable__[^/]+)
      | \.claude/worktrees
    )$""",
    re.VERBOSE,
)
_OUTPUT_FOLDER = re.compile(r"dist|build|_build|builddir|target|out|obj|coverage|cmake-build-.*")
_OUTPUT_FILE = re.compile(r".*\.(o|class|beam)")
_COMPILED_MAGIC = (b"\x7fELF", b"!<ar", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
# What is compiled in these was downloaded, and not built from the project's sources.
_DOWNLOADED = re.compile(
    r"(^|/)\.?(vendor|third[_-]?party|external|deps|tools|prebuilt|bower_components|yarn)/"
)
_CMAKE_OPTION = re.compile(r"(?m)^(CMAKE_BUILD_TYPE:STRING|(?!CMAKE_)\w+:BOOL)=\w+$")
# Enough of an output folder's files to tell what builds them.
_SAMPLED_OUTPUTS = 200


@dataclass
class Ignored:
    """Paths from the project's root."""

    venvs: list[str] = field(default_factory=list[str])
    node_modules: list[str] = field(default_factory=list[str])
    secrets: list[str] = field(default_factory=list[str])
    outputs: list[str] = field(default_factory=list[str])
    """Files and folders. They are never lent, but built anew."""
    output_files: list[str] = field(default_factory=list[str])
    compiled: list[str] = field(default_factory=list[str])
    """Extensions and programs outside the output folders. Lent while no source changes."""
    plain: dict[str, int] = field(default_factory=dict[str, int])
    """With the size of each."""
    caches: list[str] = field(default_factory=list[str])
    folders: list[str] = field(default_factory=list[str])
    """The folders of no special kind."""
    cmake_options: dict[str, list[str]] = field(default_factory=dict[str, list[str]])
    """By each build folder of CMake's: what the user has chosen for it."""

    def together_with(self, other: "Ignored") -> "Ignored":
        """Combines the fields that builds depend on."""
        return Ignored(
            outputs=list(dict.fromkeys(self.outputs + other.outputs)),
            output_files=list(dict.fromkeys(self.output_files + other.output_files)),
            compiled=list(dict.fromkeys(self.compiled + other.compiled)),
            plain=self.plain | other.plain,
            cmake_options=self.cmake_options,
        )


def is_downloaded(path: str) -> bool:
    return bool(_DOWNLOADED.search(path))


def sort_ignored(
    root: Path, tops: Iterable[str], skipped: Collection[str] = (), data: Collection[str] = ()
) -> Ignored:
    """`tops` are files and folders that hold nothing of the snapshot.

    `data` are those of them that git ignores as a whole. A `target` or `out` in one is no output.
    """
    found = Ignored()
    lists = {
        "cache": found.caches,
        "venv": found.venvs,
        "node_modules": found.node_modules,
        "secret": found.secrets,
        "output": found.outputs,
        "compiled": found.compiled,
    }
    waiting = sorted(tops, reverse=True)
    while waiting:
        path = waiting.pop()
        if path in skipped or not os.path.lexists(root / path):
            continue
        kind = kind_of(root, path)
        is_data = (
            kind == "output" and is_folder(root / path) and lies_in(folder_of(path)[:-1], data)
        )
        if kind != "plain" and not is_data:
            lists[kind].append(path)
        elif is_folder(root / path):
            found.folders.append(path)
            waiting += reversed(_children(root, path))
        elif (root / path).is_symlink() or (root / path).is_file():
            found.plain[path] = (root / path).lstat().st_size
    for path in found.outputs:
        sample = zip(range(_SAMPLED_OUTPUTS), _files_in_output(root, path), strict=False)
        found.output_files += [file for _, file in sample]
    for path in found.output_files:
        if path.endswith("/CMakeCache.txt"):
            chosen = _CMAKE_OPTION.finditer((root / path).read_text(errors="replace"))
            found.cmake_options[folder_of(path)] = [f"-D{each[0]}" for each in chosen]
    return found


def kind_of(root: Path, path: str) -> Kind:
    file = root / path
    if _CACHE.search(path):
        return "cache"
    if file.is_dir() and is_venv(file):
        return "venv"
    if file.is_dir() and file.name == "node_modules":
        return "node_modules"
    if looks_secret(root, path):
        return "secret"
    if is_downloaded(path):
        return "plain"
    if (_OUTPUT_FOLDER if file.is_dir() else _OUTPUT_FILE).fullmatch(file.name):
        return "output"
    return "compiled" if is_compiled(file) else "plain"


def is_compiled(file: Path) -> bool:
    try:
        if file.is_symlink() or not file.is_file():
            return False
        with file.open("rb") as opened:
            return opened.read(4) in _COMPILED_MAGIC
    except OSError:
        return False


def _files_in_output(root: Path, top: str) -> Iterator[str]:
    """Those nearest the top first."""
    waiting = [top]
    for path in waiting:
        if _CACHE.search(path):
            continue
        if is_folder(root / path):
            waiting += _children(root, path)
        else:
            yield path


def _children(root: Path, path: str) -> list[str]:
    """None of a folder that is closed to the user, as a container's data can be."""
    try:
        return sorted(f"{path}/{child.name}" for child in (root / path).iterdir())
    except OSError:
        return []
