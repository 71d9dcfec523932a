"""Finds the commands that make the user's build output, so that each copy gets its own."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ... import process
from ...text import listed
from .ignored import Ignored
from .node_packages import NodePackages
from .steps import Step, folder_of, is_sample, lies_in

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_MAX_TARGETS = 200
_CLEANING = re.compile(r"(?m)^.*\b(rm|RM|clean)\b.*$|#.*")
# Sphinx's Makefile has one, and would take any name for something to build.
_MATCH_ANYTHING = re.compile(r"(?m)^% *:")
_CARGO_PROGRAM = re.compile(r"target/(debug|release)/[^./]+$")


@dataclass(frozen=True)
class Builds:
    steps: tuple[Step, ...] = ()
    replaced: frozenset[str] = frozenset()
    """Ignored files that the steps make again, and that are not lent."""
    targets: frozenset[str] = frozenset()
    """Ignored files that are lent, for make to bring up to date."""


def plan_builds(
    root: Path, ignored: Ignored, packages: NodePackages, marked: Collection[str], declared: str
) -> Builds:
    """Only what the user has built is built. `marked` holds the Makefiles and `Cargo.toml`s.

    `declared` is the project's own word on how, for output that nothing else accounts for.
    """
    tops = [top for top in ignored.outputs if _holds_any(top, ignored.output_files)]
    others = [*ignored.compiled, *ignored.plain]
    by_node = packages.builds(tops, others)
    made = {path for paths in by_node.values() for path in paths}
    files = [path for path in (*ignored.output_files, *others) if not lies_in(path, made)]
    steps, targets = _cargo(files, marked), set[str]()
    for makefile in sorted(path for path in marked if PurePosixPath(path).name in MAKEFILES):
        folder = folder_of(makefile)
        if not is_sample(folder, packages.prefix) and process.find_executable("make"):
            inside = [path.removeprefix(folder) for path in files if path.startswith(folder)]
            if found := _make(root / makefile, folder, inside, ignored):
                steps.append(found[0])
                targets |= {folder + path for path in found[1]}
    steps += by_node
    if declared and not steps and (tops or ignored.compiled):
        steps.append(Step(packages.prefix, declared))
    return Builds(tuple(steps), frozenset(made), frozenset(targets))


def _cargo(files: Sequence[str], marked: Collection[str]) -> list[Step]:
    """`cargo test` builds by itself, but a check may start a program in `target/` directly."""
    programs = filter(None, map(_CARGO_PROGRAM.search, files))
    built = {(found.string[: found.start()], found[1]) for found in programs}
    return [
        Step(folder, "cargo build" + " --release" * (profile == "release"), is_incremental=True)
        for folder, profile in sorted(built)
        if f"{folder}Cargo.toml" in marked
    ]


def _make(
    makefile: Path, folder: str, files: Sequence[str], ignored: Ignored
) -> tuple[Step, list[str]] | None:
    """Never the default goal, which may as well deploy. Each copy's sources are the newer files."""
    text = makefile.read_text(errors="replace") if makefile.is_file() else ""
    rules = _CLEANING.sub("", text)
    words = set(re.findall(r"[\w.%+-]+", rules))
    named = [path for path in files if _is_made(path, words, folder + path in ignored.plain)]
    # Object files are made on the way to the rest.
    named = [path for path in named if not path.endswith((".o", ".d"))] or named
    if not named or _MATCH_ANYTHING.search(text):
        return None
    targets = shlex.join(named[:_MAX_TARGETS])
    goal = next((name for name in ("build", "all") if re.search(rf"(?m)^{name} *:", text)), None)
    # A file that make has no rule for is no error. One that it failed to remake must not stay.
    script = (
        f'for f in {targets}; do make -q -- "$f" >/dev/null 2>&1; '
        '[ $? != 1 ] || make -- "$f" || { rm -f -- "$f"; bad=1; }; done; [ -z "$bad" ]'
    )
    is_ruled = all(re.search(rf"(?m)^[^\t].*{re.escape(path)}.*:", rules) for path in named)
    rest = f" && make {goal}" if goal and not is_ruled else ""
    return Step(folder, script + rest, label=f"make {listed(named, 3)}{rest}"), named


def _is_made(path: str, words: Collection[str], is_plain: bool) -> bool:
    name = PurePosixPath(path)
    if name.name in words or f"%{name.suffix}" in words:
        return not any(part.endswith(".egg-info") for part in name.parts)
    return not is_plain and (name.parts[0] in words or not name.suffix)


def _holds_any(top: str, files: Collection[str]) -> bool:
    return any(path == top or path.startswith(f"{top}/") for path in files)
