"""Runs whose history is in PostgreSQL, through the installed command. A machine is a home."""

import signal
import sqlite3
import subprocess
import tarfile
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote

import psutil
import pytest

from support.command import Ooo, wait_until
from support.plugins import install, permission
from support.postgres import PASSWORD, sql
from support.runs import HONEST, Bench, numbered, statuses

pytestmark = pytest.mark.cluster
SECOND_WAITS = f"[ $ID != 2 ] || {{ touch $NOTES/started; await go; }}; {HONEST}"
RUN_OUT = "UPDATE ouroboros.leases SET lasts = '0'"


@pytest.fixture
def one(bench, store_url):
    bench.ooo.env["OUROBOROS_STORE"] = store_url
    bench.commit({"README": "The project\n"})
    bench.seed(*numbered(2))
    bench.agent(HONEST)
    return bench


@pytest.fixture
def two(one, tmp_path, store_url):
    """Another machine, with a clone at another path."""
    (tmp_path / "two").mkdir()
    with closing(Ooo(tmp_path / "two")) as ooo:
        ooo.env["OUROBOROS_STORE"] = store_url
        bench = Bench(ooo)
        bench.git("clone", "-q", str(one.project), ".")
        bench.seed(*numbered(2))
        bench.agent(HONEST)
        yield bench


def start_until_second(bench, *flags):
    bench.agent(SECOND_WAITS)
    process = bench.ooo.start("run", bench.seed_file, "--session-id", "nightly", *flags)
    wait_until((bench.notes / "started").exists)
    return process


def dump(url):
    return repr([sql(url, f"TABLE ouroboros.{name}") for name in ("events", "checkpoints")])


def test_a_run_outlasts_a_kill_of_postgresql_and_pays_for_nothing_twice(one, postgres):
    one.seed(*numbered(3))
    run = start_until_second(one, "--retries", "0", "--jobs", "2")

    postgres.kill()
    (one.notes / "go").touch()
    assert any(line.startswith("Lost the event store") for line in run.stderr)
    postgres.start()

    assert run.wait() == 0
    assert statuses(one.ooo("status", "nightly", "--json").json) == ["passed"] * 3
    assert (sorted(one.calls), len(one.files())) == (["1", "2", "3"], 4)
    assert one.ooo("audit", "verify", "--json").json["intact"]
    assert not one.ooo.home.joinpath("events.db").exists()


def test_ctrl_c_ends_the_wait_for_a_server_and_the_run_resumes(one, postgres):
    run = start_until_second(one, "--sequential")
    postgres.kill()
    assert any(line.startswith("Lost the event store") for line in run.stderr)

    run.send_signal(signal.SIGINT)

    assert run.wait(30) != 0 and "Traceback" not in run.stderr.read()
    assert "Cannot use the event store" in one.ooo("status", code=1).err
    postgres.start()
    (one.notes / "go").touch()
    assert (statuses(one.resume()), one.calls) == (["passed"] * 2, ["1", "2", "2"])


def test_another_machine_sees_a_live_run_and_can_cancel_it_only_by_its_id(one, two):
    run = start_until_second(one, "--sequential")

    [seen] = two.ooo("status", "--json").json
    assert (seen["status"], statuses(seen)) == ("running", ["passed", "running"])
    assert f"on the machine {seen['machine']}" in two.ooo("status", "latest").out
    assert "in use by a process on" in two.ooo("run", "--resume", "nightly", code=1).err
    assert two.ooo("cancel", "--all", "--json").json == {"cancelled": []}
    for command in ("apply", "undo", "diff", "commit"):
        assert "belongs to the machine" in two.ooo(command, "nightly", code=1).err
    for command in ("logs", "events", "report"):
        two.ooo(command, "nightly")
    assert two.ooo("audit", "verify", "--machine", seen["machine"], "--json").json["events"]

    two.ooo("cancel", "nightly")

    assert run.wait() == 1
    assert two.ooo("cleanup", "--force", "--json").json["kept"] == []
    assert "1.txt" in one.ooo("diff").out
    (other := two.ooo.root / "other").mkdir()
    assert two.ooo("status", "--json", cwd=other).json == []


