"""Kernel calls on runs and programs, by installed plugins."""

import json
from pathlib import Path

import pytest

from support.advice import EVOLVING
from support.plugins import install
from support.runs import HONEST, numbered

PRELUDE = "import json, sys, ouroboros_plugin as sdk\nkernel = sdk.connect()\nexec(sys.argv[2])\n"
RUN_READ = {"name": "run", "access": "read"}
EXECUTE = {"name": "runtime", "access": "execute"}
# `ooo qa --run`, from kernel calls alone.
QA = """
run = kernel.run.read("latest")
evidence = [each["evidence"] for each in run["criteria"]]
prompt = f"Grade: {run['goal']} {evidence} {kernel.run.diff(run['session_id'])}"
shape = {"title": "Grade", "type": "object", "properties": {"score": {"type": "number"}}}
score = kernel.runtime.ask(prompt, shape)["score"]
kernel.state.set("scores", [*kernel.state.get("scores", []), score])
sys.exit(score < 0.8)
"""


def calling(*programs):
    return {"name": "program", "access": "execute", "programs": list(programs)}


def install_caller(ooo, *capabilities, name="probe", named=()):
    files = {"main.py": PRELUDE}
    install(ooo, name, files=files, schema_version="1.1", capabilities=list(capabilities))
    for capability in named:
        ooo("plugin", "trust", name, "--scope", capability)


@pytest.fixture
def honest(bench):
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    return bench


def test_qa_can_be_written_as_a_plugin(honest, model):
    state = {"name": "state", "access": "write"}
    install_caller(honest.ooo, RUN_READ, EXECUTE, state, named=["runtime:execute"])
    token = "ghp_" + "x7Qm2Lp9Zr4T" * 3
    honest.agent(f"{HONEST}; echo PLANTED=1 > .env; echo {token} > notes")
    honest.run()
    model.answers["Grade"] = [{"score": 0.3}, {"score": 0.9}]

    honest.ooo("probe", "go", QA, code=1)
    honest.ooo("probe", "go", QA)

    prompt = model.prompts("Grade")[0]
    assert "failed before the work, and holds now" in prompt and "+++ b/1.txt" in prompt
    diff = honest.ooo("probe", "go", "print(kernel.run.diff('latest'))").out
    assert "notes" in diff and "PLANTED" not in diff and token not in diff


def test_a_plugin_reads_only_the_runs_on_its_folder(honest):
    install_caller(honest.ooo, RUN_READ)
    id = honest.run()["session_id"]
    (elsewhere := honest.ooo.root / "other").mkdir()
    listing = "print([each['session_id'] for each in kernel.run.newest()])"

    assert honest.ooo("probe", "go", listing).out == f"{[id]}\n"
    assert honest.ooo("probe", "go", listing, cwd=elsewhere).out == "[]\n"
    for call in ("read", "diff"):
        done = honest.ooo("probe", "go", f"kernel.run.{call}({id!r})", cwd=elsewhere, code=1)
        assert "NotFound" in done.err


def test_a_diff_holds_no_secret_of_the_repository_around_the_project(honest):
    install_caller(honest.ooo, RUN_READ)
    honest.commit({"part/a.txt": "", ".gitignore": ".env"})
    honest.write({".env": "DB_PASSWORD=plantedvalue77\n"})
    honest.agent(f"{HONEST}; echo plantedvalue77 > a.txt")
    honest.run("--project-dir", "part")

    call = "print(str(kernel.run.diff('latest'))[::-1])"
    seen = honest.ooo("probe", "go", call, cwd=honest.project / "part").out[::-1]

    assert "a.txt" in seen and "plantedvalue77" not in seen


def test_a_plugin_passes_options_and_cancels(honest):
    install_caller(honest.ooo, EXECUTE, named=["runtime:execute"])
    seed = json.loads(honest.seed_file.read_text())

    def started(then, **options):
        code = f"id = kernel.runtime.start({seed}, **{options}); print({then}['status'])"
        return honest.ooo("--yes", "probe", "go", code, env={"OUROBOROS_MAX_CALLS": limit}).out

    limit = "5"
    assert started("kernel.runtime.wait(id)", no_apply=True) == "completed\n"
    assert honest.files() == {}
    honest.agent("await never")
    assert started("kernel.runtime.cancel(id)") == "cancelled\n"
    limit = "0"
    assert started("kernel.runtime.wait(id)", max_calls=100) == "paused\n"


def test_ralph_can_be_written_as_a_plugin(honest, model):
    ooo = honest.ooo
    model.answers |= EVOLVING
    ooo("plugin", "install", Path(__file__).parents[2] / "examples/plugins/loop", "--yes")
    honest.write({"seed.yaml": honest.seed_file.read_text()})
    honest.agent(f'[ "$TRY" = 1 ] || {{ {HONEST}; }}')
    ooo.env["OUROBOROS_RETRIES"] = "0"
    assert "program:evolve" in ooo("--yes", "loop", "seed.yaml", code=1).err
    ooo("plugin", "trust", "loop", "--scope", "program:evolve", "--scope", "program:lineage")
    ooo("loop", "seed.yaml", code=None)
    assert honest.calls == []

    done = ooo("--yes", "loop", "seed.yaml")

    assert "stopped: qa passed. The best generation is 2." in done.out
    assert honest.files()["1.txt"] == "1\n"


def test_a_plugin_calls_another_but_not_in_a_circle(ooo):
    install_caller(ooo, calling("second"), named=["program:second"])
    install_caller(ooo, calling("probe"), name="second", named=["program:probe"])

    def through_second(code):
        return ooo("probe", "go", f"print(kernel.program('second', 'go', {code!r})['text'])").out

    assert through_second("print(6 * 7)") == "42\n"
    assert "in a circle" in through_second("kernel.program('probe', 'go', 'pass')")


def test_the_user_can_raise_a_quota(ooo):
    install_caller(ooo, RUN_READ)
    ooo("plugin", "trust", "probe", "--quota", "run.list=1")
    twice = "kernel.run.newest(); kernel.run.newest()"

    assert "ooo plugin trust probe --quota run.list=2" in ooo("probe", "go", twice, code=1).err

    ooo("plugin", "trust", "probe", "--quota", "run.list=2")
    ooo("probe", "go", twice)
    assert "run.list" in ooo("plugin", "inspect", "probe").out
    for wrong in ("run.lsit=2", "run.list", "run.list=-1"):
        ooo("plugin", "trust", "probe", "--quota", wrong, code=2)


def test_no_guess_at_a_users_secret_can_be_tested(ooo):
    install_caller(ooo)
    token = "ghp_" + "x7Qm2Lp9Zr4T" * 3
    code = f"print(json.dumps(kernel.find_secrets('correct horse battery\\nx = \"{token}\"')))"

    found = ooo("probe", "go", code, env={"DB_PASSWORD": "correct horse battery"}).json

    assert found == [{"line": 2, "value": token}]
