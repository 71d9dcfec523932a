"""Finds the user's Python environments, and what of the project is installed in them.

No interpreter of the project's is run for it, and the one on PATH only confined.
"""

import base64
import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlparse

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from ... import process
from ...process.confinement import Confinement
from ..staging import is_venv
from ..toolchains import read_json, read_toml, table

_PROBE = """
import json, os, site, sys
print(json.dumps([sys.executable, "%d.%d.%d" % sys.version_info[:3],
                  site.getusersitepackages(), site.getsitepackages()]))
"""
_PROBE_SECONDS = 60
_NEWEST_MINOR = 20
_METADATA = re.compile(r"([^-]+)(-.*)?\.(dist|egg)-info")


@dataclass(frozen=True)
class Distribution:
    name: str
    metadata: Path
    """Its `.dist-info` or `.egg-info`."""
    source: Path | None
    """The folder that it was installed from."""
    is_editable: bool

    def top_entries(self) -> set[str]:
        """What it has in site-packages."""
        return {path.split("/")[0] for path in self.files()} - {"..", "__pycache__"}

    def files(self) -> list[str]:
        """From site-packages. One that was installed as an egg names only its packages."""
        lines = _lines(self.metadata / "RECORD") or _lines(self.metadata / "top_level.txt")
        return [line.rsplit(",", 2)[0].strip('"') for line in lines]

    def programs(self) -> list[Path]:
        """Its commands, less those that the installer wrote for its entry points."""
        lines = _lines(self.metadata / "entry_points.txt")
        entry_points = {line.partition("=")[0].strip() for line in lines}
        outside = (name for name in self.files() if name.startswith("../"))
        paths = (Path(os.path.normpath(self.metadata.parent / name)) for name in outside)
        return [p for p in paths if p.parent.name == "bin" and p.name not in entry_points]

    def requires(self) -> set[str]:
        lines = (line for line in _lines(self.metadata / "METADATA") if "extra ==" not in line)
        found = (re.match(r"Requires-Dist: *([\w.-]+)", line) for line in lines)
        return {canonicalize_name(each[1]) for each in found if each}


@dataclass(frozen=True)
class PythonEnvironment:
    label: str
    prefix: Path | None
    """Of a venv or a conda environment."""
    interpreter: Path
    version: str
    sites: tuple[Path, ...]
    """In the order in which Python searches them."""
    script_folders: tuple[Path, ...]
    distributions: tuple[Distribution, ...]

    @property
    def names(self) -> set[str]:
        return {each.name for each in self.distributions}

    def of_project(self, root: Path, folders: Mapping[str, str]) -> list[Distribution]:
        """Installed from the project, or under one of its names. `folders` go by those names."""
        own: list[Distribution] = []
        for each in self.distributions:
            if each.source and each.source.is_relative_to(root):
                own.append(each)
            elif each.name in folders:
                # From a registry, or from another checkout. Either would stand in for the work.
                own.append(replace(each, source=root / folders[each.name], is_editable=False))
        return own


async def read_venv(prefix: Path, label: str, confinement: Confinement) -> PythonEnvironment | None:
    """None for one whose interpreter is gone."""
    real = prefix.resolve()
    interpreter = (real / "bin" / "python").resolve()
    sites = tuple(sorted({site.resolve() for site in real.glob("lib/*/site-packages")}))
    if not interpreter.is_file() or not sites:
        return None
    config = _venv_config(real)
    version = config.get("version") or config.get("version_info", "")
    version = version or sites[0].parent.name.removeprefix("python")
    scripts = (real / "bin",)
    sees_system = not config or config.get("include-system-site-packages", "").lower() == "true"
    if sees_system and (probed := await _probe(str(interpreter), Path("/"), confinement)):
        _, _, user_site, system = probed
        # A conda environment is no venv, so the user site comes before it.
        sites = (*sites, *user_site, *system) if config else (*user_site, *sites)
        scripts += tuple(site.parents[2] / "bin" for site in user_site)
    return _environment(label, real, interpreter, version, sites, scripts)


async def python_on_path(folder: Path, confinement: Confinement) -> PythonEnvironment | None:
    """The usual one, unless the project asks for another version, and that is on PATH too."""
    usual = process.find_executable("python3") or process.find_executable("python")
    found = await _environment_of(usual, folder, confinement)
    wanted = _wanted_versions(folder)
    release = found and re.match(r"\d+(\.\d+)*", found.version)
    if release and release[0] in wanted:
        return found
    for version in wanted.filter(f"3.{minor}.99" for minor in range(_NEWEST_MINOR, 5, -1)):
        python = process.find_executable(f"python{version.removesuffix('.99')}")
        if other := await _environment_of(python, folder, confinement):
            return other
    return found


