"""The interview's rules and its fold, with no model, store or process."""

import pytest

from ouroboros.kernel.errors import Refused
from ouroboros.programs.interview.ambiguity import ambiguity, is_clear, milestone
from ouroboros.programs.interview.answers import Clarity, InterviewRound
from ouroboros.programs.interview.events import (
    Assessed,
    Assumed,
    InterviewCompleted,
    InterviewStarted,
)
from ouroboros.programs.interview.report import report_interview
from ouroboros.programs.interview.rules import (
    after_model_reply,
    after_user_answer,
    assumptions,
    change_mode,
    next_step,
    takes_answers,
)
from ouroboros.programs.interview.seed.generating import brief_of
from ouroboros.programs.interview.state import fold
from support.todo_goal import GOAL, decision, gap, interview

GATE = 0.2
RISKS = [gap(f"risk {n}", risk="data_loss") for n in range(4)]


class Talk:
    def __init__(self):
        self.state = fold(
            None, InterviewStarted(id="i", flags={}, goal=GOAL, brief="", project=None)
        )

    def record(self, *events):
        for event in events:
            self.state = fold(self.state, type(event).from_json(event.to_json()))
        return self

    def model(self, clarity, gaps=(), decisions=(), withdrawn=(), files=()):
        reply = InterviewRound.model_validate(interview(clarity, gaps, decisions, withdrawn))
        return self.record(after_model_reply(self.state, reply, files, False, GATE))

    def user(self, answer=""):
        return self.record(*after_user_answer(self.state, answer, self.state.questions))

    def assuming(self):
        return self.record(*change_mode(self.state, "assuming"))

    def step(self, max_rounds=12):
        return next_step(self.state, GATE, max_rounds)

    @property
    def report(self):
        return report_interview(self.state, GATE)

    @property
    def questions(self):
        return [each.to_json() for each in self.state.questions]


def clarity(*scores):
    return Clarity(**dict(zip(Clarity.model_fields, scores, strict=True)))


def test_the_ambiguity_formula():
    assert ambiguity(clarity(0.9, 0.8, 0.7, 0.2), brownfield=False) == 0.19
    assert ambiguity(clarity(0.9, 0.8, 0.7, 0.2), brownfield=True) == 0.28
    assert str(ambiguity(clarity(1, 1, 1, 1), brownfield=True)) == "0.0"


@pytest.mark.parametrize(
    ("scores", "brownfield", "clear"),
    [
        ((0.8, 0.8, 0.8, 0), False, True),
        ((0.79, 0.8, 0.8, 0), False, False),
        ((0.74, 1, 1, 1), False, False),
        ((1, 0.64, 1, 1), False, False),
        ((1, 1, 0.69, 1), False, False),
        ((1, 1, 1, 0.59), True, False),
        ((1, 0.65, 0.7, 1), True, True),
    ],
)
def test_the_gate_and_the_floors(scores, brownfield, clear):
    assert is_clear(clarity(*scores), brownfield, gate=0.2) == clear


def test_milestones():
    named = [milestone(score) for score in (0.2, 0.2001, 0.3, 0.4, 0.41)]
    assert named == ["ready", "refined", "refined", "progress", "initial"]


@pytest.mark.parametrize(
    ("talk", "max_rounds", "step"),
    [
        (Talk(), 12, "assess"),
        (Talk().model(0.5, [gap("a")]), 12, "ask"),
        (Talk().model(0.5, [gap("a")]).user("So"), 12, "assess"),
        (Talk().model(0.9), 12, "complete"),
        (Talk().model(0.9, [gap("a")]), 12, "ask"),
        (Talk().model(0.5), 12, "offer"),
        (Talk().model(0.5, [gap("a")]).user("Done."), 12, "offer"),
        (Talk().model(0.9, [gap("a")]).user("done"), 12, "complete"),
        (Talk().model(0.5, [gap("a")]).user().model(0.5, [gap("b")]), 1, "offer"),
        (Talk().model(0.5, [gap("a")]).user().model(0.5, [gap("b")]), 2, "ask"),
        (Talk().assuming().model(0.79, [gap("a")]), 2, "assume"),
        (Talk().assuming().model(0.8), 2, "complete"),
        (Talk().assuming().model(0.5).record(Assumed(entries=())), 2, "assess"),
        (Talk().assuming().model(0.5).model(0.5), 2, "give_up"),
        (Talk().assuming().model(1, RISKS), 2, "ask"),
        (Talk().record(InterviewCompleted(entries=())).assuming(), 2, "done"),
    ],
)
def test_the_next_step(talk, max_rounds, step):
    assert talk.step(max_rounds) == step


