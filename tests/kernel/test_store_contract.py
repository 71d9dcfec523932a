"""What every `EventStore` does, on SQLite and on a real PostgreSQL."""

import asyncio
import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from ouroboros.kernel.errors import Refused
from ouroboros.kernel.home import Home
from ouroboros.kernel.settings import Settings
from ouroboros.kernel.store import Conflict, NewEvent, Stream, open_chosen_store
from ouroboros.kernel.store.leases import InUse

A, B = Stream("run", "a"), Stream("run", "b")
PROLOGUE = """
import asyncio, pathlib, sys
from ouroboros.kernel.home import Home
from ouroboros.kernel.settings import Settings
from ouroboros.kernel.store import *

A, NAME = Stream("run", "a"), sys.argv[2]

async def main():
    url = sys.stdin.readline().strip() or None
    async with open_chosen_store(Home(pathlib.Path(sys.argv[1])), Settings(store=url)) as store:
        await work(store)
"""


class Backend:
    def __init__(self, folder, url):
        self.home, self.url, self.started = Home(folder), url, []

    def open(self):
        return open_chosen_store(self.home, Settings(store=self.url))

    def __call__(self, work):
        async def opened():
            async with self.open() as store:
                return await work(store)

        return asyncio.run(opened())

    def start(self, script, name=""):
        argv = [
            sys.executable,
            "-c",
            f"{PROLOGUE}{script}\nasyncio.run(main())",
            self.home.path,
            name,
        ]
        process = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.started.append(process)
        print(self.url or "", file=process.stdin, flush=True)
        return process

    def sql(self, statement):
        if self.url:
            from support.postgres import sql

            return sql(self.url, statement.replace("$", "ouroboros."))
        with closing(sqlite3.connect(self.home.events)) as connection, connection:
            return connection.execute(statement.replace("$", "")).fetchall()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.cluster)])
def in_store(request, tmp_path):
    url = request.getfixturevalue("store_url") if request.param == "postgres" else None
    backend = Backend(tmp_path, url)
    yield backend
    for process in backend.started:
        process.kill()
        process.communicate()


def test_replay_gives_back_what_was_appended(in_store):
    payload = {"text": "우유 ' \" \x00 \udc80", "nested": [1, 2.5, None, {"big": 2**70}]}
    in_store(lambda s: s.append(A, [NewEvent("x", payload, "c1"), NewEvent("y", {})], expected=0))

    first, second = in_store(lambda s: s.replay(A))

    assert (first.sequence, first.event_type, first.consensus_id) == (1, "x", "c1")
    assert first.payload == payload
    assert in_store(lambda s: s.replay(A, after=1)) == [second]
    assert in_store(lambda s: s.last(A)) == second


@pytest.mark.parametrize("expected", [0, 2, 7, -1])
def test_an_append_at_the_wrong_sequence_is_refused(in_store, expected):
    in_store(lambda s: s.append(A, [NewEvent("x", {})], expected=0))
    with pytest.raises(Conflict):
        in_store(lambda s: s.append(A, [NewEvent("y", {})], expected=expected))
    assert len(in_store(lambda s: s.replay(A))) == 1


def test_a_unit_of_work_commits_all_or_nothing(in_store):
    async def write(store, expected_of_b):
        async with store.unit_of_work() as unit:
            unit.append(A, [NewEvent("x", {})], expected=0)
            unit.append(B, [NewEvent("x", {})], expected=expected_of_b)

    with pytest.raises(Conflict):
        in_store(lambda s: write(s, 3))
    assert in_store(lambda s: s.query()) == []

    in_store(lambda s: write(s, 0))
    assert [event.aggregate_id for event in in_store(lambda s: s.query())] == ["a", "b"]


def test_query_filters_and_pages(in_store):
    for stream in (A, B):
        events = [NewEvent("started", {}), NewEvent("step", {}), NewEvent("step", {})]
        in_store(lambda s, stream=stream, events=events: s.append(stream, events, expected=0))

    page = in_store(lambda s: s.query(event_type="step", newest_first=True, limit=2, offset=1))

    assert [(event.aggregate_id, event.sequence) for event in page] == [("b", 2), ("a", 3)]
    assert in_store(lambda s: s.ids("started")) == ["b", "a"]


