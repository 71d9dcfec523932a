"""Which attempts a run has left with its workers. No I/O."""

from collections.abc import Sequence

from ....kernel.tree.events import AttemptStarted, RunEvent
from ....kernel.tree.folding import fold
from ....kernel.tree.run import Run
from ..decide.attempts import attempt_step
from ..steps.contract import AttemptStep


def attempts_under_way(run: Run, history: Sequence[RunEvent]) -> list[AttemptStep]:
    """Each is decided on again from the run as it then stood, which gives the same step."""
    starts = [event for event in history if isinstance(event, AttemptStarted)]
    latest = {id: event.attempt for event in starts for id in event.criteria}
    numbers = {latest[node.id] for node in run.tree.nodes.values() if node.stage == "working"}
    steps: list[AttemptStep] = []
    then: Run | None = None
    for event in history if numbers else ():
        if then and isinstance(event, AttemptStarted) and event.attempt in numbers:
            steps.append(attempt_step(then, then.nodes(event.criteria), alone=event.alone))
        then = fold(then, event)
    return steps
