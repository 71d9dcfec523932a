"""An apply is all or nothing, goes where it was meant to, and takes only what holds there."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support.delivery import LINES, hold_back, meanwhile, mode_of
from support.killing import killed_at
from support.runs import HONEST, numbered


def append(file, line):
    with file.open("a") as opened:
        opened.write(line)


def test_saves_during_an_apply_survive(bench):
    bench.write({f"m{n:03}": LINES for n in range(100)})
    hold_back(bench, "sed -i 1s/.*/agent/ m*")

    process, saves = bench.ooo.start("apply"), []
    while process.poll() is None:
        saves.append(f"mine {len(saves)}\n")
        append(bench.project / "m099", saves[-1])
        time.sleep(0.005)

    assert process.returncode == 0, process.communicate()
    assert bench.files()["m099"] == LINES.replace("line 0", "agent") + "".join(saves)


def test_two_applies_at_once_both_land(bench):
    bench.write({"list": LINES})
    for id, edit in {"top": "1s/.*/top/", "end": "$s/.*/end/"}.items():
        hold_back(bench, f"sed -i '{edit}' list", "--session-id", id)

    processes = [bench.ooo.start("apply", id) for id in ("top", "end")]

    assert [each.wait() for each in processes] == [0, 0]
    assert bench.files()["list"] == LINES.replace("line 0", "top").replace("line 19", "end")


def test_an_apply_that_fails_halfway_changes_nothing(bench):
    bench.commit({"a": LINES, "old.py": "code\n", "read-only/k": "k\n"})
    hold_back(bench, "echo more >> a; mv old.py read-only/new.py")
    (bench.project / "read-only").chmod(0o555)
    as_user = [shutil.which("setpriv"), "--bounding-set=-dac_override"] * (os.geteuid() == 0)

    command = [*as_user, bench.ooo.executable, "apply"]
    done = subprocess.run(command, cwd=bench.project, env=bench.ooo.env, capture_output=True)

    assert done.returncode == 1
    assert b"Nothing was changed: read-only/new.py: Permission denied" in done.stderr
    assert not bench.git("status", "--porcelain")


def test_modes_owners_and_hard_links_stay_through_an_apply_and_its_undoing(bench):
    bench.write({"key": LINES, "linked": "old\n", "gone": "private\n", "closed/a": "in a folder\n"})
    project, owner = bench.project, (1234, 1234) if os.geteuid() == 0 else (-1, -1)
    for name, mode in {"key": 0o600, "linked": 0o664, "gone": 0o640, "closed": 0o700}.items():
        (project / name).chmod(mode)
        os.chown(project / name, *owner)
    os.link(project / "linked", bench.ooo.root / "twin")
    before = {path: mode_of(path) for path in project.rglob("*")}
    hold_back(bench, "mv key pass; echo more >> pass; echo new > linked; rm gone; mv closed shut")

    bench.ooo("apply")

    for old, new in {"key": "pass", "linked": "linked", "closed": "shut"}.items():
        assert mode_of(project / new) == before[project / old]
    assert (bench.ooo.root / "twin").read_text() == "new\n"
    bench.ooo("undo")
    assert {path: mode_of(path) for path in project.rglob("*")} == before
    assert (bench.ooo.root / "twin").read_text() == "old\n"


@pytest.mark.skipif(not Path("/dev/shm").is_dir(), reason="It needs a second file system")
def test_a_kill_leaves_no_file_of_ours_in_a_project_on_another_disk(bench):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        bench.ooo.project = Path(folder)
        before = {f"m{n}": f"text {n}\n" for n in range(20)}
        bench.write(before)
        hold_back(bench, "rm m*")

        bench.ooo("apply", env=killed_at(20, "both"), code=-9)

        assert "has been taken back" in bench.ooo("status", "latest").err
        assert bench.files() == before


@pytest.mark.parametrize("elsewhere", ["renamed", "copied to another disk"])
@pytest.mark.parametrize("in_git", [True, False])
def test_a_project_that_has_moved_is_applied_to(bench, in_git, elsewhere):
    (bench.commit if in_git else bench.write)({"a": LINES, "b": "b\n"})
    id = hold_back(bench, "echo more >> a")
    old, bench.ooo.project = bench.project, bench.ooo.root / "new name"
    if elsewhere == "renamed":
        old.rename(bench.project)
    else:
        shutil.copytree(old, bench.project)
        shutil.rmtree(old)
    bench.write({"a": f"mine\n{LINES}"})

    assert "is gone" in bench.ooo("apply", id, cwd=bench.notes, code=1).err
    bench.ooo("apply", "latest" if elsewhere == "renamed" else id)

    assert bench.files() == {"a": f"mine\n{LINES}more\n", "b": "b\n", "1.txt": "1\n"}
    bench.ooo("undo")
    assert bench.files() == {"a": f"mine\n{LINES}", "b": "b\n"} and not old.exists()


def test_a_seed_in_a_project_that_has_moved_is_still_hidden_and_protected(bench):
    bench.seed_file = bench.project / "seed.json"
    bench.seed(*numbered(1))
    seed = bench.seed_file.read_text()
    bench.agent(f'ls > "$NOTES/seen"; echo gone > seed.json; {HONEST}')
    bench.run("--plan-only", code=3)
    bench.ooo.project = bench.project.rename(bench.ooo.root / "new name")

    bench.resume()

    assert bench.files() == {"seed.json": seed, "1.txt": "1\n"}
    assert "seed.json" not in (bench.notes / "seen").read_text()


def test_another_project_under_the_old_name_gets_nothing(bench):
    bench.write({"a": LINES})
    id = hold_back(bench, "")
    bench.project.rename(renamed := bench.ooo.root / "renamed")
    bench.write({"other": "x\n"})

    assert "another project" in bench.ooo("apply", id, code=1).err

    bench.ooo("apply", cwd=renamed)
    assert bench.files() == {"other": "x\n"} and (renamed / "1.txt").exists()


def test_a_rename_in_case_alone_arrives_where_git_ignores_case(bench):
    bench.commit({"button.js": LINES, "ui/a": "a\n"})
    bench.git("config", "core.ignoreCase", "true")
    # As on such a disk, each new repository ignores case too.
    wrapper, git = bench.ooo.tools / "git", shutil.which("git")
    wrapper.unlink()
    wrapper.write_text(
        f'#!/bin/sh\ncase "$*" in *" init "*) ;; *) exec {git} "$@";; esac\n'
        f'{git} "$@" && {git} config core.ignoreCase true\n'
    )
    wrapper.chmod(0o755)
    bench.seed(*numbered(1))
    bench.agent(f"{HONEST}; mv button.js Button.js; mv ui UI")

    on_branch = bench.git("ls-tree", "-r", "--name-only", bench.run()["branch"]).split()

    assert on_branch == sorted(bench.files()) == ["1.txt", "Button.js", "UI/a"]


def test_after_a_switch_of_branch_the_work_waits_and_is_checked_there(bench):
    bench.commit({"a": "a\n"})
    bench.git("branch", "release")
    bench.commit({"lib": "what the work needs\n"})
    bench.seed({"description": "d", "verify_command": "test -e 1.txt && test -e lib"})
    bench.agent(HONEST)

    said = meanwhile(bench, lambda: bench.git("switch", "-q", "release"), code=1)

    assert "your folder is now on release" in said
    assert "on release, the work fails the check of 1" in bench.ooo("apply", code=1).err
    assert bench.files() == {"a": "a\n"}
    bench.git("switch", "-q", "-")
    assert bench.ooo("apply", "--json").json["files"] == ["1.txt"]


@pytest.mark.parametrize("broken", ["needed", "guarded"])
def test_an_edit_that_breaks_a_check_holds_the_work_back(bench, broken):
    bench.write({"needed": "good\n", "guarded": "good\n"})
    bench.seed(
        {"description": "d", "verify_command": "test -e 1.txt && grep good needed"},
        {"description": "g", "verify_command": "grep good guarded", "invariant": True},
    )
    bench.agent(HONEST)

    said = meanwhile(bench, lambda: bench.write({broken: "bad\n"}), code=1)

    assert "the work fails the check" in said and "1.txt" not in bench.files()
    bench.ooo("apply", "--force")
    assert (bench.files()["1.txt"], bench.files()[broken]) == ("1\n", "bad\n")


@pytest.mark.parametrize(("flags", "code"), [((), 1), (("--max-calls", 3), 3)])
def test_what_is_offered_passes_the_guards(bench, flags, code):
    bench.commit({"guarded": "good\n"})
    guard = {"id": "guard", "description": "g", "verify": "grep good guarded", "invariant": True}
    bench.seed(*numbered(3), guard)
    bench.agent(f'[ "$ID" != guard ] || exit; {HONEST}; [ "$ID" != 2 ] || echo bad > guarded')

    report = bench.run("--sequential", "--retries", 0, *flags, code=code)

    assert bool(report["branch"]) == (report["status"] == "failed")
    for expected, options in {"good": (), "bad": ("--force",)}.items():
        bench.ooo("apply", "--to", f"../{expected}", *options)
        assert (bench.ooo.root / expected / "guarded").read_text() == f"{expected}\n"
    assert bench.git("show", f"ouroboros/{report['session_id']}:guarded") == "good\n"
    assert "the work on 2, which breaks guard" in bench.ooo("apply").err
    assert bench.files() == {"guarded": "good\n", "1.txt": "1\n", "3.txt": "3\n"}


def test_work_outlasts_the_pruning_of_what_it_borrowed(bench):
    bench.commit({"a": LINES})
    bench.write({"staged": LINES[::-1]})
    bench.git("add", "staged")
    hold_back(bench, "sed -i 1s/.*/agent/ staged")

    def prune():
        bench.git("reset", "-q")
        bench.git("gc", "-q", "--prune=now")

    prune()
    bench.write({"staged": LINES[::-1] + "\nmine\n"})
    bench.git("add", "staged")
    bench.ooo("apply")
    prune()
    bench.ooo("undo")

    assert bench.files() == {"a": LINES, "staged": LINES[::-1] + "\nmine\n"}


def test_what_was_private_is_so_in_an_export(bench):
    bench.commit({"diary": "a\n"})
    (bench.project / "diary").chmod(0o600)
    hold_back(bench, "echo A=1 > .env")
    bench.ooo("apply", "--to", folder := bench.notes / "export")
    assert {(folder / name).stat().st_mode & 0o777 for name in ("diary", ".env")} == {0o600}
