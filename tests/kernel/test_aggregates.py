"""Aggregates, leases and racing appends, on a real store."""

import asyncio
import subprocess
from typing import get_args

import pytest

from ouroboros.kernel.errors import Refused
from ouroboros.kernel.frozen import Frozen
from ouroboros.kernel.store import Conflict, NewEvent, open_store
from ouroboros.kernel.store.aggregates import Aggregate, Event
from ouroboros.kernel.store.leases import InUse
from ouroboros.kernel.store.signals import SIGNALS, CancelRequested, ResultCollected, cancel_reason


class Opened(Event):
    TYPE = "sum.opened"


class Added(Event):
    TYPE = "sum.added"

    number: int


class Sum(Frozen):
    total: int = 0


def fold(state, event):
    return Sum() if isinstance(event, Opened) else Sum(total=state.total + event.number)


SUMS = Aggregate("sum", Sum, get_args(Opened | Added), fold)


@pytest.fixture
def with_two_stores(tmp_path):
    """Two connections to one database, as two processes would have."""

    async def opened(work):
        path = tmp_path / "events.db"
        async with open_store(path) as one, open_store(path) as other:
            await SUMS.create(one, "a", Opened())
            return await work(one, other)

    return lambda work: asyncio.run(opened(work))


def test_creating_listing_and_finding(with_two_stores):
    async def work(store, _):
        await SUMS.create(store, "b", Opened())
        with pytest.raises(Conflict):
            await SUMS.create(store, "a", Opened())
        assert await SUMS.ids(store) == ["b", "a"]
        assert (await SUMS.find(store, "a"), await SUMS.find(store, "c")) == (Sum(), None)

    with_two_stores(work)


def test_there_is_one_owner_and_others_see_whether_it_is_there(with_two_stores):
    async def work(one, other):
        async with SUMS.own(one, "a") as journal:
            await journal.record(Added(number=2))
            assert await SUMS.observe(other, "a") == (Sum(total=2), True)
            with pytest.raises(InUse, match="a is in use"):
                async with SUMS.own(other, "a", timeout=0):
                    pass
        assert await SUMS.observe(other, "a") == (Sum(total=2), False)

    with_two_stores(work)


def test_a_lease_that_a_child_inherited_ends_when_the_child_is_killed(with_two_stores):
    async def work(one, other):
        async with one.leases.hold("a") as lease:
            child = await asyncio.create_subprocess_exec(
                "cat", stdin=subprocess.PIPE, pass_fds=lease.descriptors
            )
        was_held = await other.leases.is_held("a")
        child.kill()
        await child.wait()
        assert (was_held, await other.leases.is_held("a")) == (True, False)

    with_two_stores(work)


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (NewEvent("sum.halved", {}), "from a newer release"),
        (NewEvent("sum.added", {"number": "many"}), "Event 2 of a is damaged"),
    ],
)
def test_an_event_that_cannot_be_read_is_never_skipped(with_two_stores, event, message):
    async def work(store, _):
        await store.append(SUMS.stream("a"), [event], expected=1)
        with pytest.raises(Refused, match=message):
            await SUMS.load(store, "a")

    with_two_stores(work)


def test_the_first_request_to_cancel_gives_the_reason(with_two_stores):
    async def work(one, other):
        await SIGNALS.append(one, "a", ResultCollected())
        assert await cancel_reason(other, "a") is None
        for reason in ("", "second"):
            await SIGNALS.append(one, "a", CancelRequested(reason=reason))
        assert await cancel_reason(other, "a") == ""

    with_two_stores(work)
