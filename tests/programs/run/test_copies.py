"""A command does in the copy what it would do in the user's folder with the work applied."""

import json
import os
import socket
import subprocess

import pytest

from support.command import wait_until
from support.runs import HONEST, evidence, numbered, statuses

MECHANICAL = ".ouroboros/mechanical.toml"

ASKING_GIT = """\
git describe --tags --dirty; git rev-parse HEAD; git branch --show-current; git status --short
git diff --stat main; git diff HEAD; git diff --cached; git log --format=%s origin/main..
git rev-parse --abbrev-ref origin/HEAD
git remote get-url origin; git config user.name; basename "$PWD"
"""


def checked_by(command, **more):
    return {"description": "It works", "verify_command": command, **more}


def at_home(bench, script):
    options = {"cwd": bench.project, "env": bench.ooo.env, "text": True}
    return subprocess.check_output(["bash", "-c", script], **options)


@pytest.mark.parametrize("head", ["-b topic", "--detach"])
def test_git_says_what_it_says_at_home_once_the_work_is_applied(bench, head):
    bench.commit(
        {"edited": "old\n", "staged": "old\n", "worked": "old\n", "local": ""}, "-b", "main"
    )
    bench.git("tag", "-a", "-m", "First", "v1.2.0")
    bench.git("remote", "add", "origin", "https://git.example/shop")
    bench.git("update-ref", "refs/remotes/origin/main", "HEAD")
    bench.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    bench.git("update-index", "--assume-unchanged", "local")
    bench.git("config", "user.name", "Test")
    bench.git("checkout", "-q", *head.split())
    bench.git("commit", "-qm", "Second", "--allow-empty")
    bench.write({"edited": "mine\n", "staged": "mine\n", "untracked": "", "local": "mine\n"})
    bench.git("add", "staged")
    bench.seed(checked_by(f"({ASKING_GIT}) > {bench.notes}/said; test -e 1.txt"))
    bench.agent(f"echo new > worked; {HONEST}; git commit -qam Mine; git tag v9")

    bench.run()

    said = (bench.notes / "said").read_text()
    assert said == at_home(bench, ASKING_GIT)
    assert said.startswith("v1.2.0-1-g")


def test_a_submodule_is_a_repository_of_its_own(bench):
    asking = "git status --short; git diff HEAD; git -C lib describe --tags; cat lib/dist/a.js\n"
    asking += "git submodule update --init; git submodule status"
    lib = bench.ooo.root / "lib"
    bench.commit(
        {"../lib/dist/a.js": "built\n", "../lib/a.c": "", "../lib/.gitignore": "dist", "a": ""}
    )
    for command in ("init -q", "add -Af", "commit -qm Lib", "tag v9"):
        bench.git(*command.split(), cwd=lib)
    bench.git("-c", "protocol.file.allow=always", "submodule", "add", lib, "lib")
    bench.git("commit", "-qm", "Add it")
    bench.seed(checked_by(f"({asking}) > {bench.notes}/said 2>&1; test -e 1.txt"))
    bench.agent(f"echo edited > lib/a.c; echo new > lib/b.c; {HONEST}")

    bench.run()

    said = (bench.notes / "said").read_text()
    assert said == at_home(bench, asking) and "-dirty" in said
    assert bench.files()["lib/b.c"] == "new\n"


@pytest.mark.parametrize("fault", ["another owner", "a broken link to it"])
def test_a_checkout_that_git_refuses_gives_gits_reason(bench, fault):
    if fault == "another owner":
        if os.geteuid():
            pytest.skip("only root can give a folder away")
        bench.commit({"a": ""})
        os.chown(bench.project, 4321, 4321)
    else:
        bench.write({".git": "gitdir: /moved/away\n"})
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    told = bench.ooo("run", bench.seed_file, code=2).err

    assert ("safe.directory" if fault == "another owner" else "/moved/away") in told


