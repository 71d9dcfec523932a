"""Takes a snapshot, and gathers a verdict on each criterion and each of the project's commands."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from ....kernel.context import Context
from ....kernel.evaluation.checker import Checker
from ....kernel.evaluation.evidence import why_it_guards_nothing
from ....kernel.evaluation.examiner import Examiner
from ....kernel.evaluation.judges import create_judges
from ....kernel.evaluation.mechanical import (
    MECHANICAL_FILE,
    Mechanical,
    parse_mechanical,
    project_commands,
)
from ....kernel.evaluation.memory import Memory
from ....kernel.evaluation.trees import Trees
from ....kernel.evaluation.verdicts import Subject, Verdict
from ....kernel.files import remove_tree
from ....kernel.runtimes.budget import Meter, told_to
from ....kernel.runtimes.usage import Usage
from ....kernel.seed.model import Seed
from ....kernel.seed.patterns import is_covered
from ....kernel.settings import Settings
from ....kernel.store import NewEvent, Stream
from ....kernel.store.aggregates import Event
from ....kernel.store.ids import new_id
from ....kernel.text import one_line
from ....kernel.workspace.copies import Copies, open_copies
from ....kernel.workspace.environment import Environment
from ....kernel.workspace.project import Project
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
    """`base` is the commit from before the work, if the project has one."""
    seed, project, mechanical, _ = request
    assessment = Assessment(new_id("eval"))
    meter = Meter(settings, lambda: assessment.usage, assessment.add_usage, told_to(context.user))
    judges = create_judges(seed, settings, meter, always_consensus=consensus, claim=claim)
    if claim and not judges:
        context.user.tell("Warning: no judge is asked, so nobody reads the artifact.")
    repository = repository_of(context.home, assessment.id)
    async with AsyncExitStack() as stack:
        stack.callback(remove_tree, context.home.run_folder(assessment.id))
        await stack.enter_async_context(context.store.leases.hold(assessment.id))
        commit = await take_snapshot(project, repository, context.home, seed.artifacts)
        trees = Trees(repository, project)
        mechanical = await _as_it_was(mechanical, seed, base, trees, settings)
        copies = await stack.enter_async_context(
            open_copies(
                await Surroundings.of(context, settings, project),
                repository,
                commit,
                copies_folder(context.home, assessment.id),
                setup=mechanical.setup,
                build=mechanical.build,
            )
        )
        examiner = Examiner(Checker(copies, settings.check_timeout), trees, base)
        evaluator = Evaluator(examiner, commit, seed, Memory(context.store, trees, seed), judges)
        guards: list[Subject] = []
        for guard in await _guards(copies, request, base, settings):
            if why := await why_it_guards_nothing(guard, base or commit, examiner.checker):
                context.user.tell(f"Cannot guard: {guard.id}: {one_line(why, 200)}")
            else:
                guards.append(guard)
        for guard in (each for each in guards if each.check and not each.is_detected):
            await _require_nothing_missing(copies, examiner.checker, guard, base or commit)
        subjects = [await evaluator.subject_of(each) for each in seed.acceptance_criteria]
        assessment.verdicts = await evaluator.verdicts([*subjects, *guards])
        assessment.environment = copies.environment
    await _record(context, assessment, seed, project)
    return assessment


async def _as_it_was(
    now: Mechanical, seed: Seed, base: str | None, trees: Trees, settings: Settings
) -> Mechanical:
    """For its `setup` and `build`, by which the work could otherwise steer every check."""
    blob = (await trees.files(base)).get(str(MECHANICAL_FILE)) if base else None
    if blob is None or is_covered(str(MECHANICAL_FILE), seed.changeable):
        return now
    text = (await trees.repository.read(blob)).decode("utf-8-sig", errors="replace")
    before = parse_mechanical(text, MECHANICAL_FILE)
    return now.but(setup=settings.setup or before.setup, build=now.build and before.build)


async def _guards(
    copies: Copies, request: RunRequest, base: str | None, settings: Settings
) -> list[Subject]:
    """Those of the base. The work may add to them, but can take none away."""
    now = request.mechanical.subjects()
    if base is None:
        return now
    async with copies.borrow(base) as checkout:
        of_base = project_commands(checkout.folder, settings, request.seed)
    before = of_base.but(plugins=request.mechanical.plugins).subjects()
    declared = {each.id for each in before if not each.is_detected}
    added = {each.id: each for each in now if not each.is_detected and each.id not in declared}
    kept = (
        each.but(criterion=each.criterion.but(id=f"{each.id}:detected"))
        if each.id in added
        else each
        for each in before
    )
    return [*added.values(), *kept]


async def _require_nothing_missing(
    copies: Copies, checker: Checker, guard: Subject, commit: str
) -> None:
    assert guard.check
    if (await checker.baseline(guard.check, commit)).outcome != "held":
        await require_nothing_missing(copies, guard.check, commit, checker.timeout)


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
