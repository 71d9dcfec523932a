"""Chooses the commands that install and build a project's Node packages."""

import functools
import graphlib
import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ...files import remove_tree
from ...toolchains import NODE_LOCKS, read_json, table
from .requirements import NODE_DEPENDENCIES
from .steps import Step, folder_of, folders_above, is_sample, lies_in

# What a package's build may write, besides the folders that are output in any language.
_BUILT_FILE = re.compile(r"\.([cm]?jsx?|d\.[cm]?ts|map|css|wasm|node)$")
_BUILT_FOLDERS = ("lib", "es", "esm", "cjs", "umd", "types")
_NOT_BUILT = re.compile(r"(^|/)(\.[^/]+|coverage|[^/]*\.(local|config)\.\w+)(/|$)")
_SOURCE = re.compile(r"\.([cm]?[jt]sx?|coffee|vue|svelte|s[ac]ss|less|styl)$")
_ONLY_INSTALLS_HOOKS = re.compile(r"(npx )?(husky|simple-git-hooks|lefthook)\b[^&;]*")


class NodeBuild(NamedTuple):
    step: Step
    replaced: list[str]
    """Ignored paths that it makes."""
    perhaps_made: list[str]
    """Ignored files that it may make, or may as well need."""


@dataclass(frozen=True)
class NodePackages:
    root: Path
    """Holding the files to install from."""
    prefix: str
    folders: Collection[str]
    """Those with a `package.json`."""

    def installs(self, installed: Collection[str], changed: Collection[str]) -> list[Step]:
        """`installed` are the folders with a `node_modules`. `changed` are dependency files."""
        touched = {self._installed_from(folder) for folder in map(folder_of, changed)}
        steps: list[Step] = []
        for folder in sorted({self._installed_from(each) for each in self.folders}):
            is_there = any(each in installed for each in folders_above(folder))
            is_own = self.prefix.startswith(folder)
            if folder not in installed and is_sample(folder, self.prefix):
                continue
            if folder in touched and (is_there or self._needs_packages(folder)):
                steps.append(self._install(folder, is_optional=False))
            elif not is_there and self._needs_packages(folder) and (is_own or not installed):
                steps.append(self._install(folder, is_optional=not is_own))
        return steps

    def builds(
        self, outputs: Collection[str], others: Collection[str], tracked: Collection[str]
    ) -> list[NodeBuild]:
        """`others` are the ignored files of any kind outside the `outputs`."""
        by_builder: dict[str, list[str]] = {}
        for path in (*outputs, *filter(_BUILT_FILE.search, others)):
            folder = self._builder_of(folder_of(path))
            if folder is not None and not _NOT_BUILT.search(path.removeprefix(folder)):
                by_builder.setdefault(folder, []).append(path)
        if not by_builder:
            return []
        sources = {_without_ending(path) for path in tracked if _SOURCE.search(path)}
        builds: list[NodeBuild] = []
        for folder in self._in_order([f for f in by_builder if not is_sample(f, self.prefix)]):
            paths = by_builder[folder]
            replaced = {p for p in paths if p in outputs or _has_source(p, folder, sources)}
            replaced |= _built_folders(folder, paths, tracked)
            # A module that was generated into the sources is no output of the build.
            settled = {*replaced, f"{folder}src"}
            rest = [path for path in paths if not lies_in(path, settled)]
            if replaced or rest:
                may_be_done = not rest and any(f in by_builder for f in folders_above(folder)[1:])
                step = self._build(folder, sorted(replaced), may_be_done)
                builds.append(NodeBuild(step, sorted(replaced), rest))
        return builds

    def refresh_local_packages(self) -> None:
        """pnpm and Yarn install a `file:` folder as a copy, which the work would leave stale."""
        for folder in self.folders:
            for name, wanted in self._dependencies(folder).items():
                if str(wanted).startswith("file:"):
                    self._refresh(folder, name, wanted.removeprefix("file:"))

    def _refresh(self, folder: str, name: str, path: str) -> None:
        source = Path(os.path.realpath(self.root / folder / path))
        for above in folders_above(folder):
            installed = Path(os.path.realpath(self.root / above / "node_modules" / name))
            is_inside = all(each.is_relative_to(self.root) for each in (source, installed))
            is_copy = "node_modules" in installed.parts[len(self.root.parts) :]
            if is_inside and is_copy and source.is_dir() and installed.is_dir():
                _replace_files(installed, source)

    def manager(self, folder: str) -> str:
        top = self._installed_from(folder)
        declared = str(self._package(top).get("packageManager")).partition("@")[0]
        if declared in NODE_LOCKS.values():
            return declared
        files = NODE_LOCKS | {"pnpm-workspace.yaml": "pnpm"}
        return next((files[name] for name in files if (self.root / top / name).exists()), "npm")

    def _install(self, folder: str, is_optional: bool) -> Step:
        locks = tuple(name for name in NODE_LOCKS if (self.root / folder / name).exists())
        commands = {
            "npm": "npm install --no-audit --no-fund" + ("" if locks else " --no-package-lock"),
            # Under CI=1 it refuses to bring a lock file up to date.
            "pnpm": "pnpm install --no-frozen-lockfile",
            "yarn": "yarn install",
            "bun": "bun install",
        }
        return Step(folder, commands[self.manager(folder)], locks, is_optional)

    def _builder_of(self, folder: str) -> str | None:
        """The nearest package with a script that builds."""
        return next((each for each in folders_above(folder) if each in self._builders), None)

    @functools.cached_property
    def _builders(self) -> set[str]:
        return set(filter(self._scripts, self.folders))

    def _build(self, folder: str, replaced: list[str], may_be_done: bool) -> Step:
        """`may_be_done`: by the build of a package above it."""
        manager = self.manager(folder)
        command = label = " && ".join(f"{manager} run {name}" for name in self._scripts(folder))
        if may_be_done:
            command = f"[ -e {shlex.quote(replaced[0].removeprefix(folder))} ] || {{ {command}; }}"
        # The installer made these executable, and a compiler that writes them anew does not.
        programs = (path for each in self.folders for path in self._programs(each))
        built = sorted(path.removeprefix(folder) for path in programs if lies_in(path, replaced))
        if built:
            command += f" && {{ chmod -f +x -- {shlex.join(built)} || true; }}"
        return Step(folder, command, label=label)

    def _programs(self, folder: str) -> list[str]:
        """From the root."""
        return [os.path.normpath(folder + path) for path in _programs_in(self._package(folder))]

    def _scripts(self, folder: str) -> list[str]:
        scripts = {
            name: str(line) for name, line in table(self._package(folder), "scripts").items()
        }
        prepare = scripts.get("prepare", "")
        chosen = ["prepare"] if prepare and not _ONLY_INSTALLS_HOOKS.fullmatch(prepare) else []
        if "build" in scripts and not re.search(r"(run|pnpm|yarn) build($| )", prepare):
            chosen.append("build")
        others = [name for name in ("compile", "prepack", "postinstall") if name in scripts]
        return chosen or others[:1]

    def _in_order(self, folders: Collection[str]) -> list[str]:
        """Each after the packages that it depends on, and the one that it lies in."""
        by_name = {str(self._package(folder).get("name") or folder): folder for folder in folders}
        needs = {
            folder: [
                *(by_name[name] for name in self._dependencies(folder) if name in by_name),
                *(above for above in folders_above(folder)[1:] if above in folders),
            ]
            for folder in sorted(folders)
        }
        with suppress(graphlib.CycleError):
            return list(graphlib.TopologicalSorter(needs).static_order())
        return sorted(folders)

    def _installed_from(self, folder: str) -> str:
        """A workspace's member is installed from the workspace's root."""
        for above in folders_above(folder):
            if above != folder and self._is_workspace(above):
                return above
            if any((self.root / above / name).exists() for name in NODE_LOCKS):
                return folder
        return folder

    def _is_workspace(self, folder: str) -> bool:
        has_file = (self.root / folder / "pnpm-workspace.yaml").exists()
        return has_file or bool(self._package(folder).get("workspaces"))

    def _needs_packages(self, folder: str) -> bool:
        return bool(self._dependencies(folder)) or self._is_workspace(folder)

    def _dependencies(self, folder: str) -> dict[str, Any]:
        package = self._package(folder)
        tables: Iterable[dict[str, Any]] = (table(package, key) for key in NODE_DEPENDENCIES[:3])
        return {name: wanted for each in tables for name, wanted in each.items()}

    def _package(self, folder: str) -> dict[str, Any]:
        return read_json(self.root / folder / "package.json")