def test_an_owner_that_slept_through_a_take_over_stops(one, two, store_url):
    one.ooo.env["OUROBOROS_LEASE_SECONDS"] = "6"
    one.seed({"id": "2", **numbered(2)[1]})
    run = start_until_second(one, "--permission-mode", "unrestricted")
    run.send_signal(signal.SIGSTOP)
    sql(store_url, RUN_OUT)
    assert two.ooo("status", "nightly", "--json").json["status"] == "paused"

    assert statuses(two.resume()) == ["passed"]
    run.send_signal(signal.SIGCONT)

    assert run.wait() == 1 and "Another machine has taken over nightly" in run.stderr.read()
    assert ("2.txt" in two.files(), "2.txt" in one.files()) == (True, False)
    assert one.ooo("status", "nightly", "--json").json["status"] == "completed"
    [resumed] = two.ooo("events", "--type", "run.resumed", "--json").json
    assert resumed["payload"]["options"]["recorded"]["permission_mode"] == "workspace-write"
    assert "its work is in a folder there" in one.ooo("run", "--resume", "nightly", code=1).err


def test_a_run_stays_where_its_commits_or_its_key_are(one, two):
    one.agent("[ $ID = 2 ] || echo 1 > 1.txt")
    without_commits = one.run("--retries", "0", code=1)["session_id"]
    one.seed({"description": "Deploys", "verify": "test -e ghp_" + "Planted1" * 4 + "abcd"})
    without_key = one.run("--plan-only", code=3)["session_id"]

    assert "commits are only there" in two.ooo("run", "--resume", without_commits, code=1).err
    assert "lacks their key" in two.ooo("run", "--resume", without_key, code=1).err
    assert "Planted" not in two.ooo("events", without_key, "--json").out
    assert "machine" not in one.ooo("status", without_commits, "--json").json


@pytest.mark.parametrize("given_in", ["the URL", "PGPASSWORD"])
def test_the_password_reaches_no_child_output_or_event(one, store_url, given_in):
    ooo, encoded = one.ooo, quote(PASSWORD, safe="")
    if given_in == "PGPASSWORD":
        ooo.env |= {"OUROBOROS_STORE": store_url.replace(f":{encoded}", ""), "PGPASSWORD": PASSWORD}
    ooo.env["ANOTHER_URL"] = store_url
    one.seed({"description": "Has 1", "verify": f"env > {one.notes}/check; test -e 1.txt"})
    one.agent(f"env > $NOTES/agent; touch $NOTES/started; await go; {HONEST}")
    job = ooo("run", one.seed_file, "--no-wait", "--setup", f"env > {one.notes}/setup").out.strip()
    wait_until((one.notes / "started").exists)
    ours = list(processes_in(ooo.root))
    assert any("job_main" in text for text in ours)
    (one.notes / "go").touch()

    said = [ooo("job", "wait", job), ooo("config", "show"), doctor := ooo("doctor", code=None)]
    said += [ooo("status", env={"OUROBOROS_STORE": store_url.replace("/test", "/none")}, code=1)]

    assert "✓ store: postgresql://ooo@127.0.0.1" in doctor.out
    files = [*(one.notes / name for name in ("agent", "check", "setup")), *ooo.home.rglob("*.log")]
    texts = [*ours, *(each.out + each.err for each in said), *map(Path.read_text, files)]
    assert not [text for text in [*texts, dump(store_url)] if "pl4nted" in text]


def test_no_grant_gives_a_plugin_the_password(one):
    names = ["OUROBOROS_STORE", "ANOTHER_URL", "HARMLESS"]
    one.ooo.env |= {"ANOTHER_URL": one.ooo.env["OUROBOROS_STORE"], "HARMLESS": "yes"}
    install(one.ooo, permissions=[permission("listed:env", False, env=names[1:])])
    one.ooo("plugin", "trust", "probe", "--scope", "listed:env", "--yes")

    said = one.ooo("probe", "go", f"print([name for name in {names} if name in os.environ])")

    assert said.out == "['HARMLESS']\n"


def processes_in(root):
    """The arguments and environment of each process that works in this test's folder."""
    for process in psutil.process_iter(["cwd"]):
        if (process.info["cwd"] or "").startswith(str(root)):
            with suppress(psutil.NoSuchProcess):
                yield repr([process.cmdline(), process.environ()])


def rows_of(home):
    with closing(sqlite3.connect(home / "events.db")) as database:
        return database.execute("SELECT * FROM events").fetchall()


def test_two_people_migrate_into_one_database_and_go_on_there(one, two, store_url):
    heads = []
    for bench in (one, two):
        del bench.ooo.env["OUROBOROS_STORE"]
        bench.run("--plan-only", code=3)
        heads.append(bench.ooo("audit", "verify", "--json").json["head"])
        before = (bench.ooo.home / "events.db").read_bytes()
        copied = bench.ooo("store", "migrate", store_url, "--json").json
        assert copied["events"] == copied["added"] == len(rows_of(bench.ooo.home))
        assert (bench.ooo.home / "events.db").read_bytes() == before
    assert two.ooo("store", "migrate", store_url, "--json").json["added"] == 0
    one.ooo("status")
    assert one.ooo("store", "migrate", store_url, "--json").json["added"] > 0

    for bench, head in zip((one, two), heads, strict=True):
        bench.ooo("config", "set", "store", store_url)
        bench.ooo("audit", "verify", "--head", head)
    assert sorted("machine" in run for run in one.ooo("status", "--json").json) == [False, True]
    assert (statuses(one.resume()), two.calls) == (["passed"] * 2, [])
    assert one.ooo("store", "migrate", "--json").json["set_aside"] == []


