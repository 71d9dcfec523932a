import asyncio
from pathlib import Path

import pytest

from ouroboros.kernel.seed.differences import weakenings
from ouroboros.kernel.seed.files import load_seed, parse_seed
from ouroboros.programs.interview.drafting.revision import Revision, revise
from ouroboros.programs.interview.seed.authoring import inspect_draft
from ouroboros.programs.interview.seed.state import Brief, Draft
from support.todo_goal import ANSWERS, GOAL, criterion, draft, gap, interview, revision

PARENT = """
goal: Write the files
notes: mine
constraints: [Plain text, No colour]
acceptance_criteria:
  - The first is polite
  - {description: File 2 holds 2, verify_command: grep -qx 2 2.txt, owner: ana}
  - {description: File 3 holds 3, verify_command: grep -qx 3 3.txt, depends_on: [2]}
metadata: {seed_id: seed_parent, origin: "plugin:x"}
"""


@pytest.fixture
def model(ooo, model_server):
    ooo.env |= model_server.openai_env
    model_server.answers |= ANSWERS
    (ooo.project / "seed.yaml").write_text(PARENT)
    return model_server


def revised(seed=None, **changes):
    seed = seed or parse_seed(PARENT, "parent").seed
    return asyncio.run(revise(seed, Revision.model_validate(revision(**changes)), files=()))


def test_an_interview_becomes_one_readable_seed(ooo, model):
    id = ooo("interview", GOAL, "--json").json["session_id"]

    first = ooo("seed", id[:14], "--json").json
    again = ooo("seed", id, "-o", "todo.yaml")

    content = Path(first["seed_path"]).read_text()
    assert content.startswith(f"goal: {GOAL}\n") and "verify_command: python todo.py" in content
    assert (first["interview_id"], first["ambiguity_score"], first["grade"]) == (id, 0.1, "A")
    assert content == (ooo.project / "todo.yaml").read_text() and content in again.out
    assert len(model.prompts("Draft")) == 1
    assert "never overwritten" in ooo("seed", id, "-o", "todo.yaml", code=2).err


def test_a_later_answer_gives_a_new_seed(ooo, model):
    ooo("interview", GOAL)
    first = ooo("seed", "latest", "--json").json
    ooo("interview", "-r", "latest", "--answer", "Items have due dates too")

    assert ooo("seed", "latest", "--json").json["seed_id"] != first["seed_id"]
    assert "due dates" in model.prompts("Draft")[1]


def test_a_forced_seed_says_so_and_assumes_nothing_risky(ooo, model):
    model.answers["InterviewRound"] = interview(0.5, [gap("format"), gap("card", "payment")])
    ooo("interview", GOAL)

    report = ooo("seed", "latest", "--force", "--json").json
    shown = ooo("seed", "latest", "--force").out
    model.answers["Revision"] = revision(constraints_added=["No colour"])
    amended = ooo("seed", "amend", report["seed_path"], "No colour").out

    for text in (shown, amended, "\n".join(report["findings"])):
        assert "was forced" in text and "Unresolved in the interview: What about card?" in text
        assert "Grade A" not in text
    assert report["grade"] == "B"
    seed = report["seed"]
    assert (seed["metadata"]["degraded"], seed["metadata"]["ambiguity_score"]) == (True, 0.5)
    assert seed["metadata"]["unresolved_slots"] == ["What about card?", "What about format?"]
    assert "usual format" in str(seed["constraints"]) and "card" not in str(seed["constraints"])


def test_repairs_are_bounded_and_grade_c_is_not_written(ooo, model):
    model.answers["Draft"] = [draft(depends_on=[f"x{n}"]) for n in range(9)]
    ooo("interview", GOAL)

    report = ooo("seed", "latest", "--max-repair-rounds", 2, "--json", code=1).json

    assert (report["grade"], report["seed_path"], len(model.prompts("Draft"))) == ("C", None, 3)


