"""One attempt, from the agent's work to the merge: study, work, evaluate, land."""

from collections.abc import Sequence

from ...kernel.evaluation.verdicts import Verdict
from ...kernel.process.denials import DENIAL_ADVICE
from ...kernel.text import listed
from ...kernel.tree.nodes import Node, Work
from .agent_work import have_agent_work
from .diamond import study
from .landing import land
from .stagnation import PERSONAS, detect
from .workbench import Workbench


async def carry_out(bench: Workbench, ids: Sequence[str]) -> None:
    """Any step may change what the criteria need next. It then returns, to be scheduled anew."""
    nodes = bench.nodes(ids)
    if nodes[0].stage == "split":
        return await _rejoin(bench, nodes[0])
    if nodes[0].stage == "open":
        for node in nodes:
            await _counter_stagnation(bench, node)
        if _all_open(bench, ids):
            await study(bench, ids)
        if not _all_open(bench, ids):
            return None
        await have_agent_work(bench, ids)
    return await _evaluate_and_land(bench, bench.nodes(ids))


def _all_open(bench: Workbench, ids: Sequence[str]) -> bool:
    return all(node.stage == "open" for node in bench.nodes(ids))


async def _counter_stagnation(bench: Workbench, node: Node) -> None:
    """The first time with a lateral persona, and the second time by stopping."""
    settings = bench.settings
    has_fresh_advice = node.persona and node.persona_after_failures == node.failures
    if not settings.stagnation_enabled or has_fresh_advice:
        return
    if pattern := detect(node.samples, settings.stagnation_window, settings.stagnation_gain):
        may_advise = settings.lateral_thinking_enabled and node.persona is None
        persona = PERSONAS[pattern] if may_advise else None
        await bench.journal.record(
            "criterion.stagnated", criterion=node.id, pattern=pattern, persona=persona
        )


async def _rejoin(bench: Workbench, parent: Node) -> None:
    """Whatever became of the children, the parent's own check decides."""
    verdict = await bench.evaluator.evaluate(parent, bench.run.head, "as_needed")
    event_type = "criterion.reopened" if verdict.status == "failed" else "criterion.evaluated"
    await bench.journal.record(event_type, verdicts={parent.id: verdict})


async def _evaluate_and_land(bench: Workbench, nodes: Sequence[Node]) -> None:
    work = nodes[0].work
    assert work
    verdicts: dict[str, Verdict] = {}
    # Where a check fails, none of the attempt lands, so no judge is paid to read it.
    for scrutiny in ("mechanical", "as_needed"):
        for node in nodes:
            verdict = await bench.evaluator.evaluate(
                node, work.commit, scrutiny, lateral=bool(node.persona)
            )
            verdicts[node.id] = verdict if verdict.status == "passed" else _noted(verdict, work)
        if any(verdict.check not in (None, "held") for verdict in verdicts.values()):
            verdicts = {id: v for id, v in verdicts.items() if v.check not in (None, "held")}
            break
    if failed := {id: verdict for id, verdict in verdicts.items() if verdict.status == "failed"}:
        spared = [node.id for node in nodes if node.id not in failed]
        await bench.journal.record(
            "attempt.failed", attempt=work.attempt, verdicts=failed, spared=spared
        )
    else:
        await land(bench, nodes, work, verdicts)


def _noted(verdict: Verdict, work: Work) -> Verdict:
    """A verdict that is no pass, with what is known of the attempt itself."""
    if work.put_back:
        note = f"The agent's changes to protected paths were put back: {listed(work.put_back)}."
        verdict = verdict.but(evidence=f"{verdict.evidence} {note}")
    if work.left_out:
        note = f"Left out, being ignored output or outside the project: {listed(work.left_out)}."
        feedback = f"{verdict.feedback} {note}".strip()
        verdict = verdict.but(evidence=f"{verdict.evidence} {note}", feedback=feedback)
    if work.denial and DENIAL_ADVICE not in verdict.evidence:
        note = f"The agent met: {work.denial}. {DENIAL_ADVICE}."
        verdict = verdict.but(evidence=f"{verdict.evidence} {note}")
    if work.fault:
        # Half-done work lands only on evidence that it is good.
        note = f"The agent did not finish: {work.fault}."
        evidence, feedback = f"{verdict.evidence} {note}", f"{verdict.feedback} {note}".strip()
        verdict = verdict.but(status="failed", evidence=evidence, feedback=feedback)
    return verdict