def test_what_clashes_is_kept_apart_and_changes_nothing_of_anothers(one, two, store_url):
    local = {"OUROBOROS_STORE": ""}
    one.run("--plan-only", "--session-id", "nightly", code=3)
    two.run("--plan-only", "--session-id", "nightly", code=3, env=local)
    two.ooo("cancel", "nightly", env=local)
    two.ooo("status")

    for _ in range(2):
        said = two.ooo("store", "migrate", code=1).out
        assert "The store has other events for nightly" in said

    aside = said.partition("--machine ")[2].split()[0]
    kept = two.ooo("audit", "verify", "--machine", aside, "--json").json
    assert kept == two.ooo("audit", "verify", "--json", env=local).json
    assert statuses(one.resume()) == ["passed"] * 2


def test_a_run_under_way_is_not_migrated(one, store_url):
    del one.ooo.env["OUROBOROS_STORE"]
    start_until_second(one)

    assert "nightly is under way" in one.ooo("store", "migrate", store_url, code=1).err
    assert sql(store_url, "TABLE ouroboros.events") == []


def test_the_home_of_the_first_release_is_copied_without_an_upgrade(ooo, store_url):
    with tarfile.open(Path(__file__).parents[2] / "homes" / "0.1.0.tar.xz") as archive:
        archive.extractall(ooo.root / "old", filter="tar")
    [database] = (ooo.root / "old").rglob("events.db")
    ooo.env["OUROBOROS_HOME"], before = str(database.parent), database.read_bytes()

    ooo("store", "migrate", store_url)

    assert database.read_bytes() == before
    shared = ooo("status", "--all", "--json", env={"OUROBOROS_STORE": store_url}).json
    assert shared == ooo("status", "--all", "--json").json != []


def share_a_remote(*benches):
    remote = benches[0].ooo.root / "remote.git"
    for bench in benches:
        bench.ooo.env["OUROBOROS_WORK_REMOTE"] = str(remote)
    return remote


def test_a_dead_machines_run_is_taken_over_with_its_work_and_without_its_secrets(
    one, two, store_url
):
    remote, secret = share_a_remote(one, two), {".env": "API_TOKEN=Planted1Planted1Planted1\n"}
    one.seed_file = one.project / "seed.json"
    one.seed(*numbered(3))
    one.write({"README": "Not committed\n", **secret})
    run = start_until_second(one, "--sequential")
    run.kill()
    run.wait()
    assert "runs out within 30 s" in two.ooo("run", "--resume", "nightly", code=1).err
    sql(store_url, RUN_OUT)

    assert "it needs .env" in two.ooo("run", "--resume", "nightly", code=1).err
    two.write(secret)
    two.agent(f"test ! -e seed.json && grep -q Not README && {{ {HONEST}; }}")
    report = two.resume("--no-apply")

    assert (statuses(report), two.calls) == (["passed"] * 3, ["2", "3"])
    assert "+1" in two.ooo("diff", "--criterion", "1").out
    # Each parcel, unpacked where none of the project's objects are.
    one.git("init", "-q", "--bare", unpacked := one.ooo.root / "unpacked")
    for ref in one.git("for-each-ref", "--format=%(refname)", cwd=remote).split():
        script = f"git show {ref}:objects.pack | git -C {unpacked} unpack-objects"
        subprocess.run(script, shell=True, cwd=remote, check=True)
    batch = ["git", "cat-file", "--batch", "--batch-all-objects"]
    sent = subprocess.check_output(batch, cwd=unpacked)
    assert b"Not committed" in sent and b"Planted" not in sent and b"The project" not in sent

    two.ooo("apply")
    assert {"1.txt", "2.txt", "3.txt"} <= two.files().keys()
    assert "has taken it over" in one.ooo("cleanup").out
    two.ooo("cleanup")
    assert one.git("for-each-ref", cwd=remote) == ""


def test_a_remote_that_fails_costs_no_work(one):
    share_a_remote(one).write_text("No repository")

    said = one.ooo("run", one.seed_file)

    assert said.err.count("no other machine can take this run over") == 1
    assert sorted(one.calls) == ["1", "2"]
