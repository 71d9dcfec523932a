"""`latest`, or no id, is this project's."""

from support.delivery import hold_back


def test_no_command_takes_another_projects_run_or_job(bench):
    ooo, first = bench.ooo, bench.project
    bench.commit({"sub/a": "a\n"})
    mine = hold_back(bench, "")
    my_job = bench.run("--no-wait", "--dry-run")["job_id"]
    ooo.project = ooo.root / "second"
    bench.project.mkdir()
    assert "no run yet" in ooo("apply", "latest", code=2).err
    assert "no job in this project" in ooo("job", "cancel", "latest", code=2).err
    theirs = bench.run("--max-calls", 0, code=3)["session_id"]
    ooo("job", "wait", bench.run("--no-wait", "--dry-run")["job_id"])

    def at_first(*words):
        return ooo(*words, "--json", cwd=first / "sub").json

    assert at_first("status", "latest")["session_id"] == mine
    assert at_first("job", "wait", "latest")["job_id"] == my_job
    assert {event["aggregate_id"] for event in at_first("events")} == {mine}
    assert at_first("cancel")["cancelled"] == []
    assert at_first("apply")["folder"] == str(first)
    assert at_first("undo")["session_id"] == mine
    assert bench.resume("--project-dir", first)["session_id"] == mine
    assert (ooo("status", theirs, "--json").json["status"], bench.files()) == ("paused", {})


def test_folders_of_one_repository_are_projects_of_their_own(bench):
    bench.commit({"one/a": "a\n", "two/a": "a\n"})
    root = bench.project
    folders = {"one": root / "one", "top": root, "two": root / "two"}
    for name, bench.ooo.project in folders.items():
        hold_back(bench, "", "--session-id", name)

    for name, folder in folders.items():
        assert bench.ooo("apply", "--json", cwd=folder).json["session_id"] == name
