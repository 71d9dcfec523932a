"""Reads the agents' log files, also while they grow."""

from collections.abc import Collection
from pathlib import Path

from ....kernel.runtimes.transcript import Deed, Transcript
from ...run.agent_logs import read_told
from .sessions import Session

# Of one log at one time. An agent may print 128 MB.
MAX_BYTES = 4_000_000


class SessionLog:
    def __init__(self, session: Session, folder: Path, runtime: str) -> None:
        self._session = session
        self._path = folder / f"{session.name}.log"
        # Only a command of the user's own prints JSON that we do not know and they do.
        self._transcript = Transcript(keeps_unknown_events=runtime == "command")
        self._offset = 0

    def catch_up(self, *, is_over: bool) -> None:
        session = self._session
        if session.told is None and (told := read_told(self._path)):
            session.told = told.prompt
        if self._path.exists():
            lines = self._new_lines(is_over)
            session.deeds += self._transcript.read(lines)
            session.deeds += self._transcript.finish() if is_over else []
        elif session.account and not session.deeds:
            session.deeds.append(Deed("said", session.account))

    def _new_lines(self, is_over: bool) -> list[str]:
        start = max(self._offset, self._path.stat().st_size - MAX_BYTES)
        with self._path.open("rb") as log:
            log.seek(start)
            if start > self._offset:
                start += len(log.readline())
                skipped = f"({start - self._offset:,} bytes are left out. See {self._path})"
                self._session.deeds.append(Deed("printed", skipped))
            data = log.read()
        data = data if is_over else data[: data.rfind(b"\n") + 1]
        self._offset = start + len(data)
        return data.decode(errors="replace").split("\n")


def new_studies(folder: Path, known: Collection[str]) -> dict[str, Session]:
    """No event marks the start of a study, so they are found by their files."""
    return {
        path.stem: Session(path.stem, None, tuple(told.criteria), told.at)
        for path in folder.glob("discover-*.told")
        if path.stem not in known and (told := read_told(path))
    }
