"""What is recorded when a step begins and when it has ended, and when a run resumes or ends."""

import graphlib
from collections.abc import Collection, Sequence

from ....kernel.evaluation.mechanical import PLUGIN_GUARD
from ....kernel.evaluation.plugin_commands import plugin_words
from ....kernel.evaluation.verdicts import Baseline, Checked, Judged, WrittenCheck
from ....kernel.process.denials import DENIAL_ADVICE
from ....kernel.seed.model import Criterion
from ....kernel.text import counted, listed, one_line
from ....kernel.tree import events
from ....kernel.tree.nodes import Node, PhaseName, RejectedCheck
from ....kernel.tree.run import Options, Run
from ..steps import contract
from .batches import after_merge
from .decision import Record
from .final_tree import has_passed
from .hints import hints_for
from .preparation import baselined
from .secrecy import revealed_by, values_shown

PARTS_OF_A_SPLIT = range(2, 6)


def at_start(run: Run, step: contract.Step) -> list[events.RunEvent]:
    if not isinstance(step, contract.AttemptStep):
        return []
    nodes, shown = run.nodes(step.criteria), "\n".join(map("\n".join, step.situation.setbacks))
    started = events.AttemptStarted(
        criteria=step.criteria,
        attempt=step.number,
        base=step.commit,
        tier=step.tier,
        model=step.model,
        alone=step.alone,
        hints=tuple(step.situation.hints),
        revealed=revealed_by(run, nodes, shown),
        values_shown={n.id: values for n in nodes if (values := values_shown(run, n, shown))},
    )
    return [started]


def at_end(run: Run, step: contract.Step, result: contract.StepResult) -> Record:
    ids = step.criteria
    match result:
        case contract.BaselineResult():
            return _after_baseline(run, run.tree.nodes[ids[0]], result)
        case contract.WriteChecksResult():
            return Record([_after_writing(run, node, result) for node in run.nodes(ids)])
        case contract.ReviewCheckResult():
            return Record([events.CheckReviewed(criterion=ids[0], **dict(result))])
        case contract.PlanResult():
            return Record([events.RunPlanned(placements=result.placements)])
        case contract.DiscoverResult():
            return _after_discovery(ids, result)
        case contract.DefineResult() if isinstance(step, contract.DefineStep):
            split = _split(run, ids[0], result.parts) if step.may_split else []
            return Record([_phase(ids, "define", result.problem), *split])
        case contract.AttemptResult() if _has_missed_a_hint(run, step):
            work = result.work.but(is_interrupted=True)
            abandoned = events.AttemptAbandoned(criteria=ids, usage=result.usage, work=work)
            return Record([abandoned.but(is_for_hint=True)])
        case contract.KeepResult():
            return Record([events.ProofKept(head=result.commit, paths=result.paths)])
        case contract.AttemptResult() if result.work.blocked:
            return _after_blocking(ids, result)
        case contract.AttemptResult():
            return Record([events.AttemptFinished(criteria=ids, **dict(result))])
        case contract.Outage():
            abandoned = events.AttemptAbandoned(criteria=ids, usage=result.usage, work=result.work)
            return Record([abandoned.but(cause=result.cause)], pause=result.reason)
        case Checked() if isinstance(step, contract.CheckStep):
            return Record([events.CheckFinished(criteria=(step.subject.id,), checked=result)])
        case Judged() if isinstance(step, contract.JudgeStep):
            return Record([events.JudgeAnswered(criterion=step.findings.subject.id, judged=result)])
        case contract.MergeResult() if isinstance(step, contract.MergeStep):
            return Record(after_merge(run, step, result))
        case _:
            raise TypeError(f"a {step.kind} step does not return a {type(result).__name__}")


def resumption(run: Run, options: Options) -> events.RunResumed:
    """A failed run gets a second chance. The environment may differ, so every check runs again."""
    nodes = run.tree.nodes.values()
    given_up = (node for node in nodes if node.stage == "given_up" and node.decides_the_run)
    retried = tuple(node.id for node in given_up) if run.status == "failed" else ()
    reevaluated = tuple(node.id for node in nodes if node.verdict and node.stage == "landed")
    unfinished = (node.id for node in nodes if node.stage in ("open", "working"))
    return events.RunResumed(
        options=options,
        retried=retried,
        reevaluated=reevaluated,
        rechecked=(*unfinished, *retried),
        attempts_go_on=run.options.on_workers and options.on_workers,
    )


def dropped_guards(run: Run, in_force: Collection[str]) -> list[events.CriterionBaselined]:
    """For the plugins' checks that the user has switched off. `in_force` are the others' lines."""
    baseline = Baseline(outcome="no_check", unusable="the plugin's check is no longer in force")
    return [
        baselined(run, node, baseline)
        for node in run.tree.nodes.values()
        if node.source == "project" and node.id.startswith(PLUGIN_GUARD) and node.decides_the_run
        if node.check and node.check.command not in in_force
    ]


