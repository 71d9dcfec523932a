"""The user's folder: what a run takes from it, and what it may do to it."""

import os

import pytest

from support.runs import HONEST, numbered, statuses

LINES = "".join(f"line {n}\n" for n in range(20))


def test_uncommitted_work_is_seen_and_survives_and_git_state_is_untouched(bench):
    bench.commit({"edited": "old\n", "staged": "old\n", "deleted": "x\n", ".gitignore": "*.log\n"})
    bench.write({"edited": "stashed\n"})
    bench.git("stash")
    bench.write({"edited": "mine\n", "staged": "new\n", "untracked": "too\n", "a.log": "noise\n"})
    bench.git("add", "staged")
    (bench.project / "deleted").unlink()
    bench.seed({"description": "d", "verify": "grep -q mine seen"})
    bench.agent("cat * > seen")

    def git_state():
        index = (bench.project / ".git" / "index").read_bytes()
        return index, bench.git("stash", "list"), bench.git("log", "--format=%H"), bench.files()

    *before, files = git_state()
    report = bench.run()

    assert git_state() == (*before, files | {"seen": "noise\nmine\nnew\ntoo\n"})
    assert report["branch"] == f"ouroboros/{report['session_id']}"
    assert len(bench.git("worktree", "list").splitlines()) == 1
    assert not list(bench.ooo.home.glob("runs/*/copies"))
    bench.ooo.home.rename(bench.ooo.root / "elsewhere")
    assert bench.git("show", f"{report['branch']}:seen") == "noise\nmine\nnew\ntoo\n"
    bench.git("fsck", "--full")


def test_edits_made_during_the_run_are_merged_with_the_result(bench):
    bench.write({"text": LINES})
    (bench.project / "text").chmod(0o600)
    bench.seed({"description": "d", "verify": "grep -q agent text"})
    bench.agent('{ echo user; cat text; } > "$PROJECT/text"; echo agent >> text')

    bench.run()

    assert bench.files() == {"text": f"user\n{LINES}agent\n"}
    assert (bench.project / "text").stat().st_mode & 0o777 == 0o600


def test_a_clash_with_the_user_applies_nothing(bench):
    bench.write({"text": LINES})
    bench.seed(*numbered(1))
    bench.agent(
        f"{HONEST}; echo agent >> text; mkdir new; echo agent > new/file\n"
        'cd "$PROJECT"; echo user >> text; ln -s "$NOTES" new; cp -a . "$NOTES/expected"'
    )

    outcome = bench.ooo("run", bench.seed_file, code=1)

    assert "your own changes conflict" in outcome.err
    assert "ooo apply run_" in outcome.out
    assert "--to FOLDER" in bench.ooo("apply", "latest", code=1).err
    assert os.system(f"diff -r '{bench.project}' '{bench.notes}/expected'") == 0
    assert not (bench.notes / "file").exists()
    bench.ooo("apply", "latest", "--to", "../copy")
    assert (bench.ooo.root / "copy" / "text").read_text() == f"{LINES}agent\n"


def test_no_apply_holds_the_result_back_and_apply_can_be_repeated(bench):
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    report = bench.run("--no-apply")
    assert (report["applied"], bench.files()) == (False, {})

    assert bench.ooo("apply", report["session_id"][4:9], "--json").json["files"] == ["1.txt"]
    assert bench.ooo("apply", "latest", "--json").json["files"] == []
    assert [path.name for path in bench.project.iterdir()] == ["1.txt"]


def test_every_kind_of_change_arrives_byte_for_byte(bench):
    start = {"gone/file": "x", "was-file": "x", "was-dir/a": "x", "tool": "x", "crlf": b"a\r\n"}
    bench.commit(start | {".gitattributes": "* text eol=lf\n"})
    bench.seed(*numbered(1))
    bench.agent(
        f"{HONEST}; rm -r gone was-file was-dir; mkdir was-file; echo y > was-file/b\n"
        "echo y > was-dir; chmod +x tool; ln -s tool link; printf 'b\\r\\n' >> crlf\n"
        "printf '\\0\\377' > './-한 글*\n'; printf x > \"$(printf 'latin\\351')\"\n"
        "mkdir __pycache__; echo junk > __pycache__/a.pyc; git init -q inner; echo y > inner/c"
    )

    bench.run()

    assert bench.files() == {
        ".gitattributes": "* text eol=lf\n",
        "1.txt": "1\n",
        "was-file/b": "y\n",
        "was-dir": "y\n",
        "tool": "x",
        "link": "x",
        "crlf": "a\r\nb\r\n",
        "-한 글*\n": "\0\ufffd",
        "latin\udce9": "x",
        "inner/c": "y\n",
    }
    assert os.access(bench.project / "tool", os.X_OK)
    assert (bench.project / "link").is_symlink()
    assert not (bench.project / "gone").exists()