def test_what_led_into_the_users_folder_leads_to_the_work(bench):
    bench.commit({"bin/greet": "#!/bin/sh\necho hello\n", ".gitignore": "ignored\n"})
    at_home(bench, 'chmod +x bin/greet; ln -s "$PWD/bin" tracked; ln -s "$PWD/bin" ignored')
    bench.ooo.env["PATH"] = f"{bench.project}/bin:{bench.ooo.env['PATH']}"
    commands = ("greet", "tracked/greet", "ignored/greet", f"{bench.project}/bin/greet")
    bench.seed(checked_by(" && ".join(f"{command} | grep howdy" for command in commands)))
    bench.agent("sed -i s/hello/howdy/ bin/greet")

    assert statuses(bench.run("--retries", 0)) == ["passed"]
    links = {(bench.project / name).readlink() for name in ("tracked", "ignored")}
    assert links == {bench.project / "bin"}


def test_a_sibling_folder_can_be_read_and_no_link_lets_anything_be_written(bench):
    bench.commit({"conf/real": "mine\n", "../sibling/value": "1\n", ".gitignore": "node_modules\n"})
    bench.write({"../modules/dep/index.js": "mine\n"})
    at_home(bench, 'ln -s "$PWD/conf" now; ln -s ../sibling out; ln -s ../modules node_modules')
    bench.seed(*numbered(1), checked_by("false"))
    bench.agent(
        "cp ../sibling/value 1.txt\n"
        "for file in now/real out/value ../sibling/value node_modules/dep/index.js; do\n"
        "    echo agent > $file\ndone; true"
    )

    assert statuses(bench.run("--retries", 0, "-s", code=1)) == ["passed", "failed"]

    files = ("conf/real", "../sibling/value", "../modules/dep/index.js")
    assert [(bench.project / file).read_text() for file in files] == ["mine\n", "1\n", "mine\n"]


def test_what_an_agent_does_to_borrowed_files_reaches_neither_the_user_nor_the_check(bench):
    borrowed = {"node_modules/dep/index.js": "mine\n", "data.csv": "mine\n"}
    bench.commit({".gitignore": "node_modules\ndata.csv\n", **borrowed})
    untouched = "grep -q mine node_modules/dep/index.js && test ! -e node_modules/planted"
    bench.seed(checked_by(f"{untouched} && grep -q mine data.csv && test -e 1.txt"))
    bench.agent(f"echo agent | tee {' '.join(borrowed)} node_modules/planted; {HONEST}")

    assert statuses(bench.run("--retries", 0)) == ["passed"]
    assert bench.files().items() >= borrowed.items()


@pytest.mark.parametrize(("last_try", "content"), [(2, "mine\nmore\n"), (3, "mine\n")])
def test_an_edit_of_a_lent_file_is_kept_or_dropped_with_the_rest(bench, last_try, content):
    bench.commit({".gitignore": "lib\n", "lib/local.py": "mine\n"})
    bench.seed(*numbered(1))
    bench.agent(
        "[ $TRY = 1 ] && echo more >> lib/local.py\n"
        f"[ $TRY != {last_try} ] || {{ cp lib/local.py seen; {HONEST}; }}"
    )

    bench.run()

    assert (bench.files()["seen"], bench.files()["lib/local.py"]) == (content, content)


def test_a_copy_holds_its_commit_alone_whatever_was_done_in_it(bench):
    names = ["edited", "removed", "to-folder", "to-file/a", "to-link/a", "old/deep/a", "swap"]
    bench.commit(dict.fromkeys(names, "old\n") | {"../outside/a": "mine\n"})
    listing = "find . -path ./.git -prune -o -printf '%p %y %m\\n' | sort\n"
    listing += "grep -r . --exclude-dir=.git | sort"
    mess = (
        "echo new > edited; chmod +x edited; rm -r removed to-folder to-file to-link\n"
        "mkdir -p to-folder/in stray/in new/.git; touch to-file to-folder/in/a\n"
        "ln -s ../outside to-link"
    )
    look = f"test -e 1.txt && ({listing}) > {bench.notes}/seen-$N; code=$?\n{mess}\nexit $code"
    checks = [checked_by(f"N={n}; {look}") | {"description": f"Look {n}"} for n in (1, 2)]
    bench.seed(*checks)
    bench.agent("[ $ID = 1 ] || exit 0; rm -r old swap; mkdir swap new; touch swap/a new/a 1.txt")

    bench.run("--sequential", "--retries", 0)

    seen = {(bench.notes / f"seen-{n}").read_text() for n in (1, 2)}
    assert seen == {at_home(bench, listing)}


