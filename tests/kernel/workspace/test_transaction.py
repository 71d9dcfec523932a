"""For any two trees, and a kill or a save at each step of the way from one to the other."""

import asyncio
import itertools
import json
import os
import random
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from ouroboros.kernel.workspace.applying import Edit
from ouroboros.kernel.workspace.edit_plan import plan_edit
from ouroboros.kernel.workspace.repository import Repository
from ouroboros.kernel.workspace.staging import stage
from ouroboros.kernel.workspace.transaction.plan import StoredTransaction
from support import killing

PATHS = ("a", "b", "c", "a/x", "b/y", "d/e/f", "d/g")
SEEDS = range(int(os.environ.get("TREES", "4")))


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    """A kill loses nothing that is not yet on the disk."""
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture(scope="module")
def writers():
    script = Path(killing.__file__).with_name("writer_forks.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, script], text=True, **pipes) as process:
        yield process


@pytest.fixture(params=SEEDS)
def trial(request, tmp_path, writers):
    return Trial(tmp_path, request.param, writers)


def random_tree(chance):
    """Contents recur, so that files are renamed. The same name may be a file or a folder."""
    tree = {}
    for path in chance.sample(PATHS, 5):
        if not any(f"{a}/".startswith(f"{b}/") for o in tree for a, b in [(path, o), (o, path)]):
            topic = chance.randrange(4)
            text = f"first {chance.randrange(2)}\n" + "".join(f"{topic} {n}\n" for n in range(150))
            tree[path] = chance.choice(["link", 0o644, 0o644, 0o600, 0o755]), text
    return tree


def lay_out(root, tree):
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir()
    for path, (mode, text) in tree.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        if mode == "link":
            (root / path).symlink_to(text[:12])
        else:
            (root / path).write_text(text)
            (root / path).chmod(mode)


def seen_in(root):
    def content(path):
        return path.readlink() if path.is_symlink() else path.is_dir() or path.read_text()

    every = root.rglob("*")
    return {str(p.relative_to(root)): (stat.filemode(p.lstat().st_mode), content(p)) for p in every}


class Trial:
    def __init__(self, folder, seed, writers):
        self.chance, self.writers = random.Random(seed), writers
        self.root, self.stored = folder / "project", StoredTransaction(folder / "stored")
        self.tree, wanted = random_tree(self.chance), random_tree(self.chance)
        self.plan = asyncio.run(self._plan(Repository(folder / "git"), wanted))
        self.before = seen_in(self.root)
        self.begin()
        assert self.run("write")
        self.after = seen_in(self.root)
        lay_out(self.root, wanted)
        assert contents(self.after) == contents(seen_in(self.root))

    async def _plan(self, repository, wanted):
        await repository.create("sha1")
        trees = []
        for tree in (wanted, self.tree):
            lay_out(self.root, tree)
            with repository.scratch_file() as index:
                trees.append(await stage(repository.on_folder(self.root, index), tree))
        return await plan_edit(repository, self.root, Edit(*reversed(trees)), {})

    def begin(self):
        lay_out(self.root, self.tree)
        shutil.rmtree(self.stored.path, ignore_errors=True)
        self.stored.save(self.root, self.plan, None)

    def run(self, task, step=-1, saving=None):
        """Whether the writer came to its end."""
        request = [self.root, self.stored.path, task], step, saving
        print(json.dumps(request, default=str), file=self.writers.stdin, flush=True)
        code = int(self.writers.stdout.readline())
        assert code in (0, 9)
        return code == 0

    @property
    def expected(self):
        return self.after if self.stored.outcome().status == "done" else self.before


def contents(seen):
    return {path: content for path, (_, content) in seen.items()}


def test_a_kill_at_any_step_leaves_the_folder_before_or_after(trial):
    for step in itertools.count():
        trial.begin()
        if trial.run("write", step):
            break
        trial.run("recover", trial.chance.randrange(30))
        trial.run("recover")

        assert seen_in(trial.root) == trial.expected, step
    assert step > len(trial.plan.steps) > 0


def test_a_line_saved_after_a_kill_at_any_step_is_kept(trial):
    for step in itertools.count():
        trial.begin()
        if trial.run("write", step):
            break
        files = [p for p in sorted(trial.root.rglob("*")) if p.is_file() and not p.is_symlink()]
        for number, file in enumerate(files):
            file.write_text(f"{file.read_text()}mine {number}.\n")

        trial.run("recover")

        text = "".join(map(str, contents(seen_in(trial.root)).values()))
        assert all(f"mine {number}." in text for number in range(len(files))), step


def test_a_file_saved_at_any_step_is_kept(tmp_path, trial):
    saved = tmp_path / "saved"
    for step in itertools.count():
        trial.begin()
        saved.write_text("")
        name = trial.chance.choice(list(trial.tree))
        trial.run("write", step, (trial.root / name, f"{trial.tree[name][1]}mine\n", saved))
        if not saved.read_text():
            break

        text = "".join(map(str, contents(seen_in(trial.root)).values()))
        assert ("mine" in text) == (saved.read_text() == "done"), (step, name)
