"""Chooses the commands that install and build a project's Node packages."""

import functools
import graphlib
import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ...files import remove_tree
from ..paths import folder_of, folders_above, lies_in
from ..toolchains import NODE_LOCKS, read_json, table
from .requirements import NODE_DEPENDENCIES
from .setup_steps import Step, is_sample

# What a package's build may write, besides the folders that are output in any language.
_BUILT_FILE = re.compile(r"\.([cm]?jsx?|d\.[cm]?ts|map|css|wasm|node)$")
_BUILT_FOLDERS = ("lib", "es", "esm", "cjs", "umd", "types")
_NOT_BUILT = re.compile(
    r"""(^|/)( \.[^/]+ | coverage | [^/]+-(report|results) | storybook-static
             | ([^/]*\.)?(local|config|env|settings)\.\w+ )(/|$)""",
    re.VERBOSE,
)
_SOURCE = re.compile(r"\.([cm]?[jt]sx?|coffee|vue|svelte|s[ac]ss|less|styl)$")
_OTHER_BUILD_SCRIPTS = ("compile", "prepack", "install", "postinstall")
_ONLY_INSTALLS_HOOKS = re.compile(r"(npx )?(husky|simple-git-hooks|lefthook)\b[^&;]*")


class _Output(NamedTuple):
    replaced: list[str]
    """Ignored paths that a package's build makes."""
    perhaps_made: list[str]
    """Ignored files that it may make, or may as well need."""


class NodeBuild(NamedTuple):
    step: Step
    replaced: list[str]
    perhaps_made: list[str]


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
        built: dict[str, _Output] = {}
        for folder, paths in by_builder.items():
            replaced = {p for p in paths if p in outputs or _has_source(p, folder, sources)}
            replaced |= _built_folders(folder, paths, tracked)
            rest = [p for p in paths if not lies_in(p, replaced) and _may_be_bundle(p, folder)]
            if replaced or rest:
                built[folder] = _Output(sorted(replaced), rest)
        # A package that the work adds is built as its neighbours are, for they may import it.
        new = (folder for folder in self._builders if f"{folder}package.json" not in tracked)
        built = dict.fromkeys(new if built else (), _Output([], [])) | built
        wanted = [folder for folder in built if not is_sample(folder, self.prefix)]
        return [NodeBuild(self._build(f, built), *built[f]) for f in self._in_order(wanted)]

    def refresh_local_packages(self) -> None:
        """Make what is installed of the project's own packages follow the work."""
        for folder in self.folders:
            self._link_commands(folder)
            for name, wanted in self._dependencies(folder).items():
                if str(wanted).startswith("file:"):
                    self._refresh(folder, name, wanted.removeprefix("file:"))

    def _refresh(self, folder: str, name: str, path: str) -> None:
        """pnpm and Yarn install a `file:` folder as a copy, which the work would leave stale."""
        source = Path(os.path.realpath(self.root / folder / path))
        for above in folders_above(folder):
            installed = Path(os.path.realpath(self.root / above / "node_modules" / name))
            is_inside = all(each.is_relative_to(self.root) for each in (source, installed))
            is_copy = "node_modules" in installed.parts[len(self.root.parts) :]
            if is_inside and is_copy and source.is_dir() and installed.is_dir():
                _replace_files(installed, source)

    def _link_commands(self, folder: str) -> None:
        """An installer links no command whose file is yet to be built."""
        package, own = self._package(folder), self.root / folder
        commands, name = _commands_in(package), str(package.get("name"))
        for modules in (self.root / each / "node_modules" for each in self.folders if commands):
            links = modules / ".bin"
            is_linked = (modules / name).is_symlink() and (modules / name).resolve() == own
            if is_linked and links.resolve() == links and not links.is_file():
                links.mkdir(exist_ok=True)
                for command, path in commands.items():
                    if not os.path.lexists(links / command):
                        (links / command).symlink_to(os.path.relpath(own / path, links))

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

    def _build(self, folder: str, built: Mapping[str, _Output]) -> Step:
        replaced, perhaps_made = built[folder]
        manager = self.manager(folder)
        command = label = " && ".join(f"{manager} run {name}" for name in self._scripts(folder))
        if replaced and not perhaps_made and any(f in built for f in folders_above(folder)[1:]):
            # The build of a package above it may have done it.
            command = f"[ -e {shlex.quote(replaced[0].removeprefix(folder))} ] || {{ {command}; }}"
        # The installer made these executable, and a compiler that writes them anew does not.
        programs = (path for each in self.folders for path in self._programs(each))
        remade = sorted(path.removeprefix(folder) for path in programs if lies_in(path, replaced))
        if remade:
            command += f" && {{ chmod -f +x -- {shlex.join(remade)} || true; }}"
        return Step(folder, command, label=label)

    def _programs(self, folder: str) -> list[str]:
        """From the root."""
        paths = _commands_in(self._package(folder)).values()
        return [os.path.normpath(folder + path) for path in paths]

    def _scripts(self, folder: str) -> list[str]:
        scripts = {
            name: str(line) for name, line in table(self._package(folder), "scripts").items()
        }
        prepare = scripts.get("prepare", "")
        chosen = ["prepare"] if prepare and not _ONLY_INSTALLS_HOOKS.fullmatch(prepare) else []
        if "build" in scripts and not re.search(r"(run|pnpm|yarn) build($| )", prepare):
            chosen.append("build")
        others = [name for name in _OTHER_BUILD_SCRIPTS if name in scripts]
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


def _may_be_bundle(path: str, folder: str) -> bool:
    """Not a module that was generated into the sources, nor the types that frameworks write."""
    return not path.startswith(f"{folder}src/") and not path.endswith(".d.ts")


def _without_ending(path: str) -> str:
    return re.sub(r"(\.d|\.min)?\.\w+$", "", path.removesuffix(".map"))


def _commands_in(package: dict[str, Any]) -> dict[str, str]:
    """The file of each, by its name."""
    declared = table(package, "bin") or {str(package.get("name")): package.get("bin")}
    named = {name.rpartition("/")[2]: path for name, path in declared.items()}
    return {name: path for name, path in named.items() if name.strip(".") and isinstance(path, str)}


def _replace_files(installed: Path, source: Path) -> None:
    for entry in installed.iterdir():
        if entry.name != "node_modules":
            remove_tree(entry)
    skipped = shutil.ignore_patterns("node_modules", ".git")
    shutil.copytree(source, installed, symlinks=True, ignore=skipped, dirs_exist_ok=True)
    for path in _commands_in(read_json(source / "package.json")).values():
        program = installed / path
        if program.is_file() and program.resolve().is_relative_to(installed):
            program.chmod(0o755)
