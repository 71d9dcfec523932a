"""From a step to the function that does it."""

from dataclasses import dataclass

from ....kernel.evaluation.judges import Judges
from ....kernel.evaluation.memory import Memory
from ....kernel.runtimes.budget import Meter
from ....kernel.runtimes.model import Model
from . import contract
from .attempt import attempt
from .baseline import baseline
from .judge import judge
from .keep import keep
from .merge import merge_work
from .plan import plan
from .review_check import review_check
from .study import define, discover
from .worker import Worker
from .write_checks import write_checks


@dataclass(frozen=True)
class Advisers:
    """The models, and what earlier runs have shown. Steps that need these stay with the engine."""

    planner: Model | None
    judges: Judges | None
    meter: Meter
    memory: Memory

    def metered_planner(self, criteria: tuple[str, ...] = ()) -> Model:
        assert self.planner, "no such step is decided on without one"
        return self.meter.metered(self.planner, criteria)


async def perform_on_worker(step: contract.WorkerStep, worker: Worker) -> contract.WorkerResult:
    match step:
        case contract.AttemptStep():
            return await attempt(step, worker)
        case contract.CheckStep():
            return await worker.examiner.examine(
                step.subject, step.rules, step.commit, step.occasion, again=step.again
            )
        case contract.MergeStep():
            return await merge_work(step, worker)
        case contract.KeepStep():
            return await keep(step, worker)
        case contract.DiscoverStep():
            return await discover(step, worker)


async def perform(step: contract.Step, worker: Worker, advisers: Advisers) -> contract.StepResult:
    match step:
        case contract.BaselineStep():
            has_judge = advisers.judges is not None
            return await baseline(step, worker, advisers.memory, has_judge=has_judge)
        case contract.WriteChecksStep():
            return await write_checks(step, worker, advisers.metered_planner())
        case contract.ReviewCheckStep():
            return await review_check(step, worker, advisers.metered_planner(step.criteria))
        case contract.PlanStep():
            return await plan(step, worker, advisers.metered_planner())
        case contract.DefineStep():
            return await define(step, worker, advisers.metered_planner(step.criteria))
        case contract.JudgeStep():
            assert advisers.judges
            return await judge(step, worker, advisers.judges)
        case _:
            return await perform_on_worker(step, worker)
