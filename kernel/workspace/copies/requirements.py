"""Reads what a project's dependency files ask for."""

import ast
import configparser
import json
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, cast

from packaging.utils import canonicalize_name

from ..toolchains import NODE_LOCKS, table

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
_INSTALLING_TOOLS = ("uv", "setuptools", "maturin", "scikit-build", "meson-python")
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")


def is_dependency_file(path: str) -> bool:
    may_be_python = path.endswith((".toml", ".txt", ".lock", "setup.py", "setup.cfg"))
    is_python = may_be_python and bool(PYTHON_FILE.search(path))
    return is_python or path.rpartition("/")[2] in _OTHER_FILES


def is_requirements_file(path: str) -> bool:
    name = PurePosixPath(path).name
    return name.endswith(".txt") and "constraints" not in name and is_dependency_file(path)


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
        return "\n".join(sorted(requirement_lines(content)))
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


def parse_toml(content: bytes) -> dict[str, Any]:
    """Empty if it cannot be read: the project's own tool will say what is wrong with it."""
    with suppress(ValueError, RecursionError):
        return tomllib.loads(content.decode("utf-8-sig"))
    return {}


def section(document: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        document = table(document, key)
    return document


def dependencies_in(pyproject: dict[str, Any]) -> list[str]:
    of_poetry = section(pyproject, "tool", "poetry", "dependencies").keys() - {"python"}
    return _strings(table(pyproject, "project").get("dependencies")) or sorted(of_poetry)


def build_requirements_in(pyproject: dict[str, Any]) -> list[str]:
    return _strings(table(pyproject, "build-system").get("requires"))


def extras_in(pyproject: dict[str, Any]) -> dict[str, list[str]]:
    extras = section(pyproject, "tool", "poetry", "extras")
    extras = extras | section(pyproject, "project", "optional-dependencies")
    return {name: _strings(each) for name, each in extras.items()}


def groups_in(pyproject: dict[str, Any]) -> dict[str, list[str]]:
    """Each with those that it includes. pip before 25.1 reads no dependency group."""
    groups = table(pyproject, "dependency-groups")
    return {
        name: [each for part in _with_included(name, groups) for each in _strings(groups.get(part))]
        for name in groups
    }


def _with_included(group: str, groups: dict[str, Any]) -> list[str]:
    found = [group]
    for name in found:
        for item in _items(groups.get(name)):
            included = table({"item": item}, "item").get("include-group")
            if isinstance(included, str) and included not in found:
                found.append(included)
    return found


def poetry_groups_in(pyproject: dict[str, Any]) -> dict[str, list[str]]:
    poetry = section(pyproject, "tool", "poetry")
    own = {name: section(poetry, "group", name, "dependencies") for name in table(poetry, "group")}
    own["dev"] = table(poetry, "dev-dependencies") | own.get("dev", {})
    return groups_in(pyproject) | {
        name: [f"{package} {version}" for package, version in packages.items()]
        for name, packages in own.items()
        if packages
    }


def setup_requirements(setup_py: bytes, setup_cfg: bytes) -> list[str]:
    """Those that are spelled out. `setup.py` is read, and not run."""
    found: list[str] = []
    with suppress(configparser.Error, ValueError):
        settings = configparser.RawConfigParser()
        settings.read_string(setup_cfg.decode("utf-8-sig"))
        found += requirement_lines(settings.get("options", "install_requires").encode())
    with suppress(SyntaxError, ValueError, RecursionError):
        arguments = (n for n in ast.walk(ast.parse(setup_py)) if isinstance(n, ast.keyword))
        for argument in (each for each in arguments if each.arg == "install_requires"):
            found += _strings(ast.literal_eval(argument.value))
    return found


def requirement_lines(content: bytes) -> list[str]:
    lines = re.sub(r"\\\r?\n", " ", content.decode("utf-8-sig", errors="replace")).splitlines()
    return list(filter(None, (re.sub(r"(^|\s)#.*", "", line).strip() for line in lines)))


def required_names(requirements: Iterable[str]) -> set[str]:
    """Of those that hold on every system."""
    plain = (each for each in requirements if ";" not in each and not re.match(r"\S*/", each))
    return {canonicalize_name(found[0]) for each in plain if (found := _NAME.match(each))}


def names_in(files: Iterable[bytes]) -> set[str]:
    """Every word that could be a distribution's name."""
    text = b" ".join(files).decode(errors="replace")
    return {canonicalize_name(word) for word in _NAME.findall(text)}


def _strings(value: object) -> list[str]:
    return [item for item in _items(value) if isinstance(item, str)]


def _items(value: object) -> list[object]:
    return cast(list[object], value) if isinstance(value, list) else []