def test_a_damaged_checkpoint_falls_back_to_the_one_before(in_store):
    for sequence in (1, 2, 3):
        in_store(lambda s, n=sequence: s.save_checkpoint(A, n, f'{{"n": {n}}}'))

    def intact():
        return [checkpoint.sequence for checkpoint in in_store(lambda s: s.checkpoints(A))]

    assert intact() == [1, 2, 3]
    in_store.sql("UPDATE $checkpoints SET state = '{}' WHERE sequence = 2")
    assert intact() == [1]
    in_store(lambda s: s.save_checkpoint(A, 4, "{}"))
    assert intact() == [1, 4]


@pytest.mark.parametrize("newest_first", [False, True])
def test_a_scan_gives_each_event_once_across_pages(in_store, newest_first):
    async def work(store):
        await store.append(A, [NewEvent("x", {})] * 450, expected=0)
        return [e.sequence async for e in store.scan(A, after=7, newest_first=newest_first)]

    assert in_store(work) == sorted(range(8, 451), reverse=newest_first)


def test_a_secret_is_read_back_whole_and_is_in_no_row(in_store):
    token = "ghp_" + "Planted1" * 4 + "abcd"
    in_store(lambda s: s.append(A, [NewEvent("x", {"command": token})], expected=0))
    in_store(lambda s: s.save_checkpoint(A, 1, json.dumps({"command": token})))

    assert in_store(lambda s: s.last(A)).payload == {"command": token}
    assert token in in_store(lambda s: s.checkpoints(A))[0].state
    assert token not in repr(
        [in_store.sql(f"SELECT * FROM ${t}") for t in ("events", "checkpoints")]
    )


RACER = """
async def work(store):
    for number in range(20):
        while True:
            last = await store.last(A)
            try:
                event = NewEvent("x", {"who": NAME, "number": number})
                await store.append(A, [event], expected=last.sequence if last else 0)
                break
            except Conflict:
                pass
"""


def test_processes_racing_on_a_new_store_lose_nothing(in_store):
    racers = [in_store.start(RACER, str(n)) for n in range(4)]
    assert [racer.wait() for racer in racers] == [0] * 4

    events = in_store(lambda s: s.replay(A))

    assert [event.sequence for event in events] == list(range(1, 81))
    assert len({tuple(event.payload.values()) for event in events}) == 80


def test_racing_writers_each_build_on_the_true_last_event(in_store):
    stream = Stream("count", "a")

    def following(last):
        return [NewEvent("counted", {"n": last.payload["n"] + 1 if last else 1})]

    async def work(one):
        async with in_store.open() as other:
            writes = (each.append_after_last(stream, following) for each in [one, other] * 5)
            ends = await asyncio.gather(*writes)
        counted = [each.payload["n"] for each in await one.replay(stream)]
        assert counted == sorted(ends) == list(range(1, 11))

    in_store(work)


WRITER = """
async def work(store):
    async with store.leases.hold("a") as lease:
        for expected in range(0, 10**9, 3):
            await store.append(A, [NewEvent("x", {})] * 3, expected=expected, lease=lease)
            print(expected + 3, flush=True)
"""


def test_a_writer_that_is_killed_leaves_what_was_acknowledged_and_frees_its_lease(in_store):
    async def take(store):
        async with store.leases.hold("a", timeout=0):
            return len(await store.replay(A))

    writer = in_store.start(WRITER)
    writer.stdout.readline()
    assert in_store(lambda s: s.leases.is_held("a"))
    with pytest.raises(InUse):
        in_store(take)

    writer.kill()
    writer.wait()

    acknowledged = int(["3", *writer.stdout.read().split()][-1])
    assert not in_store(lambda s: s.leases.is_held("a"))
    assert in_store(take) in (acknowledged, acknowledged + 3)


def test_a_cancelled_call_leaves_the_store_usable(in_store):
    async def work(store):
        writing = asyncio.create_task(store.append(A, [NewEvent("x", {})] * 50, expected=0))
        await asyncio.sleep(0)
        writing.cancel()
        await store.append(B, [NewEvent("x", {})], expected=0)
        return len(await store.replay(A)), len(await store.replay(B))

    assert in_store(work) in [(0, 1), (50, 1)]


def test_a_newer_format_is_refused_untouched(in_store):
    in_store(lambda s: s.append(A, [NewEvent("x", {})], expected=0))
    in_store.sql("UPDATE $format SET version = 99" if in_store.url else "PRAGMA user_version = 99")

    with pytest.raises(Refused, match=r"newer release \(format 99"):
        in_store(lambda s: s.append(A, [NewEvent("y", {})], expected=1))

    assert in_store.sql("SELECT event_type FROM $events") == [("x",)]
    assert in_store.sql("TABLE $format" if in_store.url else "PRAGMA user_version") == [(99,)]
