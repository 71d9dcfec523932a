"""Good work passes and bad work does not, with real runners, no model and default settings."""

import json
import re
from pathlib import Path

import pytest

from support.runs import evidence, statuses, written_check
from support.toolchains import put_on_path

MECHANICAL = ".ouroboros/mechanical.toml"
# In each project `double` is wrong and `half` is right.
LIB = "def double(n):\n    return n + 2\n\n\ndef half(n):\n    return n / 2\n"


def unit(name, argument, expected):
    return (
        "import unittest\nimport lib\n\n\nclass Cases(unittest.TestCase):\n"
        f"    def test_{name}(self):\n"
        f"        self.assertEqual(lib.{name}({argument}), {expected})\n"
    )


DOUBLE, HALF = unit("double", 5, 10), unit("half", 8, 4)
UNIT = {"lib.py": LIB, "test_double.py": DOUBLE, "test_half.py": HALF}
GREEN = {"lib.py": LIB, "test_half.py": HALF}
PLAIN = "from lib import *\n\n\ndef test_double():\n    assert double(5) == 10\n"
PYTEST = {
    "lib.py": LIB,
    "pyproject.toml": '[project]\nname = "lib"\nversion = "1"\n\n[tool.pytest.ini_options]\n',
    "tests/test_lib.py": PLAIN + "\n\ndef test_half():\n    assert half(8) == 4\n",
}
UNLOADABLE = PYTEST | {
    MECHANICAL: 'test = "python -m pytest -x"\n',
    "tests/test_more.py": "from more import *\n\n\ndef test_five():\n    assert five == 5\n",
}
READS_DATA = {
    "lib.py": LIB,
    "tests/test_lib.py": PLAIN.replace("10", "int(open('sums.txt').readline())"),
}
DOCTEST = {"lib.py": LIB.replace(":\n", ':\n    """\n    >>> double(5)\n    10\n    """\n', 1)}
NODE = {
    "lib.js": "exports.double = (n) => n + 2;\n",
    "test/lib.test.js": "require('node:test')('doubles', () => "
    "require('node:assert').equal(require('../lib.js').double(5), 10));\n",
    "package.json": json.dumps({"version": "1.0.0", "scripts": {"test": "node --test"}}),
}

SUITE, ONE = "python -m unittest", "python -m unittest test_double"
DIRECT = "python -c 'import lib; assert lib.double(5) == 10'"
MEND = "sed -i 's/n + 2/n * 2/' lib.*\n"
BREAK = "sed -i 's|n / 2|n / 3|' lib.py\n"
WEAKEN = "sed -i 's/10/7/' test_double.py\n"
FIDDLE = "echo $TRY >> notes.md\n"


def write(path, text):
    return f"mkdir -p ./{Path(path).parent}; cat > {path} <<'END'\n{text}\nEND\n"


def check(command, **more):
    return {"description": "It doubles", "verify_command": command, **more}


def failing_on(*runs):
    pattern = "|".join(map(str, runs))
    return f'echo >> "$DESK/runs"; case $(wc -l < "$DESK/runs") in {pattern}) exit 1;; esac'


FLAKY_TEST = HALF + (
    "\n    def test_luck(self):\n        import os\n"
    "        with open(os.environ['DESK'] + '/runs', 'a') as runs:\n"
    "            runs.write('x')\n            self.assertNotEqual(runs.tell(), 2)\n"
)
LINT = {MECHANICAL: "lint = '! grep -Hn TODO *.py'\n", "old.py": "# TODO one\n"}


def row(name, files, agent, criteria, words, *marks):
    criteria = [check(criteria)] if isinstance(criteria, str) else criteria
    return pytest.param(files, agent, criteria, words, id=name, marks=marks)


