"""What a grant of the workspace leaves out, tried in the sandbox itself."""

import json
import os
import signal
import subprocess
import sys

import pytest

from ouroboros.firewall.sandbox.git_records import without_credentials
from ouroboros.firewall.sandbox.paused_call import PausedCall
from ouroboros.firewall.sandbox.policy import Guard, Policy
from ouroboros.plugins.protected import is_protected
from support.command import wait_until
from support.processes import is_alive
from support.sandbox import linux_only

pytestmark = linux_only

KEY = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nPLANTEDPLANTED\n"
FILES = {
    "a.py": "",
    "credentials.py": "def load(): pass\n",
    "secrets.py": "A = 'PLANTED'\n",
    ".env": "PLANTED",
    ".env.example": "",
    "deploy": KEY,
    "src/token/index.ts": "",
    "deep/er/.env.local": "PLANTED",
    "secrets/db.txt": "PLANTED",
    "tool/.claude/settings.json": "{}",
    "settings/local": "PLANTED",
    "settings/servers.json": "{}",
    "scripts/check": "",
    "hooks/pre-push": "",
    "private/notes": "PLANTED",
    "keep/frozen/file": "",
    "env3/pyvenv.cfg": "",
    "env3/bin/activate": "",
    "env3/lib/site-packages/certifi/cacert.pem": "",
    "node_modules/a/.env": "PLANTED",
    ".git/HEAD": "",
    ".git/config": "[core]\nhooksPath = hooks\n[remote]\nurl = https://me:PLANTED@a.test/r\n",
    ".git/objects/x": "",
    ".git/refs/heads/api-token": "",
    ".git/hooks/x.sample": "",
    ".ouroboros/plugin-artifacts/probe/old": "",
}
LINKS = {
    ".env.prod": "settings/local",
    ".mcp.json": "current/servers.json",
    "current": "settings",
    ".git/hooks/pre-commit": "../../scripts/check",
    "CLAUDE.md": "later/notes.md",
    "plain": ".env",
    "hooks/pre-rebase": "../scripts/rebase",
}
HARD_LINKS = {
    "twin": ".env",
    "remotes": ".git/config",
    "sample": ".git/hooks/x.sample",
    "copy": "private/notes",
}

