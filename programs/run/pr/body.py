"""The body of a pull request: each run's goal and evidence."""

from collections.abc import Sequence
from pathlib import Path

from ....kernel.home import Home
from ....kernel.text import counted
from ....kernel.tree.run import Run
from ..delivery.storage import repository_of
from ..report.markdown import as_markdown, inline
from ..shipping.message import applied_evidence

# GitHub takes 65,536.
_MOST_CHARACTERS = 60_000


async def body_of(home: Home, runs: Sequence[Run], commit: str) -> str:
    """The last run's checks saw the most of what is in `commit`."""
    sections = [applied_evidence(run) for run in runs]
    if count := await _unchecked_files(home, runs[-1], commit):
        note = (
            f"The checks ran on a folder that differs from this commit in {counted(count, 'file')}."
        )
        sections[-1] = sections[-1]._replace(notes=[*sections[-1].notes, note])
    body = "\n---\n\n".join(as_markdown(each, _MOST_CHARACTERS // len(runs)) for each in sections)
    # Evidence can quote a path, and readers have no use for the user's account name.
    own = f"{Path.home()}/"
    return body.replace(own, "$HOME/").replace(inline(own), inline("$HOME/"))


async def _unchecked_files(home: Home, run: Run, commit: str) -> int:
    """They are only counted, since some are files that the user never meant to publish."""
    if run.cleaned:
        return 0
    changes = await repository_of(home, run.id).changes(run.head, commit)
    return sum(each.path != f"{run.project.prefix}{run.seed_path}" for each in changes)
