"""Where a run's agents and checks work: the same at its start, on a resume and before an apply."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from ....kernel.context import Context
from ....kernel.tree.run import Run
from ....kernel.workspace.copies import Copies, open_copies
from ....kernel.workspace.surroundings import Surroundings
from ..run_settings import settings_for
from .storage import copies_folder, repository_of


async def surroundings_of(context: Context, run: Run) -> Surroundings:
    """The Seed's file has the checks, which agents are not shown."""
    settings = settings_for(context, run.options, run.options.flags)
    return await Surroundings.of(context, settings, run.project, filter(None, [run.seed_file]))


@asynccontextmanager
async def copies_of(context: Context, run: Run) -> AsyncGenerator[Copies]:
    async with open_copies(
        await surroundings_of(context, run),
        repository_of(context.home, run.id),
        run.base,
        copies_folder(context.home, run.id),
        setup=run.setup,
        build=run.mechanical.build,
    ) as copies:
        yield copies
