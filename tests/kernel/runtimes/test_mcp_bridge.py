import asyncio
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from ouroboros.kernel.errors import BadInput
from ouroboros.kernel.home import Home
from ouroboros.kernel.runtimes.mcp.bridge import Bridge, McpServer, load_bridge
from ouroboros.kernel.runtimes.mcp.client import McpFailure, call_tool, list_tools
from support.command import wait_until
from support.processes import is_alive, pids_in, stubborn_family

TOOL_SERVER = str(Path(__file__).parents[2] / "support" / "mcp_tool_server.py")
CONFIG = """\
mcp_servers:
  - name: files
    command: npx
    args: [-y, server, 1.10, true]
    env: {TOKEN: "t-${MY_TOKEN}", PORT: 80}
  - name: docs
    transport: streamable-http
    url: https://docs.example/mcp
    headers: {Authorization: "Bearer ${MY_TOKEN}"}
    timeout: 2.5
connection: {timeout_seconds: 10, retry_attempts: 3}
tool_prefix: ext_
"""


@pytest.fixture
def load(tmp_path):
    def load(text, mode=0o600, **environment):
        path = tmp_path / "mcp_servers.yaml"
        path.write_bytes(text.encode())
        path.chmod(mode)
        return load_bridge(Home(tmp_path), environment=environment)

    return load


def stdio(*argv, timeout=60, **env):
    command, *args = argv or (sys.executable, TOOL_SERVER)
    return McpServer("tools", "stdio", timeout, command, tuple(args), env)


@pytest.mark.parametrize("text", [CONFIG, "\ufeff" + CONFIG.replace("\n", "\r\n")])
def test_servers_are_read_as_typed_and_variables_expand_in_env_alone(load, text):
    files = McpServer(
        "files",
        "stdio",
        10,
        "npx",
        ("-y", "server", "1.10", "true"),
        {"TOKEN": "t-x", "PORT": "80"},
    )
    headers = {"Authorization": "Bearer ${MY_TOKEN}"}
    docs = McpServer("docs", "http", 2.5, url="https://docs.example/mcp", headers=headers)
    assert load(text, MY_TOKEN="x") == Bridge({"files": files, "docs": docs}, "ext_")


@pytest.mark.parametrize("text", ["", "# none yet\n", "mcp_servers:\n", "mcp_servers: []"])
def test_a_file_without_servers_is_no_error(load, text):
    assert load(text).servers == {}


def test_a_file_that_others_can_read_draws_a_warning(load):
    assert "chmod 600" in load("mcp_servers: []", mode=0o644).warnings[0]


def test_the_variable_names_another_file_but_never_one_of_the_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mcp_servers.yaml").write_text("mcp_servers: [{name: a, command: b}]")
    home = Home(tmp_path / "home")
    named = {"OUROBOROS_MCP_CONFIG": str(tmp_path / "mcp_servers.yaml")}
    assert list(load_bridge(home, environment=named).servers) == ["a"]
    assert load_bridge(home, environment={"OUROBOROS_MCP_CONFIG": "mcp_servers.yaml"}) == Bridge()
    assert load_bridge(home, environment={}) == Bridge()


@pytest.mark.parametrize(
    ("server", "message"),
    [
        ("{command: a}", "needs a `name`"),
        ("{name: b}", "needs a `command`"),
        ("{name: a, command: a}", "a second server is named `a`"),
        ("{name: b, comand: a}", "`comand` is unknown"),
        ("{name: b, command: a, args: -y}", "`args` must be a list"),
        ("{name: b, command: a, timeout: soon}", "a number of seconds"),
        ("{name: b, command: a, env: {A: '${UNSET}'}}", "UNSET is not set"),
        ("{name: b, transport: pigeon}", "`transport` is one of"),
        ("{name: b, transport: sse}", "needs a `url`"),
        ("{name: b, transport: sse, url: 'file:///a'}", "http or https"),
        ("{name: b, transport: http, url: 'http://localhost/mcp'}", "this machine"),
        ("just text", "must be a mapping"),
    ],
)
def test_a_faulty_server_is_refused_with_its_line(load, server, message):
    with pytest.raises(BadInput, match=r"mcp_servers\.yaml, line 3: ") as refusal:
        load(f"mcp_servers:\n  - {{name: a, command: a}}\n  - {server}\n")
    assert message in refusal.value.message


def test_a_server_gets_its_own_variables_in_an_empty_folder_and_is_gone_after(monkeypatch):
    monkeypatch.setenv("PRIVATE", "ours")
    seen = asyncio.run(call_tool(stdio(OWN="its"), "surroundings", {})).structured_content
    assert seen["env"]["OWN"] == "its"
    assert "PRIVATE" not in seen["env"]
    assert seen["files"] == []
    assert not is_alive(seen["pid"])


@pytest.mark.parametrize(("transport", "route"), [("http", "mcp"), ("sse", "sse")])
def test_a_server_at_a_url_gets_its_headers(load, transport, route):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        url = f"http://127.0.0.1:{listening.getsockname()[1]}/{route}"
        text = (
            f"mcp_servers: [{{name: a, transport: {transport}, url: '{url}', headers: {{X: y}}}}]"
        )
        with pytest.raises(BadInput, match="this machine"):
            load(text)
        server = load(text, OUROBOROS_ALLOW_LOCAL_TRANSPORT="1").servers["a"]
        argv = [sys.executable, TOOL_SERVER, transport, str(listening.fileno())]
        with subprocess.Popen(argv, pass_fds=[listening.fileno()]) as process:
            try:
                result = asyncio.run(call_tool(server, "header", {"name": "X"}))
            finally:
                process.kill()
    assert result.content[0].text == "y"


@pytest.mark.parametrize(
    ("server", "message"),
    [
        (stdio("no-such-server"), "neither on PATH"),
        (stdio("sh", "-c", "echo bad $K >&2; exit 1", K="hunter22"), r"wrote: bad \[redacted\]$"),
        (stdio("sleep", "60", timeout=0.3), "no answer within 0.3 seconds"),
        (stdio("cat", "/dev/zero"), "more than 16,000,000 bytes"),
    ],
)
def test_a_server_that_gives_no_result_is_explained(server, message):
    with pytest.raises(McpFailure, match=message):
        asyncio.run(list_tools(server))


def test_cancelling_a_call_ends_the_server_and_its_descendants(tmp_path):
    pids = tmp_path / "pids"
    server = stdio(PATH=f"{Path(sys.executable).parent}:/usr/bin:/bin")

    async def cancel_midway():
        call = asyncio.create_task(call_tool(server, "hang", {"script": stubborn_family(pids)}))
        await asyncio.to_thread(wait_until, lambda: len(pids_in(pids)) == 3)
        call.cancel()
        await asyncio.wait([call])
        assert call.cancelled()

    asyncio.run(cancel_midway())
    assert not any(map(is_alive, pids_in(pids)))


def test_the_server_does_not_outlive_a_killed_caller(tmp_path):
    pids = tmp_path / "pids"
    program = f"""
import asyncio, sys
from ouroboros.kernel.runtimes.mcp.bridge import McpServer
from ouroboros.kernel.runtimes.mcp.client import list_tools
args = ("-c", "echo $$ > '{pids}'; exec sleep 120")
asyncio.run(list_tools(McpServer("a", "stdio", 60, "sh", args)))
"""
    with subprocess.Popen([sys.executable, "-c", program], env={"TMPDIR": str(tmp_path)}) as caller:
        (server,) = wait_until(lambda: pids_in(pids))
        caller.kill()
    wait_until(lambda: not is_alive(server))
