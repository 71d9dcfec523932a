"""A run that is ready for its first attempt, as a person reads it: the plan and the checks."""

from ...kernel.text import listed, one_line, printable
from ...kernel.tree.nodes import Node
from ...kernel.tree.run import Run

FILE_LINES = 40
_AUTHORS = {
    "seed": "from the Seed",
    "model": "written by the model",
    "user": "written by you",
    "project": "the project's own",
}
_BASELINES = {"failed": "fails now", "held": "holds now", "undecided": "gives no result now"}


def awaits_first_attempt(run: Run) -> bool:
    has_checks = all(node.baseline and not node.needs_check for node in run.tree.nodes.values())
    return run.status == "paused" and not run.attempts and has_checks


def plan_lines(run: Run) -> list[str]:
    """A line for each attempt. Criteria of one group, or with the same check, share one."""
    pieces: dict[object, list[Node]] = {}
    for node in run.nodes(run.tree.order):
        if node.stage == "open":
            pieces.setdefault(node.placement.group or node.check or node.id, []).append(node)
    lines = [f"  - {_piece(nodes)}" for nodes in pieces.values()]
    at_once = 1 if run.options.in_place else run.options.jobs
    return ["", f"The plan, with up to {at_once} at work at once:", *lines] if lines else []


def _piece(nodes: list[Node]) -> str:
    ids = [node.id for node in nodes]
    needs = (id for node in nodes for id in (*node.criterion.depends_on, *node.placement.after))
    after = [id for id in dict.fromkeys(needs) if id not in ids]
    text = f"criterion {ids[0]}" if len(ids) == 1 else f"criteria {', '.join(ids)} in one attempt"
    return one_line(f"{text}, after {listed(after, 20)}" if after else text)


def check_lines(node: Node, has_judge: bool) -> list[str]:
    if node.check is None:
        return [f"No check: {'a judge decides' if has_judge else 'it will be unverified'}."]
    standing = node.baseline and _BASELINES.get(node.baseline.outcome)
    lines = [f"Its check, {_AUTHORS[node.source]}{f', {standing}' if standing else ''}:"]
    lines += [f"  {line}" for part in node.check.describe() for line in _lines(part)]
    if node.interface:
        lines.append(f"  the agent is told: {one_line(node.interface)}")
    for file in node.check.files:
        content = _lines(file.content)
        lines += [f"  with {one_line(file.path)}:", *(f"  | {e}" for e in content[:FILE_LINES])]
        if len(content) > FILE_LINES:
            lines.append(f"  and {len(content) - FILE_LINES:,} more lines")
    return lines


def _lines(text: str) -> list[str]:
    return printable(text).rstrip().split("\n")
