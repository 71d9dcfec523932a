"""`ooo seed`."""

from ....kernel.context import Context, Result
from ....kernel.seed.outline import outline
from ....kernel.seed.pitfalls import why_it_cannot_fail
from ....kernel.text import counted
from ...run.request import read_seed, warn_of_labels
from .amending import amend
from .generating import generate

__all__ = ["amend", "generate", "validate"]


async def validate(context: Context, *, file: str) -> Result:
    seed = read_seed(context, file)
    criteria = seed.acceptance_criteria
    for criterion in criteria:
        if reason := criterion.check and why_it_cannot_fail(criterion.check):
            context.user.tell(
                f"Warning: the command of criterion {criterion.id} cannot fail: {reason}. "
                "Only the results of a test runner that it starts can fail this check."
            )
    warn_of_labels(context.user, seed, context.cwd)
    checked = sum(criterion.check is not None for criterion in criteria)
    summary = f"✓ Valid: {counted(len(criteria), 'criterion', 'criteria')}, {checked} with a check."
    return Result(seed.to_json(), f"{outline(seed)}\n\n{summary}")
