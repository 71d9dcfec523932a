"""Caches for a project's agents and checks. The user's own tools never read them.

Agents have their own, so that none can plant a package or a test result for a check to find.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..files import write_atomically
from ..home import Home
from .project import Project

CacheUser = Literal["agent", "check"]

UV_PYTHONS = "uv-pythons"
"""In the cache folder that commands get."""

_FOLDERS = {
    "XDG_CACHE_HOME": "xdg",
    "UV_CACHE_DIR": "uv",
    "UV_TOOL_DIR": "uv-tools",
    "PIP_CACHE_DIR": "pip",
    "POETRY_CACHE_DIR": "poetry",
    "HATCH_DATA_DIR": "hatch",
    "npm_config_cache": "npm",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-global",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "GOCACHE": "go-build",
    "GOMODCACHE": "go-modules",
    "GOPATH": "go",
    "CARGO_HOME": "cargo",
    "GRADLE_USER_HOME": "gradle",
    "CCACHE_DIR": "ccache",
    "COPILOT_CACHE_HOME": "xdg/copilot",
}
# Browsers, models and tools that the user has downloaded into their cache folder. These are read.
_DOWNLOADS = """
    ms-playwright Cypress puppeteer selenium huggingface/hub torch node/corepack/v1 copilot/pkg/*
"""
_NPM_LOGIN = re.compile(r"(?im)^.*(_auth|_password|keyfile|^key *=).*\n?|(?<=://)[^/@\s]*@")


@dataclass(frozen=True)
class Caches:
    folder: Path
    role: CacheUser
    marks: Collection[str]
    """The names of the project's dependency files, which tell what its tools need."""

    @classmethod
    def of(cls, project: Project, home: Home, role: CacheUser, marks: Collection[str]) -> "Caches":
        return cls(home.caches / project.key, role, marks)

    @property
    def own(self) -> Path:
        return self.folder / self.role

    @property
    def pnpm_store(self) -> Path:
        """One for both roles, since `node_modules` names it. pnpm verifies what it takes out."""
        return self.folder / "pnpm"

    @property
    def writable(self) -> tuple[Path, ...]:
        return self.own, self.pnpm_store

    @property
    def installed(self) -> list[Path]:
        """Where an install, which runs as a check does, leaves what agents need too."""
        places = (self.folder / "check" / name for name in ("yarn-global", f"xdg/{UV_PYTHONS}"))
        return [place for place in places if place.is_dir() and place.resolve() == place]

    def variables(self) -> dict[str, str]:
        variables = {name: str(self.own / folder) for name, folder in _FOLDERS.items()}
        if ".yarnrc.yml" in self.marks:
            # Yarn 2 and later may keep this cache in the project, and need it where it is.
            del variables["YARN_CACHE_FOLDER"]
        pnpm = {"store_dir": str(self.pnpm_store), "package_import_method": "copy"}
        pnpm |= {"verify_deps_before_run": "false", "frozen_lockfile": "false"}
        variables |= {f"pnpm_config_{name}": value for name, value in pnpm.items()}
        if {"pnpm-lock.yaml", "pnpm-workspace.yaml"} & {*self.marks}:
            # As pnpm before 11 reads them. npm warns of each, so no other project gets them.
            variables |= {f"npm_config_{name}": value for name, value in pnpm.items()}
        # A hard link would let an edit in a copy reach the cache.
        return variables | {"UV_LINK_MODE": "copy"}

    def prepare(self) -> None:
        """What the user has downloaded already is linked in, so that it is not fetched again."""
        for folder in self.writable:
            folder.mkdir(parents=True, exist_ok=True)
        theirs = _place("XDG_CACHE_HOME", ".cache")
        for pattern in _DOWNLOADS.split():
            self._link(theirs.glob(f"{pattern}/[!.]*"), theirs, "xdg")
        cargo = _place("CARGO_HOME", ".cargo")
        self._link([cargo / "config.toml", cargo / "config", cargo / "bin"], cargo, "cargo")
        if "Cargo.toml" in self.marks:
            self._link(_files(cargo / "registry/cache"), cargo, "cargo")
            for name in ("registry/index", "git/db"):
                self._copy(_files(cargo / name), cargo, "cargo")
        if "go.mod" in self.marks:
            go = Path(os.environ.get("GOPATH", "").split(os.pathsep)[0] or Path.home() / "go")
            modules = _place("GOMODCACHE", go / "pkg/mod")
            downloads = _files(modules / "cache/download")
            kept = (file for file in downloads if file.suffix in (".zip", ".mod", ".info"))
            self._link(kept, modules, "go-modules")

    def _link(self, paths: Collection[Path] | Iterator[Path], top: Path, folder: str) -> None:
        for path in filter(Path.exists, paths):
            if target := self._free_place(path, top, folder):
                with suppress(FileExistsError):
                    target.symlink_to(path)

    def _copy(self, files: Iterator[Path], top: Path, folder: str) -> None:
        """For those that their tool rewrites."""
        for file in files:
            if target := self._free_place(file, top, folder):
                shutil.copyfile(file, target)

    def _free_place(self, path: Path, top: Path, folder: str) -> Path | None:
        """None where something is there, or where a link in the cache would lead us out of it."""
        target = self.own / folder / path.relative_to(top)
        if os.path.lexists(target) or Path(os.path.realpath(target)) != target:
            return None
        with suppress(OSError):
            target.parent.mkdir(parents=True, exist_ok=True)
            return target
        return None


def npm_settings_without_logins(file: Path, readable: Collection[Path]) -> dict[str, str]:
    """`~/.npmrc` is hidden for its tokens, but it also names the registry and the proxy."""
    own = Path(os.path.realpath(Path.home() / ".npmrc"))
    is_chosen = any(name.lower() == "npm_config_userconfig" for name in os.environ)
    if is_chosen or not own.is_file() or any(map(own.is_relative_to, readable)):
        return {}
    content = _NPM_LOGIN.sub("", own.read_text(errors="replace")).encode()
    # A command that is running has leave to read this very file, and not one in its place.
    if not file.exists() or file.read_bytes() != content:
        write_atomically(file, content)
    return {"npm_config_userconfig": str(file)}


def _place(variable: str, usual: str | Path) -> Path:
    return Path.home() / (os.environ.get(variable) or usual)


def _files(folder: Path) -> Iterator[Path]:
    return (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
