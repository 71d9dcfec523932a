"""Takes back what a run has given to workers and to the work remote."""

from ....kernel.cluster import require_extra
from ....kernel.context import User
from ....kernel.errors import OuroborosError, Refused
from ....kernel.settings import Settings
from ....kernel.tree.run import Run
from ....kernel.workspace.exchange import refs_of, remove_all
from .facts import key_of


async def leave_workers(run: Run, settings: Settings, user: User) -> None:
    """For a run whose own process could not do so."""
    try:
        if not settings.uses_workers:
            raise Refused("No Temporal server is named here.")
        require_extra()
        from ....kernel.cluster.jobs import Queue
        from ....kernel.cluster.server import connect

        await Queue(await connect(settings)).stop_all(f"{key_of(run)}-")
    except TimeoutError:
        user.tell("Warning: a worker has not confirmed that it has stopped.")
    except OuroborosError as error:
        user.tell(f"Warning: agents may still be at work. {error.message}")
    await clear_remote(run, settings, user)


async def clear_remote(run: Run, settings: Settings, user: User) -> None:
    """Nothing there is needed any more: a resume sends its commits again."""
    try:
        if not settings.work_remote:
            raise Refused("No work remote is named here.")
        await remove_all(settings.work_remote, key_of(run), run.project.object_format)
    except OuroborosError as error:
        user.tell(f"Warning: delete the refs {refs_of(key_of(run))}*. {error.message}")
