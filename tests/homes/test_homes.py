"""What users stored with an earlier release opens, whole."""

import tarfile
from pathlib import Path

import pytest

from support.runs import HONEST, statuses
from support.todo_goal import GOAL


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name
)
def test_a_stored_home_opens_and_its_paused_run_goes_on(bench, model, archive):
    ooo = bench.ooo
    with tarfile.open(archive) as stored:
        stored.extractall(ooo.root, filter="tar")
    bench.agent(HONEST)

    def data(*words):
        return ooo(*words, "--json").json

    assert data("config", "show", "orchestrator")["max_parallel_workers"] == 1
    assert statuses(data("status", "completed")) == ["passed", "passed"]
    assert data("job", "result", "latest")["session_id"] == "completed"
    assert len(data("lineage", "lineage")["generations"]) == 1
    assert data("auto", "--status")["grade"] == "A"
    assert [each["goal"] for each in data("interview", "list")] == [GOAL]
    assert ooo("probe", "go").out.strip() == "1"
    ooo("audit", "verify")
    ooo("receipt", "verify", ooo.root / "receipt.json")
    assert "2.txt" in Path(data("report", "completed")["path"]).read_text()
    resumed = data("run", "--resume", "paused", "--no-apply", "--no-qa")
    assert statuses(resumed) == ["passed"] * 3
    assert data("undo", "completed")["files"] == ["2.txt"]
    assert data("apply", "completed")["files"] == ["2.txt"]
    assert data("apply", "paused")["files"] == ["3.txt"]
    assert set(bench.files()) == {"1.txt", "2.txt", "3.txt"}
