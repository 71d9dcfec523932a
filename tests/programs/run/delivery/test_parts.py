"""`ooo apply` takes a part of the work, once that part has been checked."""

import pytest

from ouroboros.programs.run.delivery.parts import taken_with
from support.delivery import LINES, hold_back
from support.runs import HONEST, numbered

NEEDS = {"a": [], "b": ["a"], "c": ["b"], "d": [], "e": ["d"], "f": []}


@pytest.mark.parametrize(
    ("asked", "attempts", "taken"),
    [
        ("a", [], "a"),
        ("c", [], "abc"),
        ("a", ["af"], "af"),
        ("f", ["fe"], "def"),
        ("", ["ab"], ""),
    ],
)
def test_what_comes_with_a_criterion(asked, attempts, taken):
    assert taken_with(asked, NEEDS, attempts) == set(taken)


def test_parts_then_the_rest_then_undo(bench):
    bench.commit({"text": LINES, "old": LINES[::-1]})
    start = bench.files()
    one, two, three = numbered(3)
    bench.seed(one, two | {"depends_on": ["1"]}, three)
    bench.agent(f'{HONEST}; sed -i "$((ID * 5))s/.*/by $ID/" text; [ $ID != 3 ] || mv old new')
    bench.run("--no-apply", "--sequential")

    dry = bench.ooo("apply", "--dry-run", "--criterion", "3")
    assert "  3.txt (new)\n  new (new)\n  old (deleted)\n  text\n" in dry.out
    assert bench.files() == start
    assert "no criterion `9`" in bench.ooo("apply", "--criterion", "9", code=2).err
    assert "changes nothing at nope" in bench.ooo("apply", "--path", "nope", code=2).err

    taken = bench.ooo("apply", "--criterion", "2", "--json")
    assert taken.json["files"] == ["1.txt", "2.txt", "text"] and "1 comes too" in taken.err
    assert "by 2" in bench.files()["text"] and "by 3" not in bench.files()["text"]
    assert not bench.ooo("status", "latest", "--json").json["applied"]
    assert "applied already" in bench.ooo("apply", "--criterion", "1", code=1).err
    assert bench.ooo("apply", "--path", "old", "--json").json["files"] == ["new", "old"]
    assert bench.ooo("apply", "--json").json["files"] == ["3.txt", "text"]
    assert bench.ooo("status", "latest", "--json").json["applied"]

    bench.ooo("undo")
    assert bench.files() == start


def test_a_part_is_held_to_the_guards_and_to_its_own_checks(bench):
    bench.commit({"a": "old\n", "b": "old\n"})
    both = {"description": "Needs 1", "verify_command": "test -e 1.txt -a -e 2.txt"}
    guard = {"description": "In step", "verify_command": "cmp a b", "invariant": True}
    bench.seed(*numbered(1), both, guard)
    bench.agent(f"{HONEST}; echo new | tee a b")
    bench.run("--no-apply", "--sequential")
    start = bench.files()

    for part, id in [("--path=a", 3), ("--criterion=2", 2), ("--path=2.txt", 2)]:
        assert f"this part fails the check of {id}" in bench.ooo("apply", part, code=1).err
    assert bench.files() == start
    assert bench.ooo("apply", "--path=a", "--force", "--json").json["files"] == ["a"]


def test_a_later_run_builds_on_one_that_is_applied_in_part(bench):
    bench.commit({"text": LINES})
    first = hold_back(bench, "echo more > more")
    bench.ooo("apply", "--path", "more")
    bench.seed(*numbered(2))

    bench.run("--build-on", first)

    assert bench.files().keys() == {"text", "more", "1.txt", "2.txt"}


def test_a_clash_offers_to_resolve_it(bench):
    bench.commit({"text": LINES})
    id = hold_back(bench, "echo agent > text")
    bench.write({"text": "mine\n"})

    for flags in ([], ["--dry-run"]):
        assert f"ooo apply --resolve {id}" in bench.ooo("apply", *flags, code=1).err
