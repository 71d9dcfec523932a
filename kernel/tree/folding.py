"""What each event does to a run. These event types and payloads are a stored format."""

from collections.abc import Callable

from ..evaluation.mechanical import Mechanical
from ..evaluation.verdicts import Baseline, Verdict
from ..runtimes.usage import Usage
from ..seed.model import Check, Criterion, Seed
from ..store.journal import Payload, UnknownEvent
from ..workspace.environment import Environment
from ..workspace.project import Project
from .failures import Sample, fingerprint
from .nodes import ACTree, Node, Phase, Placement, Work
from .run import Application, Options, Run, Screening


def fold(run: Run | None, event_type: str, payload: Payload) -> Run:
    if run is None:
        return _started(payload)
    if event_type not in _FOLDS:
        raise UnknownEvent(run.id, event_type)
    return _FOLDS[event_type](run, payload)


def _started(payload: Payload) -> Run:
    seed = Seed.model_validate(payload["seed"])
    nodes = [Node(criterion=each, check=each.check) for each in seed.acceptance_criteria]
    nodes += [Node(**dict(each)) for each in Mechanical(**payload["mechanical"]).subjects()]
    tree = ACTree(goal=seed.goal, nodes={}, order=()).grown(nodes)
    head = payload.get("head", payload["base"])
    fields = {"seed": seed, "tree": tree, "head": head, "applications": ()}
    return Run.model_validate({**payload, **fields})


def _prepared(run: Run, payload: Payload) -> Run:
    return run.but(environment=Environment.model_validate(payload["environment"]))


def _denied(run: Run, payload: Payload) -> Run:
    return run.but(denials=(*run.denials, tuple(payload["denial"])))


def _baselined(run: Run, payload: Payload) -> Run:
    baseline = Baseline.model_validate(payload["baseline"])

    def change(node: Node) -> Node:
        if written := payload.get("written"):
            check = Check.model_validate(written["check"]) if written["check"] else None
            node = node.but(**{**written, "check": check})
        is_shown = baseline.proof or baseline.approval or node.source == "project"
        needs_no_agent = is_shown or (baseline.outcome == "held" and node.criterion.invariant)
        return node.but(
            baseline=baseline,
            judgement=baseline.approval,
            verdict=None,
            stage="landed" if needs_no_agent else node.stage,
        )

    return run.changed([payload["criterion"]], change)


def _planned(run: Run, payload: Payload) -> Run:
    placements = payload["placements"]
    return run.but(planned=True).changed(
        placements, lambda node: node.but(placement=Placement.model_validate(placements[node.id]))
    )


def _phases_completed(run: Run, payload: Payload) -> Run:
    def change(node: Node) -> Node:
        results = payload["phases"].items()
        new = {name: Phase(result=text, after_failures=node.failures) for name, text in results}
        return node.but(phases=node.phases | new)

    return run.changed(payload["criteria"], change)


def _split(run: Run, payload: Payload) -> Run:
    parent = run.tree.nodes[payload["criterion"]]
    criteria = [Criterion.model_validate(each) for each in payload["children"]]
    children = [Node(criterion=each, check=None, parent=parent.id) for each in criteria]
    parent = parent.but(stage="split", children=tuple(child.id for child in children))
    return run.but(tree=run.tree.grown([parent, *children]))


def _stagnated(run: Run, payload: Payload) -> Run:
    def change(node: Node) -> Node:
        if payload["persona"]:
            return node.but(persona=payload["persona"], persona_after_failures=node.failures)
        assert node.verdict
        note = f"Retries were stopped, for they got nowhere ({payload['pattern']})."
        verdict = node.verdict.but(evidence=f"{node.verdict.evidence} {note}")
        return node.but(stage="given_up", verdict=verdict)

    return run.changed([payload["criterion"]], change)


def _attempt_started(run: Run, payload: Payload) -> Run:
    run = run.but(attempts=payload["attempt"], agents_at_work=run.agents_at_work + 1)
    return run.changed(
        payload["criteria"],
        lambda node: node.but(stage="working", tiers=(*node.tiers, payload["tier"])),
    )


def _attempt_finished(run: Run, payload: Payload) -> Run:
    work = Work.model_validate(payload["work"])
    run = _phases_completed(_spent(run, payload), payload)
    run = run.but(agents_at_work=run.agents_at_work - 1)
    return run.changed(payload["criteria"], lambda node: node.but(stage="checking", work=work))


def _attempt_abandoned(run: Run, payload: Payload) -> Run:
    run = _spent(run, payload).but(agents_at_work=run.agents_at_work - 1)
    return run.changed(payload["criteria"], lambda node: node.but(stage="open"))


def _attempt_failed(run: Run, payload: Payload) -> Run:
    """Each criterion now goes alone. One that only shared the attempt uses up no retry."""

    def separated(node: Node) -> Node:
        return node.but(stage="open", conflicted=False, placement=node.placement.but(group=None))

    def failed(node: Node) -> Node:
        assert node.verdict
        return separated(node).but(
            stage="given_up" if node.failures >= run.options.retries else "open",
            failures=node.failures + 1,
            samples=(*node.samples, _sample(node.verdict)),
        )

    after = _with_verdicts(run, payload).changed(payload["verdicts"], failed)
    return after.changed(payload["spared"], separated).but(successes_in_a_row=0)


