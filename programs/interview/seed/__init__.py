"""`ooo seed`."""

from ....kernel.context import Context, Result
from ....kernel.seed.outline import outline
from ....kernel.text import counted
from ...run.request import read_seed
from .amending import amend
from .generating import generate

__all__ = ["amend", "generate", "validate"]


async def validate(context: Context, *, file: str) -> Result:
    seed = read_seed(context, file)
    criteria = seed.acceptance_criteria
    checked = sum(criterion.check is not None for criterion in criteria)
    summary = f"✓ Valid: {counted(len(criteria), 'criterion', 'criteria')}, {checked} with a check."
    return Result(seed.to_json(), f"{outline(seed)}\n\n{summary}")
