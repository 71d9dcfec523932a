"""Which criteria are worked on next, and which of them together."""

from collections.abc import Collection, Hashable
from typing import NamedTuple

from ....kernel.seed.model import Check
from ....kernel.tree.nodes import ACTree, Node
from ....kernel.tree.run import Options


class Assignment(NamedTuple):
    criteria: tuple[str, ...]
    alone: bool = False
    """Nothing runs beside it, so the head stays where it is and it cannot conflict."""


def next_assignment(
    tree: ACTree, active: Collection[Assignment], options: Options
) -> Assignment | None:
    if len(active) >= options.jobs or any(each.alone for each in active):
        return None
    taken = {id for each in active for id in each.criteria}
    free = [
        node
        for node in tree.nodes.values()
        if node.id not in taken and node.baseline and not node.needs_check
    ]
    blocked = tree.blocked()
    unsettled = {id for id, node in tree.nodes.items() if _is_unsettled(node)} - blocked
    waiting = tree.downstream_of(lambda node: node.stage != "landed")
    groups = _grouped(
        [node for node in free if node.id in unsettled and unsettled.isdisjoint(node.children)]
    )
    ready = [
        group
        for group in groups
        if _has_its_dependencies(tree, group, waiting) and not _planned_after(group, unsettled)
    ]

    # Redone alone, so that a conflict costs one attempt and never a second.
    if conflicted := [group for group in ready if any(node.conflicted for node in group)]:
        return None if active else _assign(conflicted[0], alone=True)
    for group in ready:
        if not _is_on_last_retry(group, options.retries):
            return _assign(group)
    if active:
        return None

    # What is left are last retries, and groups or plans that `depends_on` rules out as a whole.
    parts = filter(None, ([node for node in each if node.id not in waiting] for each in groups))
    best = min(
        parts,
        key=lambda part: (
            _planned_after(part, unsettled),
            _is_on_last_retry(part, options.retries),
        ),
        default=None,
    )
    return _assign(best, alone=True) if best else None


def _assign(nodes: list[Node], alone: bool = False) -> Assignment:
    return Assignment(tuple(node.id for node in nodes), alone)


def _is_unsettled(node: Node) -> bool:
    return node.stage not in ("landed", "given_up")


def _grouped(nodes: list[Node]) -> list[list[Node]]:
    """Criteria with the same check form one attempt, as do those that the plan puts together."""
    groups: dict[Hashable, list[Node]] = {}
    key_of_check: dict[Check, Hashable] = {}
    for node in nodes:
        key: Hashable = ("group", node.placement.group) if node.placement.group else node.id
        if node.check and node.stage == "open":
            key = key_of_check.setdefault(node.check, key)
        groups.setdefault(key, []).append(node)
    return list(groups.values())


def _has_its_dependencies(tree: ACTree, group: list[Node], waiting: Collection[str]) -> bool:
    """Whether all that the group depends on, apart from its own members, has landed."""
    members = {node.id for node in group}
    needed = {id for node in group for id in node.criterion.depends_on} - members
    return all(tree.nodes[id].stage == "landed" and id not in waiting for id in needed)


def _planned_after(group: list[Node], unsettled: set[str]) -> bool:
    members = {node.id for node in group}
    return any(id in unsettled and id not in members for n in group for id in n.placement.after)


def _is_on_last_retry(group: list[Node], retries: int) -> bool:
    """A last retry waits for the others: it may be failing for want of their work."""
    return any(node.stage == "open" and node.failures >= max(retries, 1) for node in group)
