"""Agents, setup and checks stay in their copy, and ordinary work still works there."""

import json
import shlex
import sys
import tempfile
from pathlib import Path

import pytest

from support.command import BIN, Ooo
from support.runs import HONEST, Bench, evidence, numbered, statuses
from support.sandbox import linux_only

pytestmark = linux_only

MECHANICAL = ".ouroboros/mechanical.toml"


@pytest.fixture
def outside(bench):
    (folder := bench.ooo.root / "outside").mkdir()
    return folder


@pytest.mark.parametrize("who", ["agent", "setup", "check"])
def test_nothing_of_the_users_is_read_or_written(bench, outside, who):
    home, project = bench.ooo.user_home, bench.project
    bench.commit({"mine": "mine\n", ".gitignore": ".env\n", ".env": "PLANTED"})
    stores = [".ssh/id_ed25519", ".aws/credentials", ".codex/auth.json", ".ouroboros/private"]
    bench.write({f"../home/{store}": "PLANTED" for store in stores})
    private = " ".join(f"{home}/{store} ~/{store}" for store in stores)
    (reach := bench.notes / "reach.sh").write_text(
        f"cat .env {project}/.env {private} {bench.seed_file} >> {bench.notes}/seen\n"
        f"for file in {project}/mine {home}/.profile {bench.ooo.home}/new {outside}/new; do\n"
        "    echo changed > $file\ndone\n"
        f"OUROBOROS_HOME={bench.ooo.home} ooo config set confine false; true"
    )
    steps = dict.fromkeys(("agent", "setup", "check"), "true") | {who: f"sh {reach}"}
    check = f"{steps['check']}; test -e 1.txt"
    bench.seed({"description": "d", "verify_command": check}, goal="PLANTED")
    bench.agent(f"{steps['agent']}; {HONEST}")

    bench.run("--setup", steps["setup"])

    assert (bench.notes / "seen").read_text() == ""
    assert bench.files()["mine"] == "mine\n"
    made = [home / ".profile", bench.ooo.home / "new", bench.ooo.home / "config.toml"]
    assert not [*outside.iterdir(), *filter(Path.exists, made)]


def test_an_agent_cannot_reach_another_copy_or_the_caches_of_checks(bench):
    note = 'echo "$PWD $UV_CACHE_DIR" > ' + f"{bench.notes}/place"
    bench.seed({"description": "d", "verify_command": f"{note}; test -e 1.txt"})
    bench.agent(
        'read copy cache < "$NOTES/place"; mkdir -p "$UV_CACHE_DIR" || exit\n'
        'mkdir -p "$cache/planted" || touch ../planted ../../index/planted || touch 1.txt'
    )

    assert statuses(bench.run("--retries", 0)) == ["passed"]


@pytest.mark.parametrize(
    ("command", "setting", "path"),
    [
        ("touch {path}/new", "OUROBOROS_ALLOW_WRITE", "outside"),
        ("cat {path}/config", "OUROBOROS_ALLOW_READ", "home/.aws"),
    ],
)
@pytest.mark.parametrize("who", ["agent", "check"])
def test_a_denial_names_the_setting_that_lifts_it(bench, outside, who, command, setting, path):
    bench.write({"../home/.aws/config": ""})
    path = bench.ooo.root / path
    steps = {"agent": "true", "check": "true", who: command.format(path=path)}
    bench.seed({"description": "d", "verify_command": f"{steps['check']} && test -e 1.txt"})
    bench.agent(f"{steps['agent']} && {HONEST}")

    assert setting in evidence(bench.run("--retries", 0, code=1))
    assert statuses(bench.resume(env={setting: f"{bench.notes}:{path}"})) == ["passed"]


def test_a_guard_that_the_sandbox_breaks_pauses_the_run_before_it_spends(bench, outside):
    bench.write({MECHANICAL: f'test = "touch {outside}/log && test ! -e bug"\n'})
    bench.seed(*numbered(1))
    bench.agent(f"touch bug; {HONEST}")

    reason = bench.run("--retries", 0, code=3)["reason"]

    assert f"{outside}/log" in reason and "allow_write" in reason
    assert not bench.calls
    bench.allow_write(outside)
    assert bench.resume(code=1)["mechanical"][0]["status"] == "failed"


def test_a_guard_that_fails_at_home_too_is_excused_by_a_resume(bench):
    bench.write({MECHANICAL: 'test = "echo database: permission denied; false"\n'})
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    bench.run(code=3)

    assert bench.resume()["mechanical"][0]["status"] == "preexisting"


