"""With a shared store and a work remote, each commit is sent there before an event names it."""

import hashlib
from collections.abc import Awaitable, Callable

from ....kernel.context import Context
from ....kernel.errors import OuroborosError, explained
from ....kernel.settings import Settings
from ....kernel.tree.run import Run
from ....kernel.workspace.exchange import prepare_remote
from ....kernel.workspace.parcels import Parcels, remove_parcels
from ....kernel.workspace.placements import other_machine_of
from ..steps.contract import AttemptResult, KeepResult, MergeResult, Outage, Step, StepResult
from .storage import repository_of

Perform = Callable[[Step], Awaitable[StepResult]]


def parcels_of(context: Context, settings: Settings, run: Run) -> Parcels | None:
    if (remote := _remote(context, settings, run)) is None:
        return None
    repository, start = repository_of(context.home, run.id), run.origin and run.origin.commit
    return Parcels(repository, remote, _key(run), run.base, start)


def _remote(context: Context, settings: Settings, run: Run) -> str | None:
    return settings.work_remote if context.store.machine and not run.options.in_place else None


def _key(run: Run) -> str:
    """The id alone will not do: two stores may each have a run `nightly`."""
    return f"{run.id}-{hashlib.sha256(f'{run.started_at} {run.base}'.encode()).hexdigest()[:12]}"


def commits_of(run: Run) -> list[str]:
    """With their ancestors, these are all that a resume reads."""
    works = (node.work for node in run.tree.nodes.values() if node.work and node.stage != "landed")
    return sorted({run.base, run.head, *(work.commit for work in works)})


async def with_safekeeping(
    context: Context, settings: Settings, run: Run, perform: Perform
) -> Perform:
    """A remote that fails costs no work. The next parcel makes up for the one that was lost."""
    if not (settings.work_remote and (parcels := parcels_of(context, settings, run))):
        return perform
    remote, unsent, is_failing = settings.work_remote, set[str](), False

    async def keep(commits: list[str], *, is_first: bool = False) -> None:
        nonlocal is_failing
        wanted = {*unsent, *commits}
        try:
            if is_first:
                await prepare_remote(remote, run.project.object_format)
            await parcels.send(wanted)
        except (OuroborosError, OSError) as error:
            if not is_failing:
                context.user.tell(
                    f"Warning: no other machine can take this run over. {explained(error).message}"
                )
            unsent.update(wanted)
            is_failing = True
        else:
            unsent.difference_update(wanted)
            is_failing = False

    async def perform_and_keep(step: Step) -> StepResult:
        result = await perform(step)
        if commits := _made_by(result):
            await keep(commits)
        return result

    await keep(commits_of(run), is_first=True)
    return perform_and_keep


async def end_safekeeping(context: Context, run: Run) -> None:
    """For a run that can no longer be taken over."""
    if not context.store.machine:
        return
    # Another machine's record must not choose where we push.
    flags = {} if await other_machine_of(context.store, run.id) else run.options.flags
    if remote := _remote(context, context.settings.with_flags(**flags), run):
        try:
            await remove_parcels(remote, _key(run), run.project.object_format)
        except (OuroborosError, OSError) as error:
            context.user.tell(
                f"Warning: the commits of {run.id} were left. {explained(error).message}"
            )


def _made_by(result: StepResult) -> list[str]:
    match result:
        case AttemptResult() | Outage():
            return [result.work.commit] if result.work else []
        case MergeResult():
            return [*result.commits.values()]
        case KeepResult():
            return [result.commit]
        case _:
            return []
