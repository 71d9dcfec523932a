"""Capability `runtime`: the user's model and agent, at the user's expense."""

import asyncio

from ...kernel.context import Result
from ...kernel.errors import NotConfirmed
from ...kernel.store.ids import new_id
from ...kernel.store.signals import SIGNALS, CancelRequested
from ...kernel.tree.records import RUNS
from ...kernel.tree.report import observe_run, report_run
from ...plugins.sdk.ouroboros_plugin import NotFound, Object
from .questions import Questions
from .seeds import given_seed, save_marked, stored_seed
from .session import CallSession, error_text

POLL_SECONDS = 0.05
_BUDGETS = {"max_cost", "max_tokens", "max_calls", "timeout", "attempt_timeout"}


class Runtime:
    def __init__(self, session: CallSession) -> None:
        self._session = session
        self._questions = Questions(session)
        self._runs: dict[str, asyncio.Task[Result]] = {}

    async def ask(self, prompt: str, schema: Object | None = None) -> Object:
        return {"answer": await self._questions.ask(prompt, schema)}

    async def start(
        self, seed: str | Object | None = None, id: str = "", options: Object | None = None
    ) -> Object:
        """Returns once the user has agreed and the run is under way."""
        session, context = self._session, self._session.context
        options = self._within_limits(options or {})
        # Even the user's own Seed is marked as the plugin's, because the plugin chose to run it.
        chosen = await stored_seed(session, id) if seed is None else (await given_seed(seed)).seed
        path = await save_marked(session, chosen)
        run_id = new_id("run")
        ours = {"seed": str(path), "session_id": run_id, "yes": session.assume_yes}
        task = asyncio.create_task(context.call("run", "workflow", **options, **ours))
        session.background.append(task)
        while not task.done() and run_id not in await RUNS.ids(context.store):
            await asyncio.wait([task], timeout=POLL_SECONDS)
        if task.done() and (error := task.exception()):
            if isinstance(error, NotConfirmed):
                # The flag must come first: after the plugin's name, it would go to the plugin.
                error.hint = f"To run it without being asked: ooo --yes {session.plugin} ..."
            raise error
        self._runs[run_id] = task
        task.add_done_callback(lambda _: session.tell_later(self._ending(run_id)))
        return {"session_id": run_id}

    async def follow(self, session_id: str, wait: float = 0) -> Object:
        finished, _ = await asyncio.wait([self._own_run(session_id)], timeout=wait)
        context = self._session.context
        report = report_run(await observe_run(context.store, session_id))
        # Evidence and output are left out: they quote files that the plugin may not read.
        criteria = [
            {"id": each.id, "description": each.description, "status": each.status}
            for each in report.criteria
        ]
        return {"finished": bool(finished), "status": report.status, "criteria": criteria}

    async def cancel(self, session_id: str) -> Object:
        """Returns once the run has stopped."""
        if not (task := self._own_run(session_id)).done():
            request = CancelRequested(reason=f"The plugin {self._session.plugin} cancelled it.")
            await SIGNALS.append(self._session.context.store, session_id, request)
            await asyncio.wait([task])
        return await self.follow(session_id)

    def _own_run(self, session_id: str) -> asyncio.Task[Result]:
        if session_id not in self._runs:
            raise NotFound(f"There is no run `{session_id}` that this invocation started.")
        return self._runs[session_id]

    def _within_limits(self, options: Object) -> Object:
        """A plugin may lower the user's budgets, and not raise them."""
        if "build_on" in options:
            self._own_run(options["build_on"])
        settings = self._session.context.settings
        return options | {
            name: min(options[name], getattr(settings, name)) for name in _BUDGETS & options.keys()
        }

    def _ending(self, run_id: str) -> str:
        task = self._runs[run_id]
        if task.cancelled():
            cause = f"{self._session.plugin} ended first."
        elif isinstance(error := task.exception(), Exception):
            cause = error_text(error)
        else:
            return task.result().text
        return f"{run_id} was stopped: {cause}\n  To go on: ooo run --resume {run_id}"
