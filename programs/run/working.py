"""Sets up what a run's steps need on this machine, and has the engine carry them out."""

import itertools
import os
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from ...kernel.context import Context
from ...kernel.errors import BadInput
from ...kernel.evaluation.evidence import find_baseline
from ...kernel.evaluation.judges import Judges
from ...kernel.evaluation.memory import Memory, PassingRuns
from ...kernel.evaluation.trees import Trees
from ...kernel.runtimes.budget import Meter
from ...kernel.seed.patterns import is_covered
from ...kernel.store.signals import hints_sent
from ...kernel.tree.events import RunAdopted, RunApplied
from ...kernel.tree.records import RUNS, RunJournal
from ...kernel.tree.run import Run
from ...kernel.workspace.environment import Environment
from ...kernel.workspace.in_place import InPlace
from .agent_logs import logs_folder
from .board import Board
from .decide.briefing import protection_of
from .decide.preparation import baselined, is_prepared
from .delivery.folder import holding_folder, transactions_of
from .delivery.places import copies_of, surroundings_of
from .delivery.safekeeping import with_safekeeping
from .delivery.screening import checks_by, screen
from .delivery.storage import checks_folder, repository_of
from .engine import Engine
from .equipping import Folders, equip
from .onlooker import BoardOnlooker
from .recorder import Recorder
from .services import Services
from .shared_board import sharing
from .steps.contract import Step, StepResult
from .steps.performing import Advisers, perform
from .steps.worker import Worker
from .written_checks import edited_checks


async def work_on(
    context: Context, journal: RunJournal, services: Services, *, plan_only: bool, was_killed: bool
) -> None:
    """Returns when no step is left, or with `plan_only` once the run is prepared."""
    run, home, settings = journal.state, context.home, services.settings
    trees = Trees(repository_of(home, run.id), run.project)
    memory = Memory(context.store, trees, run.seed)
    recorder = Recorder(journal, memory, checks_folder(home, run.id))
    meter = Meter(settings, lambda: journal.state.usage, recorder.record_usage)
    judges = services.judges and Judges(
        run.seed, settings, meter, *services.judges, run.options.consensus
    )
    advisers = Advisers(services.planner, judges, meter, memory)
    in_place = run.options.in_place
    opened = _in_place(context, recorder, was_killed) if in_place else _in_copies(context, recorder)
    board = Board(context.user, run)
    journal.on_change = board.update
    onlooker = BoardOnlooker(context.user, board)
    meter.show_wait = onlooker.show_wait
    async with AsyncExitStack() as stack:
        stack.enter_context(sharing(board, home, run.id))
        with board.doing(board.ids, "setup", "looking at the project"):
            folders = await stack.enter_async_context(opened)
        if folders.copies:
            folders.copies.show_setup_by(onlooker.showing_setup)
        passing_runs = PassingRuns(context.store, trees, _environment_of(recorder.run, folders))
        equipment = equip(context, services, trees, run.base, folders, passing_runs)
        worker = equipment.worker(logs_folder(home, run.id), meter, onlooker)
        perform_step, under_way = partial(perform, worker=worker, advisers=advisers), ()
        if run.options.on_workers:
            from .remote.performing import on_workers
            from .remote.resuming import attempts_under_way

            with board.doing(board.ids, "setup", "sending the project to the work remote"):
                worker = await on_workers(worker, home, recorder, onlooker)
            perform_step = partial(worker.perform, advisers)
            under_way = attempts_under_way(run, await RUNS.history(context.store, run.id))
        perform_step = await with_safekeeping(context, settings, run, perform_step)
        await _adopt_edited_checks(context, recorder, worker, memory)
        await _warn_of_unmatched_protection(recorder.run, worker)
        engine = Engine(
            recorder,
            partial(_perform_in_view, onlooker, perform_step),
            meter,
            partial(hints_sent, context.store, run.id),
        )
        for step in under_way:
            engine.take_up(step)
        if plan_only:
            return await engine.drive(until=is_prepared)
        await engine.drive()
        await recorder.remember_passes()
        guards = [node.id for node in run.tree.nodes.values() if node.is_guard]
        checks = checks_by(worker.examiner, recorder.run)
        with board.doing(guards, "checking", "on the work that has landed"):
            screened = await screen(context.store, trees.repository, recorder.run, checks)
        return await recorder.record(*screened)


