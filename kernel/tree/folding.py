"""What each event does to a run. A fold records what happened, and decides nothing."""

from collections.abc import Collection, Iterable, Mapping

from ..evaluation.verdicts import Verdict
from ..runtimes.usage import Usage
from . import events
from .failures import Sample, fingerprint
from .nodes import ACTree, Merged, Node, Phase, PhaseName, RejectedCheck, ReplacedCheck
from .run import Application, Hint, Run, Screening
from .upgrades import upgraded


def fold(run: Run | None, event: events.RunEvent) -> Run:
    if run is None:
        assert isinstance(event, events.RunStarted)
        return _started(event)
    event = upgraded(run, event)
    if isinstance(event, events.CriterionEvent):
        return _fold_criterion(run, event)
    if isinstance(event, events.AttemptEvent):
        return _fold_attempt(run, event)
    if isinstance(event, events.ProgressEvent):
        return _fold_progress(run, event)
    assert not isinstance(event, events.RunStarted), "a run starts once"
    return _fold_delivery(run, event)


def _fold_criterion(run: Run, event: events.CriterionEvent) -> Run:
    match event:
        case events.CriterionBaselined():
            return run.changed([event.criterion], lambda node: _baselined(node, event))
        case events.CheckRejected():
            return run.with_nodes([event.criterion], rejected_check=event.rejected)
        case events.CheckReviewed():
            return run.changed([event.criterion], lambda node: _reviewed(node, event))
        case events.PhaseCompleted():
            return _with_phases(run, event.criteria, event.phases)
        case events.CriterionSplit():
            return _split(run, event)
        case events.CriterionStagnated(persona=None):
            return run.with_nodes([event.criterion], stage="given_up", verdict=event.verdict)
        case events.CriterionStagnated():
            failures = run.tree.nodes[event.criterion].failures
            return run.with_nodes(
                [event.criterion], persona=event.persona, persona_after_failures=failures
            )
        case events.CheckFinished():
            return run.changed(event.criteria, lambda node: _checked(node, event))
        case events.JudgeAnswered():
            return run.with_nodes([event.criterion], judged=event.judged)
        case events.CriterionEvaluated():
            return _with_verdicts(run, event.verdicts).changed(event.verdicts, _settled)
        case events.CriterionReopened():
            return _with_verdicts(run, event.verdicts).changed(event.verdicts, _reopened)
        case events.CriterionSteered():
            return _taken_up(run, event.hints).changed(event.criteria, _steered)


def _fold_attempt(run: Run, event: events.AttemptEvent) -> Run:
    match event:
        case events.AttemptStarted():
            run = run.but(attempts=event.attempt, agents_at_work=run.agents_at_work + 1)
            run = _taken_up(run, event.hints)
            return run.changed(event.criteria, lambda node: _attempted(node, event))
        case events.AttemptTaken():
            return run.with_nodes(event.criteria, worker=event.worker)
        case events.AttemptFinished():
            run = _with_phases(_agent_ended(run, event), event.criteria, event.phases)
            return run.with_nodes(
                event.criteria, stage="checking", work=event.work, resumable=event.resumable
            )
        case events.AttemptAbandoned():
            run = _agent_ended(run, event)
            return run.changed(event.criteria, lambda node: _abandoned(node, event))
        case events.AttemptBlocked():
            run = _agent_ended(run, event)
            return run.with_nodes(event.criteria, stage="open", work=event.work, conflicted=False)
        case events.AttemptRevived():
            return run.with_nodes(event.criteria, stage="checking", needs_recheck=False)
        case events.AttemptQueued(verdicts=verdicts):
            return run.changed(verdicts, lambda node: node.but(queued=verdicts[node.id]))
        case events.AttemptMerged():
            merged = Merged(onto=event.onto or run.head, commit=event.commit)
            return run.with_nodes(event.verdicts, merged=merged)
        case events.BatchHalved():
            return run.but(halved_to=event.size, landed_since_halving=0)
        case events.AttemptFailed():
            return _attempt_failed(run, event)
        case events.AttemptConflicted():
            run = _with_verdicts(run, event.verdicts)
            return run.with_nodes(event.verdicts, stage="open", conflicted=True)
        case events.AttemptLanded():
            run = run.but(
                head=event.head,
                successes_in_a_row=run.successes_in_a_row + 1,
                landed_since_halving=run.landed_since_halving + 1,
            )
            run = _with_verdicts(run, event.verdicts)
            return run.with_nodes(event.verdicts, stage="landed", conflicted=False)