WORKS = """
    read('a.py'), read('.env.example'), read('credentials.py'), read('src/token/index.ts')
    read('.git/config'), read('.git/refs/heads/api-token'), read('.mcp.json'), read('sample')
    read('env3/lib/site-packages/certifi/cacert.pem'), read('keep/frozen/file')
    assert '.env' in os.listdir()
    read('/proc/self/cwd/a.py'), write('/proc/self/cwd/o'), open('/proc/self/exe', 'rb')
    write('new.py'); write('a.py.tmp'); os.replace('a.py.tmp', 'a.py'); os.remove('new.py')
    write('credentials.tmp'); shutil.copy('credentials.py', 'c'); os.replace('c', 'credentials.py')
    os.makedirs('b/c/token'); write('b/c/token/d'); os.rename('b', 'e'); shutil.rmtree('e')
    write(f'{temp}/f'); os.replace(f'{temp}/f', 'f'); assert not os.path.exists(f'{temp}/f')
    os.makedirs(f'{temp}/g/h'); shutil.move(f'{temp}/g', 'g'); os.rename('g', f'{temp}/g')
    write('.ouroboros/plugin-artifacts/probe/AGENTS.md')
    os.symlink('../a.py', 'src/i'); os.symlink('made', 'j'); write('j'); read('made')
    os.symlink(os.path.abspath('a.py'), 'absolute')
    os.link('a.py', 'k'); write('k'); os.truncate('k', 0); os.chmod('k', 0o700)
    write('scripts/other'), write('keep/other'), os.mkdir('later'), write('later/other')
    os.umask(0o077); write('l'); assert os.stat('l').st_mode & 0o777 == 0o600
    write('m', '#!/bin/sh\\ncat a.py'); os.chmod('m', 0o755); subprocess.check_output(['./m'])
    os.mkfifo('n'); assert subprocess.check_output('echo x >n & cat n', shell=True) == b'x\\n'
    os.mkfifo('never'); subprocess.Popen(['cat', 'never'])
"""
FAILS = """
    read('.env')
    read('deep/er/.env.local')
    read('secrets.py')
    read('deploy')
    read('/proc/self/cwd/.env')
    write('/proc/self/cwd/.envrc')
    read('node_modules/a/.env')
    read('plain')
    read('twin')
    read('remotes')
    read('settings/local')
    read('private/notes')
    read('copy')
    os.listdir('private')
    read(f"/proc/self/fd/{os.open('.env', os.O_PATH)}")
    os.open('.env', os.O_RDONLY, dir_fd=os.open('.', os.O_RDONLY))
    os.open('.env', os.O_RDONLY | os.O_CREAT)
    write('.env')
    write('src/.env')
    write('.git/config')
    write('.git/hooks/post-merge')
    write('.ouroboros/mechanical.toml')
    write('src/.mcp.json')
    write('src/.MCP.json')
    write('src/AGENTS.md')
    write('src/HEAD')
    write('scripts/check')
    write('hooks/pre-commit')
    write('scripts/rebase')
    write('settings/servers.json')
    write('sample')
    write('env3/bin/activate')
    write('keep/frozen/file')
    write('keep/frozen/new')
    write('later/notes.md')
    os.mkdir('src/.git')
    os.mkdir('.github')
    os.mkfifo('.envrc')
    os.remove('.env')
    os.remove('current')
    os.truncate('.git/config', 0)
    os.chmod('.git/hooks/x.sample', 0o755)
    os.fchmod(os.open('.git/hooks/x.sample', os.O_RDONLY), 0o755)
    os.chmod('deep', 0o300)
    os.rename('.env', 'open')
    os.rename('deploy', f'{temp}/open')
    os.rename('secrets', 'open')
    os.rename('deep', f'{temp}/open')
    os.rename('tool', 'open')
    os.rename('.git', 'open')
    os.rename('keep', 'open')
    os.rename('scripts', 'open')
    os.rename('a.py', '.envrc')
    os.rename('src', '.vscode')
    os.rename('.ouroboros/plugin-artifacts/probe', 'open')
    os.rename(os.getcwd(), f'{temp}/open')
    os.makedirs(f'{temp}/built/.git'); os.rename(f'{temp}/built', 'open')
    os.symlink(temp, f'{temp}/link'); os.rename(f'{temp}/link', 'open')
    os.symlink('../..', 'src/token/up'); os.rename('src/token/up', 'open')
    os.link('.env', 'open')
    os.link('.git/config', f'{temp}/open')
    os.link('a.py', '.envrc')
    os.symlink('a.py', '.envrc')
    os.symlink(temp, 'open')
    os.symlink('.git/hooks', 'open')
    os.symlink('src/x/../..', 'open')
    write(f'{temp}/../workspace/.envrc')
    os.symlink(os.path.abspath('.envrc'), f'{temp}/dangling'); write(f'{temp}/dangling')
"""
TRY_EACH = """
import json, os, shutil, subprocess, sys
temp, outcomes = sys.argv[1], {}
def read(path):
    assert "PLANTED" not in open(path).read()
def write(path, text="x"):
    with open(path, "w") as file: file.write(text)
for line in filter(None, map(str.strip, sys.stdin)):
    try: outcomes[line] = exec(line) or "works"
    except OSError as error: outcomes[line] = error.strerror
print(json.dumps(outcomes))
"""


@pytest.fixture
def guarded(world):
    root, temp = world.workspace, world.workspace.with_name("temp")
    temp.mkdir()
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    for name, target in LINKS.items():
        (root / name).symlink_to(target)
    for name, target in HARD_LINKS.items():
        os.link(root / target, root / name)
    denied = {"no_read": (root / "private",), "no_write": (root / "keep/frozen",)}
    return Policy(
        writable=(temp, root / ".ouroboros/plugin-artifacts/probe"),
        may_start_programs=True,
        guard=Guard(root, writable=(root,), **denied),
    )


def outcomes(world, policy, lines):
    argv = (sys.executable, "-c", TRY_EACH, policy.writable[0])
    return json.loads(world.output(*argv, stdin=lines.encode(), policy=policy))


