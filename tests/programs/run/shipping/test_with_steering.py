"""What is shipped when runs were steered, undone, taken in part or given their proof."""

from support.runs import HONEST, numbered, written_check

NOTES = f'{HONEST}; if grep -q "Add notes" "$NOTES/prompt $ID $TRY"; then echo noted > notes; fi'


def test_undone_work_is_not_shipped_and_an_idle_follow_up_holds_nothing_up(repo):
    repo.seed(*numbered(1))
    repo.agent(NOTES)
    first = repo.run()["session_id"]
    second = repo.ooo("steer", "Add notes", "--json").json["session_id"]

    repo.ooo("undo")
    assert first in repo.ooo("commit", code=1).err and "notes" not in repo.files()
    repo.ooo("apply", second)
    repo.ooo("undo", first)
    assert f"{first} was undone" in repo.ooo("commit", code=1).err

    repo.ooo("apply", first)
    repo.ooo("steer", "Nothing more")
    assert repo.ooo("commit", "--json").json["files"] == ["1.txt", "notes"]


def test_a_part_stays_a_part_and_what_is_committed_by_hand_is_pushed(repo):
    repo.git("clone", "-q", "--bare", ".", remote := repo.ooo.root / "remote.git")
    repo.git("remote", "add", "origin", remote)
    (repo.ooo.tools / "gh").write_text("#!/bin/sh\n")
    (repo.ooo.tools / "gh").chmod(0o755)
    repo.seed(*numbered(2))
    repo.agent(NOTES)
    first = repo.run("--no-apply")["session_id"]
    repo.ooo("apply", "--criterion", "1")
    repo.ooo("steer", "Add notes", "--criterion", "1")
    assert "2.txt" not in repo.files()

    repo.ooo("commit", first)
    repo.ooo("apply", first)
    repo.git("add", "2.txt")
    repo.git("commit", "-qm", "The rest")
    repo.ooo("pr", first, "--yes", "--branch", "next")

    assert repo.git("show", "next:2.txt", cwd=remote) == "2\n"


def test_a_criterion_comes_with_its_test_and_the_kept_seed_needs_no_model(repo, model):
    repo.seed("It greets")
    repo.agent("""echo 'def greet(): return "Hello"' > greet.py""")
    test = {"test_greet.py": "from greet import greet\nassert greet() == 'Hello'\n"}
    check = written_check("1", "python test_greet.py", "greet.greet()", test)
    model.answers["CheckDrafts"] = {"checks": [check]}
    repo.run("--no-apply", "--keep-seed")

    seed, *rest = repo.ooo("apply", "--criterion", "1", "--json").json["files"]

    assert rest == ["greet.py", "test_greet.py"]
    assert "1 of 1 passed" in repo.ooo("evaluate", seed, "--no-qa").out
