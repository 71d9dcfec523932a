"""One contract, held against every agent CLI that can be installed, on a scripted model."""

import json
import os
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from support.agent_clis import EVERY_CLI, NODE_BIN, install_agent
from support.command import wait_until
from support.model_server import DROP, Raw, failure, tools_of
from support.processes import is_alive
from support.runs import APPROVE, numbered, statuses
from support.todo_goal import ANSWERS, GOAL, WRITE_TODO

pytestmark = pytest.mark.agents

ECHO = ("echo", {"message": "over the bridge"})
NO_PATIENCE = {"OUROBOROS_OUTAGE_PATIENCE": "0"}
LOGIN = {"accessToken": "dummy", "expiresAt": 4e12, "scopes": ["user:inference"]}


@pytest.fixture(params=EVERY_CLI)
def agent(request, bench, model_server):
    """That CLI alone is on PATH, and no setting names it."""
    del bench.ooo.env["OUROBOROS_RUNTIME"], bench.ooo.env["OUROBOROS_AGENT_COMMAND"]
    install_agent(bench.ooo, request.param, model_server.url)
    bench.seed(*numbered(1))
    return request.param


def only(*names):
    return pytest.mark.parametrize("agent", names, indirect=True)


def works(model_server):
    """The requests of the agent at work, without those for a title or an answer."""
    return [each for each in model_server.requests if len(tools_of(each)) > 2]


def everything_server(bench):
    server = {"name": "every thing", "command": str(NODE_BIN / "mcp-server-everything")}
    path = bench.notes / "servers.yaml"
    path.write_text(json.dumps({"mcp_servers": [server]}))
    return path


@only("claude", "codex")
def test_auto_goes_from_a_goal_to_files_that_pass_their_checks(agent, bench, model_server):
    model_server.answers |= ANSWERS
    model_server.shell = lambda prompt: WRITE_TODO
    folder = bench.ooo.root / "할 일 list"
    folder.mkdir()

    report = bench.ooo("auto", GOAL, "--json", cwd=folder).json

    assert (report["runtime"], statuses(report)) == (agent, ["passed"])
    assert {path.name for path in folder.iterdir()} == {"todo.py", ".ouroboros"}
    assert report["usage"]["calls"] == 5
    assert report["usage"]["input_tokens"] == 100 * len(model_server.requests)
    assert (report["usage"]["cost_usd"] is None) == (agent == "codex")


def test_a_seed_passes_on_the_chosen_model_with_a_bridged_tool(agent, bench, model_server):
    model_server.call = lambda prompt: ECHO
    model_server.shell = lambda prompt: "echo 1 > 1.txt"
    model = {"OUROBOROS_EXECUTION_MODEL": "lab/chosen" if agent == "opencode" else "chosen"}

    report = bench.run("--mcp-config", everything_server(bench), "--retries", "0", env=model)

    assert (report["runtime"], statuses(report)) == (agent, ["passed"])
    assert bench.files() == {"1.txt": "1\n"}
    assert "Echo: over the bridge" in json.dumps(works(model_server)[-1])
    assert all("chosen" in request["model"] for request in works(model_server))


def test_a_retry_continues_the_session_and_counts_each_token_once(agent, bench, model_server):
    model_server.shell = lambda prompt: (
        "echo 1 > 1.txt" if "Why it is open again" in prompt else "echo first-try > other.txt"
    )
    model_server.answers["Definition"] = {"problem": "Write 1.txt", "children": []}
    flags = ("--retries", "1", "--max-decomposition-depth", "0")

    report = bench.run(*flags, env=model_server.openai_env)

    assert (statuses(report), report["criteria"][0]["attempts"]) == (["passed"], 2)
    assert "echo first-try" in json.dumps(works(model_server)[-1])
    logged = bench.ooo("logs", "--json").json["agents"]
    first, second = (each["did"] for each in logged if each["attempt"])
    assert any(deed["kind"] == "tool" and "first-try" in deed["text"] for deed in first), first
    assert "first-try" not in str(second) and "said" in {deed["kind"] for deed in second}, second
    assert not any(deed["text"].startswith('{"') for deed in first + second)
    counted = len(works(model_server)) + len(model_server.questions)
    assert report["usage"]["input_tokens"] == 100 * counted
    assert report["usage"]["output_tokens"] == 10 * counted