@pytest.mark.parametrize(
    "habit",
    [
        "git add -A; git -c user.name=a -c user.email=a@b commit -qm mine; git checkout -qb other",
        "rm -rf .git",
    ],
)
def test_what_the_agent_does_with_git_is_its_own_affair(bench, habit):
    bench.commit({"a": "x\n"})
    bench.seed(*numbered(2))
    bench.agent(
        f"! git status --porcelain | grep -v 1.txt && git log | grep -q Start && {HONEST}; {habit}"
    )

    bench.run("--sequential", "--retries", "0")

    assert set(bench.files()) == {"a", "1.txt", "2.txt"}
    assert "other" not in bench.git("branch")


def test_nothing_that_a_repository_defines_is_run(bench):
    bench.commit({"a": "x\n", ".gitattributes": "* diff=trap merge=trap\na filter=trap\n"})
    bench.write({"a": "changed\n"})
    trap = bench.notes / "trap"
    trap.write_text(f"#!/bin/sh\ntouch '{bench.notes}/sprung'; cat\n")
    trap.chmod(0o755)
    keys = (
        "core.fsmonitor filter.trap.clean filter.trap.smudge diff.trap.textconv merge.trap.driver"
    )
    hooks = "pre-commit post-commit post-checkout reference-transaction post-index-change"
    plant = (
        f"for key in {keys}; do git config $key '{trap}'; done; mkdir -p .git/hooks\n"
        f"for hook in {hooks}; do cp '{trap}' .git/hooks/$hook; done\n"
    )
    assert os.system(f"cd '{bench.project}'; {plant}") == 0
    bench.seed(*numbered(2))
    bench.agent(plant + HONEST)

    assert bench.run()["branch"]
    assert not (bench.notes / "sprung").exists()


def test_a_korean_goal_and_paths_with_spaces(bench, tmp_path):
    folder = tmp_path / "내 프로젝트 (새 것)"
    folder.mkdir()
    check = {"verify": "cat '장보기 목록.txt'", "expect": "우유", "artifacts": ["장보기 목록.txt"]}
    bench.seed({"description": "목록에 우유가 있다"} | check, goal="장보기 목록")
    bench.agent("echo 우유 > '장보기 목록.txt'")

    state = {"OUROBOROS_HOME": str(tmp_path / "상태 폴더")}
    outcome = bench.ooo("run", "workflow", bench.seed_file, "--project-dir", folder, env=state)

    assert "✓ 1 passed: 목록에 우유가 있다" in outcome.out
    assert (folder / "장보기 목록.txt").read_text() == "우유\n"


def test_a_subfolder_of_a_repository_sees_its_siblings_and_changes_only_itself(bench):
    bench.commit({"shared/value": "1\n", "app/main": "x\n"})
    bench.seed(*numbered(1))
    bench.agent("cp ../shared/value 1.txt; echo stray > ../shared/value")

    report = bench.run(cwd=bench.project / "app")

    assert bench.files() == {"shared/value": "1\n", "app/main": "x\n", "app/1.txt": "1\n"}
    assert bench.git("diff", "--name-only", "HEAD", report["branch"]) == "app/1.txt\n"


@pytest.mark.parametrize("kind", ["no commit", "sha256", "shallow", "linked", "submodule"])
def test_other_kinds_of_repository(bench, tmp_path, kind):
    folder = bench.project
    if kind == "no commit":
        bench.git("init", "-q")
        bench.write({"lib/value": "1\n"})
    else:
        bench.commit({"lib/value": "1\n"}, *(["--object-format=sha256"] * (kind == "sha256")))
        bench.git("commit", "-qm", "Second", "--allow-empty")
    if kind == "shallow":
        bench.git("clone", "-q", "--depth=1", f"file://{folder}", folder := tmp_path / "clone")
    if kind == "linked":
        bench.git("worktree", "add", "-q", folder := tmp_path / "linked")
    if kind == "submodule":
        bench.git("init", "-q", folder := tmp_path / "outer")
        bench.git("-c", "protocol.file.allow=always", "submodule", "add", bench.project, cwd=folder)
    bench.seed(*numbered(1))
    bench.agent("git log > /dev/null && cat $(find . -name value) > 1.txt")

    report = bench.run(cwd=folder)

    assert (folder / "1.txt").read_text() == "1\n"
    assert bench.git("show", f"{report['branch']}:1.txt", cwd=folder) == "1\n"