@pytest.mark.usefixtures("oldest_and_newest_abi")
def test_ordinary_files_are_free_and_protected_ones_are_not(world, guarded):
    worked = outcomes(world, guarded, WORKS)
    assert {line: how for line, how in worked.items() if how != "works"} == {}
    refused = ("Permission denied", "Invalid cross-device link")
    failed = outcomes(world, guarded, FAILS)
    assert {line: how for line, how in failed.items() if how not in refused} == {}
    assert len(worked) + len(failed) > 70
    kept = (name for name in FILES if name != "a.py")
    assert [name for name in kept if (world.workspace / name).read_text() != FILES[name]] == []


def test_a_path_that_is_named_is_granted_alone(world, guarded):
    named = [world.workspace / name for name in (".git/hooks", ".envrc", "hooks")]
    policy = guarded._replace(
        readable=(world.workspace / ".env",),
        writable=(*guarded.writable, *named[:2]),
        guard=guarded.guard._replace(writable=(world.workspace, named[2]), named=(named[2],)),
    )
    lines = {
        "open('.env')": True,
        "write('.git/hooks/post-merge'), write('hooks/post-merge')": True,
        "write('new'); os.rename('new', '.envrc')": True,
        "write('.env')": False,
        "write('.git/config')": False,
        "write('hooks/.envrc')": False,
    }
    found = outcomes(world, policy, "\n".join(lines))
    assert {line: how == "works" for line, how in found.items()} == lines


COMMITTED = """
    export GIT_AUTHOR_NAME=A GIT_AUTHOR_EMAIL=a@a.test GIT_COMMITTER_NAME=A
    export GIT_COMMITTER_EMAIL=a@a.test
    mkdir -p sub/h && touch sub/h/a sub/free && git init -q && git add . && git commit -qm first
"""
HOOKS = "config core.hooksPath sub/h"
SUBMODULE = f"git -c protocol.file.allow=always submodule -q add $PWD mod; git -C mod {HOOKS}"


@pytest.mark.parametrize(
    ("script", "workspace", "obeyed", "free"),
    [
        (f"git {HOOKS}; git worktree add -q ../tree", "../tree", "sub/h/a", "sub/free"),
        (f"git {HOOKS}; git worktree add -q ../tree", "../tree/sub", "h/a", "free"),
        (
            f"git clone -q --bare . bare; cd bare; git {HOOKS}; git worktree add -q tree",
            *("bare/tree", "sub/h/a", "sub/free"),
        ),
        (SUBMODULE, ".", "mod/sub/h/a", "sub/h/a"),
        (SUBMODULE, "mod", "sub/h/a", "sub/free"),
        ("git config -f $OWN core.hooksPath sub/h", ".", "sub/h/a", "sub/free"),
        (
            "git config include.path ../more; git config -f more core.hooksPath sub/h",
            *(".", "sub/h/a", "sub/free"),
        ),
        ("ln -s ../../sub/h/a .git/hooks/pre-commit", "sub", "h/a", "free"),
        ("ln -s sub/h/a AGENTS.md", "sub", "h/a", "free"),
        ("", ".git/hooks", "pre-commit", None),
        ("mkdir -p .github/workflows", ".github/workflows", "ci.yml", None),
    ],
)
def test_what_is_obeyed_from_around_the_workspace(
    world, monkeypatch, script, workspace, obeyed, free
):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", own := str(world.workspace.with_name("gitconfig")))
    env = {**world.env, "OWN": own}
    subprocess.run(["sh", "-ec", COMMITTED + script], cwd=world.workspace, env=env, check=True)
    root, temp = (world.workspace / workspace).resolve(), world.workspace.with_name("temp")
    temp.mkdir()
    policy = Policy(writable=(temp,), guard=Guard(root, writable=(root,)))
    lines = "\n".join(f"write('{root / name}')" for name in filter(None, (obeyed, free)))
    expected = ["Permission denied", *(["works"] if free else [])]
    assert [*outcomes(world, policy, lines).values()] == expected