def _built_folders(folder: str, ignored: Iterable[str], tracked: Collection[str]) -> set[str]:
    """A package's `lib/` and the like, where git keeps nothing in them."""
    tops = {path.removeprefix(folder).partition("/")[0] for path in ignored}
    found = (folder + name for name in _BUILT_FOLDERS if name in tops)
    return {top for top in found if not any(path.startswith(f"{top}/") for path in tracked)}


def _has_source(path: str, folder: str, sources: Collection[str]) -> bool:
    """Beside it, or at the same place in `src/`. `sources` lack their endings."""
    inside = _without_ending(path).removeprefix(folder)
    twins = (folder + inside, f"{folder}src/{inside}", f"{folder}src/{inside.partition('/')[2]}")
    return any(twin in sources for twin in twins)


def _without_ending(path: str) -> str:
    return re.sub(r"(\.d|\.min)?\.\w+$", "", path.removesuffix(".map"))


def _programs_in(package: dict[str, Any]) -> list[str]:
    paths = table(package, "bin").values() or [package.get("bin")]
    return [path for path in paths if isinstance(path, str)]


def _replace_files(installed: Path, source: Path) -> None:
    for entry in installed.iterdir():
        if entry.name != "node_modules":
            remove_tree(entry)
    skipped = shutil.ignore_patterns("node_modules", ".git")
    shutil.copytree(source, installed, symlinks=True, ignore=skipped, dirs_exist_ok=True)
    for program in (installed / path for path in _programs_in(read_json(source / "package.json"))):
        if program.is_file() and program.resolve().is_relative_to(installed):
            program.chmod(0o755)
