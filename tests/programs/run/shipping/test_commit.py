"""`ooo commit` commits the work alone, as the user."""

import subprocess

from support.delivery import LINES, hold_back
from support.runs import HONEST, numbered

EDIT = "sed -i 's/line 10/agent/' text"
WORK = LINES.replace("line 10", "agent")


def in_head(bench):
    return bench.git("show", "--format=", "--name-only").split()


def test_the_commit_is_the_users_and_their_other_changes_stay_as_they_were(repo):
    key = repo.notes / "key"
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key], check=True)
    for setting in [("gpg.format", "ssh"), ("user.signingKey", key), ("commit.gpgSign", "true")]:
        repo.git("config", *setting)
    repo.write({"text": f"staged\n{LINES}", "other": "staged\n"})
    repo.git("add", "-A")
    repo.write({"text": f"staged\n{LINES}unstaged\n", ".env": "KEY=a1b2c3d4e5f6g7\n"})
    id = hold_back(repo, EDIT)

    made = repo.ooo("commit", "--json").json

    assert made["files"] == in_head(repo) == ["1.txt", "text"]
    assert repo.git("show", "HEAD:text") == WORK
    assert repo.git("show", ":text") == f"staged\n{WORK}"
    assert repo.files()["text"] == f"staged\n{WORK}unstaged\n"
    assert repo.git("status", "--porcelain") == "M  other\nMM text\n?? .env\n"
    assert repo.git("log", "-1", "--format=%an %cn%n%B").strip() == (
        f"Ada Ada\nWrite the files\n\n- File 1 holds 1 (passed)\n\nOuroboros-Run: {id}"
    )
    assert "SSH SIGNATURE" in repo.git("cat-file", "commit", "HEAD")
    assert "committed already" in repo.ooo("commit", code=1).err
    repo.git("commit", "--amend", "--only", "-qm", "Reworded")
    assert "committed already" in repo.ooo("commit", code=1).err


def test_hooks_can_refuse_and_reformat_but_not_add_the_users_changes(repo, script):
    hold_back(repo, EDIT)
    repo.ooo("apply")
    repo.write({"other": "mine\n"})
    hook, before = repo.project / ".git/hooks/pre-commit", repo.git("status", "-sb")
    head = repo.git("rev-parse", "HEAD")
    for body, said in [("echo Too long; exit 1", "| Too long"), ("git add -u", "changes to other")]:
        script(hook, body)
        assert said in repo.ooo("commit", code=1).err
        assert (repo.git("rev-parse", "HEAD"), repo.git("status", "-sb")) == (head, before)

    script(hook, "sed -i s/agent/AGENT/ text; git add text")
    assert "Your hooks changed text" in repo.ooo("commit", "-m", "Fixes #1").err
    assert "AGENT" in repo.git("show", "HEAD:text")
    assert repo.git("log", "-1", "--format=%B").strip() == "Fixes #1"
    assert repo.git("status", "--porcelain") == " M other\n"
    assert "committed already" in repo.ooo("commit", code=1).err


def test_a_commit_that_the_user_makes_during_the_hook_is_kept(repo, script):
    hold_back(repo, EDIT)
    repo.write({"other": "mine\n"})
    meanwhile = "unset GIT_INDEX_FILE; git commit -qnm Meanwhile other"
    script(repo.project / ".git/hooks/pre-commit", meanwhile)

    assert "`git commit` failed" in repo.ooo("commit", code=1).err
    assert in_head(repo) == ["other"]


def test_a_hook_that_formats_only_what_is_staged_may_do_so_in_a_shared_file(repo, script):
    hold_back(repo, EDIT)
    repo.write({"text": f"{LINES}mine\n"})
    formatting = "sed -i s/agent/AGENT/ text; sed -i /mine/d text; git add text; echo mine >> text"
    script(repo.project / ".git/hooks/pre-commit", formatting)

    repo.ooo("commit")

    assert repo.git("show", "HEAD:text") == WORK.replace("agent", "AGENT")
    assert repo.git("status", "--porcelain") == " M text\n"


