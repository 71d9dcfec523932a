"""Work as one text, for a model that is to judge it as a whole."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from ...kernel.evaluation.judges import PartNotes
from ...kernel.evaluation.material import gather
from ...kernel.evaluation.trees import Trees
from ...kernel.home import Home
from ...kernel.prompts import render_prompt
from ...kernel.runtimes.model import Model
from ...kernel.workspace.project import Project, last_commit
from ...kernel.workspace.repository import Repository
from ...kernel.workspace.snapshots import take_snapshot


async def read_changes(trees: Trees, base: str, commit: str, purpose: str, model: Model) -> str:
    material = await gather(trees, base, commit, (), size=model.part_size)
    return await _read(material.parts, purpose, model)


async def _read(parts: Sequence[str], purpose: str, model: Model) -> str:
    """Nothing is cut: what is too long is read in parts, for notes that bear on `purpose`."""
    if len(parts) == 1:
        return parts[0]
    notes: list[str] = []
    for number, part in enumerate(parts, start=1):
        prompt = render_prompt(__file__, "notes", purpose=purpose, part=part)
        notes.append(f"Notes on part {number}:\n{(await model.ask(prompt, PartNotes)).notes}")
    return "\n\n".join(["It is too large to show at once. A reader has noted:", *notes])


async def read_uncommitted(project: Project, home: Home, purpose: str, model: Model) -> str:
    """The changes since the last commit. With no commit, or no change, the whole project."""
    with tempfile.TemporaryDirectory(prefix="ouroboros-") as scratch:
        repository = Repository(Path(scratch))
        snapshot = await take_snapshot(project, repository, home, ())
        base = await last_commit(project)
        trees = Trees(repository, project)
        if base is None or not await trees.changed(base, snapshot):
            base = await repository.empty_tree()
        material = await gather(trees, base, snapshot, (), size=model.part_size)
        return await _read(material.parts, purpose, model)
