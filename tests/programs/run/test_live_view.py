"""What a terminal shows while a run works, and what becomes of the keys typed meanwhile."""

import threading

import pexpect

from support.runs import APPROVE, HONEST, numbered, step, written_check


def until(path):
    return f"until [ -e {path} ]; do sleep 0.02; done"


def test_it_names_each_phase_here_and_for_a_watcher(bench):
    notes = bench.notes
    check = f"if [ -e 1.txt ]; then {until(notes / 'c')}; else {until(notes / 'b')}; false; fi"
    bench.seed({"description": "One", "verify_command": check})
    bench.agent(f"await a; {HONEST}")
    plain = {"NO_COLOR": "1"}

    terminal = bench.ooo.on_terminal(
        "run", bench.seed_file, "--setup", until(notes / "s"), env=plain
    )
    terminal.expect(r"▸ 1 setup +One .*until \[")
    watcher = bench.ooo.on_terminal("status", "--watch", env=plain)
    watcher.expect(r"▸ 1 setup +One .*until \[")
    watcher.close()
    for file, row in (
        ("s", "baseline +One .*if "),
        ("b", "working +One .*the agent"),
        ("a", "checking"),
    ):
        (notes / file).touch()
        terminal.expect(f"▸ 1 {row}")
    (notes / "c").touch()
    terminal.expect("1 of 1 passed")


def test_keys_reach_neither_the_screen_nor_the_shell(bench):
    bench.seed(*numbered(1))
    bench.agent(f"await go; {HONEST}")
    script = f'ooo run {bench.seed_file}; echo ended; read line; echo "read $line."'
    env = bench.ooo.env | {"TERM": "xterm", "NO_COLOR": "1"}
    shell = pexpect.spawn("sh", ["-c", script], cwd=bench.project, env=env, encoding="utf-8")
    shell.expect("working")

    shell.send("typed early\nand unfinished")
    (bench.notes / "go").touch()
    shell.expect("ended")

    assert "typed early" not in shell.before and shell.getecho()
    shell.sendline("later")
    shell.expect_exact("read later.")


def test_plan_only_shows_the_plan_and_the_checks(bench, model):
    one, two = numbered(2)
    bench.seed(one, two, "It greets")
    bench.agent(HONEST)
    check = written_check("3", "sh greets.sh", "hello.txt", {"greets.sh": "test -e hello.txt\n"})
    model.answers |= {
        "CheckDrafts": {"checks": [check]},
        "Plan": {"steps": [step("1", "2"), step("3", after=["1"])]},
    }

    shown = bench.ooo("run", bench.seed_file, "--plan-only", code=3).out

    assert "Its check, from the Seed, fails now:\n      runs: grep -qx 1 1.txt" in shown
    assert "written by the model" in shown and "| test -e hello.txt" in shown
    assert "  - criteria 1, 2 in one attempt\n  - criterion 3, after 1" in shown


def test_it_names_the_judge(bench, model):
    seen = threading.Event()
    model.answers["Ruling"] = lambda _: seen.wait(30) and APPROVE
    bench.seed("It greets")
    bench.agent(HONEST)

    terminal = bench.ooo.on_terminal("run", bench.seed_file, env={"NO_COLOR": "1"})

    terminal.expect(r"▸ 1 judging +It greets .*a judge reads the work", timeout=20)
    seen.set()
    terminal.expect("1 of 1 passed")