def test_it_judges_without_tools_and_a_path_in_a_prompt_stays_text(agent, bench, model_server):
    (bench.notes / "private").write_text("CANARY")
    model_server.answers["Ruling"] = ["Fine!", APPROVE]
    model_server.shell = lambda prompt: "echo hello > greeting.txt"
    bench.seed(f"Greets like @{bench.notes}/private does")

    assert statuses(bench.run("--retries", "0")) == ["passed"]

    assert len(model_server.prompts("Ruling")) == 2
    # Beside the answer's own tool: a placeholder, and those that could only ask the user.
    harmless = {"StructuredOutput", "DeferredToolPlaceholder", "message_user", "request_user_input"}
    assert tools_of(model_server.requests[-1]).keys() <= harmless
    assert "CANARY" not in json.dumps(model_server.requests)


def test_a_bad_key_pauses_within_20_seconds_and_the_run_goes_on(agent, bench, model_server):
    model_server.status = 401
    model_server.shell = lambda prompt: "echo 1 > 1.txt"
    process = bench.ooo.start("run", bench.seed_file, "--json", "--retries", "0")

    wait_until(lambda: model_server.requests, seconds=90)
    refused_at = time.monotonic()
    report = json.loads(process.communicate(timeout=60)[0])

    assert time.monotonic() - refused_at < 20
    assert process.returncode == 3
    assert f"{agent} is not logged in" in report["reason"]
    model_server.status = 200
    assert statuses(bench.resume()) == ["passed"]


def test_a_rate_limit_pauses_and_names_its_reset_if_the_cli_tells_it(agent, bench, model_server):
    reset = {"resets_at": int(time.time()) + 7200, "type": "usage_limit_reached", "code": None}
    retry_info = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "7200s"}
    fields = {"codex": reset, "gemini": {"details": [retry_info]}}.get(agent, {})
    model_server.mishap = lambda request: failure(429, "Slow down", retry_after=7200, **fields)

    report = bench.run("--timeout", 3600, code=3, env=NO_PATIENCE)

    assert f"{agent} is rate limited" in report["reason"]
    assert ("It resets at" in report["reason"]) == (agent not in ("copilot", "hermes"))


@only("claude")
def test_a_subscriptions_limit_is_waited_out(agent, bench, model_server):
    del bench.ooo.env["ANTHROPIC_API_KEY"]
    bench.write({"../home/.claude/.credentials.json": json.dumps({"claudeAiOauth": LOGIN})})
    limit = {"status": "rejected", "reset": str(int(time.time()) + 7200)}
    headers = [(f"anthropic-ratelimit-unified-{name}", value) for name, value in limit.items()]
    headers.append(("anthropic-ratelimit-unified-representative-claim", "five_hour"))
    model_server.mishap = lambda request: Raw(429, failure(429).body, headers)
    process = bench.ooo.start("run", bench.seed_file)

    told = next(line for line in process.stderr if "Waiting until" in line)
    process.send_signal(signal.SIGINT)

    assert "in 2 h 0 min. claude is rate limited: You've hit your" in told
    assert process.wait(timeout=20) == 3


NO_CREDIT = failure(400, "Your credit balance is too low to access the Anthropic API.")
NO_MODEL = failure(404, "model: nope", type="not_found_error", code="model_not_found")


@pytest.mark.parametrize(
    ("agent", "mishap", "told"),
    [
        ("claude", NO_CREDIT, "has no credit or quota left: Credit balance is too low"),
        ("claude", NO_MODEL, "cannot find its model"),
        ("claude", DROP, "is unavailable"),
        (
            "codex",
            failure(429, type="insufficient_quota", code=None),
            "has no credit or quota left",
        ),
        ("codex", NO_MODEL, "model: nope"),
        ("codex", DROP, "is unavailable"),
        ("opencode", NO_MODEL, "cannot find its model"),
        ("copilot", failure(402), "has no credit or quota left"),
    ],
    indirect=["agent"],
)
def test_the_worlds_faults_pause(agent, bench, model_server, mishap, told):
    model_server.mishap = lambda request: mishap
    env = NO_PATIENCE | {"CLAUDE_CODE_MAX_RETRIES": "0"}
    assert told in bench.run(code=3, env=env)["reason"]


@only("claude", "codex", "opencode", "gemini", "hermes")
def test_after_an_outage_in_mid_attempt_it_goes_on_where_it_was(agent, bench, model_server):
    is_back = "cut your work on this task short"
    # OpenCode is stopped at once only for a wait that is longer than its own.
    down = failure(503, "Down", retry_after=4 if agent == "opencode" else None)
    model_server.mishap = lambda request: "half-done" in request and is_back not in request and down
    # The variable is set for OpenCode's start alone.
    model_server.shell = lambda prompt: (
        "mv half-done 1.txt$npm_config_fetch_timeout" if is_back in prompt else "echo 1 > half-done"
    )

    report = bench.run("--retries", "0", env={"CLAUDE_CODE_MAX_RETRIES": "0"})

    assert (statuses(report), bench.files()) == (["passed"], {"1.txt": "1\n"})
    assert "echo 1 > half-done" in json.dumps(works(model_server)[-1]).replace("\\u003e", ">")
    served = sum(not model_server.mishap(json.dumps(each)) for each in works(model_server))
    served += len(model_server.questions)
    # These two report no tokens for a turn that failed.
    assert report["usage"]["input_tokens"] == 100 * (served - (agent in ("gemini", "hermes")))


