"""Takes back what a run has given to workers and to the work remote."""

import tempfile
from pathlib import Path

from ....kernel.cluster import require_extra
from ....kernel.context import User
from ....kernel.errors import OuroborosError, Refused
from ....kernel.settings import Settings
from ....kernel.tree.run import Run
from ....kernel.workspace.exchange import Exchange
from ....kernel.workspace.repository import Repository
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
    with tempfile.TemporaryDirectory(prefix="ouroboros-") as scratch:
        # Git pushes only from a repository, and the run's may be on another machine.
        await (repository := Repository(Path(scratch))).create(run.project.object_format)
        exchange = Exchange(repository, settings.work_remote or "", key_of(run))
        try:
            if not settings.work_remote:
                raise Refused("No work remote is named here.")
            await exchange.remove(await exchange.names())
        except OuroborosError as error:
            user.tell(f"Warning: delete the refs {exchange.ref('*')}. {error.message}")
