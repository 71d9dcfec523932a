"""Has the model look again at a check that it wrote, and that the work keeps failing."""

from ....kernel.evaluation.material import gather
from ....kernel.prompts import render_prompt
from ....kernel.runtimes.model import Answer, Model, NoUsableAnswer, Text
from .contract import ReviewCheckResult, ReviewCheckStep
from .worker import Worker


class CheckReview(Answer):
    reason: Text
    is_wrong: bool


async def review_check(step: ReviewCheckStep, worker: Worker, model: Model) -> ReviewCheckResult:
    node = step.node
    assert node.work
    try:
        work = await gather(worker.trees, worker.base, node.work.commit, (), size=model.part_size)
        prompt = render_prompt(
            __file__, "review_check", seed=step.seed, node=node, work=work.parts[0]
        )
        review = await model.ask(prompt, CheckReview)
    except NoUsableAnswer as error:
        return ReviewCheckResult(is_wrong=False, reason=error.message)
    return ReviewCheckResult(is_wrong=review.is_wrong, reason=review.reason)
