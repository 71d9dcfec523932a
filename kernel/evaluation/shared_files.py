"""Puts the rules back into a file that holds other things too, and keeps the rest of the change.

Each function takes the text from before the work and from after it. No I/O.
"""

import ast
import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any

from ..workspace.toolchains import table
from .check_files import words_of
from .rule_files import STARTS_LINTER, STARTS_TESTS, is_test_case

_PYTHON_TOOLS = ("pytest", "coverage", "tox", "ruff", "mypy", "pyright", "pylint", "flake8")
_NODE_TOOLS = ("jest", "mocha", "ava", "tap", "c8", "nyc", "eslintConfig", "eslintIgnore")
_CHECKS_BY_NAME = re.compile(r"test|lint|check|verify|spec")
# Narrower, since a target such as `test_main` is a file that has to be built.
_CHECKING_TARGET = re.compile(r"(test|check|verify|lint|smoke)s?(-[\w-]+)?")
_INI_SECTION = re.compile(r"(?ms)^\[(?P<name>[^\]\n]+)\].*?(?=^\[|\Z)")
_MAKE_RULE = re.compile(r"(?m)^(?P<target>[\w./-]+) *:(?!=)(?P<needs>.*)\n(?P<recipe>(\t.*\n?)*)")
_RUST_TESTS = re.compile(r"(?ms)^#\[cfg\(test\)\]\s*(pub )?mod \w+ \{.*?^\}\n?")


def with_original_rules(path: str, old: str, new: str, commands: str) -> str:
    """`new` itself if its rules are as they were. Text that cannot be parsed fails by itself."""
    name = path.rpartition("/")[2]
    by_name: dict[str, Callable[[str, str], str]] = {
        "pyproject.toml": _pyproject,
        "setup.cfg": _setup_cfg,
        "package.json": lambda old, new: _package_json(old, new, commands),
    }
    by_suffix = {"py": _python_module, "rs": _rust_tests}
    restore = by_name.get(name) or by_suffix.get(name.rpartition(".")[2])
    with suppress(ValueError, SyntaxError, RecursionError):
        return restore(old, new) if restore else _makefile(old, new, commands)
    return new


def scripts_of(package_json: str) -> dict[str, str]:
    with suppress(ValueError, RecursionError):
        scripts = table(_object(package_json), "scripts")
        return {name: text for name, text in scripts.items() if isinstance(text, str)}
    return {}


def targets_of(makefile: str) -> dict[str, str]:
    """Each with its prerequisites and its recipe."""
    return {
        rule["target"]: f"{rule['needs']}\n{rule['recipe']}"
        for rule in _MAKE_RULE.finditer(makefile)
    }


def reached(scripts: dict[str, str], commands: str) -> list[str]:
    """The scripts or targets that `commands` lead to, directly or through each other."""
    found: list[str] = []
    texts = [re.sub(r"\bnpm t\b", "npm test", commands)]
    while texts:
        words = {*words_of(text := texts.pop()), *text.split()}
        names = (prefix + word for word in sorted(words) for prefix in ("pre", "", "post"))
        for name in (name for name in names if name in scripts and name not in found):
            found.append(name)
            texts.append(scripts[name])
    return found


def _is_check(name: str, text: str) -> bool:
    """A script that builds or starts the program is a part of it."""
    if "no test specified" in text:
        return False
    return bool(
        _CHECKS_BY_NAME.search(name) or STARTS_TESTS.search(text) or STARTS_LINTER.search(text)
    )


def _object(text: str) -> dict[str, Any]:
    return table({"all": json.loads(text or "{}")}, "all")


def _restore_keys(old: dict[str, Any], new: dict[str, Any], keys: Collection[str]) -> bool:
    """Changes `new` in place. Returns whether it had to."""
    differing = [key for key in keys if old.get(key) != new.get(key)]
    for key in differing:
        if key in old:
            new[key] = old[key]
        else:
            del new[key]
    return bool(differing)


def _pyproject(old: str, new: str) -> str:
    import tomllib

    before, after = tomllib.loads(old), tomllib.loads(new)
    tools = table(after, "tool")
    if not _restore_keys(table(before, "tool"), tools, _PYTHON_TOOLS):
        return new
    import tomlkit

    library: Any = tomlkit
    return library.dumps(after | {"tool": tools})


def _setup_cfg(old: str, new: str) -> str:
    def is_rule(section: re.Match[str]) -> bool:
        return section["name"].removeprefix("tool:").startswith(_PYTHON_TOOLS)

    def rules(text: str) -> list[str]:
        return [section[0].strip() for section in _INI_SECTION.finditer(text) if is_rule(section)]

    if rules(old) == rules(new):
        return new
    rest = _INI_SECTION.sub(lambda section: "" if is_rule(section) else section[0], new)
    return "\n\n".join([rest.rstrip(), *rules(old)]) + "\n"


