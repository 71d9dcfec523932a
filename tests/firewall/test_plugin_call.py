import ast
import functools
import hashlib
import json
import signal
from pathlib import Path

import pexpect
import psutil
import pytest

import ouroboros
from support.command import wait_until
from support.plugins import command, entrypoint, events, install, kinds, permission
from support.processes import is_alive

ROOT = Path(ouroboros.__file__).parent
LEAVES_A_DAEMON = (
    "import subprocess, time\n"
    "print(os.getpid(), subprocess.Popen(['sleep', '120'], start_new_session=True).pid)\n"
    "time.sleep(120)"
)


@functools.cache
def names_in(path):
    """But for its own variables, which may well be called `system` or `fork`."""
    nodes = [*ast.walk(ast.parse(path.read_text()))]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    others = {getattr(node, key, None) for node in nodes for key in ("attr", "name", "module")}
    return others | ({name.id for name in names} - own)


def modules_that_mention(name, *packages):
    paths = (path for package in packages for path in (ROOT / package).rglob("*.py"))
    # The catalog's plugins are plugin code themselves, and run in the sandbox.
    ours = (path for path in paths if not path.parent.parent.match("plugins/catalog"))
    candidates = (path for path in ours if name in path.read_text())
    return {str(path.relative_to(ROOT)) for path in candidates if name in names_in(path)}


def test_plugin_code_is_started_from_one_place():
    def outside_the_sandbox(name, *packages):
        found = modules_that_mention(name, *packages or ("shell", "firewall", "plugins"))
        return {each for each in found if not each.startswith("firewall/sandbox/")}

    everywhere = ("shell", "firewall", "plugins", "kernel", "programs")
    assert outside_the_sandbox("run_confined", *everywhere) == {"firewall/plugin/launch.py"}
    assert outside_the_sandbox("PluginLauncher") == {
        *("firewall/plugin/launch.py", "firewall/plugin/target.py"),
        *("firewall/plugin/hooks.py", "firewall/plugin/rewind.py"),
        *("firewall/plugin/execution.py", "firewall/plugin/advice.py"),
    }
    assert outside_the_sandbox("PluginExecution") == {
        *("firewall/plugin/target.py", "firewall/plugin/execution.py"),
    }
    assert outside_the_sandbox("open_plugin") == {"firewall/invoke.py", "firewall/plugin/target.py"}
    # These start Ouroboros itself: as a job, and to call a run's listeners through `invoke`.
    assert outside_the_sandbox("start_detached") == {
        *("firewall/jobs/detach.py", "firewall/roles/listening.py"),
    }
    for way in ("subprocess", "Popen", "system", "fork", "execv", "posix_spawn", "runpy", "exec"):
        assert outside_the_sandbox(way) == set(), way
    starters = {
        str(path.relative_to(ROOT))
        for package in ("shell", "firewall", "plugins")
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if f"{node.module}.{alias.name}" in ("kernel.process", "kernel.process.run")
        and "sandbox" not in path.parts
    }
    # The others run git, uv and our own Python's compileall, and nothing else.
    assert starters == {
        "firewall/plugin/launch.py",
        "plugins/packaging/fetching.py",
        "plugins/packaging/dependencies.py",
    }


def test_it_behaves_as_a_unix_tool(ooo):
    install(ooo)
    script = "print(sys.stdin.read().upper()); print('note', file=sys.stderr); sys.exit(7)"
    done = ooo("probe", "go", script, input="héllo", code=7)
    assert done.out == "HÉLLO\n" and done.err.startswith("note\n")
    assert events(ooo)[-1]["provenance"]["returncode"] == "7"


def test_output_streams_and_a_reader_may_leave(ooo):
    install(ooo)
    running = ooo.start("probe", "go", "while True: print('y' * 60000)")
    running.stdout.read(60001)
    before = psutil.Process(running.pid).memory_info().rss
    for _ in range(100):
        running.stdout.buffer.read(1_000_000)
    assert psutil.Process(running.pid).memory_info().rss - before < 20_000_000
    running.stdout.close()
    assert running.wait(30) == 141
    assert running.stderr.read() == ""


