"""After `ooo setup`, the real hosts and the MCP Inspector call our tools."""

import json
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx2
import psutil
import pytest

from support.agent_clis import EVERY_CLI, NODE_BIN, install_agent, put_on_path
from support.command import wait_until
from support.model_server import failure, tools_of
from support.runs import APPROVE, numbered, statuses
from support.todo_goal import ANSWERS, GOAL, WRITE_TODO

pytestmark = pytest.mark.agents

# Codex would begin its first turn before an optional server has started.
CHATS = {
    "claude": ["claude", "--allowedTools=mcp__ouroboros", "-p"],
    "codex": [
        "codex",
        "exec",
        "--skip-git-repo-check",
        "-c",
        "mcp_servers.ouroboros.required=true",
    ],
    "opencode": ["opencode", "run", "--title=t"],
    "gemini": ["gemini", "--approval-mode=yolo", "-p"],
    "copilot": ["copilot", "--allow-tool=ouroboros", "-p"],
    "hermes": ["hermes", "chat", "-Q", "-q"],
}
SETTINGS = [
    ".claude.json",
    ".codex/config.toml",
    ".config/opencode/opencode.json",
    ".gemini/settings.json",
    ".copilot/mcp-config.json",
    ".hermes/config.yaml",
]
NEEDED = {
    "claude": ["ANTHROPIC_API_KEY"],
    "codex": ["CODEX_API_KEY"],
    "opencode": ["ANTHROPIC_API_KEY"],
    "gemini": ["GEMINI_API_KEY", "GOOGLE_CLOUD_PROJECT"],
    "copilot": ["GH_TOKEN"],
    "hermes": ["NO_PROXY"],
}


@contextmanager
def servers_variables(ooo):
    """Afterwards it holds those with which the host started our server."""
    spy, seen = ooo.root / "spy", {}
    spy.write_text(f'#!/bin/sh\nenv -0 > "$0.env"; exec {ooo.executable} "$@"\n')
    spy.chmod(0o755)
    [settings] = filter(Path.exists, map(ooo.user_home.joinpath, SETTINGS))
    settings.write_text(settings.read_text().replace(ooo.executable, str(spy)))
    yield seen
    settings.write_text(settings.read_text().replace(str(spy), ooo.executable))
    seen |= (each.partition("=")[::2] for each in Path(f"{spy}.env").read_text().split("\0"))


