"""`ouroboros/RUN` holds the work alone, on the user's HEAD, as `git add` would store it."""

import pytest

from support.delivery import LINES, hold_back
from support.runs import HONEST, numbered

SECRET = "API_KEY=PLANTED4f9a81c2d7e6\n"


def changed_on(bench, id):
    assert bench.git("rev-parse", f"ouroboros/{id}^") == bench.git("rev-parse", "HEAD")
    return bench.git("diff", "--name-only", "HEAD", f"ouroboros/{id}").split()


def holds_the_secret(bench):
    """In any object of the user's repository, whether or not a ref leads to it."""
    listed = bench.git("cat-file", "--batch-all-objects", "--batch-check").splitlines()
    blobs = (line.split()[0] for line in listed if " blob " in line)
    return any("PLANTED" in bench.git("cat-file", "blob", blob) for blob in blobs)


def test_nothing_uncommitted_reaches_the_users_repository(bench):
    bench.commit({"edited": LINES, "hidden": LINES, "deleted": "x\n", ".gitignore": "out/\n"})
    bench.git("update-index", "--skip-worktree", "hidden")
    bench.write(dict.fromkeys([".env", "id_rsa", "draft", "out/private"], SECRET))
    bench.write(dict.fromkeys(["edited", "hidden"], LINES + SECRET))
    (bench.project / "deleted").unlink()
    bench.seed({"description": "d", "verify": "test -e 1.txt", "artifacts": ["out"]})
    bench.agent(f"{HONEST}; sed -i 1s/.*/agent/ edited hidden; echo more >> out/private")

    id = bench.run()["session_id"]

    assert changed_on(bench, id) == ["1.txt", "edited", "hidden"]
    assert bench.git("show", f"ouroboros/{id}:hidden") == LINES.replace("line 0", "agent")
    assert not holds_the_secret(bench)


def test_work_that_cannot_be_told_from_what_is_uncommitted_gets_no_branch(bench):
    bench.commit({"code": LINES})
    bench.write({"draft": f"A first line\nand a second\n{SECRET}"})
    bench.seed(*numbered(1))
    bench.agent(f"{HONEST}; cp draft copy")

    said = bench.ooo("run", bench.seed_file).err

    assert "The work is on no branch" in said and "draft" in said
    assert "ouroboros/" not in bench.git("branch") and not holds_the_secret(bench)
    assert "1.txt" in bench.files()


def test_a_submodule_stays_one_and_work_in_it_gets_no_branch(bench, tmp_path):
    (inner := tmp_path / "inner").mkdir()
    (inner / "vault").write_text("encrypted\n")
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        bench.git(*command, cwd=inner)
    bench.commit({"a": "a\n"})
    bench.git("-c", "protocol.file.allow=always", "submodule", "add", inner)
    bench.git("commit", "-qm", "Add it")
    bench.write({"inner/vault": SECRET})

    beside, within = hold_back(bench, ""), hold_back(bench, "echo new > inner/new")

    assert changed_on(bench, beside) == ["1.txt"]
    assert within not in bench.git("branch") and not holds_the_secret(bench)
    assert "inner/new" in bench.ooo("apply", within, "--json").json["files"]


def test_doctor_finds_the_branches_of_the_first_release_that_hold_uncommitted_files(bench):
    bench.commit({"a": "a\n"})
    hold_back(bench, "", "--session-id", "sound")
    bench.git("switch", "-qc", "ouroboros/old")
    bench.write({".env": SECRET})
    bench.git("add", ".env")
    as_ours = ("-c", "user.email=ouroboros@localhost", "commit", "--allow-empty", "-qm")
    bench.git(*as_ours, "Snapshot of the folder before the run")
    bench.git(*as_ours, "The work")
    bench.git("update-ref", "refs/remotes/origin/ouroboros/old", "HEAD")
    bench.git("switch", "-q", "-")

    said = bench.ooo("doctor", cwd=bench.notes, code=None).out

    assert "never committed: .env" in said and "ouroboros/sound" not in said
    assert "branch -D ouroboros/old" in said and "push origin --delete ouroboros/old" in said


@pytest.mark.parametrize(
    "script", ["mv app src", "sed s/.*=// conf/.env > key", "echo KEY=PLANTEDq8Zk2LmPw9XvT5 > .env"]
)
def test_no_lent_file_or_new_key_reaches_the_branch(bench, script):
    ignored = {"app/customers.csv": "PLANTED,Main Street\n", "conf/.env": SECRET}
    rules = {".gitignore": "app/customers.csv\nconf/\n", ".worktreeinclude": "conf/.env\n"}
    bench.commit(rules | {"app/a": "a\n"})
    bench.write(ignored)
    hold_back(bench, script)
    assert not holds_the_secret(bench)


def test_a_token_in_the_seed_is_not_in_the_commit_message(bench):
    token = "ghp_" + "PLANTED0" * 4 + "abcd"
    bench.commit({"a": "a\n"})
    bench.seed({"description": f"It uses {token}", "verify_command": "test -e 1.txt"})
    bench.agent(HONEST)
    assert "It uses [redacted]" in bench.git("log", f"ouroboros/{bench.run()['session_id']}")
