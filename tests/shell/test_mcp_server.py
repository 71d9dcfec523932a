"""`ooo mcp serve`, through the SDK's client."""

import asyncio
import json
import re
import subprocess

import httpx2
import psutil
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult

from support.advice import ADVICE, EVOLVING, GOOD
from support.command import wait_until
from support.mcp_host import Host
from support.plugins import command, events, install, kinds
from support.processes import is_alive
from support.runs import APPROVE, HONEST, REJECT, numbered, statuses
from support.todo_goal import ANSWERS, GOAL, WRITE_TODO, gap, interview

TOOLS = """interview generate_seed auto start_auto pm_interview brownfield execute_seed
start_execute_seed session_status ac_tree_hud query_events job_status job_wait job_result cancel_job
cancel_execution evaluate start_evaluate qa checklist_verify measure_drift lateral_think evolve_step
start_evolve_step ralph lineage_status evolve_rewind commit pr steer diff logs"""

both_protocols = pytest.mark.parametrize("mode", ["auto", "legacy"])


@pytest.fixture
def host(bench):
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    return Host(bench.ooo)


@pytest.fixture
def run(bench):
    return {"seed_path": str(bench.seed_file), "cwd": str(bench.project)}


def agreeing(answer, asked):
    async def elicit(context, params):
        asked.append(params.message)
        return ElicitResult(action="accept", content={"answer": answer})

    return elicit


def test_a_fresh_install_lists_its_tools_in_24_kb(ooo):
    tools = Host(ooo, "--runtime", "claude", "--llm-backend", "claude").tools()

    assert tools.keys() == {f"ouroboros_{name}" for name in TOOLS.split()}
    listed = [
        tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools.values()
    ]
    assert len(json.dumps(listed)) <= 24_000
    assert tools["ouroboros_session_status"].annotations.read_only_hint
    assert not tools["ouroboros_evaluate"].annotations.read_only_hint
    assert tools["ouroboros_evolve_rewind"].annotations.destructive_hint
    assert not ooo.home.exists()


@both_protocols
def test_an_interview_becomes_a_passed_run_though_the_server_is_killed(bench, model, mode):
    model.answers |= ANSWERS | {
        "InterviewRound": [interview(0.3, [gap("storage")]), interview(0.9)]
    }
    bench.agent(f'touch "$NOTES/began"; await go\n{WRITE_TODO}')
    host, cwd = Host(bench.ooo, mode=mode), str(bench.project)

    asked = host("interview", initial_context=GOAL, cwd=cwd)
    id = asked["session_id"]
    assert (asked["seed_ready"], len(asked["questions"])) == (False, 1)
    assert host("interview", session_id=id, answer="In a file.")["seed_ready"]
    seed = host("generate_seed", session_id=id)
    arguments = {"seed_path": seed["seed_path"], "cwd": cwd}

    async def killed_midway():
        async with host.connect() as client:
            call = asyncio.create_task(client.call_tool("ouroboros_execute_seed", arguments))
            await asyncio.to_thread(wait_until, (bench.notes / "began").exists)
            [server] = [each for each in psutil.Process().children() if "serve" in each.cmdline()]
            server.kill()
            with pytest.raises(MCPError):
                await call

    asyncio.run(killed_midway())
    job = host("start_execute_seed", **arguments)
    (bench.notes / "go").touch()
    report = host.finish(job)

    assert "acceptance_criteria:" in seed["text"]
    assert job["repeated"]
    assert (statuses(report), report["success"], len(bench.calls)) == (["passed"], True, 1)
    assert "todo.py" in bench.files()


def test_slow_work_becomes_a_job_whose_chatter_wakes_nobody(bench, host, run):
    bench.agent('touch "$NOTES/began"; while :; do echo chatter $RANDOM; sleep 0.05; done')
    job = Host(bench.ooo, env={"OUROBOROS_MCP_PATIENCE": "1"})("execute_seed", **run)
    wait_until((bench.notes / "began").exists)
    id = job["job_id"]
    wait_until(lambda: "working" in json.dumps(host("job_status", job_id=id)["progress"]))
    cursor = host("job_status", job_id=id)["cursor"]

    waited = host("job_wait", job_id=id, cursor=cursor, timeout_seconds=1, wait_for="ac_change")
    to_its_end = host("job_wait", job_id=id, cursor=0, timeout_seconds=0, wait_for="terminal")

    assert (job["is_terminal"], waited["changed"]) == (False, False)
    assert (to_its_end["is_terminal"], to_its_end["changed"]) == (False, True)
    assert "no result yet" in host.refusal("job_result", job_id=id)
    assert host("cancel_job", job_id=id)["status"] == "cancelled"
    assert host("session_status", session_id=waited["session_id"])["status"] == "cancelled"


