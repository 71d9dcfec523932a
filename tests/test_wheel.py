"""The built wheel, outside the checkout. What is missing from the package list fails only here."""

import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from support.runs import HONEST, numbered
from support.todo_goal import ANSWERS, GOAL, WRITE_TODO

ROOT = Path(__file__).parent.parent
LAYERS = ("kernel", "plugins", "firewall", "programs", "shell", "skills")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a copy, so that no earlier build's leftovers can get in."""
    source = tmp_path_factory.mktemp("source")
    for layer in LAYERS:
        shutil.copytree(ROOT / layer, source / layer, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "__init__.py", "py.typed"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    return next(source.glob("dist/*.whl"))


def test_the_wheel_holds_every_file_of_the_source_and_nothing_generic(wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    files = (path for layer in LAYERS for path in (ROOT / layer).rglob("*") if path.is_file())
    expected = {f"ouroboros/{path.relative_to(ROOT)}" for path in files if path.suffix != ".pyc"}

    assert expected - names == set()
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"ouroboros"}


def test_auto_run_and_a_plugin_work_from_the_installed_wheel(wheel, bench, model_server, tmp_path):
    venv, ooo = tmp_path / "venv", bench.ooo
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-deps", "--no-index", wheel], check=True)
    # The libraries are borrowed. A path in a .pth file does not bring the editable install along.
    (site,) = venv.glob("lib/python*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    ooo.executable = str(venv / "bin/ooo")

    bench.seed(*numbered(1))
    bench.agent(HONEST)
    bench.run()

    model_server.answers |= ANSWERS
    bench.agent(WRITE_TODO)
    ooo("auto", GOAL, env=model_server.openai_env)

    ooo("plugin", "install", ROOT / "examples/plugins/hello", "--yes")
    greeting = ooo("hello", "greet").out

    assert bench.work_files() == {"1.txt", "todo.py"}
    assert "2 files" in greeting and "denied by the sandbox" in greeting
    ooo.executable = str(venv / "bin/ouroboros")
    assert ooo("--version").out.startswith("ouroboros, version")