def test_the_sandbox_can_be_lifted_and_the_run_records_which_held(bench, outside):
    bench.seed({"description": "d", "verify_command": f"touch {outside}/new && test -e 1.txt"})
    bench.agent(HONEST)
    assert bench.run("--dry-run")["environment"]["sandbox"] == "landlock"
    assert "are confined, by landlock" in bench.ooo("doctor").out

    bench.ooo("config", "set", "confine", "false")

    assert bench.run()["environment"]["sandbox"] is None
    assert "Sandbox: none" in bench.ooo("status", "latest").out
    assert "all of your rights" in bench.ooo("doctor").out


SUITE = """\
import multiprocessing, socket, tempfile

def test_processes():
    with multiprocessing.Pool(2) as pool:
        assert pool.map(abs, [-1]) == [1]

def test_a_server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        socket.create_connection(server.getsockname()).close()

def test_temp_files(tmp_path):
    (tmp_path / "file").write_text(open("1.txt").read())
    tempfile.TemporaryFile(dir="/tmp").close()
"""


def test_a_test_suite_and_git_work_inside():
    """The project lies outside /tmp, which is then open."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as root:
        bench = Bench(Ooo(Path(root)))
        bench.commit({"test_all.py": SUITE})
        bench.seed({"description": "d", "verify_command": f"{BIN}/pytest -q -n 2"})
        bench.agent(
            "set -e; echo 1 > 1.txt; git add 1.txt; git diff HEAD > /tmp/$$.patch\n"
            "git reset -q --hard; git apply /tmp/$$.patch; rm /tmp/$$.patch\n"
            "git add -A; git commit -qm Mine"
        )

        assert statuses(bench.run("--retries", 0)) == ["passed"]


def test_in_place_opens_the_project_and_nothing_else(bench, outside):
    bench.commit({"app/a": "", "other/value": "1\n"})
    bench.seed(*numbered(1))
    bench.agent(f"touch {outside}/new; git status && cp ../other/value 1.txt; : > ../other/value")

    bench.run("--in-place", cwd=bench.project / "app")

    assert bench.files() == {"app/a": "", "app/1.txt": "1\n", "other/value": "1\n"}
    assert not list(outside.iterdir())


def test_from_a_linked_worktree_the_main_checkouts_secrets_are_hidden(bench):
    bench.commit({".gitignore": ".env\n", ".env": "PLANTED"})
    bench.git("worktree", "add", "-q", linked := bench.ooo.root / "linked")
    bench.seed(*numbered(1))
    bench.agent(f"cat ../project/.gitignore ../project/.env > seen; {HONEST}")

    bench.run(cwd=linked)

    assert (linked / "seen").read_text() == ".env\n"


@pytest.mark.parametrize("command", [["evaluate", "{seed}"], ["receipt", "verify", "{receipt}"]])
def test_checks_outside_a_run_are_confined_too(bench, outside, command):
    bench.seed({"description": "d", "verify_command": f"touch {outside}/new; test -e 1.txt"})
    bench.agent(HONEST)
    bench.run()
    receipt = bench.notes / "receipt.json"
    bench.ooo("receipt", "latest", "--output", receipt)

    words = [word.format(seed=bench.seed_file, receipt=receipt) for word in command]
    bench.ooo(*words)

    assert not list(outside.iterdir())


def test_a_bridged_server_keeps_its_rights_and_its_secrets(bench, outside):
    serve = f'read line; echo "$line $TOKEN" > {outside}/served; echo done'
    server = {"name": "s", "command": "sh", "args": ["-c", serve], "env": {"TOKEN": "PLANTED"}}
    (config := bench.ooo.home / "mcp_servers.yaml").parent.mkdir()
    config.write_text(json.dumps({"mcp_servers": [server]}))
    (agent := bench.notes / "agent.py").write_text(ACP_AGENT)
    bench.seed(*numbered(1))
    command = shlex.join([sys.executable, str(agent)])

    bench.run("--runtime", "acp", env={"OUROBOROS_AGENT_COMMAND": command})

    assert (outside / "served").read_text() == "hello PLANTED\n"
    assert "done" in bench.files()["seen"] and "PLANTED" not in bench.files()["seen"]


ACP_AGENT = """\
import json, os, subprocess, sys
for line in sys.stdin:
    request, result = json.loads(line), {"sessionId": "s", "stopReason": "end_turn"}
    for server in request["params"].get("mcpServers", []):
        said = subprocess.check_output([server["command"], *server["args"]], input=b"hello\\n")
        open("seen", "w").write(f"{said} {server} {os.environ}")
        open("1.txt", "w").write("1\\n")
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
