"""Only the profile's text. Whether macOS enforces it is for the canary to find out."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from ouroboros.firewall.sandbox.paths import Access, plan_access
from ouroboros.firewall.sandbox.policy import Guard, Policy
from ouroboros.firewall.sandbox.seatbelt import profile
from ouroboros.kernel.home import Home


def access(writable=()):
    return Access((Path("/bin"),), writable, (), (Path("/bin/sh"), Path("/elsewhere/tool")))


def test_no_grant_allows_no_writing_or_network():
    text = profile(Policy(), access(), None)
    assert "(deny default)" in text
    assert '(allow process-exec (literal "/bin/sh"))' in text
    assert not any(word in text for word in ("file-write*", "network", "elsewhere"))


@pytest.mark.parametrize(
    ("policy", "port", "rule"),
    [
        (Policy(may_start_programs=True), None, '(allow process-exec (subpath "/bin"))'),
        (Policy(may_listen=True), None, '(allow network-bind network-inbound (local tcp "local'),
        (Policy(hosts=("a.test",)), 80, '(allow network-outbound (remote tcp "localhost:80"))'),
        (Policy(hosts="any"), None, '(allow network-outbound (remote ip "*:*")'),
    ],
)
def test_a_grant_adds_its_rule(policy, port, rule):
    assert rule in profile(policy, access(), port)


def test_a_folders_name_stays_a_name():
    text = profile(Policy(), access((Path('/a\\")) (allow default'),)), None)
    assert '(allow file-write* (subpath "/a\\\\\\")) (allow default"))' in text


def test_protected_paths_are_denied_after_the_workspace_is_allowed(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/.env").touch()
    guard = Guard(tmp_path, writable=(tmp_path,), no_write=(tmp_path / "frozen",))
    policy = Policy(guard=guard)
    text = profile(policy, access()._replace(guarded=(tmp_path,)), None)
    later = text.partition(f'(allow file-write* (subpath "{tmp_path}"))')[2]
    assert f'(deny file-read-data (subpath "{tmp_path}/sub/.env"))' in later
    assert f'(deny file-write* (subpath "{tmp_path}/frozen"))' in later
    assert f'(literal "{tmp_path}/sub")' in later
    patterns = [each.replace("\\\\", "\\") for each in re.findall(r'\(regex "(.*)"\)', later)]
    names = ["a.py", "a/.GIT/hooks/x", ".gitignore", "b.code-workspace", "xgit"]
    denied = [name for name in names if any(re.match(p, f"{tmp_path}/{name}") for p in patterns)]
    assert denied == ["a/.GIT/hooks/x", "b.code-workspace"]


@pytest.mark.parametrize(("added", "is_denied"), [(".env", True), ("a.py", False)])
def test_gits_objects_are_denied_if_they_hold_a_secret_file(tmp_path, added, is_denied):
    script = f"git init -q; echo A=1 >.env; echo >a.py; git add -f {added}"
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    policy = Policy(guard=Guard(tmp_path, (tmp_path,)))
    text = profile(policy, access()._replace(guarded=(tmp_path,)), None)
    assert (f'(subpath "{tmp_path}/.git/objects")' in text) == is_denied


FRAMEWORK = "Cellar/python@3.13/3.13.0/Frameworks/Python.framework/Versions/3.13"
APP = f"{FRAMEWORK}/Resources/Python.app/Contents/MacOS/Python"
NEEDED = [
    APP,
    f"{FRAMEWORK}/bin/python3.13",
    f"{FRAMEWORK}/Python",
    "Cellar/openssl@3/3.4.0/lib/libssl.3.dylib",
    "Cellar/sqlite/3.47.0/lib/libsqlite3.0.dylib",
    "Cellar/xz/5.6.3/lib/liblzma.5.dylib",
    "Cellar/mpdecimal/4.0.0/lib/libmpdec.4.dylib",
    "etc/ca-certificates/cert.pem",
    "etc/openssl@3/openssl.cnf",
]
PRIVATE = ["bin/brew", "etc/openssl@3/private/a.key", "etc/my.cnf", "var/postgresql/data"]


def test_homebrews_python_as_it_is_laid_out(tmp_path, monkeypatch):
    brew, python = tmp_path.resolve() / "homebrew", tmp_path / "venv-python"
    for name in NEEDED + PRIVATE:
        (brew / name).parent.mkdir(parents=True, exist_ok=True)
        (brew / name).touch(0o755)
    (brew / "opt").mkdir()
    (brew / "opt/python@3.13").symlink_to("../Cellar/python@3.13/3.13.0")
    prefix = brew / "opt/python@3.13/Frameworks/Python.framework/Versions/3.13"
    python.symlink_to(prefix / "bin/python3.13")
    monkeypatch.setattr(sys, "base_prefix", str(prefix))

    planned = plan_access(Policy(), python, None, Home.locate())

    stub = brew / FRAMEWORK / "bin/python3.13"
    rule = f'(allow process-exec (literal "{stub}") (literal "{brew / APP}"))'
    assert rule in profile(Policy(), planned, None)
    files = NEEDED + PRIVATE
    assert [n for n in files if any(map((brew / n).is_relative_to, planned.readable))] == NEEDED
