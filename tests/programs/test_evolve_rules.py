"""The rules of `ooo evolve` and `ooo ralph`, and a lineage's fold, with no model or store."""

import asyncio
import json
from functools import reduce
from pathlib import Path

import pytest

from ouroboros.kernel.runtimes.usage import Usage
from ouroboros.kernel.seed.differences import differences, weakenings
from ouroboros.kernel.seed.files import parse_seed
from ouroboros.kernel.settings import Settings
from ouroboros.kernel.workspace.project import Project
from ouroboros.programs.evolve import events as ev
from ouroboros.programs.evolve.command import exit_code_of
from ouroboros.programs.evolve.convergence import best_generation, next_action, similarity
from ouroboros.programs.evolve.generations import Generation, GoalReview, RunResult, Wondering
from ouroboros.programs.evolve.ralph.stopping import loop_status, stop_reason
from ouroboros.programs.evolve.regenerating import with_demands_of, with_lessons
from ouroboros.programs.evolve.state import fold
from ouroboros.programs.interview.drafting.revision import Revision, revise
from support.runs import numbered
from support.todo_goal import criterion, revision, term


def seed_with(*terms):
    document = {"goal": "g", "acceptance_criteria": ["c"], "ontology_schema": {"fields": terms}}
    return parse_seed(json.dumps(document), "test").seed


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ([], [], 1),
        ([term("a")], [], 0),
        ([term("a")], [term("a", type="list")], 0.5),
        ([term("a")], [term("a", description="other")], 0.8),
        ([term("a"), term("b")], [term("a"), term("b", description="e"), term("c")], 0.6),
    ],
)
def test_similarity(one, other, expected):
    assert similarity(seed_with(*one), seed_with(*other)) == expected


def generations(ontologies, passed=None, questions=()):
    def outcome(count):
        statuses = {str(n): "passed" if n < count else "failed" for n in range(4)}
        return RunResult(approved=count == 4, statuses=statuses, findings=str(count))

    return [
        Generation(
            number=index + 1,
            seed=seed_with(term(name)),
            seed_path=Path(),
            run_id=None,
            outcome=outcome(passed[index]) if passed else None,
            wondering=Wondering(questions=questions),
        )
        for index, name in enumerate(ontologies)
    ]


@pytest.mark.parametrize(
    ("history", "action", "why"),
    [
        (generations("a", [4]), "converged", "passed"),
        (generations("aa", [1, 1]), "continue", ""),
        (generations("abb"), "ontology_stable", "stopped changing"),
        (generations("aaa", [1, 2, 2]), "stagnated", "has been the same"),
        (generations("aaa", [1, 2, 3]), "continue", ""),
        (generations("abc", [1, 1, 1]), "stagnated", "score has not moved"),
        (generations("abab", [1, 2, 3, 2]), "stagnated", "oscillates"),
        (generations("cbab", [1, 2, 3, 2]), "continue", ""),
        (generations("abc", [1, 2, 1], ("Why?",)), "stagnated", "same questions"),
        (generations("abc" * 10), "exhausted", "30 generations"),
    ],
)
def test_what_follows_a_generation(history, action, why):
    found, reason = next_action(history)
    assert found == action and why in reason


@pytest.mark.parametrize(
    "weakening",
    [
        revision(criteria_removed=["2"]),
        revision(criteria_changed=[criterion("2", verify_command="test -e 1.txt")]),
        revision(criteria_changed=[criterion("2", invariant=True)]),
        revision(goal="Write one file"),
        revision(constraints_added=["File 2 does not matter"]),
    ],
)
def test_what_the_user_asked_for_is_put_back(weakening):
    document = {"goal": "Write the files", "acceptance_criteria": numbered(2)}
    users = parse_seed(json.dumps(document), "test").seed
    child, _ = asyncio.run(revise(users, Revision.model_validate(weakening), files=()))
    assert weakenings(users, child)

    restored = with_lessons(with_demands_of(users, child), users, ("A lesson",))

    assert {each.part for each in differences(users, restored)} == {"guidance"}


