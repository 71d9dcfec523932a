"""What a repository deduces from earlier answers is what git would say."""

import asyncio
import itertools
import random

import pytest

from ouroboros.kernel.workspace.changes import ABSENT, Entry
from ouroboros.kernel.workspace.repository import Repository

NAMES = ("a", "a.txt", "a/b", "a/c/d", "b", "é", "latin\udce9")


def random_files(chance):
    names = chance.sample(NAMES, chance.randrange(5))
    files = (name for name in names if not any(other.startswith(f"{name}/") for other in names))
    modes = ("100644", "100755", "120000", "160000")
    return {name: Entry(chance.choice(modes), chance.choice("12") * 40) for name in files}


@pytest.mark.parametrize("seed", range(3))
def test_changes_and_listings_are_right_in_any_order_of_asking(tmp_path, seed):
    chance, repository = random.Random(seed), Repository(tmp_path / "git")

    async def ask():
        await repository.create("sha1")
        trees = {}
        for files in (random_files(chance) for _ in range(6)):
            tree = await repository.tree_of(files)
            trees |= {tree: files, await repository.commit(tree, None, "Any"): files}
        pairs = list(itertools.product(trees, trees))
        for old, new in chance.sample(pairs, 60):
            before, after, absent = trees[old], trees[new], Entry(ABSENT, "0" * 40)
            sides = ((p, before.get(p, absent), after.get(p, absent)) for p in sorted(NAMES))
            assert await repository.changes(old, new) == [s for s in sides if s[1] != s[2]]
            assert list((await repository.files(new)).items()) == sorted(after.items())

    asyncio.run(ask())


def test_a_name_that_moves_is_asked_about_anew(tmp_path):
    repository = Repository(tmp_path / "git")

    async def files_of_head(name):
        tree = await repository.tree_of({name: Entry("100644", "1" * 40)})
        await repository.git("update-ref", "HEAD", await repository.commit(tree, None, name))
        return list(await repository.files("HEAD"))

    asyncio.run(repository.create("sha1"))
    assert [asyncio.run(files_of_head(name)) for name in "ab"] == [["a"], ["b"]]
