"""Reads what a project's dependency files ask for."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, cast

from packaging.utils import canonicalize_name

from ...toolchains import NODE_LOCKS, table

PYTHON_FILE = re.compile(
    r"""(^|/)( pyproject\.toml | setup\.(py|cfg) | (uv|poetry)\.lock | requirements/[^/]+\.txt
             | [^/]*(requirements|constraints)[^/]*\.txt )$""",
    re.VERBOSE,
)
NODE_DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_OTHER_FILES = {
    *("package.json", "pnpm-workspace.yaml", ".npmrc", ".yarnrc.yml", *NODE_LOCKS),
    *("go.mod", "go.sum", "Cargo.toml", "Cargo.lock", "Gemfile", "Gemfile.lock", "pdm.lock"),
    *("Pipfile", "Pipfile.lock", "composer.json", "composer.lock", "mix.exs", "mix.lock"),
}
NATIVE_SOURCE = re.compile(r"\.(c|cc|cpp|cxx|h|hh|hpp|m|mm|S|pyx|pxd|pxi|rs|go|zig|f|f90|cu)$")

_INSTALLED_BY_NPM = {
    *NODE_DEPENDENCIES,
    *("name", "version", "bin", "workspaces", "overrides", "resolutions", "pnpm"),
}
_DESCRIBES_ONLY = {
    *("description", "readme", "license", "license-files", "authors", "maintainers"),
    *("keywords", "classifiers", "urls", "homepage", "repository", "documentation"),
}
_INSTALLING_TOOLS = ("uv", "setuptools", "maturin", "scikit-build")
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")


def is_dependency_file(path: str) -> bool:
    may_be_python = path.endswith((".toml", ".txt", ".lock", "setup.py", "setup.cfg"))
    is_python = may_be_python and bool(PYTHON_FILE.search(path))
    return is_python or path.rpartition("/")[2] in _OTHER_FILES


def what_installs(path: str, content: bytes) -> str:
    """The part of a dependency file that an installer reads. A linter's settings are none of it."""
    text, name = content.decode("utf-8-sig", errors="replace"), PurePosixPath(path).name
    try:
        if name == "package.json":
            package = table({"all": json.loads(text)}, "all")
            return _canonical({key: package[key] for key in package.keys() & _INSTALLED_BY_NPM})
        if name == "pyproject.toml":
            return _canonical(_installing_part(tomllib.loads(text)))
    except (ValueError, RecursionError):
        return text
    if name == "setup.cfg":
        sections = re.split(r"(?m)^(?=\[)", text)
        return "".join(each for each in sections if each.startswith(("[metadata", "[options")))
    if name.endswith(".txt"):
        return "\n".join(sorted(_requirement_lines(text)))
    return text


def _installing_part(pyproject: dict[str, Any]) -> dict[str, Any]:
    tools = table(pyproject, "tool")
    parts = {
        "project": _without_descriptions(table(pyproject, "project")),
        "poetry": _without_descriptions(table(tools, "poetry")),
        **{key: table(pyproject, key) for key in ("build-system", "dependency-groups")},
        **{key: table(tools, key) for key in _INSTALLING_TOOLS},
    }
    return {key: part for key, part in parts.items() if part}


def _without_descriptions(project: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in project.items() if key not in _DESCRIBES_ONLY}


def _canonical(document: dict[str, Any]) -> str:
    return json.dumps(document, sort_keys=True, default=str) if document else ""


def strings(value: object) -> list[str]:
    items = cast(list[object], value) if isinstance(value, list) else []
    return [item for item in items if isinstance(item, str)]


def group_requirements(pyproject: dict[str, Any], names: Iterable[str]) -> list[str]:
    """Of these dependency groups and those that they include. pip before 25.1 reads none."""
    groups, waiting = table(pyproject, "dependency-groups"), list(names)
    for name in waiting:
        items: Any = groups.get(name)
        for item in cast(list[Any], items) if isinstance(items, list) else ():
            match item:
                case {"include-group": str(included)} if included not in waiting:
                    waiting.append(included)
                case _:
                    pass
    return [requirement for name in waiting for requirement in strings(groups.get(name))]


def requirements_in(file: Path) -> list[str]:
    text = file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
    return list(_requirement_lines(text))


def required_names(requirements: Iterable[str]) -> set[str]:
    """Of those that hold on every system."""
    plain = (each for each in requirements if ";" not in each and not re.match(r"\S*/", each))
    return {canonicalize_name(found[0]) for each in plain if (found := _NAME.match(each))}


def names_in(text: str) -> set[str]:
    """Every word that could be a distribution's name."""
    return {canonicalize_name(word) for word in _NAME.findall(text)}


def _requirement_lines(text: str) -> Iterator[str]:
    return filter(None, (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines()))
