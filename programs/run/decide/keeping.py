"""What is added to work that has passed, so that it arrives with its proof."""

from ....kernel.evaluation.rule_files import is_test_case
from ....kernel.redaction import redact_prompt
from ....kernel.seed.files import dump_seed
from ....kernel.seed.model import CheckFile
from ....kernel.tree.run import Run
from ..steps.contract import KeepStep
from .briefing import kept_seed_path, protection_of
from .evidence import check_step
from .final_tree import has_passed


def keep_proof(run: Run) -> KeepStep | None:
    if run.kept is not None or run.head == run.base or not has_passed(run):
        return None
    tests, seed = _written_tests(run), _seed_file(run)
    if not (tests or seed):
        return None
    checked = [node for node in run.tree.nodes.values() if node.decides_the_run and node.check]
    return KeepStep(
        criteria=tuple(node.id for node in checked),
        commit=run.head,
        tests=tests,
        seed=seed,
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


def _seed_file(run: Run) -> CheckFile | None:
    """A Seed that holds a secret stays in the home folder."""
    if not run.options.keeps_seed or run.seed_path:
        return None
    text = dump_seed(run.seed)
    return (
        CheckFile(path=kept_seed_path(run), content=text) if redact_prompt(text) == text else None
    )
