"""An invariant that fails before any work, and that the Seed's own work is not going to mend."""

import re
from collections.abc import Sequence

from ....kernel.evaluation.original_rules import file_of
from ....kernel.seed.patterns import is_covered
from ....kernel.text import one_line
from ....kernel.tree.events import RunDenied
from ....kernel.tree.nodes import Node
from ....kernel.tree.run import Run
from .decision import Record

_LINES_SHOWN = 20


def stop_for_broken_invariant(run: Run) -> Record | None:
    """Once for each. Work that a run builds on may have mended it since the baseline."""
    if run.attempts or run.head != run.base:
        return None
    told = {id for id, _, _ in run.denials}
    of_seed = [node for node in run.tree.nodes.values() if node.source != "project"]
    wanted = [node for node in of_seed if not node.is_guard]
    for node in (each for each in of_seed if each.is_guard and each.id not in told):
        if node.early_failure and not _may_be_mended(run, node, wanted):
            return Record([RunDenied(denial=(node.id, "", ""))], pause=_reason(node))
    return None


def _may_be_mended(run: Run, invariant: Node, wanted: Sequence[Node]) -> bool:
    assert invariant.early_failure and invariant.check
    command = invariant.check.command or ""
    if any(node.check and node.check.command == command for node in wanted if command):
        return True
    paths = [*run.seed.changeable, *(p for n in wanted for p in n.criterion.expected_artifacts)]
    descriptions = (node.criterion.description for node in wanted)
    said = set(re.findall(r"[\w./-]*\w", " ".join([run.seed.goal, *descriptions, *paths])))
    if tests := invariant.early_failure.tests:
        shared = {id for node in wanted if node.early_failure for id in node.early_failure.tests}
        return all(id in shared or _is_spoken_of(id, said, paths) for id in tests)
    # With no test to go by: it runs or needs a file that the Seed is to make.
    needed = [*re.findall(r"[\w./-]*\w", command), *invariant.check.artifacts]
    return any(is_covered(path.removeprefix("./"), paths) for path in needed)


def _is_spoken_of(test_id: str, said: set[str], paths: Sequence[str]) -> bool:
    """The Seed names the test or its file, or lets the work change that file."""
    name = re.split(r"::|\.", test_id.partition("[")[0])[-1]
    file = re.split(r"::| > ", test_id)[0]
    is_named = name in said and name != file.rpartition(".")[2]
    return is_named or bool(file_of(test_id, said)) or is_covered(file, paths)


def _reason(invariant: Node) -> str:
    assert invariant.early_failure
    problem, *output = invariant.early_failure.output.split("\n")
    return "\n".join(
        [
            f"The invariant `{one_line(invariant.criterion.description, 80)}` fails before any "
            f"work, and no criterion seems to be about that: {problem}",
            *(f"  {one_line(line, 300)}" for line in output[-_LINES_SHOWN:]),
            "Nothing was spent. Mend the project or the Seed, and start a new run. "
            "To have the agent mend it, resume.",
        ]
    )