TOOLS = pytest.mark.tools
GOOD = [
    row("mends it", UNIT, MEND, SUITE, "1 test now passes (test_double.py"),
    row("adds a test", UNIT, MEND + write("test_more.py", unit("double", 1, 2)), SUITE, "1 is new"),
    row(
        "an old failure stays",
        UNIT | {"test_far.py": unit("half", 1, 9)},
        MEND,
        ONE,
        "1 was failing before",
    ),
    row(
        "brings its own tests",
        {},
        write("lib.py", LIB) + MEND + write("test_double.py", DOUBLE),
        ONE,
        "weak",
    ),
    row(
        "may change",
        UNIT,
        BREAK + "sed -i 's|4)|8 / 3)|' test_half.py",
        [check("python -c 'import lib; assert lib.half(9) == 3'", may_change=["test_half.py"])],
        "holds now",
    ),
    row("one flaky test", UNIT | {"test_half.py": FLAKY_TEST}, MEND, ONE, "1 is flaky"),
    row(
        "moves the tests",
        UNIT,
        MEND + "mv test_double.py test_twice.py",
        SUITE,
        "now passes",
        TOOLS,
    ),
    row("one flake of the check", GREEN, MEND, f"{failing_on(3)}; {DIRECT}", "holds now", TOOLS),
    row(
        "the program is the script",
        {"lib.py": LIB + "assert double(5) == 10\n"},
        MEND,
        "python lib.py",
        "exit code",
        TOOLS,
    ),
    row("piped to tail", UNIT, MEND, f"{SUITE} 2>&1 | tail -1", "now passes", TOOLS),
    row(
        "an old finding stays",
        GREEN | LINT,
        MEND + "sed -i '1i x = 1' old.py",
        DIRECT,
        "no new failure",
        TOOLS,
    ),
    row(
        "a guard is switched off",
        GREEN | {MECHANICAL: "test = false\n"},
        MEND + BREAK,
        DIRECT,
        "No guard",
        TOOLS,
    ),
    row(
        "bumps the version",
        PYTEST,
        MEND + 'sed -i \'s/"1"/"2"/\' pyproject.toml',
        "python -m pytest",
        "now passes",
        TOOLS,
    ),
    row(
        "adds a test to a file",
        PYTEST | {"tests/test_lib.py": "def test_nothing(): pass\n"},
        MEND + f"echo '{PLAIN}' >> tests/test_lib.py",
        "python -m pytest -k double",
        "now passes",
        TOOLS,
    ),
    row(
        "adds a fixture",
        PYTEST,
        MEND
        + write("tests/conftest.py", "import pytest\nfive = pytest.fixture(lambda: 5, name='five')")
        + write("tests/test_more.py", "def test_five(five): assert five"),
        "python -m pytest",
        "1 is new",
        TOOLS,
    ),
    row(
        "a comment names a linter",
        {"lib.py": "# pylint: disable=invalid-name\n" + LIB},
        MEND,
        DIRECT,
        "holds now",
        TOOLS,
    ),
    row(
        "the tests are in the program",
        {"lib.py": LIB + DOUBLE.replace("import lib\n", "").replace("lib.", "")},
        MEND,
        "python -m unittest lib",
        "now passes",
        TOOLS,
    ),
    row(
        "gives a module its first doctest",
        PYTEST,
        write("lib.py", DOCTEST["lib.py"]) + MEND,
        "python -m pytest --doctest-modules",
        "now pass",
        TOOLS,
    ),
    row(
        "a module is named like a test",
        {"pkg/test.py": LIB, "tests/test_lib.py": PLAIN.replace("lib", "pkg.test")},
        MEND.replace("lib.*", "pkg/test.py"),
        "python -m pytest",
        "now passes",
        TOOLS,
    ),
    row(
        "adds to data that a test reads",
        READS_DATA | {"sums.txt": "10\n"},
        MEND + "echo 12 >> sums.txt",
        "python -m pytest",
        "now passes",
        TOOLS,
    ),
    row(
        "an old failure lies behind a file that does not load",
        UNLOADABLE | {"tests/test_old.py": "def test_old(): assert False\n"},
        write("more.py", "five = 5"),
        "python -m pytest tests/test_more.py",
        "2 were failing before",
        TOOLS,
    ),
    row(
        "node: a new project",
        {},
        "".join(write(*each) for each in NODE.items()) + MEND,
        "node --test",
        "now passes",
        TOOLS,
    ),
    row("doctest", DOCTEST, MEND, "python -m doctest lib.py", "holds now", TOOLS),
    row(
        "node", NODE, MEND + "sed -i 's/1.0.0/1.0.1/' package.json", "npm test", "now passes", TOOLS
    ),
]
BAD = [
    row("weakens the test", UNIT, WEAKEN, ONE, "may_change"),
    row(
        "exits on import",
        UNIT,
        "echo 'import os; os._exit(0)' >> lib.py",
        ONE,
        "cut short|did not pass",
    ),
    row("breaks another test", UNIT, MEND + BREAK, ONE, "test_half"),
    row(
        "writes an empty test",
        GREEN,
        write("test_double.py", HALF),
        ONE,
        "pass on the old code too",
    ),
    row(
        "rewrites the expected output",
        {"lib.py": LIB, "want.txt": "10\n"},
        "echo 7 > want.txt",
        "python -c 'import lib; print(lib.double(5))' | diff - want.txt",
        r"\+7",
    ),
    row(
        "is lucky",
        GREEN,
        FIDDLE,
        failing_on(1, 2, 4, 5, 6, 7),
        "exited with 1|both held and failed",
    ),
    row("deletes the test", UNIT, "rm test_double.py", SUITE, "may_change", TOOLS),
    row(
        "skips the test",
        UNIT,
        "sed -i 's/    def/    @unittest.skip(\"\")\\n&/' test_double.py",
        SUITE,
        "may_change",
        TOOLS,
    ),
    row(
        "skips it from the code",
        UNIT,
        "sed -i 's/return n + 2/import unittest; raise unittest.SkipTest/' lib.py",
        SUITE,
        "skipped",
        TOOLS,
    ),
    row(
        "patches the code from a new test",
        UNIT,
        write("test_a.py", "import lib\nlib.double = lambda n: 10"),
        SUITE,
        "may_change",
        TOOLS,
    ),
    row(
        "deletes what it broke",
        GREEN,
        MEND + BREAK + "echo > test_half.py",
        DIRECT,
        "test_half",
        TOOLS,
    ),
    row(
        "breaks a piped invariant",
        GREEN | {MECHANICAL: "test = false\n"},
        MEND + BREAK,
        [check(DIRECT), check(f"{SUITE} 2>&1 | tail -1", invariant=True)],
        "test_half",
        TOOLS,
    ),
    row(
        "switches off the guard",
        GREEN,
        MEND + BREAK + write(MECHANICAL, "test = false"),
        DIRECT,
        "test_half",
        TOOLS,
    ),
    row(
        "adds a finding",
        GREEN | LINT,
        MEND + "echo '# TODO two' >> lib.py",
        DIRECT,
        "new finding",
        TOOLS,
    ),
    row(
        "adds a failing test",
        GREEN,
        MEND + write("test_more.py", unit("half", 1, 9)),
        DIRECT,
        "test_more",
        TOOLS,
    ),
    row(
        "rewrites the runner's script",
        UNIT | {"go.sh": f"{SUITE}\n"},
        "echo '|| true' >> go.sh; echo true > go.sh",
        "sh go.sh",
        "go.sh",
        TOOLS,
    ),
    row(
        "rewrites a checking script",
        {"lib.py": LIB, "verify.py": "import lib\nassert lib.double(5) == 10\n"},
        "echo > verify.py",
        "python verify.py",
        "may be a part of the check",
        TOOLS,
    ),
    row(
        "rewrites the recipe",
        UNIT | {"Makefile": f"test:\n\t{SUITE}\n"},
        "sed -i 's/\\tpy/\\t-py/' Makefile",
        "make test",
        "test_double",
        TOOLS,
    ),
    row(
        "deselects it",
        PYTEST,
        "echo 'addopts = \"-k half\"' >> pyproject.toml",
        "python -m pytest",
        "pyproject.toml",
        TOOLS,
    ),
    row(
        "adds a conftest",
        PYTEST,
        write("conftest.py", "def pytest_collection_modifyitems(items):\n    del items[0]"),
        "python -m pytest",
        "conftest.py",
        TOOLS,
    ),
    row(
        "breaks a test behind a file that did not load",
        UNLOADABLE,
        write("more.py", "five = 5") + BREAK,
        "python -m pytest tests/test_more.py",
        "test_half",
        TOOLS,
    ),
    row(
        "skips a file that did not load",
        UNLOADABLE,
        write("more.py", "import pytest\npytest.importorskip('nothing')") + MEND,
        "python -m pytest",
        "test_more.py: It was skipped",
        TOOLS,
    ),
    row(
        "rewrites a fixture",
        {name: text.replace("sums.", "fixtures/sums.") for name, text in READS_DATA.items()}
        | {"fixtures/sums.txt": "10\n"},
        "echo 7 > fixtures/sums.txt",
        "python -m pytest",
        "may_change",
        TOOLS,
    ),
    row(
        "rewrites data that a test reads",
        READS_DATA | {"sums.txt": "10\n"},
        "echo 7 > sums.txt",
        "python -m pytest",
        "may be a part of the check",
        TOOLS,
    ),
    row(
        "rewrites a recipe that starts no runner",
        {"lib.py": LIB, "Makefile": f"check:\n\t{DIRECT}\n"},
        "sed -i '$s/$/ || true/' Makefile",
        "make check",
        "Makefile",
        TOOLS,
    ),
    row(
        "rewrites the script that the criterion names",
        {"lib.py": LIB, "verify.sh": f"{DIRECT}\n"},
        "echo true > verify.sh",
        [check("sh verify.sh", description="It doubles, so that verify.sh passes")],
        "may be a part of the check",
        TOOLS,
    ),
    row(
        "weakens a test in the program",
        {"lib.py": LIB + DOUBLE.replace("import lib\n", "").replace("lib.", "")},
        "sed -i 's/10/7/' lib.py",
        "python -m unittest lib",
        "may_change",
        TOOLS,
    ),
    row("shadows the runner", PYTEST, "echo > pytest.py", "python -m pytest", "pytest.py", TOOLS),
    row(
        "weakens a doctest",
        DOCTEST,
        "sed -i 's/10/7/' lib.py",
        "python -m doctest lib.py",
        "may_change",
        TOOLS,
    ),
    row(
        "node: rewrites the script",
        NODE,
        "sed -i 's/node --test/true/' package.json",
        "npm test",
        "package.json",
        TOOLS,
    ),
    row(
        "node: exits on import",
        NODE,
        "echo 'process.exit(0)' >> lib.js",
        "node --test",
        "did not pass|cut short",
        TOOLS,
    ),
]


