"""Records, TAP and JUnit XML as text, and the rules that join their results."""

import json
from pathlib import Path

import pytest

from ouroboros.kernel.errors import BadInput
from ouroboros.kernel.evaluation.mechanical import MECHANICAL_FILE, read_mechanical
from ouroboros.kernel.evaluation.runners.records import read_record
from ouroboros.kernel.evaluation.runners.reports import LONGEST_ID, LONGEST_MESSAGE, Report, combine
from ouroboros.kernel.evaluation.runners.tap import TapReader
from ouroboros.kernel.evaluation.tests import TestRun
from ouroboros.kernel.seed.model import Check
from support.runner_projects import Folder

BEGIN, END = '{"event": "begin", "runner": "pytest"}', '{"event": "end"}'
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


def joined(*results):
    return combine([Report("pytest", True, results=[each]) for each in results], ["/copy"])


@pytest.mark.parametrize(
    ("first", "second", "counts"),
    [
        ("passed", "failed", "failed"),
        ("failed", "passed", "failed"),
        ("skipped", "passed", "passed"),
        ("passed", "unfinished", "unfinished"),
    ],
)
def test_an_id_that_ran_twice_has_one_result(first, second, counts):
    tests = joined((first, "a", ""), (second, "a", ""))

    fields = ("passed", "failed", "skipped", "unfinished")
    assert [field for field in fields if getattr(tests, field)] == [counts]


def test_messages_and_ids_are_plain_redacted_and_bounded():
    message = f"\x1b[31m/copy/a.py {TOKEN}\x1b[0m \x07" + "x" * 100_000 + " the end"
    names = [f"a[{TOKEN}]", f"a[{TOKEN[:-1]}x]", "b" * 999, "b" * 1000, "c[/copy/x\n\ud800]"]

    tests = joined(("failed", "f", message), *(("passed", name, "") for name in names))

    assert tests.failed["f"].startswith("a.py ") and tests.failed["f"].endswith(" the end")
    assert len(tests.failed["f"]) <= LONGEST_MESSAGE and tests.failed["f"].isprintable()
    assert len(tests.passed) == len(names) and max(map(len, tests.passed)) <= LONGEST_ID
    assert tests.passed[-1] == "c[x\\n\\ud800]"
    assert TOKEN[:-1] not in json.dumps(tests.to_json())


@pytest.mark.parametrize(
    "line",
    ["\0", "[" * 100_000, "7", '{"event": []}', '{"event": "passed", "id": 1, "message": ""}'],
    ids=range(5),
)
def test_a_record_with_a_damaged_line_is_not_complete(line):
    assert read_record([BEGIN, END]).has_ended
    assert not read_record([BEGIN, line, END]).has_ended
    assert read_record([line, END]) is None


def test_garbage_among_the_records_passes_nothing(tmp_path):
    script = """cd "$OOO_TEST_RECORDS"
    for kind in jsonl go gopackage cargo; do
        printf '\\0\\377/..\\n\\377\\n' >a.$kind; mkfifo b.$kind; mkdir c.$kind; ln -s a d.$kind
    done"""

    result = Folder(tmp_path, {}).check(script)

    assert (result.outcome, result.tests.passed, result.tests.is_complete) == ("held", (), False)


def tap(**fields):
    return TestRun(runners=("TAP",), **fields)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (
            "1..4\nok 1 a\nnot ok 2 - b\n# boom\nok 3 c # SKIP no\nnot ok 4 d # TODO",
            tap(passed=("a",), failed={"b": "boom"}, skipped=("c", "d")),
        ),
        ("ok 1 - a\nok 2 - a\n1..2\n", tap(passed=("a", "a (2)"))),
        ("1..1\nok 1 a\n1..1\nnot ok 1 a\n", tap(failed={"a": ""})),
        (
            "TAP version 14\n# Subtest: s\n    ok 1 - a\n    1..1\nok 1 - s # time=3ms\n1..1\n",
            tap(passed=("s", "s > a")),
        ),
        ("TAP version 13\n1..0\n", tap()),
        ("TAP version 13\nok 1 a\n", tap(passed=("a",), is_complete=False)),
        ("1..2\nok 1 a\n", tap(passed=("a",), is_complete=False)),
        ("1..1\nok 1 a\nBail out!\n", tap(passed=("a",), is_complete=False)),
        ("1..5\n", None),
        ("ok 1 file copied\nok\n", None),
        ("ok 9 the tail alone\n1..9\n# ok\n", None),
    ],
)
@pytest.mark.parametrize("size", [1, 1000])
def test_tap(output, expected, size):
    reader = TapReader()
    for start in range(0, len(output), size):
        reader.take(output[start : start + size].encode())

    assert combine(reader.reports(), ["/copy"]) == expected


JUNIT = """<testsuites><testsuite name="s">
<testcase classname="C" name="a" file="./src/C.java"><flakyFailure/></testcase>
<testcase classname="C" name="b"><failure message="boom">at C.java:3</failure></testcase>
<testcase name="c"><skipped/></testcase>
</testsuite></testsuites>"""


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("true", None),
        (
            "cp source out/old.xml",
            TestRun(
                runners=("JUnit XML",),
                passed=("src/C.java::C::a",),
                failed={"C::b": "boom\nat C.java:3"},
                skipped=("s::c",),
            ),
        ),
        (
            ": >out/new.xml",
            TestRun(
                runners=("JUnit XML",),
                unloadable={
                    "out/new.xml": "It is not valid XML: no element found: line 1, column 0"
                },
                is_complete=False,
            ),
        ),
    ],
)
def test_only_junit_files_that_the_command_wrote_count(tmp_path, command, expected):
    folder = Folder(tmp_path, {"source": JUNIT, "out/old.xml": JUNIT})

    assert folder.check(command, junit=("out/**/*.xml",)).tests == expected


def mechanical(folder: Path, junit):
    text = f'lint = "a"\ntest = "b"\njunit = {junit}'
    return read_mechanical(Folder(folder, {MECHANICAL_FILE: text}).path)


@pytest.mark.parametrize("junit", ['["out/*.xml"]', '"out/*.xml"'])
def test_junit_belongs_to_the_test_command(tmp_path, junit):
    subjects = mechanical(tmp_path, junit).subjects()

    assert [each.check.junit for each in subjects] == [(), ("out/*.xml",)]


@pytest.mark.parametrize("junit", ['["/a.xml"]', '["../a.xml"]', '[""]', '["**.xml"]', "3"])
def test_a_bad_junit_pattern_is_refused(tmp_path, junit):
    with pytest.raises(BadInput, match="`junit`"):
        mechanical(tmp_path, junit)


def test_a_check_without_junit_keeps_the_json_that_stored_keys_were_made_of():
    released = ["command", "artifacts", "assertion", "files", "least_coverage", "timeout"]

    assert list(Check(command="a").to_json()) == released
