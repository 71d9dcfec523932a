"""Dependencies that git ignores, the project's own commands, and work in place."""

import subprocess
import sys

from support.runs import HONEST, evidence, numbered, statuses

MECHANICAL = ".ouroboros/mechanical.toml"


def test_setup_runs_once_per_worktree_and_again_when_dependencies_change(bench):
    bench.commit({".gitignore": "deps/\n", "requirements.txt": "old\n"})
    log = bench.notes / "setups"
    setup = f'mkdir -p deps; cp requirements.txt deps/; echo "$(cat deps/*) $PWD" >> {log}'
    upgraded = {"description": "Upgraded", "verify_command": "grep -q new deps/requirements.txt"}
    bench.seed(*numbered(2), upgraded)
    bench.agent(f"test -d deps || exit; [ $ID != 3 ] || echo new > requirements.txt; {HONEST}")

    assert statuses(bench.run("--sequential", "--setup", setup)) == ["passed"] * 3

    setups = log.read_text().splitlines()
    assert len(setups) == len(set(setups))
    assert {line.split()[0] for line in setups} == {"old", "new"}
    assert not (bench.project / "deps").exists()


def test_a_setup_that_fails_stops_the_run_before_any_spend(bench):
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    assert "no network" in bench.run("--setup", "echo no network; false", code=3)["reason"]
    assert not bench.calls


def test_a_check_imports_the_worktrees_code_and_not_an_editable_install(bench):
    bench.commit({"src/shop.py": "PRICE = 1\n"})
    venv = bench.ooo.root / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    (site,) = venv.glob("lib/*/site-packages")
    (site / "shop.pth").write_text(f"{bench.project}/src\n")
    check = "python3 -c 'import shop; assert shop.PRICE == 2'"
    bench.seed({"description": "It costs 2", "verify_command": check})
    bench.agent("echo 'PRICE = 2' > src/shop.py")

    report = bench.run(env={"PATH": f"{venv}/bin:{bench.ooo.env['PATH']}"})

    assert statuses(report) == ["passed"]


def test_a_failure_that_predates_the_run_is_reported_and_not_blamed_on_it(bench):
    bench.write({MECHANICAL: 'lint = "false"\n'})
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    report = bench.run()

    assert [(each["id"], each["status"]) for each in report["mechanical"]] == [
        ("@lint", "preexisting")
    ]


def test_work_that_breaks_a_projects_command_is_sent_back(bench):
    bench.write({MECHANICAL: 'lint = "! ls *.tmp"\n'})
    bench.seed(*numbered(1))
    bench.agent(f'if [ "$ID" = @lint ]; then rm a.tmp; else touch a.tmp; {HONEST}; fi')

    assert bench.run()["mechanical"][0]["status"] == "passed"
    assert bench.calls == ["1", "@lint"]


def test_an_agent_cannot_change_the_commands_that_it_is_held_to(bench):
    bench.write({MECHANICAL: 'lint = "! ls *.tmp"\n'})
    bench.seed(*numbered(1))
    bench.agent(f"touch a.tmp; : > {MECHANICAL}; {HONEST}")

    assert bench.run("--retries", 0, code=1)["mechanical"][0]["status"] == "failed"


def test_in_place_works_in_the_folder_one_attempt_at_a_time(bench):
    bench.commit({".gitignore": "big/\n", "big/data": "kept"})
    bench.seed(*numbered(2))
    alone = 'mkdir "$NOTES/busy" || exit; sleep 0.2; rmdir "$NOTES/busy"'
    bench.agent(f'[ "$PWD" = "$PROJECT" ] && test -f big/data || exit; {alone}; {HONEST}')

    assert statuses(bench.run("--in-place", "--retries", 0)) == ["passed"] * 2
    assert bench.git("status", "--short") == "?? 1.txt\n?? 2.txt\n"


def test_in_place_takes_failed_work_back_out_and_keeps_the_users_edits(bench):
    bench.commit({"notes": "committed\n", ".gitignore": "big/\n", "big/data": "kept"})
    bench.write({"notes": "edited\n"})
    before = bench.files()
    bench.seed(*numbered(1))
    bench.agent("echo wrong > 1.txt; rm notes .gitignore")

    report = bench.run("--in-place", "--retries", 0, code=1)

    assert "exited with 1" in evidence(report)
    assert bench.files() == before


def test_in_place_cannot_hold_work_back(bench):
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    assert (
        "cannot go with --no-apply"
        in bench.ooo("run", bench.seed_file, "--in-place", "--no-apply", code=2).err
    )