def test_commands_know_that_nobody_is_watching(bench):
    unattended = '[ "$CI" = 1 ] && [ "$NO_COLOR" ] && [ -z "$FORCE_COLOR" ]'
    bench.seed(checked_by(f"{unattended} && test -e 1.txt"))
    bench.agent(f'[ "$CI" = 1 ] && {HONEST}')

    assert statuses(bench.run("--retries", 0, env={"FORCE_COLOR": "1"})) == ["passed"]


SECRETS = {".env": "DB=local\n", "certs/dev.key": "key\n", "config/.env.local": "OTHER=1\n"}


def test_a_guard_that_needs_a_secret_stops_the_run_and_names_that_one(bench):
    test = ". ./.env && cat certs/* .env; grep -q local .env && test ! -e bug"
    bench.commit({".gitignore": ".env*\n*.key\n", MECHANICAL: f'test = "{test}"\n', **SECRETS})
    bench.seed(*numbered(1))
    bench.agent(f'ls -a > "$NOTES/seen"; touch bug; {HONEST}')

    outcome = bench.ooo("run", bench.seed_file, "--retries", 0, code=3)

    assert "add the line `.env` to" in outcome.out and "DB=local" not in outcome.out + outcome.err
    assert not bench.calls
    bench.write({".worktreeinclude": ".env\n"})
    assert bench.resume(code=1)["mechanical"][0]["status"] == "failed"


@pytest.mark.parametrize("needed", ["secrets/b", "build/test.conf"])
@pytest.mark.parametrize("command", [["run"], ["evaluate"], ["evaluate", "--base", "HEAD"]])
def test_a_guard_is_not_excused_for_what_its_copy_lacks(bench, needed, command):
    files = {MECHANICAL: f'test = "cat secrets/a {needed}"\n', ".gitignore": "secrets\nbuild\n"}
    bench.commit(files | {"secrets/a": "", needed: "", ".worktreeinclude": "secrets/a\n"})
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    outcome = bench.ooo(command[0], bench.seed_file, *command[1:], code=3)

    assert f"add the line `{needed.removesuffix('/test.conf')}`" in outcome.out + outcome.err


def test_a_guard_that_fails_with_the_secrets_too_leaves_none_in_the_copy(bench):
    bench.commit({".gitignore": ".env\n", MECHANICAL: 'test = "cp .env a; false"\n', ".env": "A=1"})
    bench.seed(*numbered(1))
    bench.agent(f"test ! -e .env && test ! -e a && {HONEST}")

    assert bench.run("--retries", 0)["mechanical"][0]["status"] == "preexisting"


def serving(port, seconds, then=""):
    code = f"import socket, time; s = socket.create_server(('127.0.0.1', {port})); {then}"
    return f'python3 -c "{code}time.sleep({seconds})"'


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.mark.parametrize("confine", ["true", "false"])
def test_checks_that_share_a_port_all_pass(bench, port, confine):
    first_time = "mkdir left-behind"
    checks = [f"{first_time} && {serving(port, 0.4)} && test -e {n}.txt" for n in (1, 2, 3)]
    bench.seed(*(checked_by(check) | {"description": check} for check in checks))
    bench.agent(HONEST)

    report = bench.run("--jobs", 3, "--retries", 0, env={"OUROBOROS_CONFINE": confine})

    assert (statuses(report), len(bench.calls)) == (["passed"] * 3, 3)


