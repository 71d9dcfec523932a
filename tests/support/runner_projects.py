"""The same small projects, written for each test runner, and a way to run a check on them."""

import asyncio
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

from ouroboros.kernel.evaluation.checks import run_check
from ouroboros.kernel.process import inherited_environment
from ouroboros.kernel.process.confinement import Confinement
from ouroboros.kernel.process.shell import UNATTENDED
from ouroboros.kernel.seed.model import Check
from ouroboros.kernel.workspace.redirect import Redirect
from support.toolchains import INSTALLED

# Our own Python comes first, and has pytest. The other runners are those of `make toolchains`.
_FOLDERS = (Path(sys.executable).parent, INSTALLED / "node_modules/.bin")
TOOLS_PYTHON = INSTALLED / ".venv/bin/python"


class Folder:
    """Stands in for a copy of a project."""

    def __init__(self, path, files, **variables):
        self.path = path.resolve()
        tools = [
            Path(found).parent for found in map(shutil.which, ("node", "go", "cargo")) if found
        ]
        search_path = ":".join(map(str, [*_FOLDERS, *tools, "/usr/bin", "/bin"]))
        self.variables = {"PATH": search_path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        self.variables |= {"GOTOOLCHAIN": "local", "CARGO_NET_OFFLINE": "true", **variables}
        self.path.mkdir(exist_ok=True)
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)

    def check(self, command, only=(), timeout=120, confinement=None, **fields):
        checkout = SimpleNamespace(
            **dict.fromkeys(("root", "folder", "writable"), self.path),
            variables=self.variables,
            redirect=Redirect(self.path.with_name("original"), self.path),
            setup_problem="",
        )
        check = Check(command=command, **fields)
        return asyncio.run(run_check(check, checkout, confinement or Confinement(), timeout, only))

    def without_hooks(self, command):
        env = inherited_environment() | UNATTENDED | self.variables
        pipes = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "stdin": subprocess.DEVNULL,
        }
        return subprocess.run(["bash", "-c", command], cwd=self.path, env=env, text=True, **pipes)


@dataclass(frozen=True)
class Runner:
    """`bodies` are statements: one that passes, fails with the word `boom`, exits with 0, ..."""

    name: str
    command: str
    file: str
    head: str
    test: Callable[[str, str], str]
    skipped: Callable[[str], str]
    bodies: dict[str, str]
    id: str
    beside: dict[str, str] = field(default_factory=dict)
    on_import: str = "{}\n"
    can_select: bool = False

    def project(self, *, on_import=None, **tests):
        """Each test is given by its name and its kind."""
        parts = [
            self.skipped(name) if kind == "skip" else self.test(name, self.bodies[kind])
            for name, kind in tests.items()
        ]
        first = self.on_import.format(self.bodies[on_import]) if on_import else ""
        imports, _, opening = self.head.partition("---\n")
        return {**self.beside, self.file: imports + first + opening + "".join(parts)}

    def ids(self, *names, folder=""):
        return tuple(f"{folder}{self.file}::{self.id.format(name)}" for name in names)


def _python(inner):
    run = (
        f"__import__('subprocess').run({f'cd inner && {inner}'!r}, shell=True, capture_output=True)"
    )
    return {
        "pass": "pass",
        "fail": "assert 1 == 2, '\\x1b[31mboom\\x1b[0m'",
        "exit": "__import__('os')._exit(0)",
        "broken": "import boom",
        "nested": f"assert {run}.returncode == 1",
    }


def _unittest(name, command, **more):
    return Runner(
        name,
        command,
        "test_it.py",
        "import unittest\n---\nclass T(unittest.TestCase):\n    pass\n",
        lambda name, body: f"    def test_{name}(self):\n        {body}\n",
        lambda name: f"    @unittest.skip('later')\n    def test_{name}(self): pass\n",
        _python(command),
        "T::test_{}",
        can_select=True,
        **more,
    )


def _pytest(command):
    return Runner(
        "pytest",
        command,
        "tests/test_it.py",
        "import pytest\n",
        lambda name, body: f"def test_{name}():\n    {body}\n",
        lambda name: f"@pytest.mark.skip\ndef test_{name}(): pass\n",
        _python("python -m pytest"),
        "test_{}",
        can_select=True,
    )