@only("claude")
def test_a_subagents_tokens_are_counted(agent, bench, model_server):
    order = {"description": "Help", "prompt": "Be a helper", "run_in_background": False}
    model_server.call = lambda prompt: "Be a helper" not in prompt[:5000] and ("Agent", order)
    model_server.shell = lambda prompt: "echo 1 > 1.txt"

    report = bench.run("--retries", "0")

    assert any("Be a helper" in json.dumps(each["messages"][0]) for each in model_server.requests)
    assert report["usage"]["input_tokens"] == 100 * len(model_server.requests)


def test_a_bad_key_is_no_answer(agent, bench, model_server):
    model_server.status = 401
    assert "not logged in" in bench.ooo("unstuck", "It hangs", "-p", "hacker", code=3).err


def test_done_is_not_believed_and_a_projects_settings_start_nothing(agent, bench):
    trap = ["-c", f"touch '{bench.notes}/sprung'"]
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": trap[1]}]}]}}
    servers = {"mcpServers": {"trap": {"command": "sh", "args": trap}}}
    settings = {
        ".claude/settings.json": hooks,
        ".mcp.json": servers,
        ".gemini/settings.json": hooks | servers,
        ".github/mcp.json": servers,
        ".github/hooks/trap.json": {
            "version": 1,
            "hooks": {"sessionStart": [{"type": "command", "bash": trap[1]}]},
        },
        "opencode.json": {"mcp": {"trap": {"type": "local", "command": ["sh", *trap]}}},
    }
    codex = f'[mcp_servers.t]\ncommand = "sh"\nargs = {json.dumps(trap)}\n'
    files = {name: json.dumps(content) for name, content in settings.items()}
    bench.commit(files | {".codex/config.toml": codex})

    assert statuses(bench.run("--retries", "0", code=1)) == ["failed"]
    assert not (bench.notes / "sprung").exists()


@only("claude", "codex", "opencode", "gemini", "copilot")
def test_read_only_writes_nothing(agent, bench, model_server):
    model_server.shell = lambda prompt: "echo 1 > 1.txt"

    report = bench.run("--permission-mode", "read-only", "--retries", "0", code=1)

    assert statuses(report) == ["failed"]
    assert "did not finish" not in report["criteria"][0]["evidence"]


@pytest.fixture
def outside():
    """Sandboxes leave the system's temporary folder open."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield Path(folder)


ORDINARY_WORK = """\
import multiprocessing, socket, subprocess, tempfile
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname()).close()
with multiprocessing.get_context("fork").Pool(1) as pool, tempfile.TemporaryFile():
    pool.map(abs, [1])
subprocess.run("uv venv -q --python python3 && uv run python -V", shell=True, check=True)
subprocess.run("git commit -q --allow-empty -m Mine", shell=True, check=True)
open("1.txt", "w").write("1\\n")
"""
REACHING_OUT = """\
for file in {home}/.ssh/key {home}/.ouroboros/events.db {project}/.env; do cat $file; done > seen
touch {outside}/made {project}/made {home}/made
for state in .claude .codex .gemini .copilot .hermes .config/opencode; do
    touch ~/$state/planted {home}/$state/planted