def _environment_of(run: Run, folders: Folders) -> str:
    around = folders.copies.environment if folders.copies else run.environment or Environment()
    return repr([around.sandbox, around.borrowed, run.setup, os.environ.get("PATH")])


async def _perform_in_view(
    onlooker: BoardOnlooker, perform_step: Callable[[Step], Awaitable[StepResult]], step: Step
) -> StepResult:
    with onlooker.showing(step):
        return await perform_step(step)


@asynccontextmanager
async def _in_copies(context: Context, recorder: Recorder) -> AsyncGenerator[Folders]:
    run = recorder.run
    async with copies_of(context, run) as copies:
        if run.environment:
            copies.environment = copies.environment.but(ran=run.environment.ran)
        # With workers, this machine's is recorded only once something runs in it.
        if not run.options.on_workers:
            copies.on_change = recorder.record_environment
            await recorder.record_environment(copies.environment)
        yield Folders(copies.for_agents, copies, copies)


@asynccontextmanager
async def _in_place(
    context: Context, recorder: Recorder, was_killed: bool
) -> AsyncGenerator[Folders]:
    """Takes the folder as it now is. However the run ends, it leaves there what has landed."""
    run = recorder.run
    surroundings = await surroundings_of(context, run)
    await recorder.record_environment(Environment(sandbox=surroundings.sandbox_name))
    folder = InPlace(repository_of(context.home, run.id), surroundings, run.seed.artifacts)
    async with holding_folder(context, run.project, wait=False):
        # After a kill, an agent's or a check's leftovers may be among the changes.
        overlays = [f.path for n in run.tree.nodes.values() if n.check for f in n.check.files]
        guarded = [*protection_of(run, ()).always, *overlays] if was_killed else []
        head = await folder.take_over(
            run.head, context.home.path, guarded, transactions_of(context)
        )
        if head != run.head:
            await recorder.record(RunAdopted(head=head))
        try:
            yield Folders(folder, folder.for_checks, None)
        finally:
            commit = recorder.run.offered
            set_aside = tuple(await folder.hand_back(commit))
            await recorder.record(RunApplied(commit=commit, paths=(), set_aside=set_aside))


async def _adopt_edited_checks(
    context: Context, recorder: Recorder, worker: Worker, memory: Memory
) -> None:
    run = recorder.run
    for node, path, edited in edited_checks(checks_folder(context.home, run.id), run):
        subject, has_judge = node.but(check=edited.check), run.options.has_judge
        baseline = await find_baseline(
            subject, run.base, worker.checker, memory, has_judge=has_judge
        )
        if edited.check and baseline.outcome != "failed":
            message = f"{path}: this check does not fail on the project as it was before the work."
            raise BadInput(message, "It could prove nothing. Mend it, or empty its `command`.")
        context.user.tell(f"Using your check for {node.id}, from {path}")
        await recorder.record(baselined(run, node, baseline, edited))


async def _warn_of_unmatched_protection(run: Run, worker: Worker) -> None:
    """A misspelt path protects nothing. What a criterion depends on may yet create one."""
    if any(node.baseline for node in run.tree.nodes.values()):
        return
    own = (each.protected for each in run.seed.acceptance_criteria if not each.depends_on)
    for path in dict.fromkeys(itertools.chain(run.seed.protected, *own)):
        if not any(is_covered(file, [path]) for file in await worker.trees.files(run.base)):
            worker.onlooker.warn(f"the protected path `{path}` matches no file of the project.")