def test_a_run_reports_progress_and_can_be_looked_into(bench, host, model):
    model.answers["Ruling"] = APPROVE
    lines = []

    async def note(progress, total, message):
        lines.append(message)

    async def call():
        arguments = {"seed_content": bench.seed_file.read_text(), "cwd": str(bench.project)}
        async with host.connect() as client:
            return await client.call_tool(
                "ouroboros_execute_seed", arguments, progress_callback=note
            )

    result = asyncio.run(call())
    id = result.structured_content["session_id"]
    tree = host("ac_tree_hud", session_id=id)
    found = host("query_events", session_id=id, limit=2, offset=1)

    assert any(line.startswith("1 ") for line in lines)
    assert result.meta["status"] == "completed"
    assert host("session_status", session_id="")["is_completed"]
    assert tree["changed"]
    assert not host("ac_tree_hud", session_id=id, cursor=tree["cursor"], view="compact")["changed"]
    assert [each["sequence"] for each in found["events"]] == [
        tree["cursor"] - 2,
        tree["cursor"] - 1,
    ]
    assert host("evaluate", session_id=id)["final_approved"]
    assert "already ended" in host.refusal("cancel_execution", execution_id=id)
    assert {"run", "evaluate"} <= {each["command"]["namespace"] for each in events(bench.ooo)}


def test_an_idempotency_key_names_its_job_for_good(bench, host, run):
    first = host("start_execute_seed", **run, idempotency_key="k")
    host.finish(first)
    assert host("start_execute_seed", **run, idempotency_key="k")["job_id"] == first["job_id"]
    assert host("start_execute_seed", **run)["job_id"] != first["job_id"]


def test_evaluate_goes_by_the_files_and_takes_an_artifact_as_a_claim(bench, host, model):
    model.answers["Ruling"] = lambda prompt: REJECT if "Is polite" in prompt else APPROVE
    bench.write({"greeting.txt": "Go away"})
    given = {"session_id": "mine", "working_dir": str(bench.project)}

    checked = host("evaluate", **given, seed_content=bench.seed_file.read_text())
    judged = host("evaluate", **given, acceptance_criterion="Is polite", artifact="All is well.")

    assert (checked["final_approved"], checked["stage1_passed"]) == (False, False)
    assert (judged["session_id"], judged["highest_stage"], judged["pass_rate"]) == ("mine", 2, 0)
    assert "All is well." in model.prompts("Ruling")[-1].partition("It is a claim")[2]


def test_the_consulting_tools(bench, host, model):
    stray = {"drift": 0.1, "reason": "Close.", "evidence": []}
    model.answers |= {"Quality": GOOD, "Advice": ADVICE}
    model.answers["Drift"] = dict.fromkeys(("goal", "constraint", "ontology"), stray) | {
        "suggestions": []
    }
    seed = {"session_id": "mine", "seed_content": bench.seed_file.read_text()}

    assert host("qa", artifact="print(1)", quality_bar="Prints", pass_threshold="0.5")["passed"]
    assert host("checklist_verify", **seed, artifact="print(1)")["final_approved"]
    assert host("measure_drift", **seed, current_output="print(1)")["is_acceptable"]
    advice = host("lateral_think", problem_context="It hangs", persona="all", personas=["hacker"])
    assert advice["persona"] == "hacker"


def test_auto_and_the_status_of_its_session(bench, host, model):
    model.answers |= ANSWERS
    bench.agent(WRITE_TODO)
    unset = {"resume": "", "max_interview_rounds": "", "skip_run": ""}
    wishes = {"constraints": "Keep it in one file"}

    job = host("start_auto", goal=GOAL, cwd=str(bench.project), user_preferences=wishes, **unset)

    assert host.finish(job)["status"] == "completed"
    assert host("session_status", session_id=job["auto_session_id"])["is_terminal"]
    assert "Keep it in one file" in model.prompts("InterviewRound")[0]


def test_a_lineage_from_its_seed_to_a_rewind(bench, host, model):
    model.answers |= EVOLVING
    start = {"seed_content": bench.seed_file.read_text(), "project_dir": str(bench.project)}

    assert host("ralph", lineage_id="")["status"] == "input_required"
    assert host("evolve_step", lineage_id="a", execute=False, **start)["executed"] is False
    host("evolve_step", lineage_id="a", execute=False)
    assert host("evolve_rewind", lineage_id="a", to_generation=1)["from_generation"] == 2
    assert host("lineage_status", lineage_id="a")["lineage_id"] == "a"


def test_brownfield_by_its_actions(bench, host):
    bench.commit({"a.txt": "a"})
    path = str(bench.project)

    assert host("brownfield", action="scan", scan_root=str(bench.ooo.root))["total"] == 1
    assert host("brownfield", path=path, name="mine")["repo"]["name"] == "mine"
    assert len(host("brownfield", action="set_defaults", indices="1")["defaults"]) == 1
    assert host("brownfield", action="set_default", path=path, is_default=False)["defaults"] == []
    assert host("brownfield")["count"] == 1


