"""The progress bar of a download."""

import os
from collections.abc import Callable, Generator
from contextlib import contextmanager

from ...kernel.text import one_line


@contextmanager
def download_bar(what: str, size: int | None) -> Generator[Callable[[int], object]]:
    """A `plugins.fetching.ProgressBar`. It shows only on a terminal, and leaves no trace."""
    if not os.isatty(2):
        yield lambda _: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
    )
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(one_line(what, 40), total=size)
        yield lambda done: bar.update(task, completed=done)