def _wanted_versions(folder: Path) -> SpecifierSet:
    pinned = re.match(r"3\.\d+", "".join(_lines(folder / ".python-version")[:1]))
    required = table(read_toml(folder / "pyproject.toml"), "project").get("requires-python", "")
    with suppress(InvalidSpecifier):
        return SpecifierSet(f"=={pinned[0]}.*" if pinned else str(required))
    return SpecifierSet()


async def _environment_of(
    python: str | None, folder: Path, confinement: Confinement
) -> PythonEnvironment | None:
    """Asked in the project's folder, where a version manager's shim may choose another."""
    if python is None:
        return None
    probed = None if _prefix_of(python) else await _probe(python, folder, confinement)
    if prefix := _prefix_of(str(probed[0]) if probed else python):
        return await read_venv(prefix, f"the Python environment {prefix}", confinement)
    if probed is None:
        return None
    executable, version, user_site, system = probed
    scripts = [*(site.parents[2] / "bin" for site in user_site), executable.parent]
    scripts += [site.parents[2] / "bin" for site in system]
    label, sites = f"the packages of {executable}", (*user_site, *system)
    return _environment(label, None, executable.resolve(), version, sites, scripts)


def venv_kept_elsewhere(folder: Path) -> Path | None:
    """Where Poetry or Pipenv has the project's environment, by default."""
    import platformdirs

    digest = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(folder)).digest()).decode()
    cache = os.environ.get("POETRY_CACHE_DIR") or platformdirs.user_cache_dir("pypoetry")
    poetry = Path(os.environ.get("POETRY_VIRTUALENVS_PATH") or Path(cache, "virtualenvs"))
    pipenv = Path(os.environ.get("WORKON_HOME") or "~/.local/share/virtualenvs").expanduser()
    found = list(poetry.glob(f"*-{digest[:8]}-py*"))
    found += [file.parent for file in pipenv.glob("*/.project") if _lines(file) == [str(folder)]]
    return max(found, key=lambda path: path.stat().st_mtime, default=None)


def distributions_in(sites: Iterable[Path]) -> tuple[Distribution, ...]:
    found: list[Distribution] = []
    for entry in (entry for site in sites for entry in sorted(site.iterdir())):
        if named := _METADATA.fullmatch(entry.name):
            found.append(_distribution(canonicalize_name(named[1]), entry))
        elif entry.suffix == ".egg-link" and (lines := _lines(entry)):
            source = Path(*lines[:2]).resolve()
            found.append(Distribution(canonicalize_name(entry.stem), entry, source, True))
    return tuple(found)


def names_installed_in(sites: Iterable[Path]) -> set[str]:
    found = (_METADATA.fullmatch(entry.name) for site in sites for entry in site.iterdir())
    return {canonicalize_name(each[1]) for each in found if each}


def _distribution(name: str, metadata: Path) -> Distribution:
    match read_json(metadata / "direct_url.json"):
        case {"url": str(url), "dir_info": how}:
            source = Path(os.path.realpath(unquote(urlparse(url).path)))
            return Distribution(name, metadata, source, how == {"editable": True})
        case _:
            return Distribution(name, metadata, None, False)


def _environment(
    label: str,
    prefix: Path | None,
    interpreter: Path,
    version: str,
    sites: Sequence[Path],
    scripts: Sequence[Path],
) -> PythonEnvironment:
    sites, scripts = tuple(dict.fromkeys(sites)), tuple(dict.fromkeys(scripts))
    installed = distributions_in(sites)
    return PythonEnvironment(label, prefix, interpreter, version, sites, scripts, installed)


async def _probe(
    python: str, cwd: Path, confinement: Confinement
) -> tuple[Path, str, list[Path], list[Path]] | None:
    """Its executable and version, the user site if that is in use, and its own sites."""
    environment = process.inherited_environment()
    with suppress(process.CannotStart, ValueError):
        finished = await confinement.run(
            [python, "-I", "-S", "-c", _PROBE], cwd=cwd, env=environment, timeout=_PROBE_SECONDS
        )
        executable, version, user_site, system = json.loads(finished.stdout)
        own = [] if environment.get("PYTHONNOUSERSITE") else [user_site]
        return Path(executable), version, _folders(own), _folders(system)
    return None


def _folders(paths: Iterable[str]) -> list[Path]:
    return [Path(path).resolve() for path in paths if Path(path).is_dir()]


def _prefix_of(python: str | None) -> Path | None:
    return Path(python).parent.parent if python and is_venv(Path(python).parent.parent) else None


def _venv_config(prefix: Path) -> dict[str, str]:
    pairs = (line.partition("=") for line in _lines(prefix / "pyvenv.cfg"))
    return {key.strip(): value.strip() for key, _, value in pairs}


def _lines(file: Path) -> list[str]:
    try:
        return os.fsdecode(file.read_bytes()).splitlines() if file.is_file() else []
    except OSError:
        return []
