"""The real aider, in the plugin sandbox, against the scripted model."""

import pytest

from support.agent_clis import INSTALLED
from support.runs import statuses

pytestmark = pytest.mark.agents

AIDER = INSTALLED / "aider/.venv/bin/aider"
EDIT = "greeting.txt\n```\nhello\n```\n"


@pytest.fixture
def aider(bench, model_server):
    ooo = bench.ooo
    assert AIDER.exists(), "run `make agents`"
    (ooo.tools / "aider").symlink_to(AIDER)
    ooo("plugin", "install", "aider", "--yes")
    ooo("plugin", "trust", "aider", "--scope", "role:runtime")
    bench.commit(
        {"greeting.txt": "bye\n", "lib.py": "def mapped_function():\n    pass\n"}
        | {".aider.conf.yml": "model: chosen-by-the-project\n"}
    )
    bench.write({".env": "PLANTED=1\n"})
    bench.seed({"description": "greeting.txt greets", "verify_command": "grep hello greeting.txt"})
    ooo.env |= {"OUROBOROS_RUNTIME": "aider"}
    return model_server


def grant_the_model(ooo, model):
    ooo.env |= {"OPENAI_API_BASE": f"{model.url}/v1", "OPENAI_API_KEY": "dummy"}
    variables = ["--allow-env", "OPENAI_API_BASE", "--allow-env", "OPENAI_API_KEY"]
    ooo("plugin", "trust", "aider", "--allow-host", model.url.removeprefix("http://"), *variables)
    ooo.env["OUROBOROS_EXECUTION_MODEL"] = "openai/scripted"


def test_aider_does_a_run_after_a_missing_and_a_wrong_key(bench, aider):
    assert "ooo plugin trust aider --scope anthropic" in bench.run(code=3)["reason"]
    grant_the_model(bench.ooo, aider)
    aider.status = 401
    paused = bench.resume(code=3)
    assert "is not logged in" in paused["reason"] and paused["criteria"][0]["attempts"] == 0
    aider.status, aider.closing_words = 200, EDIT
    before = bench.files()

    done = bench.ooo("run", "--resume", "latest", "--json")

    report = done.json
    assert "The sandbox kept" not in done.err
    assert statuses(report) == ["passed"]
    assert bench.files() == before | {"greeting.txt": "hello\n"}
    assert (report["usage"]["input_tokens"], report["usage"]["output_tokens"]) == (100, 10)
    assert {request["model"] for request in aider.requests} == {"scripted"}
    assert "PLANTED" not in str(aider.requests)
    assert "Applied edit to greeting.txt" in bench.ooo("logs").out
