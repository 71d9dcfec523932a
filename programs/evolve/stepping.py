"""Makes one generation: its Seed, its run, and a review of work that has passed."""

from dataclasses import dataclass
from typing import NamedTuple

from ...kernel.context import Context
from ...kernel.errors import EXIT_OK, EXIT_PAUSED, OuroborosError
from ...kernel.frozen import Frozen
from ...kernel.runtimes.model import NoUsableAnswer, find_model
from ...kernel.runtimes.usage import Usage
from ...kernel.seed.files import load_seed, save_seed
from ...kernel.store.ids import new_id
from ...kernel.text import one_line
from ...kernel.tree.records import RUNS
from ...kernel.tree.run import Options, Run
from ..run.summary import describe_run
from ..sessions.flags import RUN_FLAGS, Flags, flags_for_agents, flags_for_subcommand
from ..sessions.spending import budget_exhausted_note
from .convergence import next_action
from .events import GenerationCompleted, GenerationStarted, Spent
from .generations import Generation, GoalReview, RunResult, Wondering
from .regenerating import Regenerator
from .state import Lineage, LineageJournal


class Unfinished(OuroborosError):
    exit_code = EXIT_PAUSED


class StepOptions(NamedTuple):
    no_execute: bool
    no_qa: bool
    sequential: bool
    yes: bool


class _ReviewCost(Frozen):
    usage: Usage


def _arguments_for(options: Options | None) -> Flags:
    """Those with which a run gets these options, as far as the lineage has none of its own."""
    if options is None:
        return {}
    return {name: options.flags[name] for name in RUN_FLAGS if name in options.flags} | {
        "no_apply": not options.apply,
        "no_qa": options.flags.get("stage2_enabled") is False,
        "consensus": options.consensus,
        "keep_seed": options.keeps_seed,
    }


@dataclass
class Stepper:
    context: Context
    journal: LineageJournal
    options: StepOptions

    @property
    def lineage(self) -> Lineage:
        return self.journal.state

    async def step(self) -> str:
        """Returns the summary of the generation's run, or "" if nothing was run."""
        if self.lineage.status != "active":
            return ""
        generation = self.lineage.pending or await self._begin_generation()
        summary = ""
        if generation.run_id:
            generation, run = await self._run(generation, generation.run_id)
            qa = await self._review(run) if run.status == "completed" else None
            generation = generation.but(outcome=RunResult.of(run), qa=qa)
            summary = await describe_run(run, self.context.home)
        action, reason = next_action([*self.lineage.generations, generation])
        generation = generation.but(action=action, reason=reason)
        await self.journal.record(GenerationCompleted(generation=generation))
        return summary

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
            run_id=None if self.options.no_execute else new_id("run"),
            wondering=self.lineage.wondering or Wondering(),
            withheld=tuple(withheld),
        )
        # Recorded before the run starts, so that a step after a crash finds the same run.
        await self.journal.record(GenerationStarted(pending=generation))
        return generation

    async def _run(self, generation: Generation, run_id: str) -> tuple[Generation, Run]:
        earlier = await RUNS.find(self.context.store, run_id)
        if earlier and earlier.status == "cancelled":
            run_id = new_id("run")
            generation = generation.but(run_id=run_id)
            await self.journal.record(GenerationStarted(pending=generation))
        # Calling `run` on a run that has failed would retry it, but here that failure is final.
        has_failed = earlier and earlier.status == "failed"
        exit_code = EXIT_OK if has_failed else await self._call_run(generation, run_id)
        run = await RUNS.load(self.context.store, run_id)
        await self.journal.record(Spent(totals={run.id: run.usage}))
        if run.status in ("paused", "cancelled"):
            settings = self.lineage.settings(self.context)
            note = budget_exhausted_note(settings, self.lineage.spent_besides())
            raise Unfinished(f"{run.id} is {run.status}. {one_line(run.reason)}", note)
        if run.status == "completed" and exit_code != EXIT_OK:
            raise Unfinished(f"{run.id} has passed, but its work could not be applied.")
        return generation, run

    async def _call_run(self, generation: Generation, run_id: str) -> int:
        lineage = self.lineage
        result = await self.context.call(
            "run",
            "workflow",
            seed=str(generation.seed_path),
            session_id=run_id,
            project_dir=str(lineage.project.folder),
            build_on=None if lineage.last_run == lineage.in_folder else lineage.last_run,
            **(
                _arguments_for(lineage.run_options)
                | ({"no_qa": True} if self.options.no_qa else {})
            ),
            sequential=self.options.sequential,
            yes=self.options.yes,
            **self._flags_for(run_id),
            **flags_for_agents(lineage.flags),
        )
        return result.exit_code

    async def _review(self, run: Run) -> GoalReview | None:
        """The criteria have been judged one by one. This asks whether the whole meets the goal."""
        settings, id = self.lineage.settings(self.context), f"qa_{run.id}"
        if self.options.no_qa or run.head == run.base or not find_model(settings, "qa"):
            return None
        try:
            result = await self.context.call(
                "qa", "artifact", run=run.id, qa_session_id=id, **self._flags_for(id)
            )
        except NoUsableAnswer as error:
            return GoalReview(passed=False, score=None, differences=(error.message,))
        await self.journal.record(Spent(totals={id: _ReviewCost.model_validate(result.data).usage}))
        return GoalReview.model_validate(result.data)

    def _flags_for(self, id: str) -> Flags:
        """A run or a review counts its own earlier calls, so those are not deducted here."""
        spent = self.lineage.spent_besides(id)
        return flags_for_subcommand(self.context.settings, self.lineage.flags, spent)
