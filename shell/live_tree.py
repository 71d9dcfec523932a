"""The tree that a terminal shows while work goes on: state, activity, time and spend."""

import time
from dataclasses import dataclass, replace

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from ..kernel.context import MARKS, Progress, Tone
from ..kernel.text import one_line
from .keyboard import MutedKeyboard
from .output import showable

_STYLES: dict[Tone, str] = {
    "active": "cyan",
    "bad": "red",
    "doubtful": "yellow",
    "waiting": "dim",
    "good": "green",
}
# When the screen is too short for every row, these are kept first.
_PRIORITY = list(_STYLES)
# Far more than a row shows, so that no secret is cut before it is found.
_READ = 4000


@dataclass(frozen=True)
class _Row:
    progress: Progress
    reported_at: float
    seconds_before: float

    def seconds(self, now: float) -> float:
        """Time spent at work, without the time spent waiting."""
        running = now - self.reported_at if self.progress.tone == "active" else 0
        return self.seconds_before + running


class LiveTree:
    def __init__(self, heading: str) -> None:
        self._heading = showable(heading)
        self._rows: dict[str, _Row] = {}
        self._console = Console(stderr=True)
        self._live = Live(
            get_renderable=self._render,
            console=self._console,
            transient=True,
            refresh_per_second=8,
            redirect_stdout=False,
        )
        self._live.start()
        # rich hides it, and could not bring it back after Ctrl-Z or a kill.
        self._console.show_cursor()
        self._keyboard = MutedKeyboard()

    def update(self, progress: Progress) -> None:
        now = time.monotonic()
        title, activity = (showable(text[:_READ]) for text in (progress.title, progress.activity))
        progress = replace(progress, title=title, activity=activity)
        if progress.phase:
            progress = replace(progress, state=progress.phase, tone="active")
        earlier = self._rows.get(progress.id)
        self._rows[progress.id] = _Row(progress, now, earlier.seconds(now) if earlier else 0)

    def print_above(self, text: str) -> None:
        self._console.print(Text(text), soft_wrap=True)

    def close(self) -> None:
        try:
            self._live.stop()
        finally:
            self._keyboard.close()

    def _render(self) -> RenderableType:
        # rich calls this from a thread of its own, hence the copy.
        rows = _in_tree_order(list(self._rows.values()))
        shown = _most_telling(rows, room=max(self._console.height - 4, 1))
        grid = Table.grid(padding=(0, 1), expand=True)
        for ratio in (None, None, 1, 1, None, None):
            grid.add_column(no_wrap=True, overflow="ellipsis", ratio=ratio)
        for row in shown:
            indent = "│ " if row.progress.parent else ""
            grid.add_row(*_cells(row, branch=indent + ("└─" if row is rows[-1] else "├─")))
        heading = Text(one_line(self._heading), "bold", no_wrap=True, overflow="ellipsis")
        hidden = len(rows) - len(shown)
        return Group(heading, grid, *([Text(f"   and {hidden} more", "dim")] if hidden else []))


def _in_tree_order(rows: list[_Row]) -> list[_Row]:
    """A parent is always reported before its children."""
    paths: dict[str | None, tuple[int, ...]] = {None: ()}
    for index, row in enumerate(rows):
        paths[row.progress.id] = (*paths.get(row.progress.parent, ()), index)
    return sorted(rows, key=lambda row: paths[row.progress.id])


def _most_telling(rows: list[_Row], room: int) -> list[_Row]:
    by_priority = sorted(rows, key=lambda row: _PRIORITY.index(row.progress.tone))
    kept = {row.progress.id for row in by_priority[:room]}
    return [row for row in rows if row.progress.id in kept]


def _cells(row: _Row, branch: str) -> list[Text]:
    progress = row.progress
    style = _STYLES[progress.tone]
    minutes, seconds = divmod(int(row.seconds(time.monotonic())), 60)
    return [
        Text.assemble(f"{branch} ", (MARKS[progress.tone], style), f" {one_line(progress.id, 16)}"),
        Text(f"{progress.state:<11}", style),
        Text(one_line(progress.title, 200)),
        Text(one_line(progress.activity, 200), "dim"),
        Text(f"{minutes}:{seconds:02}", "dim"),
        Text(progress.spend, "dim"),
    ]
