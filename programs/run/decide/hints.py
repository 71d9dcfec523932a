"""Which of the user's hints an attempt is given, so that none is lost."""

from collections.abc import Sequence

from ....kernel.tree.events import CriterionSteered
from ....kernel.tree.nodes import Node
from ....kernel.tree.run import Run
from .decision import Record


def hints_for(run: Run, nodes: Sequence[Node]) -> dict[int, str]:
    """By their number. A hint for a criterion holds for the parts that it is split into."""
    ids = {None, *(run.tree.top(node).id for node in nodes)}
    return {number: hint.text for number, hint in enumerate(run.hints) if hint.criterion in ids}


def reopen_for_hints(run: Run) -> Record | None:
    """For when no attempt is left."""
    waiting = {number: hint for number, hint in enumerate(run.hints) if not hint.is_taken_up}
    named = {hint.criterion for hint in waiting.values()}
    ids = tuple(
        node.id
        for node in run.tree.nodes.values()
        if node.decides_the_run and node.stage in ("landed", "given_up")
        if node.id in named or (None in named and not node.is_guard)
    )
    return Record([CriterionSteered(criteria=ids, hints=tuple(waiting))]) if ids else None
