"""A user edits, renames and deletes while runs are applied, undone and rewound, and killed."""

import os
import random
import time

import pytest

from ouroboros.kernel.files import locked
from support.killing import VICTIMS, killed_at
from support.runs import HONEST, numbered

RUNS = (1, 2, 3)
SHARED = ("a", "b", "c")
# About as many as a transaction here has. test_transaction.py tries every one in turn.
STEPS = {"command": 24, "command under the writer": 48, "writer": 48, "both": 48}


def text_of(name):
    """So long that a renamed file is still like its old self after all of the user's edits."""
    return "".join(f"{name} line {n} " * 200 + "\n" for n in range(40))


def script_of(run):
    """Each run marks every shared file, and creates, deletes and moves a file of its own."""
    return (
        f"{HONEST}; sed -i '{run * 5}s/$/ run {run}/' a b c; rm doomed{run}\n"
        f"mkdir folder{run}; mv restless{run} folder{run}/moved"
    )


class User:
    def __init__(self, bench, chance):
        self.bench, self.chance = bench, chance
        self.names = {name: name for name in (*SHARED, "own")}
        self.written = {name: [] for name in self.names}
        self.count = 0

    def path(self, name):
        return self.bench.project / self.names[name]

    def edit(self):
        self.count += 1
        name = self.chance.choice(list(self.names))
        self.written[name].append(f"mine {self.count}\n")
        with self.path(name).open("a") as file:
            file.write(self.written[name][-1])

    def rename(self):
        self.count += 1
        name = self.chance.choice(list(self.names))
        self.names[name] = self.path(name).rename(self.bench.project / f"as{self.count}").name

    def delete(self):
        """A file of their own. They begin another."""
        self.path("own").unlink()
        self.count += 1
        self.names["own"], self.written["own"] = f"own{self.count}", []
        self.path("own").touch()

    def expected(self, applied):
        """The whole folder, byte for byte, with the work of just these runs in it."""
        files = {}
        for name, path in self.names.items():
            lines = text_of(name).splitlines(keepends=True) if name in SHARED else []
            for run in applied if lines else ():
                lines[run * 5 - 1] = lines[run * 5 - 1].replace("\n", f" run {run}\n")
            files[path] = "".join(lines + self.written[name])
        for run in RUNS:
            if run in applied:
                files[f"{run}.txt"] = f"{run}\n"
                files[f"folder{run}/moved"] = text_of(f"restless{run}")
            else:
                files |= {name: text_of(name) for name in (f"doomed{run}", f"restless{run}")}
        return files


def make_runs(bench):
    """Two generations of a lineage, both applied, and a run that is held back. Returns the ids."""
    for run in RUNS:
        bench.seed(numbered(3)[run - 1] | {"id": str(run)})
        bench.agent(script_of(run))
        if run == 3:
            bench.run("--no-apply")
        else:
            bench.ooo("evolve", *["--seed"] * (run - 1), bench.seed_file, "--lineage-id", "line")
    newest_first = [each["session_id"] for each in bench.ooo("status", "--json").json]
    return dict(zip(RUNS, reversed(newest_first), strict=True))


def wait_for_the_writer(ooo):
    for lock in ooo.home.glob("transactions/*.lock"):
        with locked(lock):
            pass


def live_through(bench, seed, rounds):
    chance, ooo = random.Random(seed), bench.ooo
    user, applied, kills = User(bench, chance), {1, 2}, 0
    bench.commit(user.expected(()))
    ids = make_runs(bench)
    for turn in range(rounds):
        chance.choice([user.edit, user.rename, user.delete])()
        run = chance.choice(RUNS)
        command = ("undo" if run in applied else "apply", ids[run])
        if run == 2 and run in applied and chance.random() < 0.7:
            command = ("lineage", "rewind", "line", 1)
        victim = VICTIMS[turn % len(VICTIMS)]
        step = chance.randrange(STEPS[victim])
        story = f"turn {turn}: {command}, killing `{victim}` at step {step}"

        process = ooo.start(*command, env=killed_at(step, victim))
        while process.poll() is None:
            user.edit()
            time.sleep(chance.uniform(0.01, 0.2))
        said = "".join(process.communicate())
        was_killed = process.returncode == -9 or "was killed" in said
        kills += was_killed
        wait_for_the_writer(ooo)

        before, after = user.expected(applied), user.expected(applied ^ {run})
        assert "Internal error" not in said, story
        assert victim == "both" or bench.files() in (before, after), story
        is_applied = ooo("status", ids[run], "--json").json["applied"]
        assert was_killed or is_applied != (run in applied), (story, said)
        applied = applied | {run} if is_applied else applied - {run}
        assert bench.files() == user.expected(applied), story
        assert {p.name for p in bench.project.glob("folder*")} == {f"folder{n}" for n in applied}
        assert not list(ooo.home.glob("transactions/*/plan.json"))
    assert kills


def test_every_byte_of_the_users_stays_and_the_folder_is_wholly_before_or_after(bench):
    live_through(bench, seed=0, rounds=8)


@pytest.mark.stress
def test_the_same_through_many_kills(bench):
    live_through(bench, os.environ.get("SEED", ""), rounds=int(os.environ.get("KILLS", "15")))