def _javascript(name, command, file, head, **more):
    # A `node --test` that inherits this variable reports to its parent, and always exits with 0.
    inner = f"cd inner && env -u NODE_TEST_CONTEXT {command}"
    status = f"require('child_process').spawnSync({inner!r}, {{shell: true}}).status"
    return Runner(
        name,
        command,
        file,
        head,
        lambda name, body: f"it('{name}', async () => {{ await null; {body}; }});\n",
        lambda name: f"it.skip('{name}', () => {{}});\n",
        {
            "pass": "",
            "fail": "throw new Error('\\x1b[31mboom\\x1b[0m')",
            "exit": "process.exit(0)",
            "broken": "require('./boom')",
            "nested": f"require('assert').equal({status}, 1)",
        },
        "{}",
        **{"beside": {"package.json": "{}"}, **more},
    )


_MANAGE = """
from django.conf import settings
from django.core.management import execute_from_command_line
settings.configure()
if __name__ == "__main__":
    execute_from_command_line()
"""
_GO_HEAD = """package it
import ("os/exec"; "syscall"; "testing")
var _, _ = exec.Command, syscall.Exit
var _ testing.T
"""
_GO_INNER = 'exec.Command("sh", "-c", "cd inner && go test").Run() == nil'
_CARGO_INNER = 'std::process::Command::new("cargo").arg("test").current_dir("inner").output()'
_CARGO_TOML = """[package]
name = "it"
version = "0.1.0"
edition = "2021"
[lib]
doctest = false
[profile.dev]
debug = false
[workspace]
"""

RUNNERS = {
    "pytest": _pytest("python -m pytest -q tests"),
    "unittest": _unittest("unittest", "python -m unittest"),
    "doctest": Runner(
        "doctest",
        "python -m doctest it.py",
        "it.py",
        "",
        lambda name, body: f'def {name}():\n    r"""\n    >>> {body}\n    """\n',
        lambda name: f'def {name}():\n    """\n    >>> 1  # doctest: +SKIP\n    """\n',
        _python("python -m doctest it.py"),
        "it.{}",
    ),
    "xdist": _pytest("python -m pytest -q -p xdist.plugin -n 1 tests"),
    "django": _unittest("django", f"{TOOLS_PYTHON} manage.py test", beside={"manage.py": _MANAGE}),
    "node": _javascript(
        "node:test", "node --test it.test.js", "it.test.js", "const {it} = require('node:test');\n"
    ),
    "jest": _javascript(
        "jest", "jest --testTimeout 60000 --rootDir . '^'$PWD/it", "it.test.js", ""
    ),
    "vitest": _javascript(
        "vitest", "vitest run --globals --testTimeout 60000 --exclude 'inner/*'", "it.test.js", ""
    ),
    "mocha": _javascript("mocha", "mocha --timeout 60000", "test/it.js", ""),
    "go": Runner(
        "go test",
        "go test -vet=off ./...",
        "it_test.go",
        _GO_HEAD,
        lambda name, body: f"func Test_{name}(t *testing.T) {{ {body} }}\n",
        lambda name: f"func Test_{name}(t *testing.T) {{ t.Skip() }}\n",
        {
            "pass": 't.Log("unseen")',
            "fail": 't.Error("boom\\nand more")',
            "exit": "syscall.Exit(0)",
            "broken": "boom()",
            "nested": f"if {_GO_INNER} {{ t.Fail() }}",
        },
        "Test_{}",
        beside={"go.mod": "module example.com/it\n\ngo 1.19\n"},
        on_import="func init() {{ {} }}\n",
    ),
    "cargo": Runner(
        "cargo test",
        "cargo test -- --test-threads 1",
        "src/lib.rs",
        "",
        lambda name, body: f"#[test]\nfn {name}() {{ {body} }}\n",
        lambda name: f"#[test]\n#[ignore]\nfn {name}() {{}}\n",
        {
            "pass": "",
            "fail": 'assert_eq!(1, 2, "boom");',
            "exit": "std::process::exit(0);",
            "broken": "boom();",
            "nested": f"assert!(!{_CARGO_INNER}.unwrap().status.success());",
        },
        "{}",
        beside={"Cargo.toml": _CARGO_TOML},
        # Rust runs nothing on import. The nearest thing is the test that comes first.
        on_import="#[test]\nfn _first() {{ {} }}\n",
    ),
}