def _sample(verdict: Verdict) -> Sample:
    sample = Sample(fingerprint=fingerprint(verdict.feedback + verdict.output))
    judgement = verdict.judgement
    return sample.but(score=judgement.score, drift=judgement.drift) if judgement else sample


def _attempt_conflicted(run: Run, payload: Payload) -> Run:
    return _with_verdicts(run, payload).changed(
        payload["verdicts"], lambda node: node.but(stage="open", conflicted=True)
    )


def _attempt_landed(run: Run, payload: Payload) -> Run:
    run = run.but(head=payload["head"], successes_in_a_row=run.successes_in_a_row + 1)
    return _with_verdicts(run, payload).changed(
        payload["verdicts"], lambda node: node.but(stage="landed", conflicted=False)
    )


def _evaluated(run: Run, payload: Payload) -> Run:
    def change(node: Node) -> Node:
        assert node.verdict
        return node.but(stage="given_up" if node.verdict.status == "failed" else "landed")

    return _with_verdicts(run, payload).changed(payload["verdicts"], change)


def _reopened(run: Run, payload: Payload) -> Run:
    def change(node: Node) -> Node:
        # A parent that its children did not complete has not regressed.
        reopenings = node.reopenings + (node.stage != "split")
        return node.but(stage="open", work=None, reopenings=reopenings)

    return _with_verdicts(run, payload).changed(payload["verdicts"], change)


def _with_verdicts(run: Run, payload: Payload) -> Run:
    def change(node: Node) -> Node:
        verdict = Verdict.model_validate(payload["verdicts"][node.id])
        return node.but(verdict=verdict, judgement=verdict.judgement or node.judgement)

    return run.changed(payload["verdicts"], change)


def _spent(run: Run, payload: Payload) -> Run:
    usage = Usage.model_validate(payload["usage"])
    return run.but(usage=run.usage + usage).changed(
        payload["criteria"], lambda node: node.but(usage=node.usage + usage)
    )


def _resumed(run: Run, payload: Payload) -> Run:
    def second_chance(node: Node) -> Node:
        if node.stage == "given_up" and node.decides_the_run:
            return node.but(
                stage="open", failures=0, reopenings=0, samples=(), persona=None, phases={}
            )
        if node.verdict and node.verdict.status == "unverified":
            # There may be a judge now.
            return node.but(verdict=node.verdict.but(commit=None))
        return node

    if run.status == "failed":
        run = run.changed(run.tree.nodes, second_chance)
    options = Options.model_validate(payload["options"])
    return run.stopped("running").but(options=options, screening=None)


def _applied(run: Run, payload: Payload) -> Run:
    commit = payload["commit"]
    application = Application(before=run.applied or run.base, after=commit, is_inferred=True)
    if "application" in payload:
        application = Application.model_validate(payload["application"])
    added = (application,) if application.before != application.after else ()
    set_aside = tuple(payload.get("set_aside", run.set_aside))
    return run.but(applied=commit, applications=run.applications + added, set_aside=set_aside)


def _adopted(run: Run, payload: Payload) -> Run:
    """What had landed was in the folder, and what is adopted is the user's own."""
    return _applied(run, {"commit": run.head}).but(head=payload["head"], applied=payload["head"])


_FOLDS: dict[str, Callable[[Run, Payload], Run]] = {
    "run.prepared": _prepared,
    "run.denied": _denied,
    "criterion.baselined": _baselined,
    "run.planned": _planned,
    "phase.completed": _phases_completed,
    "criterion.split": _split,
    "criterion.stagnated": _stagnated,
    "attempt.started": _attempt_started,
    "attempt.finished": _attempt_finished,
    "attempt.abandoned": _attempt_abandoned,
    "attempt.failed": _attempt_failed,
    "attempt.conflicted": _attempt_conflicted,
    "attempt.landed": _attempt_landed,
    "criterion.evaluated": _evaluated,
    "criterion.reopened": _reopened,
    "model.called": _spent,
    "run.resumed": _resumed,
    "run.adopted": _adopted,
    "run.paused": lambda run, payload: run.stopped("paused", payload["reason"]),
    "run.cancelled": lambda run, payload: run.stopped("cancelled", payload["reason"]),
    "run.completed": lambda run, _: run.stopped("completed"),
    "run.failed": lambda run, _: run.stopped("failed"),
    "run.published": lambda run, payload: run.but(branch=payload["branch"]),
    "run.cleaned": lambda run, payload: run.but(cleaned=True, branch=payload["branch"]),
    "run.applied": _applied,
    "run.undone": lambda run, _: run.but(applied=None, applications=()),
    "run.screened": lambda run, payload: run.but(screening=Screening.model_validate(payload)),
    "run.moved": lambda run, payload: run.but(project=Project.model_validate(payload["project"])),
}
