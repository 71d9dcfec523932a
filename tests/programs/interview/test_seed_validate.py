import pytest

from ouroboros.kernel.seed.model import Check
from ouroboros.kernel.seed.pitfalls import labels_among_artifacts


def validate(ooo, shared_data, name):
    return ooo("seed", "validate", shared_data / "seeds" / name, "--json")


def test_a_colon_in_a_criterion(ooo, shared_data):
    criteria = validate(ooo, shared_data, "colon-in-criterion.yaml").json["acceptance_criteria"]
    assert [each["id"] for each in criteria] == ["1", "2"]
    assert criteria[1]["description"] == "Errors look like this: file, line and cause"


def test_other_names_for_a_check(ooo, shared_data):
    seed = validate(ooo, shared_data, "other-check-keys.yaml").json
    (criterion,) = seed["acceptance_criteria"]
    assert criterion["verify_command"] == "sh shop.sh add 우유 && sh shop.sh list"
    assert (criterion["expected_artifacts"], criterion["output_assertion"]) == (["shop.sh"], "우유")
    assert seed["ontology_schema"]["fields"][0]["name"] == "item"


def test_loose_sections(ooo, shared_data):
    outcome = validate(ooo, shared_data, "loose-sections.yaml")
    seed = outcome.json
    assert [each["id"] for each in seed["acceptance_criteria"]] == ["A1", "A2"]
    assert "`gate` looks like a check, but is not run" in outcome.err
    assert seed["acceptance_criteria"][0]["gate"] == "pytest -k export and then look at the file"
    assert (seed["created_at"], seed["out_of_scope"]) == ("2026-03-01", ["PDF export"])
    assert seed["brownfield_context"]["context_references"][0]["path"] == "billing/invoice.py"
    assert seed["ontology_schema"]["entities"] == [{"name": "invoice", "description": "One bill"}]
    assert seed["metadata"]["notes"] == "draft"


def test_a_bad_seed_is_exit_2_with_nothing_on_stdout(ooo):
    (ooo.project / "seed.yaml").write_text("goal: a\ngoal: b\n")
    outcome = ooo("seed", "validate", "seed.yaml", "--json", code=2)
    assert "seed.yaml, line 2: duplicate key" in outcome.err
    assert outcome.out == ""


def test_a_seeds_text_cannot_drive_the_terminal(ooo):
    (ooo.project / "seed.yaml").write_text('goal: "\\e[2J\\u202e"\nacceptance_criteria: [a]\n')
    assert "Goal: \\x1b[2J\\u202e" in ooo("seed", "validate", "seed.yaml").out
    assert ooo("seed", "validate", "seed.yaml", "--json").json["goal"] == "\x1b[2J\u202e"


def test_a_check_is_limited_in_bytes_as_the_system_limits_it(bench):
    bench.seed({"description": "Long", "verify_command": "true #" + "한" * 60_000})
    assert "64,000 bytes" in bench.ooo("seed", "validate", bench.seed_file, code=2).err


LABELS = [
    "summary table",
    "pass/fail summary",
    "notes on v1.2",
    "Ein Bericht.",
    "요약 표",
    "汇总表",
]
PATHS = ["docs/User Guide.md", "a b.7z", "My Docs/Makefile", "LICENSE", "문서/우유.txt", "résumé"]
SHOWN_TO_BE_PATHS = ["Old Notes", "Old Notes/part two", "new folder"]


@pytest.mark.parametrize("name", LABELS + PATHS + SHOWN_TO_BE_PATHS)
def test_what_is_taken_for_a_label(tmp_path, name):
    (tmp_path / "Old Notes").mkdir()
    check = Check(command="ls 'new folder'", artifacts=(name,))
    assert labels_among_artifacts(check, tmp_path) == ([name] if name in LABELS else [])


def test_validate_and_run_warn_of_labels_first(bench):
    bench.write({"Old Notes": ""})
    bench.seed({"description": "Report", "expected_artifacts": ["summary table", "Old Notes"]})
    bench.agent("echo 1 > 'summary table'")
    for command in (["seed", "validate"], ["run"]):
        first = bench.ooo(*command, bench.seed_file, code=None).err.split("\n")[0]
        assert "Warning" in first and "`summary table`" in first and "Old Notes" not in first
