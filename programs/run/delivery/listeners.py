"""Lets the plugins that listen hear of a run's events."""

from contextlib import AbstractAsyncContextManager

from ....kernel.context import Context
from ....kernel.tree.records import RunJournal


def heard_by_listeners(
    context: Context, journal: RunJournal, *, is_new: bool = False
) -> AbstractAsyncContextManager[None]:
    """Of those recorded within the block. With `is_new`, of the run's start too."""
    run = journal.state
    extensions = context.extensions(run.project.folder)
    return extensions.listening(run.id, 0 if is_new else journal.sequence, lambda: journal.sequence)
