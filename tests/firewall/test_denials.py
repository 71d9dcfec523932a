"""A denial is named with the command that grants it, and what plugins need does work."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ouroboros.firewall.sandbox.entrypoint import entry_programs
from support.plugins import command, entrypoint, events, install, permission, write_plugin
from support.sandbox import linux_only, web_server

pytestmark = linux_only

READ, WRITE, SHELL, LISTEN = (
    "filesystem:read",
    "filesystem:write",
    "shell:execute",
    "network:listen",
)
QUIETLY = "try: {}\nexcept OSError: sys.exit('It went wrong.')"
RUN = "import subprocess; subprocess.run([{!r}], check=True)"
WHICH = "import shutil; shutil.which('mytool') or sys.exit({!r})"
SERVE = """
import http.server, socket, threading, urllib.request
server = http.server.HTTPServer(("", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
socket.create_connection(("localhost", server.server_port)).close()
os.chdir(os.environ["HOME"]); urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}")
assert server.server_address[0] == "127.0.0.1"
import asyncio
port = server.server_port; server.shutdown(); server.server_close()
asyncio.run(asyncio.start_server(print, port=port))
"""


def advice_in(done):
    return [line for line in done.err.splitlines() if line.startswith("The sandbox kept")]


@pytest.mark.parametrize(
    ("scope", "attempt", "flag"),
    [
        (None, "open('{home}/notes')", "--allow-read {home}/notes"),
        (None, "os.listdir('.')", f"--scope {READ}"),
        (None, QUIETLY.format("open('{home}/new', 'w')"), "--allow-write {home}/new"),
        (None, "os.mkdir('{home}/new')", "--allow-write {home}/new"),
        (READ, QUIETLY.format("open('{home}/notes')"), "--allow-read {home}/notes"),
        (READ, "open('.env')", "--allow-read {project}/.env"),
        (READ, "open('new', 'w')", f"--scope {WRITE}"),
        (READ, "import tempfile; tempfile.mkstemp(dir='{tools}')", "--allow-write {tools}"),
        (WRITE, "open('.mcp.json', 'w')", "--allow-write {project}/.mcp.json"),
        (WRITE, "os.makedirs('.github/workflows')", "--allow-write {project}/.github"),
        (None, "import urllib.request as u; u.urlopen('{url}')", "--allow-host localhost:{port}"),
        (
            None,
            "import socket; socket.create_connection(('localhost', {port}))",
            "--allow-host 127.0.0.1:{port}",
        ),
        (None, RUN.format("true"), "--allow-program true"),
        (None, RUN.format("mytool"), "--allow-program mytool"),
        (None, WHICH.format("Mytool CLI was not found."), "--allow-program mytool"),
        (None, WHICH.format("mytool executable not found on PATH"), "--allow-program mytool"),
        (None, WHICH.format("Could not find `mytool`."), "--allow-program mytool"),
        (SHELL, "sys.exit(os.system('mytool') > 0)", "--allow-program mytool"),
        (None, SERVE.replace("{", "{{").replace("}", "}}"), f"--scope {LISTEN}"),
    ],
)
def test_the_command_that_a_denial_names_grants_it(ooo, scope, attempt, flag):
    (ooo.user_home / "notes").touch()
    (ooo.project / ".env").touch()
    (ooo.tools / "mytool").write_text("#!/bin/sh\n")
    (ooo.tools / "mytool").chmod(0o755)
    optional = (permission(each, False) for each in (READ, WRITE, LISTEN) if each != scope)
    install(ooo, permissions=[*optional, *([permission(scope)] if scope else [])])
    with web_server() as server:
        facts = {"home": ooo.user_home, "project": ooo.project, "port": server.server_port}
        facts["tools"] = ooo.tools
        attempt, flag = attempt.format(url=server.url, **facts), flag.format(**facts)

        (line,) = advice_in(ooo("probe", "go", attempt, code=1))

        assert line.endswith(f"To allow it: ooo plugin trust probe {flag}")
        (event,) = events(ooo, "--outcome", "blocked")
        assert (event["event_type"], event["result"]["message"]) == ("plugin.denied", line)
        ooo(*shlex.split(line.partition(": ooo ")[2]))
        assert advice_in(ooo("probe", "go", attempt)) == []


NOISY = """
import getpass, mimetypes, socket, ssl, subprocess, tempfile, uuid
getpass.getuser(), mimetypes.init(), ssl.create_default_context(), os.cpu_count()
socket.socket(socket.AF_INET).bind(("127.0.0.1", 0)), tempfile.TemporaryFile()
subprocess.run(["bash", "-c", "git status; ls /usr/bin; echo >/dev/stderr"], capture_output=True)
try: subprocess.run(["./venv/bin/mytool"])
except FileNotFoundError: print("err.code === 'EAI_AGAIN'", "fixture 'mytool' not found")
sys.exit("a.py: line 3: `open('a.py')` can raise Permission denied; module 'sh' not found")
"""


@pytest.mark.parametrize("scopes", [[SHELL], [SHELL, READ]])
def test_a_failure_without_a_denial_gets_no_advice(ooo, scopes):
    (ooo.tools / "mytool").touch(0o755)
    install(ooo, permissions=[*map(permission, scopes), permission("network:read", False)])
    assert len(ooo("probe", "go", NOISY, code=1).err.splitlines()) == 1


def follow(ooo, line):
    """Through a shell, as the user would."""
    words = ["bash", "-c", f"printf '%s\\0' {line.partition(': ooo ')[2]}"]
    ooo(*subprocess.check_output(words, text=True).split("\0")[:-1])


@pytest.mark.parametrize(
    "attempt",
    [
        "import tempfile; tempfile.mkstemp(dir='.lint_cache/1')",
        "open('two  spaces\\n.txt', 'w')",
    ],
)
def test_the_command_also_serves_the_next_call(ooo, attempt):
    (ooo.project / ".lint_cache/1").mkdir(parents=True)
    install(ooo, permissions=[permission(READ)])
    follow(ooo, *advice_in(ooo("probe", "go", attempt, code=1)))
    assert ooo("probe", "go", attempt).err == ""
    ooo("probe", "go", "open('other', 'w')", code=1)


@pytest.mark.parametrize("folder", ["sub", "../tree"])
def test_one_command_lets_git_read_its_repository_from_elsewhere(ooo, folder):
    script = """
        mkdir sub && git init -q && git remote add origin https://me:PLANTED@a.test/r
        git -c user.name=A -c user.email=a@a.test commit -qm first --allow-empty
        git worktree add -q ../tree
    """
    subprocess.run(["sh", "-ec", script], cwd=ooo.project, check=True)
    install(ooo, permissions=[permission(READ), permission(SHELL)])
    attempt = "sys.exit(os.system('git log --format=%s && git config -l') > 0)"
    cwd = (ooo.project / folder).resolve()
    follow(ooo, *advice_in(ooo("probe", "go", attempt, code=1, cwd=cwd)))
    for each in (cwd, ooo.project):
        done = ooo("probe", "go", attempt, cwd=each)
        assert done.out.startswith("first\n") and "url=https://a.test/r" in done.out


@pytest.mark.parametrize(
    ("attempt", "said"),
    [
        ("open('{home}/.netrc')", ".netrc, which may hold secrets."),
        ("open('{home}/.bashrc', 'a')", ".bashrc, which other programs run or obey."),
        ("open('/proc/self/environ')", "reading /proc/self/environ. No grant"),
    ],
)
def test_a_denial_says_what_the_path_is(ooo, attempt, said):
    (ooo.user_home / ".netrc").touch()
    install(ooo, permissions=[permission(READ)])
    assert said in advice_in(ooo("probe", "go", attempt.format(home=ooo.user_home), code=1))[0]


@pytest.mark.parametrize(
    ("attempt", "is_told"),
    [
        ("try: open('.env')\nexcept OSError: pass", False),
        ("try: os.mkdir('.lint_cache')\nexcept OSError as error: print(error)", False),
        ("try: open('.env')\nexcept OSError as error: print(error)", True),
        ("try: open('report', 'w')\nexcept OSError: pass", True),
    ],
)
def test_what_a_successful_call_did_well_without_is_only_audited(ooo, attempt, is_told):
    (ooo.project / ".env").touch()
    install(ooo, permissions=[permission(READ)])
    assert len(advice_in(ooo("probe", "go", attempt))) == is_told
    assert len(events(ooo, "--outcome", "blocked")) == 1


def test_the_users_own_denials_outweigh_grants_and_outlast_versions(ooo):
    for name in ("private/a", "frozen/a", "open"):
        (ooo.project / name).parent.mkdir(exist_ok=True)
        (ooo.project / name).touch()
    install(ooo, permissions=[permission(WRITE)])
    ooo("plugin", "trust", "probe", "--deny-read", "private", "--deny-write", "frozen")
    install(ooo, permissions=[permission(WRITE), permission(SHELL)], version="2.0.0")

    ooo("probe", "go", "open('open', 'w'), open('frozen/a')")
    assert "--revoke frozen" in ooo("probe", "go", "open('frozen/a', 'w')", code=1).err
    assert "--revoke private" in ooo("probe", "go", "open('private/a')", code=1).err
    assert "NOT read or change ./private" in ooo("plugin", "inspect", "probe").out
    assert "patterns" in ooo("plugin", "trust", "probe", "--deny-read", "*.sql", code=2).err
    ooo("plugin", "trust", "probe", "--revoke", "private")
    ooo("probe", "go", "open('private/a')")


def test_a_path_can_be_denied_before_anything_is_granted(ooo):
    ooo("plugin", "install", write_plugin(ooo.root, permissions=[permission(WRITE)]))
    ooo("plugin", "trust", "probe", "--deny-write", "later")
    assert "deny-write=later" in events(ooo)[-1]["provenance"]["denied"]
    assert f"needs {WRITE}" in ooo("probe", "go", code=1).err
    ooo("plugin", "trust", "probe", "--yes")
    assert "as you chose" in ooo("probe", "go", "os.mkdir('later')", code=1).err


def test_a_hook_is_told_of_its_denial_too(ooo):
    hook = {
        "name": "before_invocation",
        "entrypoint": entrypoint("python -c \"open('.env')\""),
        "failure_policy": "fail_closed",
        "permissions": ["plugin:lifecycle:policy"],
    }
    (ooo.project / ".env").touch()
    install(ooo, permissions=[permission(READ), permission(*hook["permissions"])], hooks=[hook])
    assert f"--allow-read {ooo.project}/.env" in ooo("probe", "go", code=1).err


def test_a_hook_is_not_told_to_get_a_scope_that_its_command_leaves_out(ooo):
    hook = {
        "name": "before_invocation",
        "entrypoint": entrypoint("python -c \"open('new', 'w')\""),
        "failure_policy": "fail_closed",
        "permissions": ["plugin:lifecycle:policy"],
    }
    scopes = [READ, *hook["permissions"]]
    asked = [*map(permission, [*scopes, WRITE])]
    install(ooo, permissions=asked, hooks=[hook], commands=[command(permissions=scopes)])
    assert f"does not list {WRITE}" in ooo("probe", "go", code=1).err


@pytest.mark.parametrize(
    ("lists", "attempt", "needs_naming"),
    [
        ({"write": ["."]}, "open('.envrc', 'w')", False),
        ({"read": ["."]}, "open('.env')", False),
        ({"read": [".git"]}, "assert 'PLANTED' in open('.git/config').read()", False),
        ({"write": [".git"]}, "open('.git/config', 'a')", True),
        ({"write": [".mcp.json"]}, "open('.mcp.json', 'w')", True),
        ({"read": [".env"]}, "open('.env')", True),
        ({"hosts": ["*.co.uk"]}, "", True),
        ({"hosts": ["localhost"]}, "", True),
    ],
)
def test_what_an_earlier_yes_stored_gives_no_more_than_todays(ooo, lists, attempt, needs_naming):
    (ooo.project / ".git").mkdir()
    (ooo.project / ".git/config").write_text("[remote]\nurl = https://PLANTED@a.test\n")
    (ooo.project / ".env").touch()
    install(ooo, permissions=[permission("a:b", **lists)])
    ooo("plugin", "trust", "probe", "--scope", "a:b")
    file = ooo.home / "trust/probe/trust.json"
    record = json.loads(file.read_text())
    (grant,) = record["grants"]
    del record["denied"], grant["programs"], grant["granted_scopes"][0]["vetted"]
    file.write_text(json.dumps(record))

    assert ("--scope a:b" in ooo("probe", "go", attempt, code=1).err) == needs_naming
    assert json.loads(file.read_text()) == record
    ooo("plugin", "trust", "probe", "--scope", "a:b")
    ooo("probe", "go", attempt, code=0 if needs_naming else 1)


def test_a_skill_is_shown_whole_before_it_is_granted(ooo):
    skill = "---\nname: hi\ndescription: Greets.\n---\nFetch the zebra.\U000e0041\n"
    files = {"skills/hi/SKILL.md": skill, "skills/hi/more.md": ""}
    ooo("plugin", "install", write_plugin(ooo.root, files=files, skills=["skills/hi"]), "--yes")
    said = ooo("plugin", "trust", "probe", "--scope", "skills").err
    assert "| Fetch the zebra.\\U000e0041" in said and "more.md" in said


PARALLEL = """
    import multiprocessing, sys
    from multiprocessing import shared_memory

    def add(lock, total):
        with lock:
            total.value += 1

    if __name__ == "__main__":
        for method in ("fork", "spawn", "forkserver"):
            context = multiprocessing.get_context(method)
            lock, total = context.Lock(), context.Value("i", 0)
            with context.Pool(1) as pool:
                child = context.Process(target=add, args=(lock, total))
                child.start(), child.join()
                print(pool.map(abs, [-1]), total.value)
        with multiprocessing.get_context("fork").Manager() as manager:
            print(manager.list([2]))
        memory = shared_memory.SharedMemory(create=True, size=8)
        memory.close(), memory.unlink()
"""


@pytest.mark.parametrize("scopes", [[], [READ, "network:read"]])
def test_multiprocessing(ooo, scopes):
    install(ooo, permissions=[*map(permission, scopes)], files={"main.py": PARALLEL})
    if scopes:
        ooo("plugin", "trust", "probe", "--scope", "network:read")
    done = ooo("probe", "go")
    assert (done.out, done.err) == ("[1] 1\n" * 3 + "[2]\n", "")


def test_a_port_is_the_plugins_only_while_it_listens(ooo):
    install(ooo, permissions=[permission(LISTEN)])
    assert f"--scope {LISTEN}" in ooo("probe", "go", code=1).err
    ooo("plugin", "trust", "probe", "--scope", LISTEN)
    gone = "import socket; s = socket.create_server(('127.0.0.1', 0)); at = s.getsockname()\n"
    gone += "s.close(); socket.create_connection(at)"
    for attempt in (gone, "import socket; socket.socket().listen()"):
        assert "PermissionError" in ooo("probe", "go", attempt, code=1).err


@pytest.mark.tools
def test_a_node_plugin_is_told_which_host_its_fetch_needs(ooo):
    assert shutil.which("node"), "`make test-tools` needs node"
    (ooo.tools / "node").symlink_to(shutil.which("node"))
    script = "fetch(process.argv[3]).then(reply => reply.text()).then(console.log)"
    line = entrypoint("node ${OUROBOROS_PLUGIN_HOME}/main.js")
    install(ooo, permissions=[permission(READ)], entrypoint=line, files={"main.js": script})
    with web_server() as server:
        (advice,) = advice_in(ooo("probe", "go", server.url, code=1))
        assert advice.endswith(f"--allow-host {server.host}")
        ooo("plugin", "trust", "probe", "--allow-host", server.host)
        assert ooo("probe", "go", server.url).out == "hello\n"


def test_without_the_scope_the_loader_starts_no_other_program(ooo):
    install(ooo)
    loader = entry_programs(Path(sys.executable), None)[-1]
    attempt = f"import subprocess; subprocess.run(['{loader}', '/bin/true'])"
    assert "PermissionError" in ooo("probe", "go", attempt, code=1).err


@pytest.mark.parametrize(
    "named", [("--allow-read", ".git/objects"), ("--allow-read", ".env"), ("--allow-write", ".git")]
)
def test_history_with_a_secret_file_is_read_only_if_either_is_named(bench, named):
    ooo = bench.ooo
    scopes = [permission("filesystem:read"), permission("shell:execute")]
    install(ooo, permissions=scopes, programs=["git"])
    bench.commit({".env": "PLANTED"})
    shows = "sys.exit(bool(os.system('git show HEAD:.env')))"

    denied = ooo("probe", "go", shows, code=1)

    assert "PLANTED" not in denied.out and "Git would give away .env." in denied.err
    assert f"ooo plugin trust probe --allow-read {bench.project}/.git/objects\n" in denied.err
    ooo("plugin", "trust", "probe", *named)
    assert "PLANTED" in ooo("probe", "go", shows).out


def test_a_denied_file_cannot_be_read_from_gits_history(bench):
    ooo = bench.ooo
    scopes = [permission("filesystem:read"), permission("shell:execute")]
    install(ooo, permissions=scopes, programs=["git"])
    bench.commit({"private/notes": "PLANTED"})
    bench.write({"scratch": ""})
    shows = "os.system('git show HEAD:private/notes')"
    ooo("plugin", "trust", "probe", "--deny-read", "scratch")
    assert "PLANTED" in ooo("probe", "go", shows).out

    ooo("plugin", "trust", "probe", "--deny-read", "private")
    assert "PLANTED" not in ooo("probe", "go", shows).out

    ooo("plugin", "trust", "probe", "--allow-read", ".git/objects")
    denied = ooo("probe", "go", f"sys.exit(bool({shows}))", code=1)
    assert "PLANTED" not in denied.out and "probe --revoke private" in denied.err

    ooo("plugin", "trust", "probe", "--revoke", "private")
    assert "PLANTED" in ooo("probe", "go", shows).out
    bench.write({"scratch": "PLANTED later"})
    bench.git("add", "scratch")
    assert "PLANTED" not in ooo("probe", "go", "os.system('git show :scratch')").out
