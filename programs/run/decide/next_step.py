"""The next thing for a run to do. A new run and a resumed one are decided alike."""

from collections.abc import Collection, Iterator, Sequence

from ....kernel.tree.run import Run
from ..steps.contract import Step
from .attempts import begin_work
from .batches import Finished, advance_queue
from .decision import Decision, Record
from .final_tree import settle_final_tree
from .hints import reopen_for_hints
from .keeping import keep_proof
from .landing import evaluate_work, finished_work
from .preparation import is_prepared, prepare
from .schedule import Assignment, next_assignment


def next_step(run: Run, active: Collection[Step]) -> Decision | None:
    """None while nothing can be done beside the `active` steps. With none active, the run is over.

    The caller records a `Record`, or adds a step to `active`, and asks again.
    """
    taken = {id for step in active for id in step.criteria}
    has_room = len(active) < run.options.jobs

    # Work that is paid for comes first.
    finished = finished_work(run)
    for decision in _toward_landing(run, finished, taken):
        if isinstance(decision, Record) or has_room:
            return decision
    # It keeps its place among the jobs until it has landed, whatever is being done for it.
    busy = [attempt.ids for attempt in finished]
    landing = {id for ids in busy for id in ids}
    busy += [step.criteria for step in active if landing.isdisjoint(step.criteria)]
    if len(busy) >= run.options.jobs:
        return None

    if decision := prepare(run, active):
        return decision
    if not is_prepared(run):
        return None

    assigned = [Assignment(ids, _is_alone(run, ids)) for ids in busy]
    if assignment := next_assignment(run.tree, assigned, run.options):
        return begin_work(run, assignment)

    if all(node.stage in ("landed", "given_up") for ids in busy for node in run.nodes(ids)):
        if not busy and (reopening := reopen_for_hints(run)):
            return reopening
        return settle_final_tree(run, taken) or (None if busy else keep_proof(run))
    return None


def finishes_paid_work(run: Run, decision: Decision) -> bool:
    """Whether a run that is about to pause still does this."""
    if isinstance(decision, Record):
        return True
    return all(node.stage == "checking" for node in run.nodes(decision.criteria))


def _toward_landing(
    run: Run, finished: Sequence[Finished], taken: Collection[str]
) -> Iterator[Decision]:
    queue = [attempt for attempt in finished if attempt.is_queued]
    for attempt in finished:
        if not attempt.is_queued and attempt.nodes[0].id not in taken:
            yield evaluate_work(run, attempt, has_queue=bool(queue))
    if decision := advance_queue(run, queue, taken):
        yield decision


def _is_alone(run: Run, ids: Collection[str]) -> bool:
    return any(node.alone and node.stage in ("working", "checking") for node in run.nodes(ids))
