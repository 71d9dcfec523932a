"""What is done for criteria whose turn has come: advice, a study, and then an attempt."""

from collections.abc import Sequence

from ....kernel.evaluation.verdicts import Verdict
from ....kernel.tree.events import CriterionEvaluated, CriterionReopened, CriterionStagnated
from ....kernel.tree.nodes import Node, Resumable
from ....kernel.tree.run import Run
from ..stagnation import PERSONAS, detect
from ..steps.contract import AttemptStep, DefineStep, DiscoverStep
from .briefing import commit_message, gates_of, hidden_file, protection_of, situation_of
from .decision import Decision, Record
from .evidence import verdict_or_step
from .retries import last_work, recheck, work_to_build_on
from .routing import access_of, choose_tier, complexity_of, model_of
from .schedule import Assignment

DEFAULT_MAX_DEPTH = 2


def begin_work(run: Run, assignment: Assignment) -> Decision:
    nodes = run.nodes(assignment.criteria)
    if nodes[0].stage == "split":
        return _rejoin(run, nodes[0])
    if decision := recheck(run, nodes):
        return decision
    if stagnated := [event for node in nodes if (event := _stagnation(run, node))]:
        return Record([*stagnated])
    return _study(run, nodes) or attempt_step(run, nodes, alone=assignment.alone)


def _rejoin(run: Run, parent: Node) -> Decision:
    """Whatever became of the children, the parent's own check decides."""
    # Other work may land meanwhile. That is no reason to begin again, and pay again.
    begun = parent.judged or parent.checked
    found = verdict_or_step(run, parent, begun.commit if begun else run.head, "as_needed")
    if not isinstance(found, Verdict):
        return found
    event = CriterionReopened if found.status == "failed" else CriterionEvaluated
    return Record([event(verdicts={parent.id: found})])


def _stagnation(run: Run, node: Node) -> CriterionStagnated | None:
    """Retries that get nowhere are given a lateral persona once, and are then stopped."""
    settings = run.options.settings
    if not settings.stagnation_enabled or node.has_fresh_advice:
        return None
    pattern = detect(node.samples, settings.stagnation_window, settings.stagnation_gain)
    if pattern is None:
        return None
    if settings.lateral_thinking_enabled and node.persona is None:
        return CriterionStagnated(criterion=node.id, pattern=pattern, persona=PERSONAS[pattern])
    verdict = node.verdict
    assert verdict, "it has failed"
    note = f"Retries were stopped, for they got nowhere ({pattern})."
    verdict = verdict.but(evidence=f"{verdict.evidence} {note}")
    return CriterionStagnated(criterion=node.id, pattern=pattern, persona=None, verdict=verdict)


def _study(run: Run, nodes: Sequence[Node]) -> DiscoverStep | DefineStep | None:
    settings, ids = run.options.settings, tuple(node.id for node in nodes)
    is_hard = complexity_of(run, nodes) >= settings.frontier_complexity
    if not run.options.has_planner or _is_studied(nodes):
        return None
    if not (is_hard or _is_stuck(run, nodes)):
        return None
    situation, failed_work = situation_of(run, nodes), last_work(nodes)
    if nodes[0].current_phase("discover") is not None:
        may_split = len(nodes) == 1 and _may_split(run, nodes[0])
        return DefineStep(
            criteria=ids,
            commit=run.head,
            situation=situation,
            failed_work=failed_work,
            may_split=may_split,
            hidden=hidden_file(run),
        )
    return DiscoverStep(
        criteria=ids,
        commit=run.head,
        situation=situation,
        failed_work=failed_work,
        model=model_of(choose_tier(run, nodes, settings), settings),
        hidden=hidden_file(run),
        log_name=f"discover-{list(run.tree.nodes).index(ids[0]) + 1}",
    )


def _is_stuck(run: Run, nodes: Sequence[Node]) -> bool:
    """A study costs a session, which a first retry on top of finished work seldom needs."""
    failures, work = max(node.failures for node in nodes), work_to_build_on(nodes)
    is_last_chance = failures >= run.options.retries
    return failures > 1 or (failures == 1 and (is_last_chance or not work or bool(work.fault)))


def _is_studied(nodes: Sequence[Node]) -> bool:
    return all(node.current_phase("define") is not None for node in nodes)


def _may_split(run: Run, node: Node) -> bool:
    """Only once an attempt has shown the need, and only once."""
    limit = run.options.settings.max_decomposition_depth
    if limit is None:
        match (run.seed.model_extra or {}).get("orchestrator"):
            case {"max_decomposition_depth": int() as from_seed}:
                limit = from_seed
            case _:
                limit = DEFAULT_MAX_DEPTH
    is_whole = node.source != "project" and not node.children
    return is_whole and node.failures > 0 and run.tree.depth(node) < limit


def attempt_step(run: Run, nodes: Sequence[Node], *, alone: bool) -> AttemptStep:
    settings, situation = run.options.settings, situation_of(run, nodes)
    tier = choose_tier(run, nodes, settings)
    model = model_of(tier, settings)
    return AttemptStep(
        criteria=tuple(node.id for node in nodes),
        number=run.attempts + 1,
        commit=run.head,
        alone=alone,
        situation=situation,
        definition=nodes[0].current_phase("define"),
        is_studied=_is_studied(nodes),
        personas=tuple(sorted({node.persona for node in nodes if node.persona})),
        earlier_work=work_to_build_on(nodes),
        gates=gates_of(run),
        protection=protection_of(run, nodes),
        may_change=run.seed.changeable,
        may_dispute=any(n.source == "model" and n.failures and not n.is_reviewed for n in nodes),
        hidden=hidden_file(run),
        artifacts=tuple(sorted(run.seed.artifacts)),
        message=commit_message(nodes),
        access=access_of(nodes),
        tier=tier,
        model=model,
        resume=_worth_resuming(nodes, model),
    )


def _worth_resuming(nodes: Sequence[Node], model: str | None) -> Resumable | None:
    """A first retry gains from what the agent has read. A later one gains more by a fresh start."""
    earlier, ids = nodes[0].resumable, tuple(node.id for node in nodes)
    is_first_retry = max(node.failures for node in nodes) == 1 and not nodes[0].persona
    is_same = earlier and (earlier.criteria, earlier.model) == (ids, model)
    return earlier if is_first_retry and is_same else None
