"""A locale that is not UTF-8 changes nothing."""

import os
import subprocess

import pytest

from support.mcp_host import Host
from support.plugins import install
from support.runs import statuses

NAME = "우유 café.txt"
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": "latin-1"}


@pytest.fixture
def work(bench):
    """Its check also notes the variables that it sees."""
    bench.ooo.project = bench.project / "프로젝트"
    bench.project.mkdir()
    bench.commit({"옛날.txt": "old\n"})
    bench.seed_file = bench.ooo.root / "씨앗.json"
    check = f"env > {bench.notes}/env; grep -x 우유 '{NAME}'"
    bench.seed({"description": "우유 ✓", "verify_command": check, "expected_artifacts": [NAME]})
    bench.agent(f"echo 우유 > '{NAME}'; rm 옛날.txt")
    return bench


def assert_it_ran(bench, report, env):
    assert statuses(report) == ["passed"]
    assert report["criteria"][0]["description"] == "우유 ✓"
    assert bench.files() == {NAME: "우유\n"}
    seen = dict(line.partition("=")[::2] for line in (bench.notes / "env").read_text().split("\n"))
    for name in ("LC_ALL", "PYTHONUTF8", "PYTHONIOENCODING"):
        assert seen.get(name) == env.get(name)


def test_a_run_in_an_ascii_locale(work):
    assert_it_ran(work, work.run(env=ASCII), ASCII)


def test_a_job_of_the_mcp_server_in_an_ascii_locale(work):
    host = Host(work.ooo, env=ASCII)
    job = host("start_execute_seed", seed_path=str(work.seed_file), cwd=str(work.project))
    assert_it_ran(work, host.finish(job), ASCII)


def test_results_and_errors_on_a_stream_that_is_not_utf8(bench):
    bench.seed({"description": "é 우유 😀", "expected_artifacts": ["é é"]})
    shown = bench.ooo("seed", "validate", bench.seed_file, env={"PYTHONIOENCODING": "cp949"})
    assert "é 우유 😀" in shown.out and "`é é`" in shown.err


@pytest.mark.tools
@pytest.mark.parametrize(("language", "charset"), [("de_DE", "ISO-8859-1"), ("ko_KR", "EUC-KR")])
def test_a_run_and_a_plugin_in_a_real_legacy_locale(work, language, charset):
    subprocess.run(["localedef", "-i", language, "-f", charset, work.notes / "legacy"], check=True)
    env = {"LOCPATH": str(work.notes), "LC_ALL": "legacy"}
    said = subprocess.check_output(["locale", "charmap"], env=os.environ | env, text=True)
    assert said.strip() == charset

    assert_it_ran(work, work.run(env=env), env)
    install(work.ooo)
    code = "print('✓ 우유', sys.flags.utf8_mode, os.environ['PYTHONUTF8'])"
    assert work.ooo("probe", "go", code, env=env).out == "✓ 우유 1 1\n"