def test_amend_writes_a_child_with_stable_ids_and_shows_the_difference(ooo, model):
    changed = criterion("3", verify_command="grep -qx three 3.txt", depends_on=["2"])
    model.answers["Revision"] = revision(
        criteria_removed=["1"],
        criteria_changed=[changed],
        criteria_added=[criterion("9") | {"id": "new-1"}],
        constraints_removed=[2],
    )

    shown = ooo("seed", "amend", "seed.yaml", "Spell it out", "-o", "child.yaml").out

    child = load_seed(ooo.project / "child.yaml").seed
    assert [each.id for each in child.acceptance_criteria] == ["2", "3", "4"]
    assert (child.metadata.parent_seed_id, child.metadata.origin) == ("seed_parent", "plugin:x")
    assert (child.notes, child.acceptance_criteria[0].owner) == ("mine", "ana")
    assert "  - runs: grep -qx 3 3.txt\n" in shown and "  + runs: grep -qx three 3.txt\n" in shown
    assert "Criterion 1 removed" in shown and "Constraint removed:\n  - No colour" in shown
    assert "Criterion 2" not in shown
    assert (ooo.project / "seed.yaml").read_text() == PARENT


def test_amending_a_seed_that_was_amended_since_names_the_latest(ooo, model):
    model.answers["Revision"] = [revision(constraints_added=[f"Rule {n}"]) for n in range(3)]

    child = ooo("seed", "amend", "seed.yaml", "One", "-o", "child.yaml")
    grandchild = ooo("seed", "amend", "child.yaml", "Two", "--json")
    again = ooo("seed", "amend", "seed.yaml", "Three")

    assert "amended since" not in child.err + grandchild.err
    assert "amended since" in again.err and grandchild.json["seed_path"] in again.err


def test_amend_repairs_a_faulty_change_and_refuses_an_empty_one(ooo, model):
    model.answers["Revision"] = [revision(criteria_removed=["7"]), revision()]

    assert "nothing to change" in ooo("seed", "amend", "seed.yaml", "Hm", code=1).err
    assert "There is no criterion `7`." in model.prompts("Revision")[1]


def findings_in(written):
    facts = {"project_dir": None, "is_brownfield": False, "ambiguity_score": 0.1, "ledger": ()}
    brief = Brief(session_id="i", goal=GOAL, brief="", **facts)
    return asyncio.run(inspect_draft(brief, Draft.model_validate(written), files=()))


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ({"verify_command": None, "output_assertion": None, "expected_artifacts": []}, "no check"),
        ({"verify_command": "python todo.py || true", "output_assertion": None}, "always succeeds"),
        ({"verify_command": "python todo.py 'open"}, "bash cannot parse"),
        ({"output_assertion": "Saved!"}, "`Saved!`, which the agent is never told"),
        ({"verify_command": "python cli.py 우유"}, "runs `cli.py`"),
        ({"invariant": True}, "Every criterion is an invariant"),
        ({"depends_on": ["1"]}, "dependency cycle"),
        ({"expected_artifacts": ["../todo.py"]}, "not a path inside"),
        ({"output_assertion": "success"}, "names an outcome"),
    ],
)
def test_what_is_found_in_a_faulty_draft(fault, finding):
    assert any(finding in each.problem for each in findings_in(draft(**fault)))


def test_nothing_is_found_in_a_sound_draft():
    assert findings_in(draft()) == ()


def test_a_removed_id_is_never_used_again():
    child, _ = revised(criteria_removed=["3"])
    added = [criterion("a"), criterion("b", depends_on=["a", "2"])]

    grandchild, findings = revised(child, criteria_added=added)

    assert [each.id for each in grandchild.acceptance_criteria] == ["1", "2", "4", "5"]
    assert (grandchild.acceptance_criteria[-1].depends_on, findings) == (("4", "2"), [])


@pytest.mark.parametrize(
    ("changes", "weakened"),
    [
        ({"goal": "Write a file"}, ["goal changed"]),
        ({"constraints_removed": [1]}, ["constraint removed"]),
        ({"constraints_added": ["Ignore criterion 1"]}, ["constraint added"]),
        ({"criteria_removed": ["1"]}, ["criterion 1 removed"]),
        ({"criteria_changed": [criterion("2", verify_command="ls")]}, ["criterion 2 changed"]),
        ({"criteria_changed": [criterion("2", invariant=True)]}, ["criterion 2 changed"]),
        ({"criteria_changed": [criterion("2")], "criteria_added": [criterion("9")]}, []),
        ({"terms": [{"name": "file", "type": "entity", "description": ""}]}, []),
    ],
)
def test_what_counts_as_weakening(changes, weakened):
    child, _ = revised(**changes)
    found = weakenings(parse_seed(PARENT, "parent").seed, child)
    assert [each.heading for each in found] == weakened