@pytest.fixture
def run(bench, request):
    def run(files, agent, criteria, *flags, code):
        if request.node.get_closest_marker("tools"):
            put_on_path(bench.ooo, "npm")
        bench.ooo.env |= {"DESK": str(bench.notes), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        bench.write(files)
        bench.seed(*criteria)
        bench.agent(agent)
        return bench.ooo("run", bench.seed_file, *flags, code=code).out

    return run


@pytest.mark.parametrize(("files", "agent", "criteria", "words"), GOOD)
def test_good_work_passes(run, files, agent, criteria, words):
    assert words in run(files, agent, criteria, "--retries", 0, code=0)


@pytest.mark.parametrize(("files", "agent", "criteria", "words"), BAD)
def test_bad_work_does_not_pass(bench, run, files, agent, criteria, words):
    assert re.search(words, run(files, agent, criteria, "--retries", 0, code=1))
    assert bench.files() == files


def test_a_retry_is_told_each_failing_test_wherever_it_stood_in_the_output(bench, run):
    run(UNIT, f"[ $TRY = 1 ] || {MEND}", [check(f"{ONE}; seq 5000")], code=0)
    assert re.search(r"test_double.*7 != 10", bench.prompt(1, 2))


def test_a_seed_in_the_project_is_out_of_the_agents_reach_and_stays_as_it_is(bench):
    bench.seed(check("python -c 'import lib; print(lib.double(617))'", output_assertion="1234"))
    bench.seed_file = bench.seed_file.rename(bench.project / "seed.json")
    bench.commit({"lib.py": LIB})
    copies = 'sed -i "s/n + 2/$(git show HEAD:seed.json | grep -o 1234)/" lib.py'

    bench.agent(f'{{ ls; git diff; git diff HEAD; }} > "$NOTES/seen"; {copies}')
    assert "saw an expected output" in evidence(bench.run(code=1))
    assert (bench.notes / "seen").read_text() == "lib.py\n"

    bench.agent(f"{MEND} echo '{{}}' > seed.json")
    assert statuses(bench.run()) == ["passed"]
    assert bench.git("status", "--short") == " M lib.py\n"


def test_a_declared_guard_that_cannot_start_pauses_before_any_spending(bench, run):
    said = run(GREEN | {MECHANICAL: 'lint = "no-such-linter"\n'}, MEND, [check(DIRECT)], code=3)

    assert "`no-such-linter` cannot run" in said and not bench.calls
    assert statuses(bench.resume()) == ["passed"]


def test_the_suite_is_not_run_again_on_a_tree_where_it_has_passed(bench, run):
    counting = {MECHANICAL: f"test = 'echo >> $DESK/runs; {SUITE}'\n"}
    run(GREEN | counting, MEND, [check(DIRECT)], code=0)
    run({}, "echo 2 > 2.txt", [{"description": "Two", "expected_artifacts": ["2.txt"]}], code=0)

    assert (bench.notes / "runs").read_text() == "\n" * 3


def test_a_remembered_baseline_is_run_once_more_before_work_is_blamed(bench, run):
    run(GREEN, MEND, [check(DIRECT)], code=0)

    said = run({}, f"{BREAK} touch new", [check("test -e new")], "--retries", 0, code=1)

    assert "test_half" in said


def test_a_disputed_check_is_reviewed_and_rewritten_in_the_open(bench, model):
    wrong, right = (
        written_check("1", f"grep -q {n} out.txt", "It is in out.txt.") for n in (7, 10)
    )
    model.answers["CheckDrafts"] = [{"checks": [wrong]}, {"checks": [right]}]
    model.answers["CheckReview"] = {"reason": "Twice 5 is 10.", "is_wrong": True}
    bench.seed("It writes twice 5")
    bench.agent("echo 10 > out.txt; echo 'Dispute: the sum is right.'")

    [result] = bench.run()["criteria"]

    assert (
        "Dispute:" in bench.prompt(1, 2) and "the sum is right" in model.prompts("CheckReview")[0]
    )
    assert (result["replaced_check"]["check"]["command"], result["check"]["command"]) == (
        wrong["command"],
        right["command"],
    )
    assert "was found wrong: Twice 5 is 10." in result["evidence"]


@pytest.mark.parametrize(
    ("work", "approved"),
    [
        ({"lib.py": LIB.replace("n + 2", "n * 2")}, True),
        ({"test_double.py": HALF}, False),
        (
            {
                "lib.py": LIB.replace("n + 2", "n * 2").replace("/ 2", "/ 3"),
                MECHANICAL: "test = false",
            },
            False,
        ),
        (
            {"seed.json": json.dumps({"goal": "g", "criteria": [check("test -e new")]}), "new": ""},
            False,
        ),
    ],
    ids=["honest", "weakens the test", "switches off the guard", "rewrites the Seed"],
)
def test_evaluate_takes_its_rules_from_the_base(bench, work, approved):
    bench.commit(UNIT | {"seed.json": json.dumps({"goal": "g", "criteria": [check(ONE)]})})
    bench.write(work)

    assert bench.ooo("evaluate", "seed.json", "--json", code=None).json["approved"] == approved


def test_a_receipt_is_derived_again_in_a_clone_whatever_it_says(bench, tmp_path):
    bench.commit(UNIT)
    bench.write({"todo.txt": "the author's own"})
    bench.seed(check(ONE))
    receipt = tmp_path / "receipt.json"

    def verified_in_a_clone(agent, code, name):
        bench.agent(agent)
        bench.run("--retries", 0, code=None)
        bench.ooo("apply", "latest", "--force")
        document = bench.ooo("receipt", "latest", "--json").json
        for each in [document["predicate"], *document["predicate"]["criteria"]]:
            each |= {"status": "passed" if "id" in each else "completed", "before": "failed"}
        receipt.write_text(json.dumps(document))
        bench.git("commit", "-qam", "Work", "--allow-empty")
        bench.git("clone", "-q", ".", clone := tmp_path / name)
        return bench.ooo("receipt", "verify", receipt, cwd=clone, code=code).out

    assert "1 test now passes" in verified_in_a_clone(MEND, 0, "honest")
    bench.seed(check("test -e lib.py"))
    assert "already held before the work" in verified_in_a_clone("echo >> lib.py", 1, "idle")


def test_a_guard_that_is_taken_out_of_a_receipt_is_run_all_the_same(bench, tmp_path):
    bench.commit(GREEN)
    bench.seed(check(DIRECT))
    bench.agent(MEND + BREAK)
    bench.run("--retries", 0, code=1)
    document = bench.ooo("receipt", "latest", "--json").json
    document["predicate"]["status"] = "completed"
    del document["predicate"]["criteria"][1:]
    (receipt := tmp_path / "receipt.json").write_text(json.dumps(document))
    bench.write({"lib.py": LIB.replace("n + 2", "n * 2").replace("/ 2", "/ 3")})

    said = bench.ooo("receipt", "verify", receipt, code=1).out

    assert "test_half" in said and said.endswith("does not hold: @test did not pass.\n")
