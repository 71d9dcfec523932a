"""What only a shared store meets: a connection or a server that is lost, and other machines."""

import asyncio
from contextlib import closing

import pytest

from ouroboros.kernel.errors import Refused
from ouroboros.kernel.home import Home
from ouroboros.kernel.settings import Settings
from ouroboros.kernel.store import Conflict, NewEvent, StoreFailure, Stream, open_chosen_store
from ouroboros.kernel.store.leases import InUse, LeaseLost
from ouroboros.kernel.store.postgres import connection
from support.certificates import certificate
from support.postgres import Wire, sql

pytestmark = pytest.mark.cluster
A, X = Stream("run", "a"), NewEvent("x", {})
RUN_OUT = "UPDATE ouroboros.leases SET lasts = '0'"


@pytest.fixture
def machine(tmp_path, store_url):
    def opened(name, url=store_url, tell=lambda _: None, **settings):
        return open_chosen_store(Home(tmp_path / name), Settings(store=url, **settings), tell)

    return opened


@pytest.fixture
def wire(postgres, store_url):
    with closing(Wire(postgres.port)) as wire:
        wire.url = store_url.replace(f":{postgres.port}/", f":{wire.port}/")
        yield wire


@pytest.mark.parametrize("fault", ["request", "answer", "silence"])
def test_an_append_over_a_connection_that_fails_is_stored_once(machine, wire, fault, monkeypatch):
    async def work():
        async with machine("one", wire.url) as store:
            await store.append(A, [X], expected=0)
            wire.cue, wire.fault = b"INSERT INTO ouroboros.events", fault
            monkeypatch.setattr(connection, "ANSWER_SECONDS", 1 if fault == "silence" else 60)
            assert await store.append_after_last(A, lambda _: [X, X]) == 3
            assert (len(await store.replay(A)), wire.cue) == (3, None)

    asyncio.run(work())


def test_a_lost_request_whose_place_another_has_taken_is_a_conflict(machine, wire):
    async def work():
        lost = asyncio.Event()
        async with machine("one", wire.url, lambda _: lost.set()) as one, machine("two") as two:
            wire.cue, wire.fault = b"INSERT INTO ouroboros.events", "request"
            writing = asyncio.create_task(one.append(A, [X], expected=0))
            await lost.wait()
            # Not awaited, so that `one` cannot try again before it has ended.
            row = "DEFAULT, '', 'run', 'a', 1, 'x', '', NULL, '{}', gen_random_uuid()"
            sql(wire.url, f"INSERT INTO ouroboros.events VALUES ({row})")
            with pytest.raises(Conflict):
                await writing
            assert len(await two.replay(A)) == 1

    asyncio.run(work())


def test_a_killed_server_loses_no_event_and_no_lease(machine, postgres):
    async def work():
        told = []
        async with machine("one", tell=told.append) as store, store.leases.hold("a") as lease:
            await store.append(A, [X], expected=0, lease=lease)
            postgres.kill()
            writing = asyncio.create_task(store.append(A, [X], expected=1, lease=lease))
            await asyncio.to_thread(postgres.start)
            await writing
            async with machine("two") as other:
                assert (len(await other.replay(A)), await other.leases.is_held("a")) == (2, True)
        assert [text.split()[0] for text in told] == ["Lost", "The"]

    asyncio.run(work())


def test_patience_ends_with_a_message_that_has_no_password(machine, wire):
    async def work():
        async with machine("one", wire.url, store_patience=1) as store:
            wire.cue, wire.fault = b"SELECT", "request"
            wire.close()
            await store.replay(A)

    with pytest.raises(StoreFailure, match=r"Cannot use the event store postgresql://ooo@127"):
        asyncio.run(work())


def test_a_lease_is_renewed_for_as_long_as_it_is_held(machine):
    async def work():
        async with machine("one", lease_seconds=3) as one, machine("two") as two:
            async with one.leases.hold("a"):
                with pytest.raises(InUse, match=f"a process on {one.machine}"):
                    async with two.leases.hold("a", timeout=3.5):
                        pass
            assert not await two.leases.is_held("a")

    asyncio.run(work())


def test_an_owner_whose_lease_was_taken_writes_nothing_more(machine, store_url):
    async def work():
        first = machine("one", lease_seconds=3600)
        async with first as one, machine("two") as two, one.leases.hold("a") as old:
            sql(store_url, RUN_OUT)
            # Nobody has taken it yet.
            await one.append(A, [X], expected=0, lease=old)
            async with two.leases.hold("a") as new:
                with pytest.raises(LeaseLost):
                    await one.append(A, [X], expected=1, lease=old)
                await two.append(A, [X], expected=1, lease=new)

    asyncio.run(work())


def test_an_owner_whose_lease_was_taken_is_stopped_and_leaves_the_new_one(machine, store_url):
    async def work():
        async with machine("one", lease_seconds=1) as one:
            with pytest.raises(LeaseLost):
                async with one.leases.hold("a"):
                    sql(store_url, "UPDATE ouroboros.leases SET token = 'another'")
                    await asyncio.sleep(60)
            assert not asyncio.current_task().cancelling()

    asyncio.run(work())
    assert sql(store_url, "SELECT token FROM ouroboros.leases") == [("another",)]


def test_machines_share_runs_and_nothing_that_is_true_of_one_machine(machine):
    audit = Stream("plugin", "audit")

    async def work():
        async with machine("one") as one, machine("two") as two:
            await one.append(A, [X], expected=0)
            await one.append(audit, [X, X], expected=0)
            await two.append(audit, [X], expected=0)
            assert [each.aggregate_type for each in await two.query()] == ["run", "plugin"]
            assert await two.machines() == sorted([one.machine, two.machine])
            assert len(await two.seen_from(one.machine).replay(audit)) == 2

    asyncio.run(work())


def test_tls_holds_the_server_to_its_certificate(ooo, postgres, store_url, tmp_path):
    def trusting(authority):
        verified = f"sslmode=verify-full&sslrootcert={authority}"
        return {"OUROBOROS_STORE": store_url.replace("sslmode=disable", verified)}

    ooo("status", env=trusting(postgres.certificate))
    assert sql(store_url, "SELECT count(*) FROM ouroboros.events") != [(0,)]

    refused = ooo("status", env=trusting(certificate(tmp_path, "another")[0]), code=1)
    assert "certificate verify failed" in refused.err


def test_another_programs_schema_is_refused(machine, store_url):
    async def work():
        async with machine("one"):
            pass

    sql(store_url, "CREATE SCHEMA ouroboros; CREATE TABLE ouroboros.events (n int)")
    with pytest.raises(Refused, match="another program"):
        asyncio.run(work())
