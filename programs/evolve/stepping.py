"""One generation: its Seed, its run, a review of work that passed, and what follows."""

from dataclasses import dataclass
from typing import Any

from ...kernel.context import Context, Result
from ...kernel.errors import EXIT_NOT_PASSED, EXIT_OK, EXIT_PAUSED, OuroborosError
from ...kernel.runtimes.model import NoUsableAnswer, find_model
from ...kernel.seed.files import load_seed, save_seed
from ...kernel.store import Stream
from ...kernel.store.ids import new_id
from ...kernel.store.journal import Journal
from ...kernel.text import one_line
from ...kernel.tree.records import RUNS
from ...kernel.tree.run import Run
from ..run.summary import describe_run
from ..sessions import agent_flags, handed_on, whole_budget
from .regenerating import Regenerator
from .state import Generation, Lineage, RunResult, Wondering, next_action


class Unfinished(OuroborosError):
    exit_code = EXIT_PAUSED


@dataclass
class Stepper:
    context: Context
    journal: Journal[Lineage]
    no_execute: bool
    no_qa: bool
    sequential: bool
    yes: bool

    @property
    def lineage(self) -> Lineage:
        return self.journal.state

    async def step(self) -> Result:
        if self.lineage.status != "active":
            return self._result("")
        generation = self.lineage.pending or await self._begin_generation()
        text = ""
        if generation.run_id:
            generation, run = await self._run(generation)
            qa = await self._review(run) if run.status == "completed" else None
            generation = generation.but(outcome=RunResult.of(run), qa=qa)
            text = describe_run(run, self.context.home)
        action, reason = next_action([*self.lineage.generations, generation])
        generation = generation.but(action=action, reason=reason)
        await self.journal.record("lineage.generation.completed", generation=generation)
        return self._result(text)

    def report(self) -> dict[str, Any]:
        whole = self.lineage.report()
        generations: list[dict[str, Any]] = whole.pop("generations")
        last: dict[str, Any] = generations[-1] if generations else {"generation": 0}
        statuses = enumerate(last.get("statuses", {}).values())
        passed = {index: status == "passed" for index, status in statuses}
        return last | {
            **{key: whole[key] for key in ("lineage_id", "status", "usage")},
            "converged": self.lineage.status == "converged",
            "next_generation": len(generations) + 1,
            "frozen_ac_indices": [index for index in passed if passed[index]],
            "active_ac_indices": [index for index in passed if not passed[index]],
        }

    async def _begin_generation(self) -> Generation:
        lineage, withheld = self.lineage, list[str]()
        seed, number = lineage.users_seed, len(lineage.generations) + 1
        if lineage.generations and not lineage.is_amended:
            self.context.user.tell(f"{lineage.id}, generation {number}: wondering and reflecting")
            seed, withheld = await Regenerator(self.context, self.journal).next_seed()
        path = save_seed(seed, self.context.home)
        generation = Generation(
            number=number,
            seed=load_seed(path).seed,
            seed_path=path,
            run_id=None if self.no_execute else new_id("run"),
            wondering=self.lineage.wondering or Wondering(),
            withheld=tuple(withheld),
        )
        # Recorded first, so that a step after any crash finds the same run.
        await self.journal.record("lineage.generation.started", pending=generation)
        return generation

    async def _run(self, generation: Generation) -> tuple[Generation, Run]:
        run = await self._stored_run(generation)
        if run and run.status == "cancelled":
            generation, run = generation.but(run_id=new_id("run")), None
            await self.journal.record("lineage.generation.started", pending=generation)
        # A failed run would take a call for a wish to try again.
        exit_code = await self._call_run(generation) if not run or run.status != "failed" else None
        run = await self._stored_run(generation)
        assert run
        await self.journal.record("lineage.spent", **{run.id: run.usage})
        if run.status in ("paused", "cancelled"):
            budget = whole_budget(self.lineage.settings(self.context), self.lineage.spent_besides())
            raise Unfinished(f"{run.id} is {run.status}. {one_line(run.reason)}", "".join(budget))
        if run.status == "completed" and exit_code:
            raise Unfinished(f"{run.id} has passed, but its work could not be applied.")
        return generation, run

    async def _stored_run(self, generation: Generation) -> Run | None:
        store, run_id = self.context.store, generation.run_id or ""
        return await RUNS.load(store, run_id) if await store.last(Stream("run", run_id)) else None

    async def _call_run(self, generation: Generation) -> int:
        lineage = self.lineage
        result = await self.context.call(
            "run",
            "workflow",
            seed=str(generation.seed_path),
            session_id=generation.run_id,
            project_dir=str(lineage.project.folder),
            build_on=None if lineage.last_run == lineage.in_folder else lineage.last_run,
            no_qa=self.no_qa,
            sequential=self.sequential,
            yes=self.yes,
            **handed_on(self.context, lineage, lineage.spent_besides(generation.run_id)),
            **agent_flags(lineage),
        )
        return result.exit_code

    async def _review(self, run: Run) -> dict[str, Any] | None:
        """The criteria have been judged one by one. This asks whether the whole meets the goal."""
        lineage, id = self.lineage, f"qa_{run.id}"
        if (
            self.no_qa
            or run.head == run.base
            or not find_model(lineage.settings(self.context), "qa")
        ):
            return None
        flags = handed_on(self.context, lineage, lineage.spent_besides(id))
        try:
            result = await self.context.call(
                "qa", "artifact", run=run.id, qa_session_id=id, **flags
            )
        except NoUsableAnswer as error:
            return {"passed": False, "score": None, "differences": [error.message]}
        await self.journal.record("lineage.spent", **{id: result.data["usage"]})
        return result.data

    def _result(self, run_text: str) -> Result:
        data, last = self.report(), self.lineage.generations[-1]
        headline = f"{self.lineage.id}, generation {last.number}: {last.action}. {last.reason}"
        lines = [run_text, headline.strip()]
        if last.qa:
            lines.append(f"QA of the whole: {'passed' if last.qa['passed'] else 'not passed'}.")
            lines += [f"  - {one_line(each)}" for each in last.qa["differences"]]
        if self.lineage.status == "active":
            lines.append(f"  The next generation: ooo evolve {self.lineage.id}")
        has_failed = last.outcome and not last.outcome.approved
        is_good = not has_failed and (last.qa is None or last.qa["passed"])
        exit_code = EXIT_OK if is_good and last.action != "exhausted" else EXIT_NOT_PASSED
        return Result(data, "\n".join(filter(None, lines)), exit_code)