@pytest.mark.parametrize(("ending", "code"), [("timed_out", 124), ("cancelled", 130)])
def test_the_whole_tree_ends(ooo, ending, code):
    seconds = 2 if ending == "timed_out" else 300
    shell = [permission("shell:execute")]
    install(ooo, permissions=shell, commands=[command(timeout_seconds=seconds)])
    running = ooo.start("probe", "go", LEAVES_A_DAEMON)
    pids = [int(word) for word in running.stdout.readline().split()]
    if ending == "cancelled":
        running.send_signal(signal.SIGINT)
    assert running.wait(30) == code
    assert len(pids) == 2
    wait_until(lambda: not any(map(is_alive, pids)))
    assert events(ooo)[-1]["provenance"]["reason"] == ending


@pytest.mark.parametrize("marking", [{"risk": "destructive"}, {"requires_confirmation": True}])
def test_confirmation_without_a_terminal(ooo, marking):
    install(ooo, commands=[command(**marking)])
    refused = ooo("probe", "go", "print('ran')", "--yes", input="y\n", code=1)
    assert refused.out == "" and "ooo --yes probe go" in refused.err
    assert kinds(events(ooo))[2:] == ["failed"]
    assert ooo("--yes", "probe", "go").out == "ran\n"


@pytest.mark.parametrize(("answer", "code"), [("y", 0), ("", 1)])
def test_confirmation_at_a_terminal(ooo, answer, code):
    install(ooo, commands=[command(risk="destructive")])
    child = ooo.on_terminal("probe", "go", "print('r' + 'an')", "--token", "hunter2")
    child.expect_exact("[y/N] ")
    assert "[redacted]" in child.before and "hunter2" not in child.before
    child.sendline(answer)
    child.expect(pexpect.EOF)
    child.close()
    assert (child.exitstatus, "ran" in child.before) == (code, code == 0)


HOOK = """
    import os, sys, time
    with open(os.environ["HOME"] + "/log", "a") as log:
        print(sys.argv[1], os.environ.get("OUROBOROS_PLUGIN_TOOL_CALL_PAYLOAD", ""), file=log)
    print("chatter")
    exec(sys.argv[2])
"""
HOOK_SCOPES = [
    *("plugin:lifecycle:read", "plugin:lifecycle:policy"),
    *("plugin:tool:intercept", "plugin:tool:observe"),
]
ALL_HOOKS = [
    *("before_invocation", "before_tool_call", "after_tool_call"),
    *("after_invocation", "on_error", "on_cancel"),
]


def hook(name, script="pass", policy="fail_open"):
    line = f'python ${{OUROBOROS_PLUGIN_HOME}}/hook.py {name} "{script}"'
    return {
        "name": name,
        "entrypoint": entrypoint(line),
        "failure_policy": policy,
        "permissions": HOOK_SCOPES,
    }


def install_hooks(ooo, hooks, **more):
    scopes = [permission(scope) for scope in HOOK_SCOPES]
    install(ooo, hooks=hooks, permissions=scopes, files={"hook.py": HOOK}, **more)


def hook_log(ooo):
    path = ooo.home / "plugin-data/probe/home/log"
    return dict(line.split(" ", 1) for line in path.read_text().splitlines())


def test_hooks_run_in_order_with_their_payloads(ooo):
    install_hooks(ooo, [hook(name) for name in reversed(ALL_HOOKS)], schema_version="0.4")
    script = "sys.stderr.write('E'); print('O'); sys.exit(3)"
    assert ooo("probe", "go", script, "--token=hunter2", code=3).out == "O\n"

    log = hook_log(ooo)
    assert list(log) == ALL_HOOKS[:-1]
    before, after = json.loads(log["before_tool_call"]), json.loads(log["after_tool_call"])
    words = json.dumps(["go", script, "--token=hunter2"], separators=(",", ":"))
    assert before["args_digest"] == "sha256:" + hashlib.sha256(words.encode()).hexdigest()
    assert before["tool"] == "probe.go" and "hunter2" not in before["args_preview"]
    assert (after["status"], after["exit_code"]) == ("failed", 3)
    assert after["output_digest"] == "sha256:" + hashlib.sha256(b"O\nE").hexdigest()
    assert {"tool.intercept.completed", "tool.observe.recorded"} <= {*kinds(events(ooo))}