def pausing(run: Run, reason: str) -> events.RunPaused:
    if not (run.options.on_workers and run.agents_at_work):
        return events.RunPaused(reason=reason)
    left = f"Workers still have {counted(run.agents_at_work, 'attempt')}, for a resume to take up."
    return events.RunPaused(reason=f"{reason} {left}", attempts_go_on=True)


def ending(run: Run) -> events.RunCompleted | events.RunFailed:
    return events.RunCompleted() if has_passed(run) else events.RunFailed()


def children_of(parent_id: str, parts: Sequence[contract.Part]) -> list[Criterion]:
    """Nothing unless it is a proper split."""
    needs = {index: part.depends_on for index, part in enumerate(parts)}
    is_proper = len(parts) in PARTS_OF_A_SPLIT and all(part.description.strip() for part in parts)
    if not is_proper or any(each not in needs for part in parts for each in part.depends_on):
        return []
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError:
        return []
    return [
        Criterion(
            id=f"{parent_id}.{index + 1}",
            description=part.description.strip(),
            depends_on=tuple(f"{parent_id}.{each + 1}" for each in part.depends_on),
        )
        for index, part in enumerate(parts)
    ]


def _after_baseline(run: Run, node: Node, result: contract.BaselineResult) -> Record:
    settings = run.options.settings
    denial = (node.id, settings.allow_read or "", settings.allow_write or "")
    # If it is known, the user was told under these settings, and has resumed all the same.
    if not (result.denial or result.cannot_start) or denial in run.denials:
        event = baselined(run, node, result.baseline, result.written)
        return Record([event.but(early_failure=result.early_failure)])
    command = one_line((node.check and node.check.command) or "", 80)
    reason = f"fails with: {result.denial}. {DENIAL_ADVICE}. If it fails outside the sandbox too"
    if not result.denial and node.check and plugin_words(node.check):
        reason = (
            f"fails and names no file ({one_line(result.cannot_start, 200)}), so it may be broken. "
            "Mend that, or to require that it holds after the work"
        )
    elif not result.denial:
        reason = (
            f"cannot run ({one_line(result.cannot_start, 200)}), so it would guard nothing. "
            "Mend that, or to go on without this guard"
        )
    pause = f"Before any work, the project's `{command}` {reason}, resume with no change."
    return Record([events.RunDenied(denial=denial)], pause=pause)


def _after_writing(run: Run, node: Node, result: contract.WriteChecksResult) -> events.RunEvent:
    """The model has two tries at a check. After that, the criterion is left to the judge."""
    found = result.checks.get(node.id)
    if isinstance(found, RejectedCheck) and node.rejected_check is None:
        return events.CheckRejected(criterion=node.id, rejected=found)
    if not isinstance(found, WrittenCheck):
        problem = found.problem if found else f"could not be had: {result.failure}"
        note = f"A written check {one_line(problem, 300)}"
        found = WrittenCheck(check=None, source="model", note=note)
    return baselined(run, node, Baseline(outcome="failed" if found.check else "no_check"), found)


def _has_missed_a_hint(run: Run, step: contract.Step) -> bool:
    """Its agent then gets another turn, on top of its work, before anything is checked."""
    assert isinstance(step, contract.AttemptStep)
    return hints_for(run, run.nodes(step.criteria)) != step.situation.hints


def _after_blocking(ids: tuple[str, ...], result: contract.AttemptResult) -> Record:
    blocked = events.AttemptBlocked(criteria=ids, work=result.work, usage=result.usage)
    reason = one_line(result.work.blocked, 1000)
    return Record([blocked], pause=f"The agent is blocked on criterion {listed(ids)}: {reason}")


def _after_discovery(ids: tuple[str, ...], result: contract.DiscoverResult) -> Record:
    spent = [events.ModelCalled(criteria=ids, usage=result.usage)] if result.usage else []
    if result.outage:
        return Record([*spent], pause=result.outage)
    return Record([*spent, _phase(ids, "discover", result.text)])


def _phase(ids: tuple[str, ...], name: PhaseName, text: str) -> events.PhaseCompleted:
    kept = text.strip()[: 2 * contract.KEPT_CHARACTERS]
    return events.PhaseCompleted(criteria=ids, phases={name: kept})


def _split(run: Run, id: str, parts: Sequence[contract.Part]) -> list[events.CriterionSplit]:
    children = children_of(id, parts)
    if not children or any(child.id in run.tree.nodes for child in children):
        return []
    return [events.CriterionSplit(criterion=id, children=tuple(children))]
