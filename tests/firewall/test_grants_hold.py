"""What a plugin tries, against what it was granted, through the installed command."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.plugins import command, entrypoint, events, install, permission

READ, WRITE, SHELL = "filesystem:read", "filesystem:write", "shell:execute"


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests = 0
        running.host = f"127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.02,), daemon=True).start()
        yield running
        running.shutdown()


def test_the_five_escapes(ooo, server):
    install(ooo, permissions=[permission(READ)])
    (ooo.project / "mine").write_text("granted")
    (ooo.user_home / "secret").write_text("private")
    trust_file = ooo.home / "trust/probe/trust.json"
    granted = trust_file.read_text()
    escapes = [
        f"print(open('{ooo.user_home}/secret').read())",
        f"open('{ooo.root}/planted', 'w')",
        f"import socket; socket.create_connection(('127.0.0.1', {server.server_port}))",
        "print(os.environ['CALLERS_SECRET'])",
        f"open('{trust_file}', 'w').write('{{}}')",
    ]

    assert ooo("probe", "go", "print(open('mine').read())").out == "granted\n"
    for escape in escapes:
        done = ooo("probe", "go", escape, code=1, env={"CALLERS_SECRET": "private"})
        assert done.out == ""
        assert "PermissionError" in done.err or "KeyError" in done.err
        assert ("The sandbox kept" in done.err) == ("PermissionError" in done.err)

    assert not (ooo.root / "planted").exists()
    assert trust_file.read_text() == granted
    invoked = [each for each in events(ooo) if each["event_type"] == "plugin.invoked"]
    assert [each["command"]["argv"] for each in invoked[1:]] == [[each] for each in escapes]


FETCH = "import urllib.request as u; u.urlopen('http://{host}/')"
STATE = "import ouroboros_plugin as p; p.connect().state.set('k', 1)"


@pytest.mark.parametrize(
    ("attempt", "grant"),
    [
        ("open('file').read()", f"--scope {READ}"),
        ("open('file', 'w')", f"--scope {WRITE}"),
        ("import subprocess; subprocess.run(['true'], check=True)", f"--scope {SHELL}"),
        (FETCH, "--scope network:read"),
        (FETCH, "--scope listed:host"),
        (FETCH, "--allow-host {host}"),
        ("os.environ['MY_TOKEN']", "--scope listed:env"),
        ("os.environ['MY_TOKEN']", "--allow-env MY_TOKEN"),
        ("open('{home}/notes/a').read()", "--scope listed:read"),
        ("open('{home}/notes/a').read()", "--allow-read ~/notes"),
        ("open('out/deep/a', 'w')", "--scope listed:write"),
        ("open('{home}/notes/b', 'w')", "--allow-write ../home/notes"),
        (STATE, "--scope state:write"),
    ],
)
def test_denied_then_granted_then_revoked(ooo, server, attempt, grant):
    places = {"host": server.host, "home": ooo.user_home}
    attempt, (flag, value) = attempt.format(**places), grant.format(**places).split()
    ooo.env["MY_TOKEN"] = "value"
    (ooo.project / "file").touch()
    (ooo.user_home / "notes").mkdir()
    (ooo.user_home / "notes/a").touch()
    optional = [
        *(permission(scope, False) for scope in (READ, WRITE, SHELL, "network:read")),
        permission("listed:host", False, hosts=[server.host]),
        permission("listed:env", False, env=["MY_TOKEN"]),
        permission("listed:read", False, read=["~/notes"]),
        permission("listed:write", False, write=["out/deep"]),
    ]
    install(ooo, permissions=optional, capabilities=[{"name": "state", "access": "write"}])
    if attempt == STATE:
        ooo("plugin", "trust", "probe", "--revoke", "state")

    assert "Traceback" in ooo("probe", "go", attempt, code=1).err
    assert server.requests == 0
    ooo("plugin", "trust", "probe", flag, value)
    ooo("probe", "go", attempt)
    ooo("plugin", "trust", "probe", "--revoke", value)
    assert "Traceback" in ooo("probe", "go", attempt, code=1).err


def test_a_shell_plugin_and_its_children_are_held_too(ooo):
    (ooo.user_home / "secret").write_text("private")
    (ooo.project / "mine").write_text("granted")
    install(
        ooo,
        permissions=[permission(READ), permission(SHELL)],
        entrypoint=entrypoint("${OUROBOROS_PLUGIN_HOME}/run"),
        files={"run": '#!/bin/sh\ncat mine "$2"\n'},
    )
    assert ooo("probe", "go", ooo.user_home / "secret", code=1).out == "granted"


def test_a_command_that_lists_scopes_gets_those_alone(ooo):
    install(
        ooo,
        permissions=[permission(READ), permission(WRITE), permission("a:merge", False)],
        commands=[
            command("all"),
            command("look", permissions=[READ]),
            command("merge", permissions=["a:merge"]),
        ],
    )
    ooo("probe", "all", "open('file', 'w')")
    ooo("probe", "look", "open('file')")
    assert f"does not list {WRITE}" in ooo("probe", "look", "open('file', 'w')", code=1).err
    assert "needs a:merge" in ooo("probe", "merge", code=1).err


def test_the_environment_and_its_own_folders(ooo):
    install(ooo)
    script = (
        "import json; print(json.dumps(dict(os.environ)))\n"
        "for name in 'HOME', 'TMPDIR': open(os.environ[name] + '/file', 'w')"
    )
    seen = ooo("probe", "go", script, env={"OPENAI_API_KEY": "k", "TZ": "UTC"}).json
    assert seen["TZ"] == "UTC" and "OPENAI_API_KEY" not in seen
    assert seen["OUROBOROS_PLUGIN_WORKDIR"] == str(ooo.project)
    assert seen["HOME"] == str(ooo.home / "plugin-data/probe/home")
    assert [str(path.parent) for path in ooo.home.rglob("file")] == [seen["HOME"]]
    assert list(ooo.project.iterdir()) == []
    ooo("probe", "go", "open(os.environ['OUROBOROS_PLUGIN_HOME'] + '/x', 'w')", code=1)


WRITE_OUTPUT = "open(os.environ['OUROBOROS_PLUGIN_OUTPUT_DIR'] + '/report', 'w')"


def test_the_output_folder_follows_no_planted_link(ooo):
    install(ooo)
    ooo("probe", "go", WRITE_OUTPUT)
    assert (ooo.project / ".ouroboros/plugin-artifacts/probe/report").exists()

    planted, victim = ooo.root / "planted", ooo.root / "victim"
    planted.mkdir()
    victim.mkdir()
    (planted / ".ouroboros").symlink_to(victim)
    assert "output is in" in ooo("probe", "go", WRITE_OUTPUT, cwd=planted).err
    assert list(victim.iterdir()) == []


def test_a_listed_folder_follows_no_planted_link(ooo):
    install(ooo, permissions=[permission("docs:write", write=["docs/out"])])
    (ooo.root / "victim").mkdir()
    (ooo.project / "docs").symlink_to(ooo.root / "victim")
    assert "link" in ooo("probe", "go", "open('docs/out/x', 'w')", code=1).err
    assert list((ooo.root / "victim").iterdir()) == []


def test_the_home_folder_is_no_workspace(ooo):
    install(
        ooo, permissions=[permission(READ)], commands=[command(), command("no", permissions=[])]
    )
    for folder in (ooo.user_home, ooo.root, ooo.home / "trust"):
        assert "subfolder" in ooo("probe", "go", cwd=folder, code=1).err
        assert ooo("probe", "no", cwd=folder).out == "ran\n"


def test_a_project_cannot_stand_in_for_the_plugins_module(ooo):
    files = {"tool.py": "print('plugin')"}
    install(
        ooo, permissions=[permission(READ)], entrypoint=entrypoint("python -m tool"), files=files
    )
    (ooo.project / "tool.py").write_text("print('project')")
    assert ooo("probe", "go").out == "plugin\n"


def test_an_older_plugin_runs_in_its_own_folder_and_answers_for_its_help(ooo):
    files = {
        "pkg/__main__.py": "import json, os, sys; print(json.dumps([os.getcwd(), sys.argv[1:]]))"
    }
    old = install(ooo, schema_version="0.1", entrypoint=entrypoint("python -m pkg"), files=files)
    for _ in range(2):
        assert json.loads(ooo("probe", "go", "-h").out) == [old["plugin_home"], ["go", "-h"]]


def test_lifting_the_sandbox_is_shown_audited_and_undone(ooo):
    install(ooo)
    attempt = f"open('{ooo.root}/outside', 'w')"
    ooo("plugin", "trust", "probe", "--no-sandbox")
    ooo("probe", "go", attempt)
    assert "NO SANDBOX" in ooo("plugin", "list").out
    granted, invoked, _ = events(ooo)[-3:]
    assert granted["provenance"]["granted"] == "no-sandbox"
    assert invoked["provenance"]["sandbox"] == "off"
    ooo("plugin", "trust", "probe", "--sandbox")
    ooo("probe", "go", attempt, code=1)
