"""Chooses the commands that install and build a project's Node packages."""

import graphlib
import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...files import remove_tree
from ...toolchains import NODE_LOCKS, read_json, table
from .requirements import NODE_DEPENDENCIES
from .steps import Step, folder_of, folders_above, is_sample

# What a package's build writes, besides the folders that are output in any language.
_BUILT_FILE = re.compile(r"\.([cm]?jsx?|d\.[cm]?ts|map|css|wasm|node)$")
_NOT_BUILT = re.compile(r"(^|/)(\.[^/]+|coverage|[^/]*\.(local|config)\.\w+)(/|$)")
_ONLY_INSTALLS_HOOKS = re.compile(r"(npx )?(husky|simple-git-hooks|lefthook)\b[^&;]*")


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

    def builds(self, outputs: Collection[str], others: Collection[str]) -> dict[Step, list[str]]:
        """Each with the ignored paths that it makes. `others` are ignored files of any kind."""
        made: dict[str, list[str]] = {}
        candidates = [*outputs, *filter(_BUILT_FILE.search, others)]
        for path in candidates:
            above = (each for each in folders_above(folder_of(path)) if each in self.folders)
            builder = next((each for each in above if self._scripts(each)), None)
            if builder is not None and not _NOT_BUILT.search(path.removeprefix(builder)):
                made.setdefault(builder, []).append(path)
        wanted = [folder for folder in made if not is_sample(folder, self.prefix)]
        return {self._build(folder, made): made[folder] for folder in self._in_order(wanted)}

    def refresh_local_packages(self) -> None:
        """pnpm and Yarn install a `file:` folder as a copy, which the work would leave stale."""
        for folder in self.folders:
            for name, wanted in self._dependencies(folder).items():
                if not str(wanted).startswith("file:"):
                    continue
                source = Path(os.path.realpath(self.root / folder / wanted.removeprefix("file:")))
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

    def _build(self, folder: str, made: dict[str, list[str]]) -> Step:
        manager = self.manager(folder)
        command = " && ".join(f"{manager} run {script}" for script in self._scripts(folder))
        if any(above in made for above in folders_above(folder)[1:]):
            # The build of the package above it may have done it.
            command = f"[ -e {shlex.quote(made[folder][0].removeprefix(folder))} ] || {command}"
        return Step(folder, command)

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


def _replace_files(installed: Path, source: Path) -> None:
    for entry in installed.iterdir():
        if entry.name != "node_modules":
            remove_tree(entry)
    skipped = shutil.ignore_patterns("node_modules", ".git")
    shutil.copytree(source, installed, symlinks=True, ignore=skipped, dirs_exist_ok=True)
