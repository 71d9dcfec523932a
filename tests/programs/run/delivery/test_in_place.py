"""In place, what the user saves cannot be told from the agent's work, so nothing is thrown away."""

import re
from pathlib import Path

from support.delivery import meanwhile
from support.runs import HONEST, numbered


def test_edits_made_during_a_failing_attempt_are_named_and_kept(bench):
    bench.commit({"thesis.md": "old\n"})
    bench.seed(*numbered(1))
    bench.agent("echo wrong > 1.txt")
    mine = {"thesis.md": "old\nmy paragraph\n", "notes/new.md": "mine\n"}

    said = meanwhile(bench, lambda: bench.write(mine), "--in-place", "--retries", "0", code=1)

    assert "Changes to 1.txt, notes/new.md, thesis.md were taken out" in said
    folder = Path(re.search(r"they are in (.*)", said)[1])
    assert "only copy" in bench.ooo("cleanup").out
    assert {name: (folder / "1" / name).read_text() for name in mine} == mine


def test_an_edit_made_while_a_check_runs_is_in_the_folder_afterwards(bench):
    bench.commit({"thesis.md": "old\n"})
    once = f"test -e 1.txt && if mkdir '{bench.notes}/once'; then echo mine >> thesis.md; fi"
    bench.seed({"description": "d", "verify_command": once})
    bench.agent(HONEST)

    bench.run("--in-place")

    assert bench.files() == {"thesis.md": "old\nmine\n", "1.txt": "1\n"}
    bench.ooo("undo")
    assert bench.files() == {"thesis.md": "old\nmine\n"}
