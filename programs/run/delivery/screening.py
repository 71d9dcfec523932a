"""Finds the part of an unfinished or failed run's work that can be offered for applying.

Work lands on its own check, and the guards run only on the final tree. So what has landed may
hold the very commit that broke one.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import NamedTuple

from ....kernel.evaluation.examiner import Examiner
from ....kernel.evaluation.verdicts import CheckResult
from ....kernel.store import EventStore
from ....kernel.text import listed
from ....kernel.tree.events import AttemptLanded, RunAdopted, RunEvent, RunScreened, RunStarted
from ....kernel.tree.nodes import Node
from ....kernel.tree.records import RUNS
from ....kernel.tree.run import Run
from ....kernel.workspace.merging import merge
from ....kernel.workspace.repository import Repository
from ..decide.evidence import rules_of

RunCheck = Callable[[Node, str], Awaitable[CheckResult]]
"""Holds a commit to a criterion's check, by the rules of the run."""


class Landing(NamedTuple):
    parent: str
    commit: str
    criteria: tuple[str, ...]
    """None for the work that was carried over from an earlier run."""


def guards_of(run: Run) -> list[Node]:
    """The invariants and the project's own commands, where they have something to guard."""
    nodes = (node for node in run.tree.nodes.values() if node.criterion.invariant and node.check)
    usable = (node for node in nodes if node.decides_the_run)
    return [
        n for n in usable if n.baseline and (n.baseline.outcome == "held" or n.source == "project")
    ]


def checks_by(examiner: Examiner, run: Run) -> RunCheck:
    async def check_on(node: Node, commit: str) -> CheckResult:
        return (await examiner.examine(node, rules_of(run, node), commit)).result

    return check_on


def has_held_on(node: Node, commit: str) -> bool:
    return bool(node.verdict and node.verdict.commit == commit and node.verdict.check == "held")


def awaits_screening(run: Run) -> bool:
    """Whether what is offered may yet break a guard, or hold what a judge rejected."""
    is_done = run.screening and run.screening.head == run.head
    if is_done or run.head == run.base or run.status == "completed":
        return False
    is_unproven = not all(has_held_on(guard, run.head) for guard in guards_of(run))
    return is_unproven or any(map(is_rejected, run.tree.nodes.values()))


async def screen(
    store: EventStore, repository: Repository, run: Run, run_check: RunCheck
) -> list[RunScreened]:
    """What to record, so that `offered` passes the guards and has nothing that a judge rejected."""
    if not awaits_screening(run):
        return []
    guards, rejected = guards_of(run), {id for id, n in run.tree.nodes.items() if is_rejected(n)}

    async def broken(nodes: Iterable[Node], commit: str) -> str | None:
        for node in nodes:
            is_due = node.check and not has_held_on(node, commit)
            if node.check and is_due and (await run_check(node, commit)).outcome != "held":
                return node.id
        return None

    landings = landings_of(await RUNS.history(store, run.id))
    # A later commit may have mended what an earlier one broke, so the longest sound start is kept.
    sound = next((n for n, e in enumerate(landings) if rejected & {*e.criteria}), len(landings))
    while sound and await broken(guards, landings[sound - 1].commit):
        sound -= 1
    kept, left_out = landings[sound].parent if landings[sound:] else run.head, list[str]()
    for each in landings[sound:]:
        whose = f"the work on {listed(each.criteria)}" if each.criteria else "the earlier work"
        own = [run.tree.nodes[id] for id in each.criteria]
        if rejected & {*each.criteria}:
            left_out.append(f"{whose}, which a judge rejected")
        elif not (commit := await replayed(repository, each, kept)):
            left_out.append(f"{whose}, which builds on what is left out")
        elif guard := await broken(guards, commit):
            left_out.append(f"{whose}, which breaks {guard}")
        elif commit != each.commit and await broken(own, commit):
            left_out.append(f"{whose}, which builds on what is left out")
        else:
            kept = commit
    return [RunScreened(head=run.head, commit=kept, left_out=tuple(dict.fromkeys(left_out)))]


def landings_of(events: Sequence[RunEvent]) -> list[Landing]:
    """What a run in place has adopted is the user's own, so nothing before it can be left out."""
    head, landings = "", list[Landing]()
    for event in events:
        match event:
            case RunStarted():
                head = event.head or event.base
                landings = [Landing(event.base, head, ())] if head != event.base else []
            case RunAdopted():
                head, landings = event.head, []
            case AttemptLanded() if event.head != head:
                landings.append(Landing(head, event.head, tuple(event.verdicts)))
                head = event.head
            case _:
                pass
    return landings


def is_rejected(node: Node) -> bool:
    """Its work had landed, and a judge then turned the final tree down."""
    verdict = node.verdict
    is_refused = verdict and verdict.judgement and not verdict.judgement.approved
    return bool(is_refused and node.stage != "landed" and node.decides_the_run)


async def replayed(repository: Repository, landing: Landing, onto: str) -> str | None:
    if onto == landing.parent:
        return landing.commit
    merged = await merge(repository, base=landing.parent, ours=onto, theirs=landing.commit)
    message = f"The work on {listed(landing.criteria)}"
    return merged.tree and await repository.commit(merged.tree, onto, message)