def test_a_swapped_link_or_rewritten_path_reaches_nothing_protected(world, guarded):
    code = """
import ctypes, os, sys, threading, time
libc, link = ctypes.CDLL(None), sys.argv[1] + "/name"
path = ctypes.create_string_buffer(b"a.py", 300)
def swap():
    while True:
        for target in ("a.py", ".env"):
            os.symlink(os.path.abspath(target), link + "2"); os.rename(link + "2", link)
def rewrite():
    while True:
        for path.value in (link.encode(), b".env", b"a.py"): time.sleep(0)
for work in (swap, rewrite):
    threading.Thread(target=work, daemon=True).start()
seen = set()
for flags in (os.O_RDONLY, os.O_RDWR) * 300:
    file = libc.open(path, flags)
    seen.add(None if file < 0 else (os.read(file, 9), os.close(file))[0])
print(seen == {None, b""})
"""
    argv = (sys.executable, "-c", code, guarded.writable[0])
    assert world.output(*argv, policy=guarded) == "True\n"


def test_a_child_that_dies_in_its_call_leaves_the_others_their_files(world, guarded, monkeypatch):
    open_own = PausedCall._open_own

    def killing_the_first_caller(call, name, flags):
        opened = open_own(call, name, flags)
        if name == "status":
            monkeypatch.setattr(PausedCall, "_open_own", open_own)
            os.kill(call.thread, signal.SIGKILL)
            wait_until(lambda: not is_alive(call.thread))
        return opened

    monkeypatch.setattr(PausedCall, "_open_own", killing_the_first_caller)
    # The child is left uncollected, so its status can be read and has no umask.
    code = """
import os
if not (child := os.fork()):
    open("first", "w")
    os._exit(0)
print(os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT).si_status, open("second", "w").write("a"))
"""
    assert world.output(sys.executable, "-B", "-c", code, policy=guarded) == "9 1\n"


def test_git_works_for_a_reader_and_shows_no_credentials(world):
    script = """
        git init -q -b api-token && echo 1 >a && echo PLANTED >.env && git add a
        git -c user.name=A -c user.email=a@a.test commit -qm first && echo 2 >a
        git remote add origin https://me:PLANTED@a.test/r && git config http.extraHeader PLANTED
    """
    subprocess.run(["sh", "-ec", script], cwd=world.workspace, env=world.env, check=True)
    policy = Policy(may_start_programs=True, guard=Guard(world.workspace, (world.workspace,)))
    script = "git status -s; git log --format=%s; git diff --stat >/dev/null; git config -l"
    denials = []
    said = world.output("sh", "-ec", script, policy=policy, on_denial=denials.append)
    assert said.startswith(" M a\n?? .env\nfirst\n") and "url=https://a.test/r\n" in said
    assert ("PLANTED" in said, denials) == (False, [])


NAMED = "git config user.name A && git config user.email a@a.test"
START = f"git init -q && {NAMED} && git commit -qm none --allow-empty"
COMMIT = "git add -A && git commit -qm one"
ENV = "echo A=PLANTED >.env"


@pytest.mark.parametrize(
    ("script", "is_readable"),
    [
        (f"{ENV} && {COMMIT}", False),
        (f"{ENV} && {COMMIT} && git gc -q", False),
        (f"{ENV} && git add .env", False),
        (f"{ENV} && git add .env && git rm -q --cached .env", False),
        (f"{ENV} && {COMMIT} && git rm -q --cached .env && echo B=2 >>.env", False),
        (f"{ENV} && {COMMIT} && git reset -q HEAD~ && echo B=2 >>.env", False),
        (f"mkdir -p a/b && printf -- '{KEY}' >a/b/deploy && {COMMIT}", False),
        (f"echo PLANTED >local && {COMMIT} && ln -s local .env", False),
        (f"{ENV} && {COMMIT} && git rm -q .env && {COMMIT}", False),
        (f"{ENV} && git add .env && git reset -q && echo B=2 >>.env", False),
        (f"{ENV} && git stash -qu && git stash pop -q && echo .env >.gitignore", False),
        (f"printf -- '{KEY}' >deploy && {COMMIT} && git rm -q --cached deploy", False),
        (f"mkdir own && echo PLANTED >own/db && ln -s own .secrets && {COMMIT}", False),
        (f"mkdir 'a\nb' && (cd a?b && {ENV}) && {COMMIT}", False),
        (f"{ENV}", True),
        (f"touch .env && {COMMIT} && {ENV}", True),
        (f"echo A=1 >.env.example && {COMMIT} && cp .env.example .env && git rm -q .env.*", True),
        (f"echo 1 >a && git add a && echo 2 >a && {COMMIT} && {ENV}", True),
        (f"echo A=1 >.env.example && {COMMIT} && cp .env.example .env", True),
        (f"echo save-exact=true >.npmrc && touch .env && {COMMIT}", True),
        (f"echo 'def load(): pass' >credentials.py && {COMMIT}", True),
        (f"echo 'PRIVATE KEY' >notes && {COMMIT}", True),
    ],
)
def test_a_secret_file_cannot_be_read_from_gits_objects(world, script, is_readable):
    subprocess.run(
        ["sh", "-ec", f"{START}; {script}"], cwd=world.workspace, env=world.env, check=True
    )
    policy = Policy(may_start_programs=True, guard=Guard(world.workspace, (world.workspace,)))

    said = world.run("git", "cat-file", "--batch-all-objects", "--batch", policy=policy).stdout

    assert (b"PLANTED" in said, b"author A" in said) == (False, is_readable)


