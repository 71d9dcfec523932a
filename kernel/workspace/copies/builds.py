"""Finds the commands that make the user's build output, so that each copy gets its own."""

import re
import shlex
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ... import process
from ...text import listed
from ..paths import folder_of, folders_above, lies_in
from .ignored import Ignored
from .node_packages import NodePackages
from .setup_steps import Step, is_sample

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_MAX_TARGETS = 200
_CLEANING = re.compile(r"(?m)^.*\b(rm|RM|clean)\b.*$|#.*")
# Sphinx's Makefile has a catch-all rule, which would take any name for something to build.
_MATCH_ANYTHING = re.compile(r"(?m)^% *:")
# `make -q` gives 1 for a file that is out of date, and 2 for one that it has no rule for.
_REMAKE = """for file in FILES; do
    make -q -- "$file" >/dev/null 2>&1
    if [ $? = 1 ]; then mkdir -p -- "$(dirname -- "$file")" && make -- "$file" || exit; fi
done"""
_CARGO_PROGRAM = re.compile(r"target/(debug|release)/[^./]+$")


@dataclass(frozen=True)
class Builds:
    steps: tuple[Step, ...] = ()
    replaced: frozenset[str] = frozenset()
    """Ignored files that the steps make again, and that are not lent."""
    targets: frozenset[str] = frozenset()
    """Ignored files that are lent, for the steps to bring up to date."""


def plan_builds(
    root: Path, ignored: Ignored, packages: NodePackages, tracked: Collection[str], declared: str
) -> Builds:
    """Only what the user has built is built. `tracked` are the snapshot's files.

    `declared` is the project's own word on how, for output that nothing else accounts for.
    """
    tops = [top for top in ignored.outputs if _holds_any(top, ignored.output_files)]
    others = [*ignored.compiled, *ignored.plain]
    by_node = packages.builds(tops, others, tracked)
    replaced = {path for build in by_node for path in build.replaced}
    targets = {path for build in by_node for path in build.perhaps_made}
    files = [path for path in (*ignored.output_files, *others) if not lies_in(path, replaced)]
    steps = [*_cargo(files, tracked), *_cmake(ignored, tracked)]
    files = [path for path in files if not path.startswith(tuple(ignored.cmake_options))]
    for makefile in _makefiles(tracked, packages.prefix) if files else ():
        folder = folder_of(makefile)
        inside = [path.removeprefix(folder) for path in files if path.startswith(folder)]
        if found := _make(root / makefile, folder, inside, ignored):
            steps.append(found.step)
            targets |= {folder + path for path in found.targets}
    steps += [build.step for build in by_node]
    if declared and not steps and (tops or ignored.compiled):
        steps.append(Step(packages.prefix, declared))
    return Builds(tuple(steps), frozenset(replaced), frozenset(targets))


def install_prerequisites(tracked: Collection[str], dependency_files: Iterable[str]) -> list[str]:
    """What a Makefile's rule for `.venv` or `node_modules` compares times with."""
    makefiles = [path for path in tracked if path.endswith(_MAKEFILES)]
    # Cargo must see true times, for it keeps its builds from one commit to the next.
    return makefiles and [*makefiles, *(p for p in dependency_files if "Cargo." not in p)]


def _makefiles(tracked: Collection[str], prefix: str) -> list[str]:
    found = [path for path in tracked if path.rpartition("/")[2] in _MAKEFILES]
    own = sorted(path for path in found if not is_sample(folder_of(path), prefix))
    return own if process.find_executable("make") else []


def _cargo(files: Sequence[str], tracked: Collection[str]) -> list[Step]:
    """`cargo test` builds by itself, but a check may start a program in `target/` directly."""
    programs = filter(None, map(_CARGO_PROGRAM.search, files))
    built = {(found.string[: found.start()], found[1]) for found in programs}
    return [
        Step(folder, "cargo build" + " --release" * (profile == "release"), is_incremental=True)
        for folder, profile in sorted(built)
        if f"{folder}Cargo.toml" in tracked
    ]


def _cmake(ignored: Ignored, tracked: Collection[str]) -> list[Step]:
    """In each copy, since its programs hold the full paths of their libraries."""
    steps: list[Step] = []
    for built, options in ignored.cmake_options.items():
        above = (each for each in folders_above(built) if f"{each}CMakeLists.txt" in tracked)
        if (folder := next(above, None)) is not None:
            name = shlex.quote(built.removeprefix(folder))
            build = f"cmake --build {name}"
            command = f"cmake -S . -B {name} {shlex.join(options)} && {build}"
            steps.append(Step(folder, command, is_incremental=True, label=build))
    return steps


class _Make(NamedTuple):
    step: Step
    targets: list[str]


def _make(makefile: Path, folder: str, files: Sequence[str], ignored: Ignored) -> _Make | None:
    """Never the default goal, which may as well deploy. Each copy's sources are the newer files."""
    text = makefile.read_text(errors="replace") if makefile.is_file() else ""
    rules = _CLEANING.sub("", text)
    words = set(re.findall(r"[\w.%+-]+", rules))
    named = [path for path in files if _is_made(path, words, folder + path in ignored.plain)]
    # Object files are made on the way to the rest.
    named = [path for path in named if not path.endswith((".o", ".d"))] or named
    if not named or _MATCH_ANYTHING.search(text):
        return None
    command = _REMAKE.replace("FILES", shlex.join(named[:_MAX_TARGETS]))
    label = f"make {listed(named, 3)}"
    goal = next((name for name in ("build", "all") if re.search(rf"(?m)^{name} *:", text)), None)
    if goal and not all(_has_rule(path, rules) for path in named):
        command, label = f"make {goal} && {{ {command}; }}", f"make {goal} && {label}"
    return _Make(Step(folder, command, label=label), named)


def _has_rule(path: str, rules: str) -> bool:
    return bool(re.search(rf"(?m)^(?!\t)[^:=\n]*{re.escape(path)}[^=\n]*:(?!=)", rules))


def _is_made(path: str, words: Collection[str], is_plain: bool) -> bool:
    name = PurePosixPath(path)
    if name.name in words or f"%{name.suffix}" in words:
        return not any(part.endswith(".egg-info") for part in name.parts)
    return not is_plain and (name.parts[0] in words or not name.suffix)


def _holds_any(top: str, files: Collection[str]) -> bool:
    return any(path == top or path.startswith(f"{top}/") for path in files)
