"""What is added to work that has passed, so that it arrives with its proof."""

from ....kernel.evaluation.rule_files import is_test_case
from ....kernel.seed.model import CheckFile
from ....kernel.tree.run import Run
from ..steps.contract import KeepStep
from .briefing import kept_seed_path, protection_of
from .evidence import check_step
from .final_tree import has_passed


def keep_proof(run: Run) -> KeepStep | None:
    if run.kept is not None or run.head == run.base or not has_passed(run):
        return None
    tests = _written_tests(run)
    seed = run.seed if run.options.keeps_seed and not run.seed_path else None
    if not (tests or seed):
        return None
    checked = [node for node in run.tree.nodes.values() if node.decides_the_run and node.check]
    return KeepStep(
        criteria=tuple(node.id for node in checked),
        commit=run.head,
        tests=tests,
        seed=seed,
        seed_path=kept_seed_path(run),
        protected=protection_of(run, ()).always,
        checks=tuple(check_step(run, node, run.head) for node in checked),
    )


def _written_tests(run: Run) -> tuple[tuple[CheckFile, ...], ...]:
    """The files of each written check that has a test among them, by the name of a test."""
    if not run.options.settings.keep_tests:
        return ()
    nodes = (node for node in run.tree.nodes.values() if node.source in ("model", "user"))
    checks = (n.check for n in nodes if n.check and n.verdict and n.verdict.check == "held")
    return tuple(c.files for c in checks if any(is_test_case(file.path) for file in c.files))