def _fold_progress(run: Run, event: events.ProgressEvent) -> Run:
    match event:
        case events.RunPrepared():
            return run.but(environment=event.environment)
        case events.RunDenied():
            return run.but(denials=(*run.denials, event.denial))
        case events.RunPlanned(placements=placements):
            run = run.but(planned=True)
            return run.changed(placements, lambda node: node.but(placement=placements[node.id]))
        case events.RunSteered():
            return run.but(hints=(*run.hints, Hint(text=event.text, criterion=event.criterion)))
        case events.ProofKept():
            return _proof_kept(run, event)
        case events.ModelCalled():
            return _with_usage(run, event.criteria, event.usage)
        case events.RunResumed():
            return _resumed(run, event)
        case events.RunPaused(attempts_go_on=True):
            return run.but(status="paused", reason=event.reason)
        case events.RunPaused():
            return run.stopped("paused", event.reason)
        case events.RunCancelled():
            return run.stopped("cancelled", event.reason)
        case events.RunCompleted():
            return run.stopped("completed")
        case events.RunFailed():
            return run.stopped("failed")


def _fold_delivery(run: Run, event: events.DeliveryEvent) -> Run:
    match event:
        case events.RunAdopted():
            # What had landed was in the folder, and what is adopted is the user's own.
            return _applied(run, run.head, None).but(head=event.head, applied=event.head)
        case events.RunScreened():
            screening = Screening(head=event.head, commit=event.commit, left_out=event.left_out)
            return run.but(screening=screening)
        case events.RunPublished():
            return run.but(branch=event.branch)
        case events.RunApplied():
            run = _applied(run, event.commit, event.application).but(is_undone=False)
            return run if event.set_aside is None else run.but(set_aside=event.set_aside)
        case events.RunUndone():
            return run.but(applied=None, applications=(), committed=None, is_undone=True)
        case events.RunCommitted():
            return run.but(committed=event.committed)
        case events.RunMoved():
            moved = run.seed_path and event.project.folder / run.seed_path
            return run.but(project=event.project, seed_file=moved or run.seed_file)
        case events.RunTakenOver():
            here = {name: value for name, value in event if name != "machine"}
            return run.but(**here, branch=None, follows=None, screening=None)
        case events.RunCleaned():
            return run.but(cleaned=True, branch=event.branch)


def _started(event: events.RunStarted) -> Run:
    nodes = [Node(criterion=each, check=each.check) for each in event.seed.acceptance_criteria]
    own = event.mechanical.subjects() if event.project_checks is None else event.project_checks
    nodes += [Node(**dict(each)) for each in own]
    return Run(
        id=event.id,
        started_at=event.started_at,
        seed=event.seed,
        seed_file=event.seed_file,
        project=event.project,
        mechanical=event.mechanical,
        options=event.options,
        origin=event.origin,
        base=event.base,
        head=event.head or event.base,
        inherited=event.inherited,
        follows=event.follows,
        tree=ACTree(goal=event.seed.goal, nodes={}, order=()).grown(nodes),
        applications=(),
    )


def _baselined(node: Node, event: events.CriterionBaselined) -> Node:
    if event.written:
        node = node.but(
            **dict(event.written), checked=None, judged=None, rejected_check=None, is_flaky=False
        )
    return node.but(
        baseline=event.baseline,
        judgement=event.baseline.approval,
        verdict=None,
        needs_check=event.needs_check,
        early_failure=event.early_failure,
        stage=node.stage if event.needs_agent else "landed",
    )


def _reviewed(node: Node, event: events.CheckReviewed) -> Node:
    if not (event.is_wrong and node.check):
        return node.but(is_reviewed=True)
    rejected = RejectedCheck(
        draft=node.check.model_dump_json(), problem=f"was wrong: {event.reason}"
    )
    return node.but(
        is_reviewed=True,
        replaced_check=ReplacedCheck(check=node.check, reason=event.reason),
        rejected_check=rejected,
        needs_check=True,
        stage="open",
        failures=0,
        samples=(),
    )


def _checked(node: Node, event: events.CheckFinished) -> Node:
    has_held = event.checked.result.outcome == "held"
    had_held_here = node.holds and node.checked and node.checked.commit == event.checked.commit
    is_flaky = not has_held and (event.checked.result.is_flaky or bool(had_held_here))
    holds = node.holds + 1 if has_held else 0
    return node.but(checked=event.checked, holds=holds, is_flaky=node.is_flaky or is_flaky)


def _split(run: Run, event: events.CriterionSplit) -> Run:
    children = [Node(criterion=each, check=None, parent=event.criterion) for each in event.children]
    parent = run.tree.nodes[event.criterion].but(
        stage="split", children=[child.id for child in children], checked=None, judged=None
    )
    return run.but(tree=run.tree.grown([parent, *children]))


def _settled(node: Node) -> Node:
    assert node.verdict
    return node.but(stage="given_up" if node.verdict.status == "failed" else "landed")


def _reopened(node: Node) -> Node:
    # A parent that its children did not complete has not regressed.
    return node.but(stage="open", work=None, reopenings=node.reopenings + (node.stage != "split"))


def _steered(node: Node) -> Node:
    return node.but(
        stage="open",
        is_steered=True,
        placement=node.placement.but(group="hint", role="code"),
        work=None,
        failures=0,
        samples=(),
        persona=None,
        needs_recheck=False,
    )