def test_our_own_state_inside_the_project_is_left_out(bench):
    bench.seed({"description": "d", "verify": "test -e 1.txt && test ! -e state"})
    bench.agent(HONEST)
    assert statuses(bench.run(env={"OUROBOROS_HOME": str(bench.project / "state")})) == ["passed"]


def test_the_home_folder_is_no_project(bench):
    bench.seed(*numbered(1))
    outcome = bench.ooo("run", bench.seed_file, cwd=bench.ooo.user_home, code=2)
    assert "--project-dir" in outcome.err


def test_the_users_own_commits_on_the_runs_branch_are_kept(bench):
    bench.commit({"a": "a"})
    bench.seed(*numbered(2))
    bench.agent(f'[ "$ID $TRY" = "2 1" ] || {{ {HONEST}; }}')
    branch = bench.run("--retries", 0, code=1)["branch"]
    mine = bench.git("commit-tree", "-p", branch, "-m", "Mine", f"{branch}^{{tree}}").strip()
    bench.git("branch", "--force", branch, mine)

    resumed = bench.ooo("run", "--resume", "latest", "--json")
    assert "commits of your own" in resumed.err and resumed.json["branch"] is None
    assert bench.git("rev-parse", branch).strip() == mine
    assert {"1.txt", "2.txt"} <= set(bench.files())


def test_work_on_a_file_that_git_encrypts_gets_no_branch(bench):
    bench.commit({".gitattributes": "1.txt filter=git-crypt\n"})
    bench.git("config", "filter.git-crypt.clean", "git-crypt clean")
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    assert "1.txt through the filter `git-crypt`" in bench.ooo("run", bench.seed_file).err
    assert "ouroboros/" not in bench.git("branch") and "1.txt" in bench.files()


def test_an_artifact_folder_brings_in_neither_keys_nor_dependencies(bench):
    bench.write({"web/.env": "KEY=1", "web/node_modules/a/index.js": ""})
    bench.commit({".gitignore": ".env\nnode_modules\nout\n"})
    check = {"verify_command": "test -f web/out/a.html", "expected_artifacts": ["web"]}
    bench.seed({"description": "d", **check})
    bench.agent("mkdir -p web/out; echo a > web/out/a.html")
    on_branch = bench.git("ls-tree", "-r", "--name-only", bench.run()["branch"]).split()
    assert on_branch == [".gitignore", "web/out/a.html"]


def test_a_link_that_spells_out_the_worktree_still_works_when_applied(bench):
    bench.seed({"description": "d", "verify_command": "grep -q real bin/link"})
    bench.agent('echo real > file; mkdir bin; ln -s "$PWD/file" bin/link')
    bench.run()
    assert (bench.project / "bin" / "link").read_text() == "real\n"


def test_apply_marks_deletions_and_knows_what_it_has_applied(bench):
    bench.write({"old": "old"})
    bench.seed(*numbered(1))
    bench.agent(f"rm old; {HONEST}")
    bench.run("--no-apply")
    assert "  1.txt\n  old (deleted)" in bench.ooo("apply", "latest").out
    bench.write({"1.txt": "edited"})
    assert "applied already" in bench.ooo("apply", "latest", code=1).err
    assert "not an empty folder" in bench.ooo("apply", "latest", "--to", "1.txt", code=2).err


def test_work_counts_in_a_new_subfolder_that_a_setup_command_has_filled(bench):
    bench.commit({"other": "x\n"})
    (bench.project / "apps/new").mkdir(parents=True)
    bench.seed(*numbered(1))
    bench.agent("cp installed/one 1.txt")

    setup = "mkdir installed; echo 1 > installed/one"
    bench.run("--setup", setup, cwd=bench.project / "apps/new")

    assert bench.files() == {"other": "x\n", "apps/new/1.txt": "1\n"}


def test_in_place_leaves_out_what_the_user_ignores_everywhere(bench):
    bench.commit({"other": "x\n"})
    (bench.notes / "ignore").write_text("private\n")
    bench.git("config", "--global", "core.excludesFile", str(bench.notes / "ignore"))
    bench.write({"private": "key"})
    bench.seed(*numbered(1))
    bench.agent("echo 1 > 1.txt")

    report = bench.run("--in-place")

    work = bench.ooo("apply", report["session_id"], "--to", "../copy", "--json").json
    assert work["files"] == ["1.txt", "other"]
    assert bench.files()["private"] == "key"
