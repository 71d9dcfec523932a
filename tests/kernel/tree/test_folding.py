"""What events do to a run. Those of release 0.1.0 hold fewer decisions, and read as they did."""

import pytest

from ouroboros.kernel.store import StoredEvent
from ouroboros.kernel.tree.folding import fold
from ouroboros.kernel.tree.records import RUNS
from support.simulation import criterion, options, started

CALL = {"calls": 1, "cost_usd": None}
FAILED = {"status": "failed", "evidence": "No.", "commit": "1"}
PASSED = FAILED | {"status": "passed"}


def baselined(outcome, **more):
    return "criterion.baselined", {"criterion": "1", "baseline": {"outcome": outcome}, **more}


def verdicts(event_type, verdict, **more):
    return event_type, {"attempt": 1, "verdicts": {"1": verdict}, **more}


def failed(**more):
    return verdicts("attempt.failed", FAILED, spared=[], **more)


def resumed(**more):
    return "run.resumed", {"options": options(retries=1).to_json(), **more}


BEGUN = (
    "attempt.started",
    {"criteria": ["1"], "attempt": 1, "base": "0", "tier": "frugal", "model": None},
)
WORK = {"attempt": 1, "base": "0", "commit": "1"}
FINISHED = "attempt.finished", {"criteria": ["1"], "work": WORK, "usage": CALL, "phases": {}}
TRIED = [baselined("failed"), BEGUN, FINISHED]
GIVEN_UP = [*TRIED, failed(given_up=["1"]), ("run.failed", {})]
STAGNATED = "criterion.stagnated", {"criterion": "1", "pattern": "spinning", "persona": None}


def folded(history, **wanted):
    run = fold(None, started(criterion(1, **wanted), retries=1))
    for event_type, payload in history:
        run = fold(run, RUNS.parse(StoredEvent(0, "run", "r", 0, event_type, "", None, payload)))
    return run


@pytest.mark.parametrize(
    ("history", "stage", "failures", "calls"),
    [
        ([baselined("failed", needs_agent=True)], "open", 0, 0),
        ([baselined("failed", needs_agent=False)], "landed", 0, 0),
        (TRIED[:2], "working", 0, 0),
        ([*TRIED[:2], ("run.paused", {"reason": "Ctrl-C"})], "open", 0, 1),
        ([*TRIED[:2], ("attempt.abandoned", {"criteria": ["1"], "usage": CALL})], "open", 0, 1),
        (TRIED, "checking", 0, 1),
        ([*TRIED, ("run.paused", {"reason": "Ctrl-C"}), resumed()], "checking", 0, 1),
        ([*TRIED, verdicts("attempt.landed", PASSED, head="1")], "landed", 0, 1),
        ([*TRIED, verdicts("attempt.conflicted", FAILED)], "open", 0, 1),
        ([*TRIED, verdicts("criterion.evaluated", FAILED)], "given_up", 0, 1),
        ([*TRIED, verdicts("criterion.reopened", FAILED)], "open", 0, 1),
        # The run has one retry. The event says what was decided, whatever the rule is.
        (GIVEN_UP, "given_up", 1, 1),
        ([*TRIED, *[failed(given_up=[])] * 3], "open", 3, 1),
        ([*GIVEN_UP, resumed(retried=[])], "given_up", 1, 1),
        ([*GIVEN_UP, resumed(retried=["1"])], "open", 0, 1),
        # As release 0.1.0 wrote them.
        ([baselined("held")], "open", 0, 0),
        ([*TRIED, failed()], "open", 1, 1),
        ([*TRIED, failed(), failed()], "given_up", 2, 1),
        ([*TRIED, failed(), STAGNATED], "given_up", 1, 1),
        ([*GIVEN_UP, resumed()], "open", 0, 1),
        ([*GIVEN_UP[:-1], ("run.paused", {"reason": "Ctrl-C"}), resumed()], "given_up", 1, 1),
    ],
)
def test_how_far_a_criterion_has_come(history, stage, failures, calls):
    run = folded(history)
    node = run.tree.nodes["1"]
    assert (node.stage, node.failures, run.usage.calls) == (stage, failures, calls)


def test_older_events_keep_the_meaning_that_they_had():
    assert folded([baselined("held")], invariant=True).tree.nodes["1"].stage == "landed"
    stopped = folded([*TRIED, failed(), STAGNATED]).tree.nodes["1"].verdict
    assert stopped.evidence == "No. Retries were stopped, for they got nowhere (spinning)."
    unverified = verdicts("attempt.landed", FAILED | {"status": "unverified"}, head="1")
    again = folded([*TRIED, unverified, ("run.failed", {}), resumed()])
    assert again.tree.nodes["1"].verdict.commit is None


@pytest.mark.parametrize("changes", [{"status": "bogus"}, {"no_such_field": 1}])
def test_a_state_takes_no_value_that_its_type_forbids(changes):
    with pytest.raises((TypeError, ValueError), match=next(iter(changes))):
        folded([]).but(**changes)
