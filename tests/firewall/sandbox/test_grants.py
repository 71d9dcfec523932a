"""Every attempt in attempts.py, under every grant, each Landlock version and two users."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import h11
import pytest

import ouroboros
from support.sandbox import ABIS, linux_only, web_server

pytestmark = linux_only

HERE = Path(__file__).parent
TABLE = runpy.run_path(str(HERE / "attempts.py"))
NOBODY = 65534
SYSTEM_PYTHON = "/usr/bin/python3"


@pytest.fixture(params=["own user", "nobody"])
def drive(request):
    # Not in pytest's folder, which is closed to other users.
    with tempfile.TemporaryDirectory() as folder, web_server() as listed, web_server() as unlisted:
        root = Path(folder).resolve()
        command, user = [sys.executable, HERE / "driver.py"], {}
        if request.param == "nobody":
            command = [SYSTEM_PYTHON, copy_for_nobody(root) / "driver.py"]
            user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}

        def outcomes(abi):
            facts = map(str, (root, abi, listed.server_port, unlisted.server_port))
            done = subprocess.run([*command, *facts], capture_output=True, cwd=root, env={}, **user)
            assert (done.returncode, done.stderr.decode()) == (0, "")
            return json.loads(done.stdout)

        yield outcomes


def copy_for_nobody(root):
    """The checkout and our Python may lie in root's home. The sandbox needs no library but h11."""
    if os.getuid() != 0:
        pytest.skip("the tests already run as a user who is not root")
    recent = [SYSTEM_PYTHON, "-c", "import tomllib"]
    if not Path(SYSTEM_PYTHON).exists() or subprocess.run(recent).returncode:
        pytest.skip("needs Python 3.11 or later in /usr/bin")
    source, code = Path(ouroboros.__file__).parent, root / "code"
    shutil.copytree(HERE, code)
    for part in ("kernel", "firewall", "plugins"):
        shutil.copytree(source / part, code / "ouroboros" / part)
    shutil.copytree(Path(h11.__file__).parent, code / "h11")
    for path in (root, *root.rglob("*")):
        os.chown(path, NOBODY, NOBODY)
    return code


@pytest.mark.parametrize("abi", ABIS, ids="abi{}".format)
def test_each_attempt_works_under_its_grants_alone(drive, abi):
    outcomes = drive(abi)
    wrong = [
        f"{name}: {outcomes[grant][name]} under `{grant}`"
        for grant in TABLE["ALWAYS"]
        for name, (grants, _) in TABLE["ATTEMPTS"].items()
        if (outcomes[grant][name] == "works") != (grant in (grants or ()))
    ]
    assert wrong == []


def test_each_attempt_works_without_a_sandbox(drive):
    outcomes = drive(0)["unconfined"]
    assert len(outcomes) > 80
    assert [name for name, outcome in outcomes.items() if outcome != "works"] == []