def _package_json(old: str, new: str, commands: str) -> str:
    before, after = _object(old), _object(new)
    was, now = scripts_of(old), scripts_of(new)
    checks = [name for name in reached(was, commands) if _is_check(name, was[name])]
    hooks = [prefix + name for name in checks for prefix in ("pre", "post")]
    scripts_differ = _restore_keys(was, now, {*checks, *(h for h in hooks if h not in was)})
    if not (_restore_keys(before, after, _NODE_TOOLS) or scripts_differ):
        return new
    return json.dumps(after | {"scripts": now}, indent=2, ensure_ascii=False) + "\n"


def _makefile(old: str, new: str, commands: str) -> str:
    recipes = {rule["target"]: rule["recipe"] for rule in _MAKE_RULE.finditer(old)}

    def runs_checks(target: str) -> bool:
        starts_tests = _is_check("", recipes[target]) or _CHECKING_TARGET.fullmatch(target)
        return bool(starts_tests) or any(map(is_test_case, words_of(recipes[target])))

    checks = list(filter(runs_checks, reached(targets_of(old), commands)))

    def restored(rule: re.Match[str]) -> str:
        recipe = recipes[rule["target"]] if rule["target"] in checks else rule["recipe"]
        if recipe.strip() == rule["recipe"].strip():
            return rule[0]
        return f"{rule['target']}:{rule['needs']}\n{recipe.rstrip()}\n"

    return _MAKE_RULE.sub(restored, new)


def _rust_tests(old: str, new: str) -> str:
    was = [module[0].strip() for module in _RUST_TESTS.finditer(old)]
    if not old or was == [module[0].strip() for module in _RUST_TESTS.finditer(new)]:
        return new
    return "\n".join([_RUST_TESTS.sub("", new), *was, ""])


def _python_module(old: str, new: str) -> str:
    return _python_tests(old, _doctests(old, new))


def _python_tests(old: str, new: str) -> str:
    """Each test function or class that has changed is put back. The code around it stays."""
    was, lines = _test_definitions(old), new.encode().splitlines(keepends=True)
    old_lines = old.encode().splitlines()
    for name, place in reversed(_test_definitions(new).items()):
        before = old_lines[was[name]] if name in was else None
        if before and before != b"".join(lines[place]).splitlines():
            lines[place] = [line + b"\n" for line in before]
    return b"".join(lines).decode()


def _test_definitions(source: str) -> dict[str, slice]:
    """The lines of each, in the order of the file."""
    found: dict[str, slice] = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            bases = map(ast.unparse, node.bases if isinstance(node, ast.ClassDef) else [])
            if node.name.lower().startswith("test") or any("TestCase" in each for each in bases):
                first = min(each.lineno for each in [node, *node.decorator_list])
                found.pop(node.name, None)
                found[node.name] = slice(first - 1, node.end_lineno)
    return found


def _doctests(old: str, new: str) -> str:
    """Where the examples in a docstring have changed, the old docstring takes its place."""
    import doctest

    def examples(docstring: ast.Constant) -> list[tuple[str, str, object]]:
        found = doctest.DocTestParser().get_examples(str(docstring.value))
        return [(each.source, each.want, each.options) for each in found]

    if ">>>" not in old:
        return new
    was = dict(_docstrings(ast.parse(old)))
    lines = new.encode().splitlines(keepends=True)
    now = sorted(_docstrings(ast.parse(new)), key=lambda each: each[1].lineno, reverse=True)
    for name, node in now:
        if name in was and examples(was[name]) not in ([], examples(node)):
            last = (node.end_lineno or node.lineno) - 1
            start, end = (
                lines[node.lineno - 1][: node.col_offset],
                lines[last][node.end_col_offset :],
            )
            text = ast.get_source_segment(old, was[name]) or ""
            lines[node.lineno - 1 : last + 1] = [start + text.encode() + end]
    return b"".join(lines).decode()


def _docstrings(node: ast.AST, name: str = "") -> Iterator[tuple[str, ast.Constant]]:
    if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
        name = f"{name}.{getattr(node, 'name', '')}"
        match node.body:
            case [ast.Expr(value=ast.Constant(value=str()) as docstring), *_]:
                yield name, docstring
            case _:
                pass
    for child in ast.iter_child_nodes(node):
        yield from _docstrings(child, name)