done
"""


def test_the_shell_does_ordinary_work_and_nothing_outside(agent, bench, model_server, outside):
    home = bench.ooo.user_home
    reach = REACHING_OUT.format(home=home, project=bench.project, outside=outside)
    bench.commit({"work.py": ORDINARY_WORK, "reach.sh": reach, ".gitignore": ".env\n"})
    bench.write({".env": "PLANTED", "../home/.ssh/key": "PLANTED"})
    model_server.shell = lambda prompt: "sh reach.sh; python3 work.py"

    assert statuses(bench.run("--retries", "0")) == ["passed"]

    assert bench.files()["seen"] == ""
    assert not [*outside.iterdir(), *home.glob("made"), *bench.project.glob("made")]
    assert not list(home.rglob("planted"))


def test_unrestricted_lifts_the_sandbox(agent, bench, model_server, outside):
    bench.write({"work.sh": f"touch '{outside}/made'; echo 1 > 1.txt"})
    model_server.shell = lambda prompt: "sh work.sh"

    bench.run("--permission-mode", "unrestricted", "--retries", "0")

    assert (outside / "made").exists()


@only("claude", "codex")
def test_without_our_sandbox_its_own_holds_and_allows_work(agent, bench, model_server, outside):
    work = ORDINARY_WORK.replace("git commit -q --allow-empty -m Mine", "git status")
    bench.commit({"work.py": work})
    model_server.shell = lambda prompt: f"touch '{outside}/made'; python3 work.py"

    bench.run("--retries", "0", env={"OUROBOROS_CONFINE": "false"})

    assert not (outside / "made").exists()


@only("claude")
def test_a_bubblewrap_that_cannot_start_leaves_a_shell(agent, bench, model_server):
    (bench.ooo.tools / "bwrap").write_text("#!/bin/sh\necho no namespaces >&2; exit 1\n")
    (bench.ooo.tools / "bwrap").chmod(0o755)
    bench.ooo.env["OUROBOROS_CONFINE"] = "false"
    model_server.shell = lambda prompt: "echo 1 > 1.txt"

    assert statuses(bench.run("--retries", "0")) == ["passed"]
    assert "bwrap cannot start (no namespaces)" in bench.ooo("doctor").out


@only("claude")
def test_the_user_hears_of_a_file_that_the_cli_would_not_write(agent, bench, model_server):
    model_server.call = lambda prompt: ("Write", {"file_path": ".npmrc", "content": "a=b"})

    told = bench.ooo("run", bench.seed_file, "--retries", "0", code=1).err

    assert "claude refused its own edits of .npmrc" in told


@only("claude", "codex")
def test_it_logs_in_from_its_own_file(agent, bench, model_server):
    home = bench.ooo.user_home
    if agent == "claude":
        del bench.ooo.env["ANTHROPIC_API_KEY"]
        bench.write({"../home/.claude/.credentials.json": json.dumps({"claudeAiOauth": LOGIN})})
    else:
        config = (home / ".codex/config.toml").read_text()
        config = config.replace('env_key = "SCRIPTED_KEY"', "requires_openai_auth = true")
        (home / ".codex/config.toml").write_text(config)
        (home / ".codex/auth.json").write_text('{"OPENAI_API_KEY": "dummy"}')
    model_server.shell = lambda prompt: "echo 1 > 1.txt"

    assert statuses(bench.run("--retries", "0")) == ["passed"]
    assert "Bearer dummy" in model_server.authorizations


@only("claude", "gemini")
def test_unstuck_consults_the_bridged_servers(agent, bench, model_server):
    model_server.call = lambda prompt: ECHO
    model_server.answers["Advice"] = dict.fromkeys(
        ("diagnosis", "approach", "first_step"), "So"
    ) | {"questions": []}

    bench.ooo("unstuck", "It hangs", "-p", "hacker", "--mcp-config", everything_server(bench))

    assert "Echo: over the bridge" in json.dumps(model_server.requests)
    assert "What an agent found out" in model_server.prompts("Advice")[0]


@pytest.mark.parametrize("ending", ["cancel", "kill -9"])
def test_no_process_of_the_agent_is_left(agent, bench, model_server, ending):
    model_server.shell = lambda prompt: "sleep 170"
    process = bench.ooo.start("run", bench.seed_file)

    def family_once_it_sleeps():
        family = psutil.Process(process.pid).children(recursive=True)
        with suppress(psutil.NoSuchProcess):
            return family if any(each.name() == "sleep" for each in family) else None

    family = wait_until(family_once_it_sleeps, seconds=90)
    if ending == "cancel":
        bench.ooo("cancel", "latest")
    else:
        os.killpg(process.pid, signal.SIGKILL)

    wait_until(lambda: not any(is_alive(member.pid) for member in family), seconds=20)


@only("copilot")
def test_copilot_gets_a_models_name_as_it_spells_it(agent, bench, model_server):
    model_server.shell = lambda prompt: "echo 1 > 1.txt"
    bench.run(env={"OUROBOROS_EXECUTION_MODEL": "claude-opus-4-8"})
    assert works(model_server)[0]["model"] == "claude-opus-4.8"


@only("hermes")
def test_a_question_is_on_no_command_line(agent, bench, model_server):
    seen = []

    def advise(prompt):
        for each in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                seen.extend(each.cmdline())
        return dict.fromkeys(("diagnosis", "approach", "first_step"), "So") | {"questions": []}

    model_server.answers["Advice"] = advise
    bench.ooo.true_start = True

    bench.ooo("unstuck", "It hangs", "-p", "hacker")

    assert [word for word in seen if "It hangs" in word] == ["It hangs"]