def tool(ooo, *argv):
    env = ooo.env | {"GEMINI_CLI_TRUST_WORKSPACE": "true"}
    done = subprocess.run(
        argv, cwd=ooo.project, env=env, input="", capture_output=True, text=True, timeout=180
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("name", EVERY_CLI)
def test_a_host_knows_the_skills_and_calls_a_tool(ooo, model_server, name):
    install_agent(ooo, name, model_server.url)
    model_server.call = lambda prompt: ("ouroboros_lineage_status", {})
    ooo("setup")
    ooo.env |= (needed := dict.fromkeys(NEEDED[name], "dummy"))

    with servers_variables(ooo) as seen:
        tool(ooo, *CHATS[name], "ooo status")

    assert {each: seen.get(each) for each in needed} == needed
    sent = json.dumps(model_server.requests)
    assert "No lineages yet" in sent
    assert re.search("ouroboros[-:]unstuck", sent)
    assert ("`ooo` alone is `ooo welcome`" in sent) == (name != "hermes")
    assert ("This message is the Ouroboros command `status`" in sent) == (name == "claude")
    found = {(each["area"], each["name"]): each for each in ooo("doctor", "--json").json["checks"]}
    assert (found["runtime", name]["tested"], found["host", name]["status"]) == (True, "ok")
    assert ("claude-opus-4.8" in found["runtime", name]["models"]) == (name == "copilot")


def test_claude_code_finds_its_plugin_valid(ooo):
    put_on_path(ooo, "claude")
    ooo("setup")
    said = tool(ooo, "claude", "plugin", "validate", ooo.user_home / ".claude/skills/ouroboros")
    assert "Validation passed\n" in said


def test_the_agent_that_we_start_cannot_start_a_run(bench, model_server):
    """Codex loads the user's servers for it, and clears their environment."""
    install_agent(bench.ooo, "codex", model_server.url)
    bench.ooo("setup")
    config = bench.ooo.user_home / ".codex/config.toml"
    config.write_text(config.read_text() + "required = true\n")
    model_server.shell = lambda prompt: "echo 1 > 1.txt"
    bench.seed(*numbered(1))

    bench.run("--runtime", "codex", "--no-qa")

    offered = tools_of(model_server.requests[-1])
    assert "ouroboros_session_status" in offered
    assert "ouroboros_execute_seed" not in offered


def test_the_inspector_takes_an_interview_to_a_passed_run(bench, model):
    """It starts the server anew for every call, and ends it with the run under way."""
    ooo, cwd = bench.ooo, f"cwd={bench.project}"
    put_on_path(ooo, "mcp-inspector")
    model.answers |= ANSWERS
    bench.agent(f"await go\n{WRITE_TODO}")
    config = bench.notes / "servers.json"
    server = {"command": ooo.executable, "args": ["mcp", "serve"], "env": ooo.env}
    config.write_text(json.dumps({"mcpServers": {"ooo": server}}))

    def call(name, *arguments):
        flags = ["--config", config, "--server", "ooo", "--method", "tools/call"]
        flags += ["--tool-name", f"ouroboros_{name}", "--tool-arg", *arguments]
        return json.loads(tool(ooo, NODE_BIN / "mcp-inspector", "--cli", *flags))[
            "structuredContent"
        ]

    id = call("interview", f"initial_context={GOAL}", cwd)["session_id"]
    seed = call("generate_seed", f"session_id={id}")["seed_path"]
    job = call("start_execute_seed", f"seed_path={seed}", cwd)["job_id"]
    (bench.notes / "go").touch()
    wait_until(lambda: call("job_wait", f"job_id={job}", "wait_for=terminal")["is_terminal"], 90)

    assert statuses(call("job_result", f"job_id={job}")) == ["passed"]


@pytest.fixture
def opencode(bench, model_server):
    """A chat in an OpenCode that stays open, as its terminal interface does."""
    ooo = bench.ooo
    del ooo.env["OUROBOROS_RUNTIME"], ooo.env["OUROBOROS_AGENT_COMMAND"]
    install_agent(ooo, "opencode", model_server.url)
    ooo("setup", "--opencode-mode", "plugin")
    arguments = {"seed_path": str(bench.seed_file), "cwd": str(bench.project)}
    model_server.call = lambda prompt: (
        "ooo run" in prompt[-40:] and ("ouroboros_execute_seed", arguments)
    )
    argv = ["opencode", "serve", "--hostname=127.0.0.1", "--port=0"]
    with subprocess.Popen(
        argv, cwd=ooo.project, env=ooo.env, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            url = next(filter(None, (re.search(r"http://\S+", line) for line in server.stdout)))[0]
            with httpx2.Client(base_url=url, timeout=120, trust_env=False) as http:
                yield Chat(http)
        finally:
            for each in [*psutil.Process(server.pid).children(recursive=True), server]:
                each.kill()


class Chat:
    def __init__(self, http):
        self.http = http
        self.path = f"/session/{http.post('/session', json={'title': 't'}).json()['id']}"

    def say(self, text):
        self.http.post(f"{self.path}/message", json={"parts": [{"type": "text", "text": text}]})

    def states(self, tool):
        messages = self.http.get(f"{self.path}/message").json()
        return [
            part["state"] for each in messages for part in each["parts"] if part.get("tool") == tool
        ]


def test_the_bridge_works_in_child_sessions_and_the_kernel_checks(bench, model_server, opencode):
    wait = f"until [ -e {bench.notes}/go ]; do sleep 0.1; done"
    model_server.shell = lambda prompt: "# The task" in prompt and f"{wait}; echo 1 > 1.txt"
    model_server.answers["Ruling"] = APPROVE
    bench.seed({"description": "One", "expected_artifacts": ["1.txt"]})

    opencode.say("ooo run seed.json")

    [call] = opencode.states("ouroboros_ouroboros_execute_seed")
    shape = call["metadata"]["ouroboros_response_shape"]
    assert shape["status"] == "delegated_to_subagent"
    wait_until(lambda: [each["status"] for each in opencode.states("task")] == ["running"])
    (bench.notes / "go").touch()
    report = bench.ooo("job", "wait", shape["job_id"], "--json").json["result"]
    assert (statuses(report), bench.files()) == (["passed"], {"1.txt": "1\n"})
    assert [each["status"] for each in opencode.states("task")] == ["completed", "completed"]
    assert report["usage"]["input_tokens"] == 300
    of_children = [each for each in model_server.requests if "# The task" in json.dumps(each)]
    assert not any("ouroboros" in name for each in of_children for name in tools_of(each))


def test_a_childs_long_wait_is_left_to_the_run(bench, model_server, opencode):
    limit = failure(429, "Slow down", retry_after=200_000)
    model_server.mishap = lambda request: "# The task" in request and limit
    bench.seed(*numbered(1))
    opencode.say("ooo run seed.json")

    report = bench.ooo("job", "wait", "latest", "--json", code=None).json["result"]

    assert "is rate limited: Slow down. It resets at" in report["reason"]


def test_a_child_that_is_cancelled_shows_as_an_error(bench, model_server, opencode):
    model_server.shell = lambda prompt: "# The task" in prompt and "touch began; sleep 170"
    bench.seed(*numbered(1))
    opencode.say("ooo run seed.json")
    wait_until(lambda: list(bench.ooo.home.glob("runs/*/copies/*/tree/**/began")), 90)

    bench.ooo("job", "cancel", "latest")

    wait_until(lambda: [each["status"] for each in opencode.states("task")] == ["error"], 60)
