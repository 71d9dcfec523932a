"""Runtimes `acp` and `kiro`, against an ACP agent of our own."""

import json
import shlex
import sys

import pytest

from support import command
from support.runs import evidence, numbered, statuses

AGENT = shlex.join([sys.executable, command.__file__.replace("command.py", "acp_agent.py")])


@pytest.fixture
def told(bench):
    """Everything of one kind that the agent has noted."""
    kiro = bench.ooo.tools / "kiro-cli"
    kiro.write_text(f'#!/bin/sh\nexec {AGENT} "$@"\n')
    kiro.chmod(0o755)
    bench.ooo.env |= {"OUROBOROS_RUNTIME": "acp", "OUROBOROS_AGENT_COMMAND": AGENT}
    bench.ooo.env |= {"NOTES": str(bench.notes), "OUROBOROS_STAGE2_ENABLED": "false"}
    bench.seed(*numbered(1))

    def noted(key):
        notes = map(json.loads, (bench.notes / "told").read_text().splitlines())
        return [each[key] for each in notes if key in each]

    return noted


@pytest.fixture
def retrying(model, bench):
    model.answers["Definition"] = {"problem": "Write 1.txt", "children": []}
    bench.ooo.env["STUMBLES"] = "1"


def test_it_may_work_in_its_folder_and_not_beyond(bench, told):
    report = bench.run()

    assert statuses(report) == ["passed"]
    assert (told("shell"), told("outside")) == ([True], [False])
    assert (report["usage"]["input_tokens"], report["usage"]["cost_usd"]) == (100, 0.25)


def test_a_retry_loads_the_session_and_pays_only_its_own_part(bench, told, retrying):
    report = bench.run()

    assert told("loaded") == ["one"]
    assert report["usage"]["known_cost_usd"] == 0.75
    assert "replayed" not in bench.ooo("events", "--json").out


def test_a_lost_session_costs_no_retry(bench, told, retrying):
    report = bench.run("--retries", "1", env={"MISHAP": "forgets"})
    assert (statuses(report), told("loaded")) == (["passed"], [])


@pytest.mark.parametrize(
    ("mishap", "reason"), [("logged out", "not logged in"), ("limited", "rate limited")]
)
def test_what_would_only_happen_again_pauses(bench, told, mishap, reason):
    assert (
        reason
        in bench.run(code=3, env={"MISHAP": mishap, "OUROBOROS_OUTAGE_PATIENCE": "0"})["reason"]
    )


def test_a_crash_is_named(bench, told):
    report = bench.run("--retries", "0", code=1, env={"MISHAP": "dies"})
    assert "it exited with 7. out of memory" in evidence(report)


def test_a_refusal_is_no_finished_turn(bench, told):
    report = bench.run("--retries", "0", code=1, env={"MISHAP": "refuses", "STUMBLES": "1"})
    assert "it stopped early (refusal)" in evidence(report)


def test_a_program_that_does_not_speak_acp_fails(bench, told):
    report = bench.run("--retries", "0", code=1, env={"OUROBOROS_AGENT_COMMAND": "echo hello"})
    assert "it ended without a result" in evidence(report)


def test_an_agent_that_may_not_ask_is_not_trusted_to_only_read(bench, told):
    refusal = bench.ooo("run", bench.seed_file, "--permission-mode", "read-only", code=1)
    assert "cannot be restricted to reading" in refusal.err


@pytest.mark.parametrize(
    ("mode", "trust", "status"),
    [
        ("read-only", "--trust-tools=read,fs_read,grep,glob,@docs", "failed"),
        (
            "acceptEdits",
            "--trust-tools=read,fs_read,grep,glob,write,fs_write,shell,execute_bash,@docs",
            "passed",
        ),
        ("unrestricted", "--trust-all-tools", "passed"),
    ],
)
def test_kiro_is_trusted_as_far_as_the_mode_goes(bench, told, mode, trust, status):
    servers = bench.notes / "servers.yaml"
    servers.write_text("mcp_servers: [{name: docs, command: cat}]")
    flags = ("--runtime", "kiro", "--permission-mode", mode, "--mcp-config", servers)

    report = bench.run(*flags, "--retries", "0", code=None, env={"OUROBOROS_EXECUTION_MODEL": "m"})

    assert statuses(report) == [status]
    assert (told("argv"), told("servers")) == ([["acp", trust, "--model=m"]], [["docs"]])


def test_one_backend_advises_while_another_is_the_usual_one(bench, told, model):
    advice = {"diagnosis": "A", "approach": "B", "first_step": "C", "questions": []}
    env = {"OUROBOROS_REFLECT_MODEL": "kiro:wise", "ANSWER": json.dumps(advice)}

    result = bench.ooo("unstuck", "It hangs", "-p", "hacker", "--json", env=env).json

    assert (result["approach_summary"], model.requests) == ("B", [])
    assert (told("argv"), told("shell")) == ([["acp", "--trust-tools=", "--model=wise"]], [False])


def test_evolve_hands_its_servers_on(bench, told):
    (bench.project / "servers.yaml").write_text("mcp_servers: [{name: docs, command: cat}]")
    bench.ooo("evolve", bench.seed_file, "--mcp-config", "servers.yaml", "--no-qa")
    assert told("servers") == [["docs"]]


def test_a_server_that_is_missing_stops_the_run_before_it_starts(bench, told):
    (bench.project / "servers.yaml").write_text("mcp_servers: [{name: docs, command: nowhere}]")
    refusal = bench.ooo("run", bench.seed_file, "--mcp-config", "servers.yaml", code=2)
    assert "The MCP server `docs` cannot start" in refusal.err


def test_a_misspelt_runtime_is_not_stored(ooo):
    assert "Did you mean `claude`?" in ooo("config", "set", "runtime", "cluade", code=2).err
