"""Parallel attempts, and what they do to each other."""

import pytest

from support.command import wait_until
from support.runs import HONEST, numbered, statuses

BOTH_HAVE_STARTED = "touch $NOTES/started$ID; await started1; await started2\n"


def wants_line(line):
    return {"description": f"Has {line}", "verify_command": f"grep -qx {line} shared.txt"}


@pytest.mark.parametrize(
    ("edit", "calls"),
    [
        ("sed s/old$ID/new$ID/ shared.txt > next; mv next shared.txt", 2),
        ("echo new$ID >> shared.txt", 3),
    ],
    ids=["different lines", "the same lines"],
)
def test_two_criteria_editing_one_file_both_land(bench, edit, calls):
    bench.write({"shared.txt": "old1\n" + "between\n" * 9 + "old2\n"})
    bench.seed(wants_line("new1"), wants_line("new2"))
    bench.agent(BOTH_HAVE_STARTED + edit)

    assert statuses(bench.run("--retries", "0")) == ["passed", "passed"]
    assert {"new1", "new2"} <= set(bench.files()["shared.txt"].split())
    assert len(bench.calls) == calls


def test_work_is_checked_again_after_its_merge(bench):
    bench.seed(
        *numbered(1),
        {"description": "Lists all", "verify": 'test -e list && test "$(cat list)" = "$(ls)"'},
    )
    bench.agent(
        BOTH_HAVE_STARTED + f"if [ $ID = 1 ]; then {HONEST}; exit; fi\nawait landed; ls > list"
    )

    run = bench.ooo.start("run", bench.seed_file, "--retries", "0")
    wait_until(lambda: bench.ooo("events", "run_", "--type", "attempt.landed", code=None).out)
    (bench.notes / "landed").touch()

    assert run.wait() == 0
    assert bench.files()["list"] == "1.txt\nlist\n"
    assert "Merged with work that landed first" in bench.prompt(2, 2)


def test_a_later_criterion_that_breaks_an_earlier_one_is_caught_and_mended(bench):
    bench.seed(*numbered(2))
    bench.agent(f"{HONEST}; [ $ID = 1 ] || rm 1.txt")

    assert statuses(bench.run("--sequential", "--retries", "0")) == ["passed", "passed"]
    assert bench.calls == ["1", "2", "1"]
    assert bench.files() == {"1.txt": "1\n", "2.txt": "2\n"}


def test_a_failed_batch_sends_back_its_cause_and_no_work_that_clashed_with_that(bench):
    """1 lands, and 2 holds up the queue until the others wait in it. 4 and 5 write one file."""
    sound = "! { test -e 1.txt && test -e litter; }"
    notes = bench.notes
    holding = f"if test -e 1.txt; then until test -e {notes}/queued; do sleep 0.05; done; fi"
    bench.seed(
        *(
            {"description": f"Has {n}", "verify": f"test -e {n}.txt && {sound} && {more}"}
            for n, more in enumerate(["true", holding, "true", "true", "true", "true"], start=1)
        )
    )
    bench.agent(
        f"""{HONEST}; touch $NOTES/started$ID
        case $ID in 1) await started6;; 2) await landed;; *) await merged;; esac
        case $ID in 4) test -e 1.txt || touch litter shared;; 5) echo 5 > shared;; esac"""
    )

    def count(event_type):
        return bench.ooo("events", "run_", "--type", event_type, code=None).out.count(event_type)

    run = bench.ooo.start("run", bench.seed_file, "--retries", "0", "--jobs", "6")
    for name, wanted in [("landed", 1), ("merged", 1), ("queued", 5)]:
        wait_until(lambda name=name, wanted=wanted: count(f"attempt.{name}") >= wanted)
        (notes / name).touch()

    assert run.wait() == 0
    assert sorted(bench.calls) == [*"1234456"] and count("batch.halved")
    assert set(bench.files()) == {"shared", *(f"{n}.txt" for n in range(1, 7))}