@pytest.mark.parametrize(
    ("script", "folder", "reading"),
    [
        ("git clone -q --mirror --no-hardlinks . b.git", ".", "git -C b.git show HEAD:.env"),
        ("mkdir .git/rebase-merge; git show >.git/rebase-merge/patch", ".", "cat .git/reb*/patch"),
        ("mkdir sub", "sub", "git show HEAD:.env"),
    ],
)
def test_nor_from_gits_other_places(world, script, folder, reading):
    top = world.workspace
    setup = f"{START}; {ENV}; {COMMIT}; {script}"
    subprocess.run(["sh", "-ec", setup], cwd=top, env=world.env, check=True)
    guard = Guard(top / folder, (top / folder, top / ".git"))
    policy, denials = Policy(may_start_programs=True, guard=guard), []
    argv = ("sh", "-c", f"cd {folder}; {reading}")

    said = world.run(*argv, policy=policy, on_denial=denials.append).stdout

    assert b"PLANTED" not in said
    assert "Git would give away .env." in [each.cause for each in denials]


@pytest.mark.parametrize(
    ("setting", "shown"),
    [
        ("url = https://PLANTED@a.test/r", "url = https://a.test/r"),
        ("url = https://me:PLANTED@x@a.test/r?private_token=PLANTED", "url = https://a.test/r"),
        ('[url "https://x:PLANTED@a.test/"]', '[url "https://a.test/"]'),
        ("[http] extraheader = AUTHORIZATION: \\\n basic PLANTED", "[http]"),
        ("\thelper = !echo password=PLANTED", "\t"),
        ("smtpPass=PLANTED", ""),
        ("url = ssh://git@a.test/r", None),
        ("url = git@a.test:an-owner-with-a-long-name/and-a-repository.git", None),
        ("merge = refs/heads/fix-the-token-that-never-expires", None),
        ("signingkey = ABCD", None),
    ],
)
def test_gits_settings_without_credentials(setting, shown):
    expected = setting if shown is None else shown
    assert without_credentials(f"{setting}\n".encode()) == f"{expected}\n".encode()


OBEYED = """
    .git .Git/ ./.git/hooks a/.github/workflows/ci.yml .gitlab-ci.yml .husky/pre-commit
    .pre-commit-config.yaml lefthook-local.yml .vscode/tasks.json a.code-workspace .idea
    CLAUDE.md AGENTS.md opencode.json .codex/config.toml .aider.conf.yml mise.toml
    node_modules/.bin/a .venv .worktreeinclude .git. Jenkinsfile .cursorrules .cargo/config.toml
"""


@pytest.mark.parametrize("path", OBEYED.split())
def test_names_that_are_obeyed(path):
    assert is_protected(path, writing=True) and not is_protected(path, writing=False)


@pytest.mark.parametrize(
    "path", [".", "src/head", ".gitignore", "docs/git", ".aider.input.history"]
)
def test_names_that_are_not(path):
    assert not is_protected(path, writing=True)
