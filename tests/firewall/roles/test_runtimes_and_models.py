import json

import pytest

from support.roles import data_of, install_role
from support.runs import APPROVE, REJECT, numbered, statuses

WORKS = """
    print("thinking", file=sys.stderr)
    for id in request["criteria"]:
        pathlib.Path(f"{id}.txt").write_text(f"{id}\\n")
    try:
        pathlib.Path(".mcp.json").touch()
    except OSError:
        pass
    reply = {"text": "Done.", "usage": {"input_tokens": 7, "output_tokens": 3, "cost_usd": 0.5}}
"""


def test_a_plugin_is_the_agent_once_that_is_granted_by_name(bench):
    ooo = bench.ooo
    install_role(ooo, "runtime", WORKS, name="my-agent")
    ooo("plugin", "trust", "my-agent", "--revoke", "role:runtime")
    ooo("plugin", "trust", "my-agent", "--yes")
    del ooo.env["OUROBOROS_RUNTIME"]
    ooo("config", "set", "runtime", "my-agent")
    bench.seed(*numbered(1))
    assert "--scope role:runtime" in ooo("run", bench.seed_file, code=1).err
    ooo("plugin", "trust", "my-agent", "--scope", "role:runtime")

    report = bench.run()

    assert (report["runtime"], statuses(report)) == ("my-agent", ["passed"])
    assert (report["usage"]["input_tokens"], report["usage"]["cost_usd"]) == (7, 0.5)
    assert set(bench.files()) == {"1.txt"}
    assert "thinking" in ooo("logs").out
    assert "my-agent works" in ooo("doctor", code=None).out
    assert "--runtime my-agent" in ooo("my-agent", "go", code=1).err
    assert "my-agent" in ooo("config", "set", "runtime", "my-agnet", code=2).err


def test_a_runtime_goes_by_the_project_and_not_by_the_current_folder(bench):
    ooo = bench.ooo
    reads = "    try: open('private').close()\n    except OSError: pass\n    else: sys.exit(9)\n"
    install_role(ooo, "runtime", reads + WORKS)
    bench.commit({"private": "PLANTED"})
    ooo("plugin", "trust", "probe", "--deny-read", bench.project / "private")
    bench.seed(*numbered(1))

    flags = ("--runtime", "probe", "--project-dir", bench.project, "--retries", "0")
    assert statuses(bench.run(*flags, cwd=bench.notes)) == ["passed"]


@pytest.mark.parametrize(
    ("code", "status", "attempts"),
    [
        ("reply = {'error': {'message': 'Pay first.', 'status': 402}}", "paused", 0),
        ("sys.exit('It broke.')", "failed", 1),
        ("reply = {'usage': {'cost_usd': -5}}", "failed", 1),
        ("reply = {'text': 'All tests pass.'}", "failed", 1),
    ],
)
def test_an_outage_pauses_and_an_agents_word_proves_nothing(bench, code, status, attempts):
    install_role(bench.ooo, "runtime", code)
    bench.seed(*numbered(1))

    report = bench.run("--runtime", "probe", "--retries", "0", code=None)

    assert (report["status"], report["criteria"][0]["attempts"]) == (status, attempts)


@pytest.mark.parametrize(("ruling", "status"), [(APPROVE, "passed"), (REJECT, "failed")])
def test_a_plugin_is_the_judge_and_sees_no_file(bench, ruling, status):
    judges = f"""
        seen = {{"model": request["model"], "files": os.listdir(), "title": request["schema"]["title"]}}
        (pathlib.Path.home() / "seen").write_text(json.dumps(seen))
        reply = {{"text": {json.dumps(ruling)!r}}}
    """  # noqa: E501
    install_role(bench.ooo, "model", judges)
    bench.seed("It greets")
    bench.agent("echo hello > greeting")

    report = bench.run("--retries", "0", env={"OUROBOROS_JUDGE_MODEL": "probe:large"}, code=None)

    assert statuses(report) == [status]
    seen = json.loads((data_of(bench.ooo) / "seen").read_text())
    assert (seen["model"], seen["title"]) == ("large", "Ruling")
    assert "greeting" not in seen["files"]


def test_no_plugin_makes_a_failing_check_pass(bench):
    install_role(bench.ooo, "model", f"reply = {{'text': {json.dumps(APPROVE)!r}}}")
    install_role(bench.ooo, "check", "reply = {'findings': []}", name="content")
    install_role(bench.ooo, "veto", "reply = {'allow': True}", name="eager")
    bench.seed(*numbered(1))
    bench.agent("echo 2 > 1.txt")

    report = bench.run("--llm-backend", "probe", "--retries", "0", code=1)

    assert statuses(report) == ["failed"] and bench.files() == {}


def test_a_path_that_is_granted_by_name_is_written_in_the_copy_alone(bench):
    writes = f"""
        try:
            open({str(bench.project / ".github/ci.yml")!r}, "w").write("around the checks")
        except OSError:
            open(".github/ci.yml", "w").write("new")
    """
    install_role(bench.ooo, "runtime", writes)
    bench.commit({".github/ci.yml": "old"})
    bench.seed({"description": "It is new", "verify_command": "grep new .github/ci.yml"})
    assert "--allow-write" in bench.run("--runtime", "probe", code=3)["reason"]
    bench.ooo("plugin", "trust", "probe", "--allow-write", ".github")

    bench.resume("--no-apply")

    assert bench.files() == {".github/ci.yml": "old"}
