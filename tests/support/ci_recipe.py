"""Runs the steps of examples/ci/seed.yml on the branch `work`, merged as GitHub merges."""

import subprocess
from pathlib import Path

import yaml

from support.command import BIN

WORKFLOW = yaml.safe_load((Path(__file__).parents[2] / "examples/ci/seed.yml").read_text())


def run_steps(bench):
    """Returns whether all passed, and the summary. The installed command stands in for pip's."""
    bench.git("checkout", "-q", "--detach", "main")
    bench.git("merge", "-q", "--no-ff", "-m", "Merge", "work")
    (bench.notes / "ouroboros").mkdir()
    (bench.notes / "ouroboros" / "bin").symlink_to(BIN)
    summary = bench.notes / "summary"
    env = {name: bench.ooo.env[name] for name in ("HOME", "PATH", "LANG")}
    env |= {"RUNNER_TEMP": str(bench.notes), "GITHUB_STEP_SUMMARY": str(summary)}
    _install, *steps = (each["run"] for each in WORKFLOW["jobs"]["evaluate"]["steps"][1:])
    shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c"]
    codes = (subprocess.call([*shell, each], cwd=bench.project, env=env) for each in steps)
    return not any(codes), summary.read_text()