def test_a_check_never_takes_an_agents_server_for_its_own(bench, port):
    ask = f"(echo > /dev/tcp/127.0.0.1/{port})"
    bench.seed(checked_by(f"touch {bench.notes}/asked-$(ls); {ask}"), numbered(2)[1])
    listening = serving(port, 2, f"open('{bench.notes}/listening', 'w'); ")
    bench.agent(f"if [ $ID = 1 ]; then await listening; else {listening}; fi; {HONEST}")

    report = bench.run("--jobs", 2, "--retries", 0, code=1)

    assert statuses(report) == ["failed", "passed"]
    assert (bench.notes / "asked-1.txt").exists() and "exited with 1" in evidence(report)


def test_a_check_is_not_failed_by_an_agent_on_the_same_service(bench):
    with socket.create_server(("127.0.0.1", 0)) as service:
        use = f"bash -c 'echo > /dev/tcp/127.0.0.1/{service.getsockname()[1]}'"
        is_alone = f"touch {bench.notes}/checked; test ! -e {bench.notes}/busy"
        bench.seed(checked_by(f"test -e 1.txt && {use} && {{ {is_alone}; }}"), numbered(2)[1])
        disturb = f'{use}; touch "$NOTES/busy"; await checked; sleep 0.3; rm "$NOTES/busy"'
        bench.agent(f"if [ $ID = 1 ]; then await busy; else {disturb}; fi; {HONEST}")

        assert statuses(bench.run("--jobs", 2, "--retries", 0)) == ["passed"] * 2


def test_status_and_a_dry_run_say_what_is_borrowed_and_run(bench):
    bench.commit({".gitignore": "*.dat\n.env\n", "big.dat": "", ".env": "A=1"})
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    setup = ["--setup", f"touch {bench.notes}/ran"]

    planned = bench.ooo("run", bench.seed_file, "--dry-run", *setup).out
    assert "Would run: touch" in planned and not (bench.notes / "ran").exists()

    bench.run(*setup)
    status = bench.ooo("status", "latest").out
    assert "Ran: touch" in status
    assert all("big.dat" in text and "Withheld: .env" in text for text in (planned, status))


def test_runs_on_a_project_without_git_store_its_files_once(bench):
    bench.write({"data": os.urandom(1_000_000)})
    bench.agent(HONEST)
    for count in (1, 2, 3):
        bench.seed(*numbered(count))
        bench.run("--no-apply")

    def stored():
        wait_until(lambda: not list(bench.ooo.home.glob("trash/*")))
        return sum(file.stat().st_size for file in bench.ooo.home.rglob("*") if file.is_file())

    assert 1_000_000 < stored() < 2_000_000
    bench.ooo("cleanup")
    bench.ooo.home.rename(moved := bench.ooo.root / "moved")
    bench.ooo("apply", "latest", "--to", "../all", env={"OUROBOROS_HOME": str(moved)})
    assert (bench.ooo.root / "all/data").read_bytes() == (bench.project / "data").read_bytes()
    moved.rename(bench.ooo.home)
    bench.ooo("cleanup", "--force")
    assert stored() < 1_000_000


def test_large_copies_are_removed_after_the_summary(bench):
    files = {f"node_modules/dep/{number}.js": "" for number in range(4100)}
    bench.write({"package.json": json.dumps({"dependencies": {"dep": "1"}}), **files})
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    bench.run()

    assert (bench.ooo.home / "trash").exists() and not list(bench.ooo.home.glob("runs/*/copies"))
    wait_until(lambda: not list(bench.ooo.home.glob("trash/*")))


def test_a_project_without_git_can_be_renamed_between_its_run_and_the_apply(bench):
    bench.write({"data": "mine"})
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    run = bench.run("--no-apply")["session_id"]
    renamed = bench.project.rename(bench.ooo.root / "renamed")

    bench.ooo("apply", run, cwd=renamed)

    assert sorted(path.name for path in renamed.iterdir()) == ["1.txt", "data"]
