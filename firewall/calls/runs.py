"""Capability `run`: the evidence and the diff of the runs on the caller's folder."""

import functools
from pathlib import Path

from ...kernel.errors import OuroborosError
from ...kernel.redaction import redact_data, redact_text
from ...kernel.redaction.project import learn_project_secrets
from ...kernel.tree.records import RUNS
from ...kernel.tree.report import brief_report, report_run, shown_run
from ...kernel.tree.run import Run
from ...kernel.workspace.history import beginnings
from ...kernel.workspace.placements import own_run_ids
from ...kernel.workspace.repository import Repository
from ...kernel.workspace.shown_work import visible_part
from ...plugins.sdk.ouroboros_plugin import MAX_MESSAGE_BYTES, LimitExceeded, NotFound, Object
from .session import CallSession


class Runs:
    def __init__(self, session: CallSession) -> None:
        self._session = session
        self._folder = session.context.cwd.resolve()
        self._learn_secrets = functools.cache(learn_project_secrets)

    async def list(self, limit: int = 20) -> Object:
        return {"runs": [brief_report(run) for run in await self._newest(min(limit, 100))]}

    async def read(self, session_id: str) -> Object:
        report = report_run(await self._run(session_id))
        kept = {"session_id", "status", "reason", "goal", "applied", "usage"}
        data = report.model_dump(mode="json", include={*kept, "criteria", "mechanical"})
        return {"run": redact_data(data)}

    async def diff(self, session_id: str) -> Object:
        run, session = await self._run(session_id), self._session
        path = session.context.home.run_folder(run.id) / "work.git"
        if not path.is_dir():
            raise NotFound(f"The files of {run.id} are no longer on this machine.")
        repository, prefix = Repository(path), run.project.prefix
        visible = await visible_part(repository, prefix, run.base, run.head, session.is_denied)
        try:
            diff = await visible.diff(MAX_MESSAGE_BYTES)
        except OuroborosError as error:
            raise LimitExceeded(error.message) from None
        return {"diff": redact_text(diff), "changes": visible.changes}

    async def _run(self, session_id: str) -> Run:
        if session_id == "latest":
            found = await self._newest(1)
        else:
            # The same path on another machine may be another project.
            exists = session_id in await own_run_ids(self._session.context.store)
            found = [await self._load(session_id)] if exists else []
        if not found or found[0].project.folder != self._folder:
            raise NotFound(f"There is no run `{session_id}` on this folder.")
        return found[0]

    async def _newest(self, count: int) -> "tuple[Run, ...]":
        """Other folders' runs are told by their first event, and never folded."""
        runs = tuple[Run, ...]()
        async for id, started in beginnings(self._session.context.store, "run"):
            if len(runs) >= count:
                break
            if Path(started["project"]["root"], started["project"]["prefix"]) == self._folder:
                runs += (await self._load(id),)
        return runs

    async def _load(self, run_id: str) -> Run:
        run = shown_run(await RUNS.observe(self._session.context.store, run_id))
        # A project in a subfolder is lent the secret files of its whole repository.
        self._learn_secrets(run.project.root)
        return run
