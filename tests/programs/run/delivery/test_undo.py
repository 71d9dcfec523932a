"""`ooo undo` and `ooo lineage rewind` take back what agents did, and nothing else."""

import pytest

from support.delivery import LINES, hold_back
from support.runs import HONEST, numbered


@pytest.fixture
def applied(bench):
    bench.commit({"text": LINES, "moved": LINES[::-1], "gone/file": "old\n"})
    id = hold_back(bench, "sed -i 3s/.*/agent/ text moved; rm -r gone")
    bench.ooo("apply")
    return id


def test_undo_keeps_what_the_user_has_done_since(bench, applied):
    bench.git("add", "-A")
    bench.git("commit", "-qm", "Take the work")
    bench.write({"text": bench.files()["text"] + "mine\n", "new": "mine\n"})
    (bench.project / "moved").rename(bench.project / "renamed")
    index = (bench.project / ".git" / "index").read_bytes()

    report = bench.ooo("undo", "--json").json

    expected = {"text": f"{LINES}mine\n", "new": "mine\n", "renamed": LINES[::-1]}
    assert bench.files() == expected | {"gone/file": "old\n"}
    assert report["files"] == ["1.txt", "gone/file", "renamed", "text"]
    assert (bench.project / ".git" / "index").read_bytes() == index
    assert not bench.ooo("status", applied, "--json").json["applied"]
    assert "nothing to undo" in bench.ooo("undo", code=1).err
    assert bench.ooo("cleanup", "--json").json["removed"] == []
    bench.ooo("apply")
    assert "agent" in bench.files()["renamed"]


CLASHES = [
    ({"text": "top\n" + LINES.replace("line 2\n", "mine\n")}, "text (line 4)"),
    ({"1.txt": "1\nmine\ntoo\n"}, "1.txt (lines 2-3)"),
    ({"gone": "mine\n"}, "gone ("),
    ({"gone/file": "mine\n"}, "gone/file (line 1)"),
]


def test_on_a_clash_undo_changes_nothing_and_names_the_lines(bench, applied):
    as_applied = bench.files()
    for edit, named in CLASHES:
        bench.write(edit)

        assert named in bench.ooo("undo", applied, code=1).err
        assert bench.files() == as_applied | edit

        for name in edit:
            (bench.project / name).unlink()
        bench.write(as_applied)


def test_undo_goes_back_one_apply_after_another(bench):
    for name in ("one", "two"):
        hold_back(bench, f"touch {name}", "--session-id", name)
    for name in ("two", "one"):
        bench.ooo("apply", name)

    assert bench.ooo("undo", "--json").json["files"] == ["one"]
    assert bench.ooo("undo", "--json").json["files"] == ["1.txt", "two"]


def evolve(bench, count, script, code=0):
    """One more generation, whose Seed has `count` criteria."""
    bench.seed(*numbered(count))
    bench.agent(script)
    seed = ("--seed", bench.seed_file) if bench.calls else (bench.seed_file,)
    bench.ooo("evolve", *seed, "--lineage-id", "line", env={"OUROBOROS_RETRIES": "0"}, code=code)


def test_a_rewind_keeps_the_users_edits_from_between_and_after_the_generations(bench):
    bench.write({"text": LINES, "deleted": "old\n"})
    evolve(bench, 1, HONEST)
    bench.write({"text": f"between\n{LINES}", "chapter": "new\n"})
    (bench.project / "deleted").unlink()
    evolve(bench, 2, f"{HONEST}; sed -i 's/line 9/agent/' text")
    bench.write({"text": bench.files()["text"] + "after\n"})

    bench.ooo("lineage", "rewind", "line", 1)

    assert bench.files() == {"1.txt": "1\n", "chapter": "new\n", "text": f"between\n{LINES}after\n"}
    assert len(bench.ooo("cleanup", "--json").json["kept"]) == 2


def test_a_rewind_applies_nothing_that_has_not_passed(bench):
    only_one = f'[ "$ID" != 1 ] || {{ {HONEST}; }}'
    evolve(bench, 2, only_one, code=None)
    evolve(bench, 3, only_one, code=None)

    assert "is not applied" in bench.ooo("lineage", "rewind", "line", 1).out
    assert bench.files() == {}


def test_a_rewind_does_not_bring_back_what_the_user_has_undone(bench):
    evolve(bench, 1, HONEST)
    bench.ooo("undo")
    evolve(bench, 2, HONEST)

    bench.ooo("lineage", "rewind", "line", 1)

    assert bench.files() == {}


def test_a_rewind_that_clashes_changes_neither_folder_nor_lineage(bench):
    evolve(bench, 1, HONEST)
    evolve(bench, 2, HONEST)
    bench.write({"2.txt": "mine\n"})

    assert "2.txt (line 1)" in bench.ooo("lineage", "rewind", "line", 1, code=1).err

    assert len(bench.ooo("lineage", "line", "--json").json["generations"]) == 2
    assert bench.files() == {"1.txt": "1\n", "2.txt": "mine\n"}


def test_a_lineage_goes_on_in_a_renamed_project(bench):
    bench.commit({"text": LINES})
    evolve(bench, 2, f'[ "$ID" != 1 ] || {{ {HONEST}; }}', code=None)
    bench.ooo.project = bench.project.rename(bench.project.with_name("renamed"))

    evolve(bench, 3, HONEST)

    assert {"1.txt", "2.txt", "3.txt"} <= set(bench.files())


def test_undo_on_a_branch_without_the_work_leaves_it_to_be_undone(bench, applied):
    bench.git("branch", "other")
    bench.git("add", "-A")
    bench.git("commit", "-qm", "Take the work")
    bench.git("switch", "-q", "other")
    assert "other has none of the work" in bench.ooo("undo", code=1).err
    bench.git("switch", "-q", "-")
    bench.ooo("undo")
    assert bench.files()["text"] == LINES
