from support.command import wait_until
from support.runs import HONEST, numbered


def start(bench, id, *flags, code=0):
    bench.seed({"description": id, "verify_command": f"test -f {id}"})
    bench.agent(f"echo done > {id}")
    bench.run("--session-id", id, *flags, code=code)


def test_it_removes_what_is_finished_and_applied_and_nothing_else(bench):
    ooo = bench.ooo
    bench.commit({"a": "a"})
    start(bench, "applied")
    start(bench, "held-back", "--no-apply")
    start(bench, "paused", "--max-calls", 0, code=3)
    (ooo.home / "runs" / "paused" / "copies").mkdir()
    (ooo.home / "runs" / "of-another-tool").mkdir()

    assert ooo("cleanup", "--dry-run", "--json").json["removed"] == ["applied"]
    assert "ouroboros/applied" in bench.git("branch")
    report = ooo("cleanup", "--json").json
    assert report["removed"] == ["applied"] and report["freed_bytes"] > 0
    assert [each["id"] for each in report["kept"]] == ["held-back", "paused"]
    left = {path.name for path in (ooo.home / "runs").iterdir()}
    assert left == {"held-back", "paused", "of-another-tool"}
    assert not (ooo.home / "runs" / "paused" / "copies").exists()
    assert "ouroboros/applied" not in bench.git("branch") and "applied" in bench.files()

    assert "removed by `ooo cleanup`" in ooo("status", "applied").out
    for command in ("apply", "receipt"):
        assert "removed by `ooo cleanup`" in ooo(command, "applied", code=1).err
    ooo("report", "applied")

    bench.git("checkout", "-qf", "ouroboros/held-back")
    assert ooo("cleanup", "--force", "--json").json["removed"] == ["held-back"]
    assert "* ouroboros/held-back" in bench.git("branch")
    bench.git("checkout", "-q", "-")
    bench.agent("touch paused")
    ooo("run", "--resume", "paused", "--max-calls", 5)


def test_it_leaves_a_job_at_work_alone(bench):
    bench.seed(*numbered(1))
    bench.agent(f"await go; {HONEST}")
    job_id = bench.run("--no-wait")["job_id"]
    wait_until(lambda: bench.calls, 90)
    assert bench.ooo("cleanup", "--force", "--json").json["removed"] == []
    (bench.notes / "go").touch()
    bench.ooo("job", "wait", job_id)

    bench.ooo("cleanup")
    assert not list((bench.ooo.home / "runs").iterdir())
    assert bench.ooo("job", "result", job_id, "--json").json["status"] == "completed"


def test_it_keeps_work_that_the_store_does_not_know(bench):
    start(bench, "run_unknown", "--no-apply")
    store, away = bench.ooo.home / "events.db", bench.notes / "events.db"
    store.rename(away)

    assert "the store does not know it" in bench.ooo("cleanup").out

    away.replace(store)
    assert bench.ooo("apply", "--json").json["files"] == ["run_unknown"]
