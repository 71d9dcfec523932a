"""Workers and a shared store together: another machine takes up what a run left with workers."""

import signal
from contextlib import closing
from pathlib import Path

import pytest

from support.command import Ooo, wait_until
from support.postgres import sql
from support.runs import HONEST, Bench, numbered, statuses

pytestmark = pytest.mark.cluster


def test_an_attempt_under_way_goes_to_the_new_owner_and_the_old_one_leaves_it(remote, store_url):
    ooo = remote.ooo
    ooo.env |= {"OUROBOROS_STORE": store_url, "OUROBOROS_LEASE_SECONDS": "6"}
    remote.commit({"README": "The project\n"})
    remote.seed(*numbered(2))
    remote.agent(f"[ $ID = 1 ] || {{ touch $NOTES/started; await go; }}; {HONEST}")
    old = ooo.start("run", remote.seed_file, "--session-id", "nightly", "--sequential")
    wait_until((remote.notes / "started").exists, 90)
    old.send_signal(signal.SIGSTOP)
    sql(store_url, "UPDATE ouroboros.leases SET lasts = '0'")

    (ooo.root / "two").mkdir()
    with closing(Ooo(ooo.root / "two")) as other:
        two = Bench(other)
        two.git("clone", "-q", str(remote.project), ".")
        other.env |= {name: value for name, value in ooo.env.items() if "OUROBOROS" in name}
        alone = other("run", "--resume", "nightly", "--temporal", "none", code=1)
        assert "attempts on workers" in alone.err
        new = other.start("run", "--resume", "nightly")
        wait_until(lambda: other("events", "nightly", "--type", "run.resumed", "--json").json, 90)
        old.send_signal(signal.SIGCONT)
        assert old.wait() == 1
        (remote.notes / "go").touch()

        assert new.wait() == 0, new.stderr.read()
        assert statuses(other("status", "latest", "--json").json) == ["passed"] * 2
        assert (remote.calls, two.files().keys()) == (["1", "2"], {"README", "1.txt", "2.txt"})


def test_a_login_in_the_remotes_url_is_not_recorded_and_so_bars_no_take_over(bench, own):
    url = "https://ci:hunter2Xq9Lm@example.invalid/work.git"
    own.git("init", "-q", "--bare")
    own.add("ada", OUROBOROS_WORK_REMOTE=str(own.remote)).join(bench)
    Path(bench.ooo.env["HOME"], ".gitconfig").write_text(f'[url "{own.remote}"]\ninsteadOf = {url}')
    bench.ooo.env["OUROBOROS_WORK_REMOTE"] = url
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    bench.run("--plan-only", code=None)
    assert statuses(bench.resume()) == ["passed"]

    assert not (bench.ooo.home / "events.key").exists()
    assert "hunter2" not in "".join(own.server.stored(own.queue))
