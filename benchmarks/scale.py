"""Whether cost grows faster than the job."""

import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from ouroboros.kernel import keys
from ouroboros.plugins.marketplace.site import read_site, write_state

from .measuring import Row, User, medians, seconds, timing
from .side_by_side import BASELINE, seed_of

AGENT = "for id in $OUROBOROS_CRITERION; do echo ok > item-$((id - 1)).txt; done"
COPY_THE_RUNS = """
    WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ?)
    INSERT INTO events
    SELECT NULL, aggregate_type, printf('%s_%d', aggregate_id, n), sequence, event_type,
        replace(payload, aggregate_id, printf('%s_%d', aggregate_id, n)), timestamp, NULL
    FROM copies, (SELECT * FROM events WHERE aggregate_type = 'run') ORDER BY n, position
"""


def rows(scratch: Path) -> Iterator[Row]:
    yield from status_rows(scratch)
    few, many = medians(*(lambda n=n: _run(User(scratch), n) for n in (20, 200)), rounds=1)
    yield _row("Seed of 200 criteria, against 20", many, few, 12)
    stores = (_with_events(User(scratch), count) for count in (400, 1_000_000))
    small, large = medians(*(timing(user, "status") for user in stores))
    yield _row("`status`, a million events against 400", large, small, 1.5)
    markets = (_with_plugins(User(scratch), count) for count in (10, 10_000))
    small, large = medians(*(timing(user, "plugin", "search", "hello") for user in markets))
    yield _row("`plugin search`, 10,000 plugins against 10", large, small, 3)


def status_rows(scratch: Path) -> Iterator[Row]:
    python, empty = User(scratch, Path(sys.executable)), User(scratch)
    user = _with_events(User(scratch), 1000)
    cases = {
        "`status`, no runs": timing(empty, "status"),
        "`status`, a list of 10 runs": timing(user, "status"),
        "`status latest`": timing(user, "status", "latest"),
    }
    base, *times = medians(timing(python, *BASELINE), *cases.values())
    for work, taken in zip(cases, times, strict=True):
        yield Row(work, f"{taken:.3f} s = {taken / base:.2f} B", "", "2.5 B", taken <= 2.5 * base)


def _row(work: str, large: float, small: float, limit: float) -> Row:
    against = f"{small:.2f} s: {large / small:.2f}x"
    return Row(work, f"{large:.2f} s", against, f"{limit}x", large <= limit * small)


def _run(user: User, criteria: int) -> float:
    user.env["OUROBOROS_AGENT_COMMAND"] = str(user.script("agent", AGENT))
    (user.project / "seed.yaml").write_text(seed_of(criteria))
    return seconds(lambda: user("run", "seed.yaml"))


def _with_events(user: User, count: int) -> User:
    """One real run, stored over and over."""
    _run(user, 5)
    with closing(sqlite3.connect(user.home / ".ouroboros/events.db")) as database, database:
        [(each,)] = database.execute("SELECT count(*) FROM events WHERE aggregate_type = 'run'")
        database.execute(COPY_THE_RUNS, (count // each,))
    return user


def _with_plugins(user: User, count: int) -> User:
    """One real release, listed under many names. Every one matches the search."""
    user("plugin", "new", "hello")
    user("plugin", "keygen", "me")
    user("plugin", "pack", "hello", "--key", "me.key", "-o", "hello.oooplugin")
    user("marketplace", "init", "market")
    user("plugin", "publish", "hello.oooplugin", "--marketplace", "market")
    site = read_site(user.project / "market")
    plugins = {f"hello-{n}": site.index.plugins["hello"] for n in range(count)}
    key = keys.load_private(next(user.home.rglob("index*.key")))
    write_state(replace(site, index=site.index.but(plugins=plugins)), [key])
    user("marketplace", "add", "acme", "./market", "--yes")
    return user