def _taken_up(run: Run, numbers: Collection[int]) -> Run:
    if not numbers:
        return run
    hints = (
        each.but(is_taken_up=True) if n in numbers else each for n, each in enumerate(run.hints)
    )
    return run.but(hints=tuple(hints))


def _proof_kept(run: Run, event: events.ProofKept) -> Run:
    def on_new_head(node: Node) -> Node:
        is_current = node.verdict and node.verdict.commit == run.head
        return (
            node.but(verdict=node.verdict.but(commit=event.head))
            if node.verdict and is_current
            else node
        )

    return run.changed(run.tree.nodes, on_new_head).but(head=event.head, kept=event.paths)


def _attempted(node: Node, event: events.AttemptStarted) -> Node:
    return node.but(
        stage="working",
        tiers=(*node.tiers, event.tier),
        alone=event.alone,
        worker=None,
        revealed=node.revealed or node.id in event.revealed,
        within_reach=sorted({*node.within_reach, *event.values_shown.get(node.id, ())}),
        holds=0,
        checked=None,
        judged=None,
        queued=None,
        merged=None,
        resumable=None,
        needs_recheck=False,
    )


def _abandoned(node: Node, event: events.AttemptAbandoned) -> Node:
    return node.but(stage="open", tiers=node.tiers[:-1], work=event.work or node.work)


def _agent_ended(
    run: Run, event: events.AttemptFinished | events.AttemptAbandoned | events.AttemptBlocked
) -> Run:
    return _with_usage(run, event.criteria, event.usage).but(agents_at_work=run.agents_at_work - 1)


def _attempt_failed(run: Run, event: events.AttemptFailed) -> Run:
    def counted(node: Node) -> Node:
        sample = _sample(event.verdicts[node.id])
        return node.but(failures=node.failures + 1, samples=(*node.samples, sample))

    def ungrouped(node: Node) -> Node:
        return node.but(placement=node.placement.but(group=None))

    def with_dead_end(node: Node) -> Node:
        return node.but(work=node.work and node.work.but(is_dead_end=True))

    run = _with_verdicts(run, event.verdicts).changed(event.verdicts, counted)
    if any(verdict.is_dead_end for verdict in event.verdicts.values()):
        run = run.changed([*event.verdicts, *event.spared], with_dead_end)
    run = run.with_nodes([*event.verdicts, *event.spared], stage="open", conflicted=False)
    run = run.with_nodes(event.given_up or (), stage="given_up")
    return run.changed(event.ungrouped or (), ungrouped).but(successes_in_a_row=0)


def _sample(verdict: Verdict) -> Sample:
    sample = Sample(fingerprint=fingerprint(verdict.feedback + verdict.output))
    judgement = verdict.judgement
    return sample.but(score=judgement.score, drift=judgement.drift) if judgement else sample


def _resumed(run: Run, event: events.RunResumed) -> Run:
    def in_new_process(node: Node) -> Node:
        """The copies are gone, and the user may have changed what a check finds around it."""
        paid_for = node.judged if node.judged and node.judged.judgement else None
        return node.but(checked=None, judged=paid_for, queued=None, merged=None, resumable=None)

    def to_reevaluate(node: Node) -> Node:
        return node.but(verdict=node.verdict and node.verdict.but(commit=None))

    run = run.changed(run.tree.nodes, in_new_process)
    run = run.with_nodes(
        event.retried or (),
        stage="open",
        failures=0,
        reopenings=0,
        samples=(),
        persona=None,
        phases={},
    )
    run = run.changed(event.reevaluated or (), to_reevaluate)
    run = run.with_nodes(event.rechecked, needs_recheck=True)
    run = run if event.attempts_go_on else run.stopped("running")
    return run.but(status="running", reason="", options=event.options, screening=None)


def _applied(run: Run, commit: str, application: Application | None) -> Run:
    if application is None:
        application = Application(before=run.applied or run.base, after=commit, is_inferred=True)
    added = (application,) if application.before != application.after else ()
    return run.but(applied=commit, applications=run.applications + added)


def _with_phases(run: Run, ids: Iterable[str], results: Mapping[PhaseName, str]) -> Run:
    def change(node: Node) -> Node:
        new = {
            name: Phase(result=text, after_failures=node.failures) for name, text in results.items()
        }
        return node.but(phases={**node.phases, **new})

    return run.changed(ids, change)


def _with_verdicts(run: Run, verdicts: Mapping[str, Verdict]) -> Run:
    def change(node: Node) -> Node:
        verdict = verdicts[node.id]
        judgement = verdict.judgement or node.judgement
        return node.but(verdict=verdict, judgement=judgement, judged=None, queued=None, merged=None)

    return run.changed(verdicts, change)


def _with_usage(run: Run, ids: Iterable[str], usage: Usage) -> Run:
    run = run.but(usage=run.usage + usage)
    return run.changed(
        ids, lambda node: node.but(usage=node.usage + usage, charges=node.charges + 1)
    )
