"""`ooo logs`."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace

from ....kernel.context import Context, Result
from ....kernel.redaction.project import learn_project_secrets
from ....kernel.text import one_line
from ....kernel.tree.records import RUNS, RunJournal
from ....kernel.tree.report import shown_run
from ....kernel.workspace.placements import other_machine_of
from ...run.agent_logs import logs_folder
from ..choosing import run_to_show, with_parts
from .reading import SessionLog, new_studies
from .sessions import Session, Sessions
from .wording import Page

FOLLOW_SECONDS = 0.2


async def show(context: Context, *, run: str | None, criterion: str | None, follow: bool) -> Result:
    journal = await RUNS.open(context.store, await run_to_show(context, run or "latest"))
    learn_project_secrets(journal.state.project.root)
    if journal.state.cleaned:
        context.user.tell("What its agents were told and did was removed by `ooo cleanup`.")
    if machine := await other_machine_of(context.store, journal.state.id):
        context.user.tell(f"What its agents were told and did is on the machine {machine}.")
    reader = _Reader(context, journal, criterion)
    result = await reader.read()
    return replace(result, updates=reader.follow()) if follow else result


class _Reader:
    def __init__(self, context: Context, journal: RunJournal, criterion: str | None) -> None:
        self._store = context.store
        self._journal = journal
        self._criterion = criterion
        self._folder = logs_folder(context.home, journal.state.id)
        self._sessions = Sessions()
        self._logs: dict[str, SessionLog] = {}
        self._page = Page()
        self._sequence = 0
        self._is_running = True

    async def follow(self) -> AsyncIterator[Result]:
        while self._is_running:
            await asyncio.sleep(FOLLOW_SECONDS)
            yield await self.read()

    async def read(self) -> Result:
        """Its text is what is new since the last call, and its data is all so far."""
        # The events first: a log is complete by the time that an event ends its attempt.
        run = shown_run(await self._journal.observe())
        self._is_running = run.status == "running"
        for stored in await self._store.replay(RUNS.stream(run.id), after=self._sequence):
            self._sessions.add_event(RUNS.parse(stored), stored.timestamp)
            self._sequence = stored.sequence
        self._sessions.by_name |= new_studies(self._folder, self._sessions.by_name)
        wanted = run.tree.nodes if self._criterion is None else with_parts(run, self._criterion)
        sessions = self._sessions.of(wanted)
        lines: list[str] = []
        for session in sessions:
            log = self._log_of(session, run.options.runtime)
            log.catch_up(is_over=bool(session.outcomes) or not self._is_running)
            lines += self._page.new_lines(session)
        if not self._is_running:
            lines.append("" if sessions else "No agent was called.")
            lines.append(f"{run.id} {run.status}. {one_line(run.reason)}".rstrip())
        agents = [session.to_json() for session in sessions]
        data = {"session_id": run.id, "status": run.status, "agents": agents}
        return Result(data, "\n".join(lines), form="log")

    def _log_of(self, session: Session, runtime: str) -> SessionLog:
        if session.name not in self._logs:
            self._logs[session.name] = SessionLog(session, self._folder, runtime)
        return self._logs[session.name]
