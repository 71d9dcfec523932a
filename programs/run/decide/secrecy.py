"""Which of a check's expected values an agent may have seen, though its criterion states none."""

import re
from collections.abc import Iterable, Sequence

from ....kernel.tree.nodes import Node
from ....kernel.tree.run import Run

_NUMBER = re.compile(r"(?<![\w.])\d[\d.]+\d(?![\w.])")
_QUOTED = re.compile(r"'([^'\"\n/]{4,200})'|\"([^'\"\n/]{4,200})\"")


def told_of(run: Run, node: Node) -> str:
    """All that the agent is asked for."""
    parts = [run.seed.goal, *run.seed.constraints, node.criterion.description, node.interface]
    return "\n".join([*parts, *node.criterion.expected_artifacts])


def revealed_by(run: Run, nodes: Sequence[Node], shown: str) -> tuple[str, ...]:
    """The criteria whose assertion is in `shown`."""
    return tuple(
        node.id
        for node in nodes
        if node.check
        and node.check.assertion
        and any(value in shown for value in _untold(run, node, [node.check.assertion]))
    )


def values_shown(run: Run, node: Node, shown: str) -> tuple[str, ...]:
    """Numbers and quoted texts of its check. It matters only if the work then spells one out."""
    if node.check is None or node.source == "project":
        return ()
    text = "\n".join([node.check.command or "", *(file.content for file in node.check.files)])
    values = [*_NUMBER.findall(text), *map("".join, _QUOTED.findall(text))]
    return tuple(value for value in _untold(run, node, values) if value in shown)


def values_in_history(run: Run, node: Node) -> tuple[str, ...]:
    """A Seed that lies in the project is taken out of an agent's copy, but git may have it."""
    if node.check is None or node.source != "seed" or run.seed_path is None:
        return ()
    values = [node.check.assertion or "", *_NUMBER.findall(node.check.command or "")]
    return tuple(_untold(run, node, filter(None, values)))


def _untold(run: Run, node: Node, values: Iterable[str]) -> list[str]:
    told = told_of(run, node)
    return [value for value in dict.fromkeys(values) if value.strip() not in told]