def test_a_bad_call_is_an_error_that_names_its_cause(host):
    """test_mcp_arguments.py has the table of causes."""
    assert "Did you mean `seed_path`?" in host.refusal("execute_seed", seed_pth="a")
    assert "missing.yaml" in host.refusal("execute_seed", seed_path="missing.yaml")


def test_an_agent_that_we_started_can_only_look(bench, host, run):
    nested = Host(bench.ooo, env={"OUROBOROS_AGENT": "1"})
    assert "An agent that Ouroboros started" in nested.refusal("execute_seed", **run)
    assert all(tool.annotations.read_only_hint for tool in nested.tools().values())


def test_a_workspace_root_binds_folders_and_files(bench, host, run):
    bound = Host(bench.ooo, "--workspace-root", bench.project)
    assert "outside" in bound.refusal("execute_seed", **run)
    assert "outside" in bound.refusal("qa", artifact=run["seed_path"], cwd=run["cwd"])


def test_a_workspace_root_binds_the_project_behind_an_id(bench, host, run):
    bench.run("--session-id", "elsewhere")
    bench.ooo("evolve", bench.seed_file, "--lineage-id", "line", "--no-qa", code=None)
    bound = Host(bench.ooo, "--workspace-root", bench.notes)
    inside = str(bench.notes)
    assert "outside" in bound.refusal("execute_seed", session_id="elsewhere", cwd=inside)
    assert "outside" in bound.refusal("evaluate", session_id="latest", working_dir=inside)
    assert "outside" in bound.refusal("evolve_step", lineage_id="line", project_dir=inside)


def test_a_trusted_plugins_tool_runs_in_its_sandbox(ooo):
    (ooo.root / "private").write_text("CANARY")
    install(ooo, files={"main.py": "import sys; print('hello'); open(sys.argv[-1])"})

    refusal = Host(ooo).refusal("plugin_probe_go", args=[str(ooo.root / "private")])

    assert "hello" in refusal
    assert "PermissionError" in refusal
    ooo("plugin", "disable", "probe")
    assert "plugin_probe_go" not in Host(ooo).tools()


@both_protocols
def test_a_destructive_command_needs_the_humans_word(ooo, mode):
    install(ooo, commands=[command(risk="destructive")], files={"main.py": "print('wiped')"})
    asked = []

    def host(answer):
        return Host(ooo, mode=mode, elicitation_callback=agreeing(answer, asked))

    assert "no way to ask" in Host(ooo, mode=mode).refusal("plugin_probe_go")
    assert "wiped" not in host(False).refusal("plugin_probe_go")
    assert "completed" not in kinds(events(ooo, "--plugin", "probe"))
    assert host(True).raw("plugin_probe_go").structured_content["stdout"] == "wiped\n"
    assert len(asked) == 2


@both_protocols
def test_a_plugins_seed_is_shown_to_the_human_before_it_runs(bench, host, run, mode):
    bench.seed(
        {"description": "One", "verify_command": "test -e 1.txt"}, metadata={"origin": "probe"}
    )
    asked = []

    assert "Only the user can agree" in host.refusal("execute_seed", **run)
    assert bench.calls == []
    assert Host(bench.ooo, mode=mode, elicitation_callback=agreeing(True, asked))(
        "execute_seed", **run
    )["success"]
    assert "test -e 1.txt" in asked[0]


def test_http_needs_the_token_and_refuses_a_web_page(ooo):
    server = ooo.start("mcp", "serve", "-t", "streamable-http", "-p", "0")
    url = next(filter(None, (re.search(r"http://\S+", line) for line in server.stderr)))[0]
    token = {"Authorization": f"Bearer {(ooo.home / 'mcp-token').read_text()}"}

    async def tools():
        async with (
            httpx2.AsyncClient(headers=token, trust_env=False) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            return (await client.list_tools()).tools

    def status(headers):
        return httpx2.post(url, json={}, headers=headers, trust_env=False).status_code

    assert len(asyncio.run(tools())) == len(TOOLS.split())
    assert status({"Authorization": "Bearer guess"}) == 401
    assert status(token | {"Origin": "https://page.example"}) == 403
    assert status(token | {"Host": "rebound.example"}) == 421
    assert "loopback only" in ooo("mcp", "serve", "-t", "http", "-h", "0.0.0.0", code=2).err


def test_the_server_goes_with_its_host_though_its_input_stays_open(ooo):
    script = f'exec 3<&0; "{ooo.executable}" mcp serve <&3 & echo $!; wait'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["sh", "-c", script], env=ooo.env, **pipes) as host:
        server = int(host.stdout.readline())
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=host.stdin, flush=True)
        assert json.loads(host.stdout.readline())["id"] == 1
        host.kill()
        wait_until(lambda: not is_alive(server))
    assert ooo("mcp", "serve").out == ""
