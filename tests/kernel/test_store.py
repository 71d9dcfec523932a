"""What is particular to SQLite. `test_store_contract.py` has the rest."""

import asyncio
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from ouroboros.kernel.errors import OuroborosError
from ouroboros.kernel.store import NewEvent, Stream, migrations, open_store

A = Stream("run", "a")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "events.db"


@pytest.fixture
def in_store(path):
    async def opened(work):
        async with open_store(path) as store:
            return await work(store)

    return lambda work: asyncio.run(opened(work))


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_a_new_store_is_in_wal_mode(path, in_store):
    in_store(lambda s: s.replay(A))
    assert sql(path, "PRAGMA journal_mode") == [("wal",)]


def test_migrations_apply_in_order_and_keep_the_events(path, in_store, monkeypatch):
    in_store(lambda s: s.append(A, [NewEvent("x", {})], expected=0))
    later = (*migrations.MIGRATIONS, "CREATE TABLE t (n)", "INSERT INTO t VALUES (1)")
    monkeypatch.setattr(migrations, "MIGRATIONS", later)

    for _ in range(2):
        assert len(in_store(lambda s: s.replay(A))) == 1

    assert sql(path, "SELECT * FROM t") == [(1,)]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: sql(path, "PRAGMA user_version = 99"), "newer release"),
        (lambda path: sql(path, "PRAGMA application_id = 0"), "another program"),
        (lambda path: path.write_text("not a database, " * 100), "not a database"),
    ],
)
def test_a_store_that_cannot_be_kept_is_refused_untouched(path, in_store, spoil, message):
    in_store(lambda s: s.append(A, [NewEvent("x", {})], expected=0))
    spoil(path)
    before = path.read_bytes()

    with pytest.raises(OuroborosError, match=message):
        in_store(lambda s: s.replay(A))

    assert path.read_bytes() == before


def test_one_process_opens_a_new_store_several_times_at_once(path):
    script = (
        "import asyncio, pathlib, sys\n"
        "from ouroboros.kernel.store import open_store\n"
        "async def ids():\n"
        "    async with open_store(pathlib.Path(sys.argv[1])) as store:\n"
        "        return await store.ids('x')\n"
        "async def main():\n"
        "    print(await asyncio.gather(ids(), ids(), ids()))\n"
        "asyncio.run(main())"
    )
    # In a process of its own, since the fault would block this one for good.
    printed = subprocess.check_output([sys.executable, "-c", script, path], timeout=60)
    assert printed == b"[[], [], []]\n"
