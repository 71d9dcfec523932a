"""Takes a snapshot, and gathers a verdict on each criterion and each of the project's commands."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from ....kernel.context import Context
from ....kernel.errors import BadInput
from ....kernel.evaluation.checker import Checker
from ....kernel.evaluation.judges import create_judges
from ....kernel.evaluation.memory import Memory
from ....kernel.evaluation.trees import Trees
from ....kernel.evaluation.verdicts import Baseline, Subject, Verdict
from ....kernel.files import remove_tree
from ....kernel.runtimes.budget import Meter
from ....kernel.runtimes.usage import Usage
from ....kernel.seed.model import Criterion, Seed
from ....kernel.settings import Settings
from ....kernel.store import NewEvent, Stream
from ....kernel.store.aggregates import Event
from ....kernel.store.ids import new_id
from ....kernel.workspace.copies import open_copies
from ....kernel.workspace.environment import Environment
from ....kernel.workspace.project import Project, last_commit
from ....kernel.workspace.snapshots import take_snapshot
from ....kernel.workspace.surroundings import Surroundings
from ...run.delivery.storage import copies_folder, repository_of
from ...run.left_out import require_nothing_missing
from ...run.request import RunRequest
from .evaluator import Evaluator


class EvaluationCompleted(Event):
    """The only event of an evaluation. It is kept for the record, and nothing folds it."""

    TYPE = "evaluation.completed"

    seed_id: str | None
    project: Project
    approved: bool
    verdicts: dict[str, Verdict]
    usage: Usage


@dataclass
class Assessment:
    id: str
    verdicts: list[tuple[Subject, Verdict]] = field(default_factory=list[tuple[Subject, Verdict]])
    usage: Usage = field(default_factory=Usage)
    environment: Environment = field(default_factory=Environment)

    @property
    def approved(self) -> bool:
        return all(verdict.status in ("passed", "preexisting") for _, verdict in self.verdicts)

    async def add_usage(self, _criteria: Sequence[str], usage: Usage) -> None:
        self.usage += usage


async def assess(
    context: Context,
    settings: Settings,
    request: RunRequest,
    base: str | None,
    consensus: bool,
    claim: str,
) -> Assessment:
    seed, project, mechanical, _ = request
    assessment = Assessment(new_id("eval"))
    meter = Meter(settings, lambda: assessment.usage, assessment.add_usage)
    judges = create_judges(seed, settings, meter, always_consensus=consensus, claim=claim)
    if claim and not judges:
        context.user.tell("Warning: no judge is asked, so nobody reads the artifact.")
    folder = context.home.run_folder(assessment.id)
    repository = repository_of(context.home, assessment.id)
    async with AsyncExitStack() as stack:
        stack.callback(remove_tree, folder)
        await stack.enter_async_context(context.store.leases.hold(assessment.id))
        commit = await take_snapshot(project, repository, context.home, seed.artifacts)
        empty = await repository.commit(await repository.empty_tree(), None, "An empty folder")
        trees = Trees(repository, project)
        surroundings = await Surroundings.of(context, settings, project)
        copies = await stack.enter_async_context(
            open_copies(
                surroundings,
                repository,
                commit,
                copies_folder(context.home, assessment.id),
                setup=mechanical.setup,
                build=mechanical.build,
            )
        )
        evaluator = Evaluator(
            trees=trees,
            base=await _commit_before(project, base) or empty,
            checker=Checker(copies, settings.check_timeout),
            memory=Memory(context.store, trees, seed),
            judges=judges,
        )
        subjects = [await _subject(evaluator, each) for each in seed.acceptance_criteria]
        own_code = evaluator.base if base else commit
        for check in filter(None, (each.check for each in mechanical.subjects())):
            if (await evaluator.check(check, own_code)).outcome != "held":
                await require_nothing_missing(copies, check, own_code, settings.check_timeout)
        fallback = None if base else empty
        subjects = [
            subject.but(baseline=await _baseline(evaluator, subject, commit, fallback))
            for subject in [*subjects, *mechanical.subjects()]
        ]
        assessment.verdicts = await _in_stages(evaluator, subjects, commit)
        assessment.environment = copies.environment
    await _record(context, assessment, seed, project)
    return assessment


async def _in_stages(
    evaluator: Evaluator, subjects: Sequence[Subject], commit: str
) -> list[tuple[Subject, Verdict]]:
    """A failing command of the project's ends it: no judge is paid for work that must change."""
    first = [(each, await evaluator.evaluate(each, commit, "mechanical")) for each in subjects]
    if any(each.source == "project" and verdict.status == "failed" for each, verdict in first):
        return first
    return [
        (
            each,
            verdict if each.source == "project" else await evaluator.evaluate(each, commit, "full"),
        )
        for each, verdict in first
    ]


async def _subject(evaluator: Evaluator, criterion: Criterion) -> Subject:
    """A criterion in prose gets the check that an earlier run wrote for it, if there is one."""
    written = None if criterion.check else await evaluator.memory.written_check(criterion)
    if written and written.check:
        return Subject(criterion=criterion, check=written.check, source=written.source)
    return Subject(criterion=criterion, check=criterion.check)


async def _baseline(
    evaluator: Evaluator, subject: Subject, commit: str, empty: str | None
) -> Baseline:
    """`empty` is given where the user named no base, so that the whole project may be the work."""
    if subject.check is None:
        return Baseline(outcome="no_check")
    if subject.source == "project":
        # A failure that the sandbox may have caused excuses nothing.
        is_held = empty or (await evaluator.check(subject.check, evaluator.base)).denial
        return Baseline(outcome="held") if is_held else await evaluator.baseline(subject)
    if proof := await evaluator.memory.proof(subject, commit):
        return Baseline(outcome="held", proof=proof)
    before = await evaluator.check(subject.check, evaluator.base)
    baseline = Baseline(outcome=before.outcome, command_held=before.command_held)
    if empty is None or subject.criterion.invariant:
        return baseline
    if before.outcome == "failed":
        return baseline.but(in_empty_folder=evaluator.base == empty)
    if (await evaluator.check(subject.check, empty)).outcome == "failed":
        return Baseline(outcome="failed", in_empty_folder=True)
    return baseline


async def _commit_before(project: Project, base: str | None) -> str | None:
    commit = await last_commit(project, base or "HEAD")
    if base and not commit:
        raise BadInput(f"--base: `{base}` is no commit of a git repository at {project.root}.")
    return commit


async def _record(context: Context, assessment: Assessment, seed: Seed, project: Project) -> None:
    event = EvaluationCompleted(
        seed_id=seed.metadata.seed_id,
        project=project,
        approved=assessment.approved,
        verdicts={subject.id: verdict for subject, verdict in assessment.verdicts},
        usage=assessment.usage,
    )
    new = NewEvent(event.TYPE, event.to_json())
    await context.store.append(Stream("evaluation", assessment.id), [new], expected=0)