@pytest.mark.parametrize(
    ("talk", "takes"),
    [
        (Talk().model(0.5, [gap("a")]), True),
        (Talk().model(0.5, [gap("a")]).user().model(0.5, [gap("b")]), False),
        (Talk().model(0.5, [gap("a")]).user().model(0.5, RISKS), True),
        (Talk().assuming().model(0.5).model(0.5), True),
    ],
)
def test_who_may_answer_with_a_limit_of_one_round(talk, takes):
    assert takes_answers(talk.state, max_rounds=1) == takes


def test_it_ends_by_itself_once_clear_twice_after_three_rounds():
    talk, steps = Talk().model(0.9, [gap("t0")]), []
    for number, score in enumerate((0.9, 0.5, 0.9, 0.9), start=1):
        steps.append(talk.user().model(score, [gap(f"t{number}")]).step())
    assert steps == ["ask", "ask", "ask", "complete"]

    report = talk.record(InterviewCompleted(entries=assumptions(talk.state))).report
    assert report.completed
    assert [each.source for each in report.ledger] == ["user_answer"] * 4 + ["assumption"]


def test_a_risky_gap_is_asked_first_and_only_the_user_closes_it():
    talk = Talk().model(0.9, [gap("colour"), *RISKS])
    assert talk.questions == RISKS[:3]

    talk.user("Keep a backup").model(1)
    assert (talk.report.seed_ready, talk.questions) == (False, RISKS[3:])
    assert talk.user("done").assuming().step() == "ask"


@pytest.mark.parametrize(
    "reply",
    [
        {"gaps": [gap("the card", risk="payment")]},
        {"decisions": [decision("Charge the card.", risk="payment")]},
        {"decisions": [decision("Charge the card.", "goal", "charge it", "payment")]},
        {"decisions": [decision("Charge the card.", "project", "pay.py", "payment")]},
    ],
    ids=["asked", "assumed", "said to be in the goal", "found in the project"],
)
def test_a_risky_guess_becomes_a_question(reply):
    talk = Talk().assuming().model(0.95, files=["pay.py"], **reply)

    (question,) = talk.state.questions
    assert (talk.step(), talk.state.ledger) == ("ask", ())
    assert (question.risk, "the card" in question.question) == ("payment", True)


def test_the_model_withdraws_its_own_entries_and_never_the_users():
    talk = Talk().model(0.5, [gap("storage")], [decision()]).user("[from-code] It uses SQLite")

    ledger = talk.model(0.9, withdrawn=[1, 2, 99]).state.ledger

    assert [(e.source, e.answer) for e in ledger] == [("observed", "[from-code] It uses SQLite")]


def test_a_round_of_0_1_0_holds_the_raw_reply_and_is_read_as_that_release_read_it():
    talk = Talk().model(0.5, RISKS, [decision()]).user("Keep a backup")
    raw = interview(0.9, [gap("a"), gap("b"), gap("c")], withdrawn=[1, 2])
    stored = raw | {"entries": [], "brownfield": False, "clear": True}

    state = fold(talk.state, Assessed.from_json(stored))

    assert [each.answer for each in state.ledger] == ["Keep a backup"]
    assert ([each.topic for each in state.gaps], state.due) == (["risk 3", "a", "b", "c"], 3)


def test_a_seed_needs_the_gate_or_force_and_assumes_nothing_risky():
    report = Talk().model(0.5, [gap("format"), gap("card", "payment")]).report
    with pytest.raises(Refused, match="risky question"):
        brief_of(report, force=False)

    brief = brief_of(report, force=True)

    assert [(each.answer, each.source) for each in brief.ledger] == [
        ("The usual format.", "assumption")
    ]
    assert brief.unresolved == ("What about card?", "What about format?")
