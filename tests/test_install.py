"""Installed as users install it, and run outside the checkout by a user who is not root."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.command import BIN
from support.runs import HONEST, numbered, statuses

pytestmark = pytest.mark.tools

ROOT = Path(__file__).parent.parent
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
TRY_IT = """set -e
mkdir project && cd project
echo '{goal: g, acceptance_criteria: [{description: d, verify_command: test -e made}]}' > seed.yaml
OUROBOROS_AGENT_COMMAND="touch made" ooo run seed.yaml && test -e made
ooo plugin new hello && ooo plugin install ./hello --yes && ooo hello greet Ada
ooo setup --runtime opencode --opencode-mode plugin && ooo dispatch "ooo status"
"""


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """Of the files that git knows, as they are now."""
    copy = tmp_path_factory.mktemp("source")
    for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    commit = "git init -q; git add .; git -c user.name=t -c user.email=t@localhost commit -qm t"
    subprocess.run(["sh", "-ec", commit], cwd=copy, check=True)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=copy, check=True)
    [wheel], [sdist] = copy.glob("dist/*.whl"), copy.glob("dist/*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+file://{copy}"}


def install(source, python, venv):
    subprocess.run([python, "-m", "venv", "--without-pip", venv], check=True)
    uv = [BIN / "uv", "pip", "install", "-q", "--link-mode=copy", "-p", venv]
    subprocess.run([*uv, "-c", ROOT / "constraints.txt", source], check=True)


@pytest.mark.parametrize("version", ["3.11", "3.13"])
@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
def test_it_runs_a_seed_and_a_plugin(sources, kind, version):
    # The system's first: one under root's home folder is closed to other users.
    python = shutil.which(f"python{version}", path=f"/usr/bin:{os.environ['PATH']}")
    assert python, f"put python{version} on PATH"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        install(sources[kind], python, folder / "venv")
        env = {"HOME": name, "PATH": f"{folder}/venv/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}

        said = subprocess.check_output(
            ["sh", "-c", TRY_IT], cwd=folder, env=env, text=True, **NOBODY
        )

    assert "1 of 1 passed" in said
    assert "Hello, Ada" in said


def test_a_job_starts_on_condas_python(sources, bench):
    """Its `posix_spawn` cannot start a session."""
    ooo, conda = bench.ooo, bench.ooo.root / "conda"
    create = ["micromamba", "create", "--quiet", "--yes", "--prefix", conda]
    subprocess.run([*create, "--channel", "conda-forge", "python=3.11"], check=True)
    install(sources["wheel"], conda / "bin/python", ooo.root / "venv")
    ooo.executable = str(ooo.root / "venv/bin/ooo")
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    job = bench.run("--no-wait")["job_id"]

    assert statuses(ooo("job", "wait", job, "--json").json["result"]) == ["passed"]
