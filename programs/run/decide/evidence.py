"""A criterion's verdict on a commit, or the step that gathers what is still missing for it."""

from ....kernel.evaluation.verdicts import Findings, Rules, Scrutiny, Verdict, decide
from ....kernel.tree.nodes import Node
from ....kernel.tree.run import Run
from ..steps.contract import CheckStep, JudgeStep
from .briefing import hidden_file
from .secrecy import told_of, values_in_history


def check_step(run: Run, node: Node, commit: str) -> CheckStep:
    return CheckStep(
        criteria=(node.id,),
        subject=node.but(within_reach=[*node.within_reach, *values_in_history(run, node)]),
        rules=rules_of(run, node),
        commit=commit,
        occasion=run.attempts,
        again=node.checked is not None and node.checked.commit == commit,
    )


def rules_of(run: Run, node: Node) -> Rules:
    return Rules(may_change=run.seed.changeable, told=told_of(run, node))


def missing_check(run: Run, node: Node, commit: str) -> CheckStep | None:
    if node.check is None or (node.checked and node.checked.commit == commit):
        return None
    return check_step(run, node, commit)


def verdict_or_step(
    run: Run, node: Node, commit: str, scrutiny: Scrutiny
) -> Verdict | CheckStep | JudgeStep:
    if step := missing_check(run, node, commit):
        return step
    findings = Findings.of(node, commit, node.checked if node.check else None)
    if findings.check_failed:
        return decide(findings, None)
    # A judgement holds for the tree that it is of. Any change could undo what it relied on.
    if node.judgement and node.judgement.commit == commit:
        return decide(findings, node.judgement)
    if node.judged and node.judged.commit == commit:
        return decide(findings, node.judged.judgement, node.judged.failure)
    if run.options.has_judge and findings.calls_for_judge(scrutiny):
        findings = findings.but(guards=_guards_on(run, commit))
        step = JudgeStep(criteria=(node.id,), findings=findings, lateral=node.persona is not None)
        if node.is_steered or (seems_met(node) and not node.attempts):
            words = f"{node.criterion.description}\n{run.seed.goal}"
            return step.but(as_it_stands=words, hidden=hidden_file(run))
        return step
    awaits_judge = run.options.has_judge and scrutiny == "as_needed"
    return decide(findings, None).but(awaits_judge=awaits_judge)


def seems_met(node: Node) -> bool:
    """Before any work, and with nothing from an earlier run to go by."""
    baseline = node.baseline
    if baseline is None or baseline.proof or baseline.approval or node.is_guard:
        return False
    return node.seems_met or baseline.outcome == "held"


def _guards_on(run: Run, commit: str) -> list[str]:
    verdicts = (node.verdict for node in run.tree.nodes.values() if node.source == "project")
    return [verdict.evidence for verdict in verdicts if verdict and verdict.commit == commit]
