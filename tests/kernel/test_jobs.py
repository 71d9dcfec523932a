"""A job's fold, and the rules for its ending and its key."""

from datetime import timedelta
from functools import reduce
from pathlib import Path

import pytest

from ouroboros.kernel.context import Progress
from ouroboros.kernel.jobs.events import JobCreated, JobEnding, JobLinked, JobProgressed, JobStarted
from ouroboros.kernel.jobs.keys import JobKey, is_reusable
from ouroboros.kernel.jobs.state import end_event, fold, shown_job
from ouroboros.kernel.store.aggregates import Observed


def job(*events):
    created = JobCreated(id="j", namespace="run", command="c", argv=(), cwd="/", created_at="now")
    return reduce(fold, [created, JobStarted(), *events], None)


def ended(exit_code, error=None, cancel=False):
    return job(end_event(JobEnding(exit_code=exit_code, error=error), cancel))


def test_progress_and_links_add_up_and_move_the_cursor():
    one, two = (Progress(id, "title", "working", "active") for id in "12")
    passed = Progress("1", "title", "passed", "good")

    state = job(
        JobLinked(links={"a": "1"}),
        JobProgressed(heading="Goal", message="Begun", progress=(one, two)),
        JobLinked(links={"b": "2"}),
        JobProgressed(heading="", message="", progress=(passed,)),
    )

    assert (state.status, state.cursor, state.links) == ("running", 6, {"a": "1", "b": "2"})
    assert (state.heading, state.message) == ("Goal", "Begun")
    assert state.progress == {"1": passed, "2": two}


@pytest.mark.parametrize(
    ("exit_code", "cancel", "status", "final_code"),
    [
        (0, False, "completed", 0),
        (0, True, "completed", 0),
        (1, False, "failed", 1),
        (2, False, "failed", 2),
        (3, False, "interrupted", 3),
        (3, True, "cancelled", 1),
    ],
)
def test_how_a_job_ends(exit_code, cancel, status, final_code):
    state = ended(exit_code, cancel=cancel)
    assert (state.status, state.ending.exit_code) == (status, final_code)


@pytest.mark.parametrize(
    ("state", "has_owner", "cancel", "status", "cursor"),
    [
        (job(), True, False, "running", 2),
        (job(), True, True, "cancel_requested", 2),
        (job(), False, False, "interrupted", 3),
        (job(), False, True, "interrupted", 3),
        (ended(0), False, True, "completed", 3),
    ],
)
def test_what_other_processes_see(state, has_owner, cancel, status, cursor):
    shown = shown_job(Observed(state, has_owner), cancel, Path("job.log"))
    assert (shown.status, shown.cursor) == (status, cursor)


@pytest.mark.parametrize(
    ("state", "lasting", "is_collected", "minutes", "is_reused"),
    [
        (job(), False, False, 60, True),
        (ended(0), False, False, 1, True),
        (ended(1), False, False, 1, True),
        (ended(0), False, True, 1, False),
        (ended(0), False, False, 2, False),
        (ended(3, cancel=True), False, False, 1, False),
        (ended(0), True, True, 60, True),
        (ended(3, cancel=True), True, False, 1, True),
        (ended(2, error="No such file"), True, False, 1, False),
    ],
)
def test_when_a_repeated_call_gets_the_same_job(state, lasting, is_collected, minutes, is_reused):
    key, age = JobKey("key", lasting), timedelta(minutes=minutes)
    assert is_reusable(state, key, is_collected, age) == is_reused
