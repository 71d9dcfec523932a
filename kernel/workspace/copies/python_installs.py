"""Chooses the command that brings a Python environment up to date: uv's, Poetry's or pip's."""

import functools
import os
import shlex
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from ... import process
from ..caches import UV_PYTHONS
from ..paths import folder_of
from .python_needs import Lists, Needs, is_for_tests, libraries_among
from .pythons import Origin
from .requirements import (
    build_requirements_in,
    dependencies_in,
    extras_in,
    groups_in,
    is_requirements_file,
    parse_toml,
    poetry_groups_in,
    required_names,
    requirement_lines,
    section,
    setup_requirements,
)
from .setup_steps import Step

# Where the user lacks the project's interpreter, uv fetches it, but not into their folder.
_OWN_PYTHONS = f'export UV_PYTHON_INSTALL_DIR="$XDG_CACHE_HOME/{UV_PYTHONS}"'


@dataclass(frozen=True)
class PythonProject:
    """Paths are from its folder."""

    folder: str
    """From the root."""
    path: Path
    """That folder, holding the files to install from."""
    files: Collection[str]
    """Its dependency files."""
    changed: Mapping[str, bytes]
    """Those that the work changed, as they were before."""
    venv: str
    """The copy's. An absolute path if the user's lies outside the project."""
    origin: Origin
    installed: Collection[str]
    """The distributions in the user's environment."""
    installed_from: Collection[str]
    """The folders whose packages are among those."""
    needs_extension: bool = False
    is_optional: bool = False

    def install(self) -> Step | None:
        if self.changed or self._lacks_environment():
            if self._tool == "uv":
                return self._with_uv()
            return self._with_poetry() if self._tool == "poetry" else self._with_pip()
        if not self._is_set_up and not libraries_among(self._for_tests).issubset(self.installed):
            # The tests may well run without them.
            return replace(self, is_optional=True)._with_pip()
        return self._extension() if self.needs_extension else self._only_itself()

    def _lacks_environment(self) -> bool:
        """The Python on PATH will do for a project without a tool, if it has what that needs."""
        if self._is_set_up or self._tool != "pip":
            return not self._is_set_up
        needed = [*dependencies_in(self._pyproject), *self._setup_requirements]
        needed += [each for name in self._main_files for each in self._listed[name]]
        runners = required_names(self._for_tests) & {"pytest"}
        return not (required_names(needed) | runners).issubset(self.installed)

    @property
    def _for_tests(self) -> list[str]:
        lists = (self._listed, extras_in(self._pyproject), groups_in(self._pyproject))
        return [r for each in lists for name in filter(is_for_tests, each) for r in each[name]]

    @functools.cached_property
    def _tool(self) -> Literal["uv", "poetry", "pip"]:
        tools = section(self._pyproject, "tool")
        if (self.path / "uv.lock").exists():
            return "uv"
        has_poetry = "poetry" in self.installed or process.find_executable("poetry")
        if (self.path / "poetry.lock").exists() and (has_poetry or self.changed):
            return "poetry"
        if "poetry" in tools and has_poetry:
            return "poetry"
        is_pips = self._is_set_up and "pip" in self.installed
        return "uv" if "uv" in tools and "project" in self._pyproject and not is_pips else "pip"

    def _with_uv(self) -> Step:
        settings = section(self._pyproject, "tool", "uv")
        conflicting = str(settings.get("conflicts"))
        # Without --inexact it would remove what the user installed by hand.
        words = ["sync", "--inexact"]
        for option, read in (("extra", extras_in), ("group", groups_in)):
            names = (name for name in self._wanted(read) if repr(name) not in conflicting)
            words += [f"--{option}={name}" for name in names]
        if "workspace" in settings:
            words.append("--all-packages")
        label = f"uv {shlex.join(words)}"
        if name := section(self._pyproject, "project").get("name"):
            # A build from uv's cache would be of older sources, and write no file among these.
            words.append(f"--reinstall-package={name}")
        venv = self.venv if self._is_set_up else ".venv"
        command = f"UV_PROJECT_ENVIRONMENT={shlex.quote(venv)} {_uv()} {shlex.join(words)}"
        if not self._is_set_up:
            command = f"{_uv()} python find >/dev/null 2>&1 || {_OWN_PYTHONS}; {command}"
        return replace(self._step(command, label, "uv.lock"), uv_installs_into=venv)

    def _with_poetry(self) -> Step:
        words = ["poetry", "install", *(f"--extras={name}" for name in self._wanted(extras_in))]
        groups = self._wanted(poetry_groups_in)
        if self._is_set_up:
            words.append(f"--only={','.join(['main', *groups])}")
            place = f'export VIRTUAL_ENV="$(cd {shlex.quote(self.venv)} && pwd)"'
        else:
            words += [f"--with={name}" for name in groups]
            place = "unset VIRTUAL_ENV; export POETRY_VIRTUALENVS_IN_PROJECT=true"
        command = label = shlex.join(words)
        if self.changed:
            # Poetry 1 would upgrade everything without the option, and Poetry 2 does not know it.
            command = f"{{ poetry lock --no-update 2>/dev/null || poetry lock; }} && {command}"
            label = f"poetry lock && {label}"
        return self._step(f"{place}; {command}", label, "poetry.lock")

    def _with_pip(self) -> Step | None:
        before = {name: requirement_lines(self._before(name)) for name in self._listed}
        files = {*self._needs.among(self._listed, before)}
        files |= set() if self._is_set_up else {*self._main_files}
        words = [word for name in sorted(files) for word in ("-r", name)]
        words += [*self._itself_for_pip(), *self._members_for_pip()]
        groups = groups_in(self._pyproject)
        words += [each for name in self._wanted(groups_in) for each in groups[name]]
        return self._pip_install(words) if words else None

    def _itself_for_pip(self) -> list[str]:
        extras = self._wanted(extras_in)
        if self._installs_itself():
            # meson-python builds again at each import, with the tools that it was installed with.
            options = ["--no-build-isolation"] * ("meson-python" in self.installed)
            options = options if self.needs_extension and self._has_build_tools else []
            return [*options, "-e", f".[{','.join(extras)}]" if extras else "."]
        optional = extras_in(self._pyproject)
        return [*dependencies_in(self._pyproject), *(r for name in extras for r in optional[name])]

    def _installs_itself(self) -> bool:
        """If not, only its dependencies are installed. Many applications are no package."""
        if "" in self.installed_from:
            return True
        is_setup_changed = not {"setup.py", "setup.cfg"}.isdisjoint(self.changed)
        return self._is_package and (
            self.needs_extension or self.origin == "path" or is_setup_changed
        )

    def _members_for_pip(self) -> list[str]:
        """Projects in subfolders, which share this one's environment."""
        manifests = (name for name in self.changed if not name.endswith(".txt"))
        words: list[str] = []
        for folder in sorted({folder_of(name) for name in manifests if name in self.files} - {""}):
            if folder in self.installed_from:
                words += ["-e", f"./{folder}"]
            else:
                words += dependencies_in(parse_toml(self._now(f"{folder}pyproject.toml")))
        return words

    def _extension(self) -> Step:
        folders = sorted(self.installed_from) or [""]
        words = ["--no-deps", *(word for folder in folders for word in ("-e", f"./{folder}"))]
        step = self._pip_install(words)
        # Each of these two needs no network. A project that it cannot build falls through.
        if "setup.py" in self.files and "setuptools" in self.installed:
            build = "setup.py -q build_ext --inplace --force"
            step = replace(step, command=f"{self._python} {build} || {step.command}", label=build)
        elif self._has_build_tools:
            offline = self._pip_install(["--no-build-isolation", *words])
            step = replace(step, command=f"{offline.command} || {step.command}")
        return replace(step, is_optional=False)

    def _only_itself(self) -> Step | None:
        """The Python on PATH has all that it needs, but could not import it or run its scripts."""
        has_scripts = bool(section(self._pyproject, "project", "scripts"))
        is_hidden = (self.path / "src").is_dir() and not self._has_own_search_path
        if self._is_set_up or not self._is_package or not (has_scripts or is_hidden):
            return None
        return replace(self._pip_install(["--no-deps", "-e", "."]), is_optional=True)

    def _pip_install(self, arguments: list[str]) -> Step:
        words = shlex.join(arguments)
        if "pip" in self.installed:
            return self._step(f"{self._python} -m pip install {words}", f"pip install {words}")
        command = f"{_uv()} pip install --python {self._python} {words}"
        step = self._step(command, f"uv pip install {words}")
        return replace(step, uv_installs_into=self.venv)

    def _step(self, command: str, label: str, *lock_files: str) -> Step:
        return Step(
            self.folder, command, lock_files, self.is_optional, self.needs_extension, label=label
        )

    def _wanted(self, read: Callable[[dict[str, Any]], Lists]) -> list[str]:
        before = parse_toml(self._before("pyproject.toml"))
        return self._needs.among(read(self._pyproject), read(before))

    @property
    def _needs(self) -> Needs:
        return Needs(self.installed, self._is_set_up)

    @property
    def _is_set_up(self) -> bool:
        """The user works on it in this environment. uv pays no heed to one that is just active."""
        is_active = self.origin == "active" and not (self.path / "uv.lock").exists()
        return is_active or self.origin == "project" or bool(self.installed_from)

    @property
    def _has_own_search_path(self) -> bool:
        pytest = section(self._pyproject, "tool", "pytest")
        entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        is_exported = any(Path(entry).name == "src" for entry in entries)
        return is_exported or "pythonpath" in pytest | section(pytest, "ini_options")

    @property
    def _has_build_tools(self) -> bool:
        tools = required_names(build_requirements_in(self._pyproject))
        return bool(tools) and tools.issubset(self.installed)

    @property
    def _is_package(self) -> bool:
        return "build-system" in self._pyproject or "setup.py" in self.files

    @functools.cached_property
    def _pyproject(self) -> dict[str, Any]:
        return parse_toml(self._now("pyproject.toml"))

    @functools.cached_property
    def _listed(self) -> Lists:
        names = filter(is_requirements_file, self.files)
        return {name: requirement_lines(self._now(name)) for name in names}

    @property
    def _main_files(self) -> list[str]:
        """Where it has no file of its own, as with a `backend/`, those one folder down count."""
        depth = 0 if any("/" not in name for name in self.files) else 1
        mains = (name for name in self._listed if Path(name).name == "requirements.txt")
        return [name for name in mains if name.count("/") == depth]

    @property
    def _setup_requirements(self) -> list[str]:
        return setup_requirements(self._now("setup.py"), self._now("setup.cfg"))

    def _now(self, name: str) -> bytes:
        return (self.path / name).read_bytes() if (self.path / name).is_file() else b""

    def _before(self, name: str) -> bytes:
        return self.changed[name] if name in self.changed else self._now(name)

    @property
    def _python(self) -> str:
        return shlex.quote(f"{self.venv}/bin/python")


def _uv() -> str:
    """The user's, which wrote their lock file, or else ours."""
    if process.find_executable("uv"):
        return "uv"
    import uv

    return shlex.quote(uv.find_uv_bin())
