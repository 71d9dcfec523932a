"""Which of a run's commits `ooo diff` compares. No I/O."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ....kernel.text import listed, one_line
from ....kernel.tree import events
from ....kernel.tree.nodes import Node, Work
from ....kernel.tree.run import Run
from ....kernel.workspace.applying import Edit
from ...run.changed_files import joined, offered_edits


class Selection(NamedTuple):
    edits: list[Edit]
    note: str = ""
    """What a reader would otherwise mistake it for."""
    has_landed: bool = True


def whole_work(run: Run) -> Selection:
    """What an apply takes. If that is nothing, the last attempt is what there is to see."""
    unlanded, edits = _unlanded(run.tree.nodes.values()), offered_edits(run)
    if unlanded and not edits:
        return _last_attempt(run, unlanded)
    notes = [f"Left out: {one_line(each)}." for each in run.left_out]
    if run.status == "running":
        so_far = "This is what has landed so far." if edits else "No work has landed yet."
        notes.append(f"{run.id} is running. {so_far}")
    elif not edits:
        notes.append(f"{run.id} has no changes to show.")
    if unlanded:
        notes.append(f"The work on {listed(unlanded)} has not landed: see it with --criterion.")
    return Selection(edits, "\n".join(notes))


def criterions_work(
    run: Run, history: Sequence[events.RunEvent], criterion: str, parts: Collection[str]
) -> Selection:
    """Its last attempt if that has not landed, and otherwise all that has landed for it."""
    if unlanded := _unlanded(run.nodes([criterion])):
        return _last_attempt(run, unlanded)
    head, edits, sharers = run.base, list[Edit](), set[str]()
    for event in history:
        if isinstance(event, events.AttemptLanded) and any(id in parts for id in event.verdicts):
            edits.append(Edit(head, event.head))
            sharers |= event.verdicts.keys() - parts
        if isinstance(event, events.RunStarted | events.RunAdopted | events.AttemptLanded):
            head = event.head or head
    if not joined(edits):
        return Selection([], f"No change has landed for criterion {criterion}.")
    note = f"Its attempt was for {listed(sorted(sharers))} too." if sharers else ""
    return Selection(joined(edits), note)


def _unlanded(nodes: Iterable[Node]) -> dict[str, Work]:
    works = {node.id: node.work for node in nodes if node.work and node.stage != "landed"}
    return {id: work for id, work in works.items() if work.commit != work.base}


def _last_attempt(run: Run, unlanded: dict[str, Work]) -> Selection:
    work = max(unlanded.values(), key=lambda each: each.attempt)
    ids = listed(id for id, each in unlanded.items() if each.attempt == work.attempt)
    note = f"This is attempt {work.attempt}, on {ids}, which has not passed: ooo logs {run.id}"
    return Selection([Edit(work.base, work.commit)], note, has_landed=False)
