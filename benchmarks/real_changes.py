"""Releases whose changelog gained one entry: that is the goal, and their diff is the answer.

`python -m benchmarks.real_changes` fetches those in `real_changes.txt`.
"""

import ast
import io
import pickle
import re
import ssl
import subprocess
import sys
import tarfile
import tomllib
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import httpx2

_FETCHED = Path(sys.prefix, "real-changes.pickle")
Files = Mapping[str, bytes]

_NOT_SOURCE = r"PKG-INFO|\.egg-info|(^|/)\.\./"
_CHANGELOG = re.compile(r"(?i)(docs?/)?(change(s|log)|history|news)(\.\w+)?")
_ENTRY = re.compile(r"(?m)^ {0,3}[-*+] +(\S.*(?:\n(?:\s*\n)? +[^-*+\s].*)*)")
_NOT_THE_PROGRAM = re.compile(
    r"(^|/)(tests?|testing|testsuite|docs?|examples?|bench\w*|performance|scripts|tools)/"
    r"|(^|/)(test\w*|\w+_test|conftest|setup|noxfile|prebuild|benchmark|_?version|__about__|__meta__)\.py$"
)


class Changed(NamedTuple):
    path: str
    name: str
    lines: list[str]
    """As it was before the change, without its docstring."""


class RealChange(NamedTuple):
    name: str
    files: Files
    goal: str
    changed: list[Changed]


def fetched() -> list[RealChange]:
    return [
        RealChange(name, files, goal, [Changed(*each) for each in changed])
        for name, files, goal, changed in pickle.loads(_FETCHED.read_bytes())
    ]


def main() -> None:
    lines = Path(__file__).with_suffix(".txt").read_text().splitlines()
    with ThreadPoolExecutor(4) as pool:
        changes = list(pool.map(_fetch, (line for line in lines if not line.startswith("#"))))
    _FETCHED.write_bytes(pickle.dumps(changes))


def _fetch(line: str) -> tuple[str, Files, str, list[tuple]]:
    name, before, after = line.split()
    old, new = _release(name, before), _release(name, after)
    changed = [tuple(each) for each in changed_definitions(old, new)]
    return f"{name} {after}", old, goal_of(old, new), changed


def _release(name: str, version: str) -> Files:
    """uv finds the archive without building it, which pip cannot."""
    uv = [Path(sys.executable).with_name("uv"), "pip", "compile", "-", "--quiet", "--no-deps"]
    lock = subprocess.check_output(
        [*uv, "--format", "pylock.toml"], input=f"{name}=={version}", text=True
    )
    url = tomllib.loads(lock)["packages"][0]["sdist"]["url"]
    reply = httpx2.get(url, follow_redirects=True, timeout=120, verify=ssl.create_default_context())
    with tarfile.open(fileobj=io.BytesIO(reply.raise_for_status().content)) as archive:
        members = (m for m in archive if m.isfile() and not re.search(_NOT_SOURCE, m.name))
        return {m.name.partition("/")[2]: archive.extractfile(m).read() for m in members}


def goal_of(old: Files, new: Files) -> str:
    """Empty unless exactly one entry was added."""
    path = next(filter(_CHANGELOG.fullmatch, sorted(new)), None)
    if path not in old:
        return ""
    before, after = (_ENTRY.findall(each[path].decode(errors="replace")) for each in (old, new))
    added = [entry for entry in after if entry not in before]
    # Some changelogs have the version as an entry, and what changed beneath it.
    return " ".join(added[0].split()) if len(added) == 1 and not added[0][0].isdigit() else ""


def changed_definitions(old: Files, new: Files) -> list[Changed]:
    """The old release's functions and methods whose code differs, by Python's own parser."""
    changed = []
    for path in sorted(old.keys() & new.keys()):
        if path.endswith(".py") and not _NOT_THE_PROGRAM.search(path) and old[path] != new[path]:
            try:
                before, after = (dict(_functions(ast.parse(each[path]))) for each in (old, new))
            except SyntaxError:
                continue
            lines = old[path].decode(errors="replace").splitlines()
            changed += [
                Changed(path, name, _lines_of(node, lines))
                for name, node in before.items()
                if name not in after or _code_of(node) != _code_of(after[name])
            ]
    return changed


def _functions(node: ast.AST, scope: str = "") -> Iterator[tuple[str, ast.FunctionDef]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield scope + child.name, child
        elif isinstance(child, ast.ClassDef):
            yield from _functions(child, f"{scope}{child.name}.")
        elif isinstance(child, ast.If | ast.Try):
            yield from _functions(child, scope)


def _lines_of(function: ast.FunctionDef, lines: list[str]) -> list[str]:
    start, end, doc = function.lineno - 1, function.end_lineno, function.body[0]
    if ast.get_docstring(function):
        return lines[start : doc.lineno - 1] + lines[doc.end_lineno : end]
    return lines[start:end]


def _code_of(function: ast.FunctionDef) -> list[str]:
    """Without its docstring and layout."""
    body = function.body[1:] if ast.get_docstring(function) else function.body
    return [ast.dump(each) for each in (function.args, *body)]


if __name__ == "__main__":
    main()