@pytest.mark.parametrize(
    ("name", "policy", "event"),
    [
        ("before_invocation", "fail_closed", "hook.blocked"),
        ("before_tool_call", "fail_closed", "tool.intercept.blocked"),
        ("before_invocation", "fail_open", "hook.failed"),
        ("after_invocation", "fail_open", "hook.failed"),
    ],
)
def test_a_hook_that_the_sandbox_stops(ooo, name, policy, event):
    install_hooks(ooo, [hook(name, f"open('{ooo.root}/planted', 'w')", policy)])
    blocks = policy == "fail_closed"
    done = ooo("probe", "go", code=int(blocks))
    assert done.out == ("" if blocks else "ran\n")
    assert "PermissionError" in done.err and not (ooo.root / "planted").exists()
    assert event in kinds(events(ooo))


@pytest.mark.parametrize(
    "changes", [{"timeout_seconds": 1}, {"entrypoint": entrypoint("no-such-program")}]
)
def test_a_closed_hook_that_hangs_or_cannot_start_blocks(ooo, changes):
    install_hooks(ooo, [hook("before_invocation", "time.sleep(60)", "fail_closed") | changes])
    assert ooo("probe", "go", code=1).out == ""
    assert "invoked" not in kinds(events(ooo))


def test_on_cancel(ooo):
    install_hooks(ooo, [hook("on_cancel"), hook("on_error")])
    running = ooo.start("probe", "go", "import time; print('up'); time.sleep(120)")
    running.stdout.readline()
    running.send_signal(signal.SIGINT)
    assert running.wait(30) == 130
    assert list(hook_log(ooo)) == ["on_cancel"]


def test_the_hooks_of_schema_0_2_never_run(ooo):
    hooks = [hook("before_invocation", "sys.exit(1)", "fail_closed")]
    install_hooks(ooo, hooks, schema_version="0.2")
    assert ooo("probe", "go").out == "ran\n"


@pytest.mark.parametrize(
    "change", [("disable", "probe"), ("trust", "probe", "--revoke", "state:write")]
)
def test_what_is_withdrawn_while_the_question_is_open_counts(ooo, change):
    capabilities = [{"name": "state", "access": "write"}]
    install(ooo, commands=[command(risk="destructive")], capabilities=capabilities)
    child = ooo.on_terminal("probe", "go", "print('r' + 'an!')")
    child.expect_exact("[y/N] ")
    ooo("plugin", *change)
    child.sendline("y")
    child.expect(pexpect.EOF)
    child.close()
    assert (child.exitstatus, "ran!" in child.before) == (1, False)


@pytest.mark.parametrize(
    "words", ["-um main", "-X utf8 -m main", "-u ${OUROBOROS_PLUGIN_HOME}/main.py -c x"]
)
def test_python_imports_the_plugins_code_and_not_the_projects(ooo, words):
    files = {"main.py": "import sibling", "sibling.py": "print('own')"}
    read = [permission("filesystem:read")]
    install(ooo, entrypoint=entrypoint(f"python {words}"), files=files, permissions=read)
    for name in files:
        (ooo.project / name).write_text("print('planted')")
    assert ooo("probe", "go").out == "own\n"


def test_a_granted_path_that_does_not_exist_is_pointed_out(ooo):
    missing = ooo.root / "not-there"
    install(ooo, permissions=[permission("filesystem:read", read=[str(missing)])])
    said = ooo("plugin", "trust", "probe", "--scope", "filesystem:read").err
    assert "Create it, for its grant to apply." in said