def completed(ontologies, passed=None, qa=None):
    """Each with the action that followed it."""
    made = generations(ontologies, passed)
    made = [each.but(action=next_action(made[: each.number])[0]) for each in made]
    review = None if qa is None else GoalReview(passed=qa, score=None, differences=())
    return [*made[:-1], made[-1].but(qa=review)]


@pytest.mark.parametrize(
    ("made", "settings", "reason"),
    [
        ([], {}, None),
        (completed("a", [1]), {}, None),
        (completed("a", [4]), {}, "converged"),
        (completed("a", [4], qa=True), {}, "qa passed"),
        (completed("a", [4], qa=False), {}, "qa_failed"),
        (completed("aa", [1, 4], qa=True), {"max_generations": 2}, "qa passed"),
        (completed("a", [1]), {"max_generations": 1}, "max_generations reached"),
        (completed("aaa", [1, 1, 1]), {}, "stagnated"),
        (completed("aa", [1, 1]), {"oscillation_window": 2}, "oscillation_detected"),
        (completed("aa", [1, 2]), {"oscillation_window": 2}, None),
        (completed("abc", [3, 2, 1]), {}, "grade_regressing"),
        (completed("abc" * 10), {"max_generations": 50}, "exhausted"),
    ],
)
def test_why_a_loop_stops(made, settings, reason):
    assert stop_reason(made, Settings(**settings)) == reason


@pytest.mark.parametrize(
    ("status", "reasons"),
    [
        ("completed", ["qa passed", "converged"]),
        ("paused", ["interrupted", "iteration_timeout", "wall_clock_exhausted"]),
        ("failed", ["failed", "qa_failed", "exhausted", "stagnated", "max_generations reached"]),
        ("failed", ["oscillation_detected", "grade_regressing"]),
    ],
)
def test_the_status_of_a_stopped_loop(status, reasons):
    assert {loop_status(reason) for reason in reasons} == {status}


@pytest.mark.parametrize(
    ("made", "code"),
    [
        (completed("a"), 0),
        (completed("a", [4], qa=True), 0),
        (completed("a", [4], qa=False), 1),
        (completed("a", [3]), 1),
        (completed("abc" * 10), 1),
    ],
)
def test_the_exit_code_of_a_step(made, code):
    assert exit_code_of(made[-1]) == code


def lineage(made, *later):
    started = ev.LineageStarted(
        id="l", flags={}, project=Project(root="/p"), users_seed=seed_with()
    )
    events = [started, *(ev.GenerationCompleted(generation=each) for each in made), *later]
    return reduce(fold, (type(each).from_json(each.to_json()) for each in events), None)


def rewound(to):
    facts = {"lineage_id": "l", "rewind_event_id": "e", "rewind_occurred_at": "now"}
    return ev.Rewound(from_generation=2, to_generation=to, in_folder=None, **facts)


@pytest.mark.parametrize(
    ("later", "status", "kept", "set_aside"),
    [
        ([], "converged", 2, 0),
        ([rewound(1)], "active", 1, 1),
        ([rewound(2)], "active", 2, 0),
        ([ev.UsersSeedChanged(users_seed=seed_with())], "converged", 2, 0),
        ([ev.UsersSeedChanged(users_seed=seed_with(), is_amended=True)], "active", 2, 0),
    ],
)
def test_what_reopens_a_lineage(later, status, kept, set_aside):
    state = lineage(completed("ab", [1, 4]), *later)
    assert (state.status, len(state.generations), len(state.set_aside)) == (status, kept, set_aside)


@pytest.mark.parametrize(
    ("passed", "best"), [(None, None), ([3, 2, 1], 1), ([1, 3, 2], 2), ([2, 2, 2], 3)]
)
def test_the_best_generation(passed, best):
    assert best_generation(lineage(completed("abc", passed))) == best


def test_a_later_figure_of_what_a_run_has_spent_replaces_the_earlier():
    events = [ev.Spent(totals={id: Usage(calls=n)}) for id, n in [("r", 1), ("qa", 2), ("r", 4)]]

    assert events[0].to_json() == {"r": Usage(calls=1).to_json()}
    assert lineage([], *events).spent_besides().calls == 6
    assert lineage([], *events).spent_besides("r").calls == 2
