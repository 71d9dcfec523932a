import pexpect
import pytest

from support.runs import HONEST, numbered


def test_dry_run_lists_the_commands_and_runs_nothing(bench):
    bench.seed({"description": "d", "verify_command": f"touch {bench.notes}/ran"})
    bench.agent(HONEST)

    assert f"touch {bench.notes}/ran" in bench.ooo("run", bench.seed_file, "--dry-run").out
    assert bench.run("--dry-run")["criteria"][0]["verify_command"].startswith("touch")
    assert list(bench.notes.iterdir()) == []
    assert bench.ooo("status", "--json").json == []


def test_without_an_agent_the_message_says_how_to_get_one(bench):
    bench.seed(*numbered(1))
    del bench.ooo.env["OUROBOROS_RUNTIME"], bench.ooo.env["OUROBOROS_AGENT_COMMAND"]

    error = bench.ooo("run", bench.seed_file, code=1).err

    assert "npm install -g @anthropic-ai/claude-code" in error
    assert len(error.splitlines()) <= 6


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        (["--runtime", "cladue"], {}, "Did you mean `claude`?"),
        (["--jobs", "0"], {}, "--jobs"),
        (["--project-dir", "nowhere"], {}, "does not exist"),
        (["--session-id", "../x"], {}, "A session id is"),
        (["--resume", "nothing"], {}, "no run `nothing`"),
        ([], {"OUROBOROS_AGENT_COMMAND": "no-such-agent -x"}, "`no-such-agent` is not found"),
        ([], {"OUROBOROS_AGENT_COMMAND": "sh 'open"}, "cannot be split"),
        ([], {"OUROBOROS_LLM_BACKEND": "openai"}, "OUROBOROS_MODEL"),
    ],
)
def test_bad_usage_is_exit_2_before_anything_starts(bench, arguments, env, message):
    bench.seed(*numbered(1))
    assert message in bench.ooo("run", bench.seed_file, *arguments, env=env, code=2).err
    assert bench.ooo("status", "--json").json == []


def test_the_runtime_comes_from_flag_then_variable_then_config(bench):
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    bench.ooo("config", "set", "runtime", "codex")

    assert bench.run()["runtime"] == "command"
    assert "`claude`" in bench.ooo("run", bench.seed_file, "--runtime", "claude", code=1).err
    del bench.ooo.env["OUROBOROS_RUNTIME"]
    assert "`codex`" in bench.ooo("run", bench.seed_file, code=1).err


def test_a_plugins_seed_shows_its_commands_and_needs_consent(bench):
    bench.seed(*numbered(1), metadata={"origin": "plugin:todo"})
    bench.agent(HONEST)

    error = bench.ooo("run", bench.seed_file, code=1).err
    assert "grep -qx 1 1.txt" in error and "plugin:todo" in error
    assert bench.calls == []
    assert bench.run("--yes")["status"] == "completed"


def test_without_a_terminal_progress_is_plain_lines_on_stderr(bench):
    bench.seed({"description": "Red \x1b[31m\n✓ forged", "verify": "printf '\\033[2J'; cat 2.txt"})
    bench.agent(HONEST)

    outcome = bench.ooo("run", bench.seed_file, "--retries", "0", code=1)

    assert "▸ 1 working: Red" in outcome.err
    assert "\x1b" not in outcome.out + outcome.err
    assert "\n✓" not in outcome.out + outcome.err


def test_a_terminal_shows_a_live_tree_and_ctrl_c_pauses(bench):
    one, two = numbered(2)
    bench.seed(one, two | {"depends_on": ["1"]})
    bench.agent(f"[ $ID = 1 ] || {{ echo '[bold]thinking hard'; sleep 600; }}\n{HONEST}")

    terminal = bench.ooo.on_terminal("run", bench.seed_file, env={"NO_COLOR": "1"})
    terminal.expect(r"├─ ✓ 1 passed +File 1 holds 1.*0:0\d.*1 call")
    terminal.expect(r"└─ ▸ 2 working +File 2 holds 2.*\[bold\]thinking hard")
    terminal.sendintr()
    terminal.expect("ooo run --resume run_")
    terminal.expect(pexpect.EOF)

    assert terminal.wait() == 3


def test_events_and_audit_record_the_run(bench):
    assert bench.ooo("events", "--json").json == []
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    run_id = bench.run()["session_id"]

    events = bench.ooo("events", run_id, "--json").json

    assert [event["event_type"] for event in events] == [
        "run.started",
        "run.prepared",
        "criterion.baselined",
        "attempt.started",
        "attempt.finished",
        "check.finished",
        "attempt.landed",
        "check.finished",
        "run.completed",
        "run.applied",
    ]
    assert bench.ooo("events", "--limit", "1", "--json").json == events[-1:]
    audited = {(e["plugin"]["name"], e["event_type"]) for e in bench.ooo("audit", "--json").json}
    assert {("run", "plugin.invoked"), ("run", "plugin.completed")} <= audited
