"""What is particular to the runners of JavaScript, Go and Rust."""

import json

import pytest

from ouroboros.kernel.evaluation.tests import TestRun
from support.runner_projects import RUNNERS, Folder
from support.toolchains import INSTALLED

pytestmark = pytest.mark.tools

SUITES = """
describe('outer', () => {
  it('same', () => {});
  it('same', () => { throw new Error('second'); });
  describe('inner', () => { it('deep', () => {}); });
});
describe('hooked', () => {
  BEFORE(() => { throw new Error('no database'); });
  it('needs it', () => {});
});
"""


@pytest.mark.parametrize(
    ("name", "before", "flags"),
    [
        ("node", "before", ""),
        ("jest", "beforeAll", ""),
        ("vitest", "beforeAll", ""),
        ("mocha", "before", " --no-warnings"),  # With a flag of Node's, it starts itself again.
    ],
)
def test_suites_and_namesakes_behind_npm_with_its_own_node_options(tmp_path, name, before, flags):
    runner = RUNNERS[name]
    head = runner.head.replace("{it}", "{it, describe, before}")
    scripts = {"test": f"NODE_OPTIONS=--max-old-space-size=2000 {runner.command}{flags}"}
    files = {runner.file: head + SUITES.replace("BEFORE", before)}
    files["package.json"] = json.dumps({"scripts": scripts})

    tests = Folder(tmp_path, files).check("npm test").tests

    assert tests.passed == runner.ids("outer > inner > deep", "outer > same")
    assert tuple(tests.failed) == runner.ids("hooked > needs it", "outer > same (2)")
    assert "no database" in str(tests.failed | tests.unloadable)
    assert (tests.unfinished, tests.is_complete) == ((), True)


@pytest.mark.parametrize(("name", "flags"), [("mocha", "--parallel -j 2"), ("jest", "-w 2")])
def test_workers_report_once(tmp_path, name, flags):
    runner = RUNNERS[name]
    files = runner.project(a="pass", b="fail")
    other = runner.file.replace("it.", "it2.")
    files[other] = runner.test("a", "")

    tests = Folder(tmp_path, files).check(f"{runner.command} {flags}").tests

    assert tests.passed == (*runner.ids("a"), f"{other}::a")
    assert (tuple(tests.failed), tests.is_complete) == (runner.ids("b"), True)


def test_vitest_still_writes_the_projects_report(tmp_path):
    vitest = RUNNERS["vitest"]
    config = "export default {test: {reporters: ['junit'], outputFile: 'out.xml'}}"
    folder = Folder(tmp_path, vitest.project(a="pass") | {"vitest.config.mjs": config})

    assert folder.check(vitest.command).tests.passed == vitest.ids("a")
    assert 'name="a"' in (tmp_path / "out.xml").read_text()


def test_node_with_no_test_files_and_with_a_file_run_directly(tmp_path):
    node = RUNNERS["node"]
    assert Folder(tmp_path, {}).check("node --test").tests == TestRun(runners=("node:test",))

    tests = Folder(tmp_path, node.project(a="pass")).check(f"node {node.file}").tests
    assert tests == TestRun(runners=("node:test",), passed=node.ids("a"))


def test_another_node_program_is_left_as_it_was(tmp_path):
    program = "require('stream').Readable.from([1]).on('data', () => require('./missing'));"
    folder = Folder(tmp_path, {"it.js": program})

    result = folder.check("node it.js")

    assert (result.tests, result.output) == (None, folder.without_hooks("node it.js").stdout)


def test_tape_reports_as_tap(tmp_path):
    program = f"""
    const test = require('{INSTALLED}/node_modules/tape');
    test('sums', (t) => {{
      t.equal(1, 1); t.equal(1, 2); t.ok(0, 'later', {{skip: true}}); t.end();
    }});
    """

    tests = Folder(tmp_path, {"it.js": program}).check("node it.js").tests

    assert (tests.passed, tests.skipped) == (
        ("sums > should be strictly equal",),
        ("sums > later",),
    )
    assert "expected: 2" in tests.failed["sums > should be strictly equal (2)"]
    assert tests.is_complete


GO_SUBTESTS = """package it
import "testing"
func TestTable(t *testing.T) {
    t.Run("good one", func(t *testing.T) { t.Parallel(); t.Log("unseen") })
    t.Run("bad", func(t *testing.T) { t.Parallel(); t.Error("boom") })
}
"""


@pytest.mark.parametrize("flags", ["", "-v", "-json"])
def test_go_subtests(tmp_path, flags):
    folder = Folder(tmp_path, RUNNERS["go"].beside | {"sub/it_test.go": GO_SUBTESTS})

    result = folder.check(f"go test -vet=off {flags} ./... 2>/dev/null")

    assert result.tests.passed == ("sub/it_test.go::TestTable/good_one",)
    assert result.tests.failed["sub/it_test.go::TestTable/bad"] == "it_test.go:5: boom"
    assert result.tests.is_complete
    assert ("unseen" in result.output) == bool(flags)


def test_cargo_workspaces_and_doctests(tmp_path):
    library = "/// ```\n/// assert!(true);\n/// ```\npub fn f() {}\n#[test]\nfn a() {}\n"
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["crates/one"]\nresolver = "2"\n',
        "crates/one/Cargo.toml": '[package]\nname = "one"\nversion = "0.1.0"\nedition = "2021"\n',
        "crates/one/src/lib.rs": library,
    }

    tests = Folder(tmp_path, files).check("cargo test").tests

    assert tests.passed == ("crates/one/src/lib.rs::a", "crates/one/src/lib.rs::f (doc)")