def test_a_part_and_then_the_rest_on_a_head_that_moves(repo):
    hold_back(repo, EDIT)
    repo.ooo("apply", "--path", "1.txt")
    repo.ooo("commit")
    assert in_head(repo) == ["1.txt"] and "a part of" in repo.git("log", "-1")
    repo.write({"text": f"mine\n{LINES}"})
    repo.git("commit", "-qam", "Mine")
    repo.git("checkout", "-q", "--detach")
    repo.ooo("apply")

    assert "on no branch" in repo.ooo("commit").err
    assert in_head(repo) == ["text"] and repo.git("show", "HEAD:text") == f"mine\n{WORK}"
    assert repo.git("status", "--porcelain") == ""


def test_what_cannot_be_committed_alone_is_refused(repo):
    repo.write({"draft": "mine\n"})
    hold_back(repo, f"{EDIT}; echo more >> draft")
    repo.ooo("apply")

    def refusal():
        return repo.ooo("commit", code=1).err

    assert "what you have not committed" in refusal()
    repo.write({"draft": "mine\n"})
    repo.git("add", "draft")
    repo.git("commit", "-qm", "Draft")
    assert "draft is no longer in your folder" in refusal()
    repo.write({"draft": "mine\nmore\n", ".git/MERGE_HEAD": repo.git("rev-parse", "HEAD")})
    assert "a merge is under way" in refusal()
    (repo.project / ".git/MERGE_HEAD").unlink()
    repo.write({"1.txt": "1\nmine\n"})
    repo.git("add", "1.txt")
    repo.git("commit", "-qm", "By hand")
    assert "HEAD has in another form" in refusal()


def test_a_run_that_failed_is_committed_only_once_it_is_applied(repo):
    repo.seed(*numbered(2))
    repo.agent("echo 1 > 1.txt")
    repo.run("--retries", 0, "--sequential", code=1)

    assert "has not passed (2)" in repo.ooo("commit", code=1).err
    repo.ooo("apply")
    assert "have not passed: 2" in repo.ooo("commit").err
    assert "- File 2 holds 2 (failed)" in repo.git("log", "-1")


def test_the_first_commit_of_a_project_in_a_subfolder(bench):
    bench.write({"app/notes": "mine\n", "outside": "mine\n"})
    bench.git("init", "-q")
    bench.git("add", "outside")
    for role in ("AUTHOR", "COMMITTER"):
        bench.ooo.env |= {f"GIT_{role}_NAME": "Ada", f"GIT_{role}_EMAIL": "ada@example.org"}
    hold_back(bench, "", "--project-dir", "app")

    assert bench.ooo("commit", "--json", cwd=bench.project / "app").json["files"] == ["1.txt"]
    assert in_head(bench) == ["app/1.txt"]
    assert bench.git("status", "--porcelain") == "A  outside\n?? app/notes\n"


def follow_up(bench, earlier, script):
    bench.seed(*numbered(2))
    bench.agent(f"{HONEST}; {script}")
    bench.run("--no-apply", "--build-on", earlier, "--session-id", "later")


def test_a_follow_up_commits_the_earlier_work_too(repo):
    first = hold_back(repo, EDIT)
    repo.ooo("apply")
    repo.write({"text": f"{WORK}mine\n"})
    follow_up(repo, first, "sed -i s/agent/renamed/ text")

    assert repo.ooo("commit", "later", "--json").json["runs"] == [first, "later"]
    assert in_head(repo) == ["1.txt", "2.txt", "text"]
    assert repo.git("show", "HEAD:text") == WORK.replace("agent", "renamed")
    assert "committed already" in repo.ooo("commit", first, code=1).err


def test_a_follow_up_leaves_out_what_was_committed_by_hand(repo):
    first = hold_back(repo, EDIT)
    repo.ooo("apply")
    repo.write({"text": WORK.replace("agent", "agent, edited")})
    repo.git("add", "-A")
    repo.git("commit", "-qm", "By hand")
    follow_up(repo, first, "sed -i s/agent/renamed/ text")

    assert repo.ooo("commit", "later", "--json").json["runs"] == ["later"]
    assert repo.git("status", "--porcelain") == ""
