"""What each kind of evidence amounts to."""

import pytest

from ouroboros.kernel.evaluation.judges import Ruling, consensus_trigger, first_judgement
from ouroboros.kernel.evaluation.material import Material
from ouroboros.kernel.evaluation.verdicts import (
    Baseline,
    CheckResult,
    Findings,
    Judgement,
    Proof,
    Subject,
    decide,
)
from ouroboros.kernel.seed.model import Check, Criterion, Seed
from ouroboros.kernel.settings import Settings
from support.runs import APPROVE

COMMAND, FILES = Check(command="make test"), Check(artifacts=("a.md",))
BOTH = Check(command="ls", artifacts=("a.md",))
PROOF = Proof(run_id="run_0", weakness="", judged=False)
YES = Judgement(approved=True, reason="Good.", commit="c", files=(), score=1, drift=0)
NO = YES.but(approved=False, reason="Bad.")


def findings(before, after, check=COMMAND, invariant=False, source="seed", **more):
    def pick(shape):
        return {name: value for name, value in more.items() if name in shape.model_fields}

    baseline = Baseline(outcome=before, **pick(Baseline))
    criterion = Criterion(id="1", description="d", invariant=invariant)
    return Findings(
        subject=Subject(criterion=criterion, check=check, source=source, baseline=baseline),
        commit="c",
        result=after and CheckResult(outcome=after, **pick(CheckResult)),
        **pick(Findings),
    )


PROVEN = findings("failed", "held")
PROSE = findings("no_check", None, check=None)
BROKEN = findings("failed", "failed")
ALTERED = findings("failed", "held", altered_tests=["test_a.py"])


@pytest.mark.parametrize(
    ("found", "status", "needs_judge", "words"),
    [
        (PROVEN, "passed", False, "failed before the work, and holds now"),
        (BROKEN, "failed", True, "`make test` failed"),
        (findings("failed", "undecided"), "failed", True, "failed"),
        (findings("held", "held"), "unverified", True, "already held before the work"),
        (findings("undecided", "held"), "unverified", True, "so it proves nothing"),
        (findings("held", "held", proof=PROOF), "passed", False, "then pass in run_0"),
        (findings("held", "held", invariant=True), "passed", False, "is an invariant, and holds"),
        (findings("held", "failed", invariant=True), "failed", True, "failed"),
        (findings("held", "failed", source="project"), "failed", True, "failed"),
        (
            findings("failed", "held", source="project", is_excused=True),
            "preexisting",
            False,
            "no new failure",
        ),
        (findings("failed", "failed", source="project"), "failed", True, "failed"),
        (findings("failed", "held", hung=True), "passed", False, "hung before the work"),
        (
            findings("failed", "held", doubt="it was told"),
            "unverified",
            True,
            "by itself: it was told",
        ),
        (
            findings("undecided", "held", in_empty_folder=True),
            "unverified",
            True,
            "no earlier commit",
        ),
        (PROSE, "unverified", True, "It has no check. No judge was at hand."),
        (ALTERED, "passed", True, "weak evidence: the work wrote or changed test_a.py"),
        (findings("failed", "held", FILES), "passed", True, "it rests on artifacts alone"),
        (
            findings("failed", "held", FILES, only_empty_files=True),
            "unverified",
            True,
            "the artifacts are empty",
        ),
        (
            findings("failed", "held", BOTH, command_held=True),
            "passed",
            True,
            "artifacts alone, for its command held before",
        ),
        (
            findings("failed", "held", BOTH, command_held=True, only_empty_files=True),
            "unverified",
            True,
            "the artifacts are empty",
        ),
        (findings("failed", "failed", denial="EACCES"), "failed", True, "`allow_read`"),
    ],
)
def test_a_verdict_without_a_judge(found, status, needs_judge, words):
    verdict = decide(found, None)
    assert (verdict.status, found.needs_judge) == (status, needs_judge)
    assert words in verdict.evidence


@pytest.mark.parametrize(
    ("found", "approved", "rejected", "unanswered"),
    [
        (PROVEN, "passed", "failed", "passed"),
        (PROSE, "passed", "failed", "unverified"),
        (ALTERED, "passed", "failed", "unverified"),
        (BROKEN, "failed", "failed", "failed"),
    ],
)
def test_a_verdict_with_a_judge(found, approved, rejected, unanswered):
    verdicts = decide(found, YES), decide(found, NO), decide(found, None, "it talked nonsense.")
    assert [each.status for each in verdicts] == [approved, rejected, unanswered]


@pytest.mark.parametrize(
    ("found", "asked_at"), [(PROVEN, ["full"]), (ALTERED, ["as_needed", "full"]), (BROKEN, [])]
)
def test_when_a_judge_is_asked(found, asked_at):
    assert list(filter(found.calls_for_judge, ["mechanical", "as_needed", "full"])) == asked_at


@pytest.mark.parametrize(
    ("changes", "approved", "trigger"),
    [
        ({}, True, None),
        ({"approved": False, "uncertainty": 0.9}, False, None),
        ({"score": 0.5}, False, None),
        ({"reward_hacking_risk": 0.7, "uncertainty": 0.9}, False, None),
        ({"uncertainty": 0.9}, True, "stage2_uncertainty"),
        ({"drift": 0.5}, True, "seed_drift_alert"),
    ],
)
def test_what_a_ruling_is_taken_for(changes, approved, trigger):
    ruling, settings = Ruling(**APPROVE | changes), Settings()
    seed = Seed(goal="g", acceptance_criteria=())
    assert first_judgement(ruling, "c", Material([""], (), True), settings).approved == approved
    assert consensus_trigger(ruling, seed, settings, False, False) == trigger


@pytest.mark.parametrize("changes", [{"score": 9}, {"reason": " "}])
def test_a_ruling_that_is_no_answer(changes):
    with pytest.raises(ValueError, match=next(iter(changes))):
        Ruling(**APPROVE | changes)
