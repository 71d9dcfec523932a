"""What an agent is sent. What is the same for every attempt comes first, to be cached."""

from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from ....kernel.prompts import render_prompt
from ....kernel.runtimes.contract import Access
from ....kernel.workspace.checkouts import Checkout
from ...survey.instructions import may_be_instructions, read_instructions
from ..stagnation import advice_of
from .blocked import BLOCKED_FILE
from .contract import AttemptStep
from .worker import Worker

INSTRUCTION_BYTES = 40_000


@asynccontextmanager
async def folder_with_instructions(
    worker: Worker, commit: str, preferred: Path | None = None
) -> AsyncGenerator[tuple[Checkout, str]]:
    """The instructions are those from before any work, so that no agent writes the next one's."""
    instructions, files = None, await worker.trees.files(worker.base)
    if any(map(may_be_instructions, await worker.trees.changed(worker.base, commit))):
        async with worker.agent_folders.borrow(worker.base, preferred) as before:
            instructions = _instructions_in(before, files)
    async with worker.agent_folders.borrow(commit, preferred) as checkout:
        yield checkout, _instructions_in(checkout, files) if instructions is None else instructions


def _instructions_in(checkout: Checkout, files: Collection[str]) -> str:
    """Agents are started without the project's settings, and some then load none of these."""
    found = read_instructions(checkout.folder, files, INSTRUCTION_BYTES, checkout.root)
    has_any = found.texts or found.others
    return render_prompt(__file__, "instructions", instructions=found) + "\n" if has_any else ""


def write_brief(
    step: AttemptStep, protected: Sequence[str], access: Access, *, in_place: bool, builds: bool
) -> str:
    """`builds`: the folder holds the work of the last attempt."""
    return render_prompt(
        __file__,
        "brief",
        situation=render_prompt(__file__, "situation", **dict(step.situation)),
        definition=step.definition,
        advice=[advice_of(persona) for persona in step.personas],
        builds=builds,
        is_retry=bool(step.situation.setbacks),
        gates=step.gates,
        protected=[path for path in protected if path not in step.protection.unmentioned],
        may_change=step.may_change,
        may_dispute=step.may_dispute,
        blocked_file=BLOCKED_FILE,
        access=access,
        in_place=in_place,
    )
