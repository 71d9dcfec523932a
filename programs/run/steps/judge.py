"""Has a judge read the work, or the project as it stands if no agent has worked on it."""

from ....kernel.evaluation.evidence import ask_judges
from ....kernel.evaluation.judges import Judges
from ....kernel.evaluation.verdicts import Judged
from ...survey.passages import excerpts_of
from .contract import JudgeStep
from .worker import Worker


async def judge(step: JudgeStep, worker: Worker, judges: Judges) -> Judged:
    excerpts = None
    if step.as_it_stands:
        async with worker.surveying(step.findings.commit, [step.as_it_stands], step.hidden) as seen:
            excerpts = excerpts_of(seen.passages())
    return await ask_judges(
        judges, step.findings, worker.base, worker.trees, lateral=step.lateral, excerpts=excerpts
    )
