"""A criterion's verdict on a commit, or the step that gathers what is still missing for it."""

from ....kernel.evaluation.verdicts import Findings, Judgement, Scrutiny, Verdict, decide
from ....kernel.tree.nodes import Node
from ....kernel.tree.run import Run
from ..steps.contract import CheckStep, JudgeStep


def missing_check(node: Node, commit: str) -> CheckStep | None:
    if node.check is None or (node.checked and node.checked.commit == commit):
        return None
    return CheckStep(criteria=(node.id,), check=node.check, commit=commit)


def verdict_or_step(
    run: Run, node: Node, commit: str, scrutiny: Scrutiny, standing: Judgement | None = None
) -> Verdict | CheckStep | JudgeStep:
    """`standing` is an earlier judgement, which is not paid for again while it holds."""
    if step := missing_check(node, commit):
        return step
    findings = Findings.of(node, commit, node.checked if node.check else None)
    if findings.check_failed:
        return decide(findings, None)
    may_ask = run.options.has_judge and findings.calls_for_judge(scrutiny)
    judged = node.judged if node.judged and node.judged.commit == commit else None
    if judged is None and (may_ask or standing):
        return JudgeStep(
            criteria=(node.id,),
            findings=findings,
            standing=standing,
            may_ask=may_ask,
            lateral=node.persona is not None,
        )
    if judged and (judged.judgement or judged.failure):
        return decide(findings, judged.judgement, judged.failure)
    awaits_judge = run.options.has_judge and scrutiny == "as_needed"
    return decide(findings, None).but(awaits_judge=awaits_judge)
