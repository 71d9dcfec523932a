"""One attempt: a commit and a brief go in, and a commit and its cost come out."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ....kernel.prompts import render_prompt
from ....kernel.redaction import redact_text
from ....kernel.runtimes.contract import Access, AgentSession, Task, Turn
from ....kernel.text import listed, one_line
from ....kernel.tree.nodes import PhaseName, Resumable, Work
from ....kernel.workspace.applying import Edit
from ....kernel.workspace.checkouts import Checkout
from ....kernel.workspace.git import GitError
from ....kernel.workspace.lent_edits import edited_lent_files, keep_lent_versions
from ....kernel.workspace.undelivered import Undelivered, find_undelivered, mark_moved_with_folders
from ..stagnation import advice_of
from .contract import KEPT_CHARACTERS, AttemptResult, AttemptStep, Outage
from .worker import Worker

_PHASES: tuple[PhaseName, ...] = ("discover", "define", "design", "deliver")
_HEADING = re.compile(r"^[#*\s]{0,8}(discover|define|design|deliver)\**:\**", re.I | re.M)
_DISPUTE = re.compile(r"^[#*\s]{0,8}dispute\**:\**(.*)", re.I | re.M | re.S)


async def attempt(step: AttemptStep, worker: Worker) -> AttemptResult | Outage:
    agent, message = worker.agent, redact_text(step.message)
    protected = await worker.protected_paths(step.protection)
    access = agent.permitted(step.access)
    brief = write_brief(step, protected, access, in_place=worker.copies is None)
    preferred = step.resume.folder if step.resume else None
    async with worker.agent_folders.borrow(step.commit, preferred) as checkout:
        task = agent.task(brief, checkout, step.criteria, f"attempt-{step.number}")
        task = replace(
            task,
            access=access,
            model=step.model,
            on_activity=partial(worker.onlooker.activity, step.criteria),
        )
        begun = time.time_ns()
        async with worker.hiding(checkout, step.hidden):
            turn, resumable = await _continue_or_begin(step, task, worker)
        if outage := agent.outage(turn):
            return Outage(reason=outage, usage=turn.usage)
        work = Work(
            attempt=step.number,
            base=step.commit,
            commit=step.commit,
            fault=one_line(turn.fault.message, 400) if turn.fault else "",
            denial=task.pulse.denial,
            dispute=dispute_in(turn.text) if step.may_dispute else "",
            agent_session=turn.session_id,
        )
        try:
            work = await _capture(step, worker, checkout, work, protected, begun)
        except (GitError, OSError) as error:
            work = work.but(fault=one_line(f"its files could not be read: {error}", 400))
    if turn.refused_files:
        refused = listed(map(one_line, turn.refused_files))
        worker.onlooker.warn(f"{agent.name} refused its own edits of {refused}.")
    work = work.but(
        commit=await worker.with_fresh_locks(work.commit, work.base, message, protected)
    )
    phases = reported_phases(turn.text, work, with_study=not step.is_studied)
    return AttemptResult(work=work, usage=turn.usage, phases=phases, resumable=resumable)


def write_brief(
    step: AttemptStep, protected: Sequence[str], access: Access, *, in_place: bool
) -> str:
    return render_prompt(
        __file__,
        "brief",
        situation=render_prompt(__file__, "situation", **dict(step.situation)),
        definition=step.definition,
        advice=[advice_of(persona) for persona in step.personas],
        earlier=None if in_place else step.failed_work,
        protected=[path for path in protected if path not in step.protection.unmentioned],
        may_change=step.may_change,
        may_dispute=step.may_dispute,
        access=access,
        in_place=in_place,
    )


def reported_phases(closing_words: str, work: Work, *, with_study: bool) -> dict[PhaseName, str]:
    """The agent's own account, under the headings that its brief asks for. It decides nothing."""
    before, *sections = _HEADING.split(closing_words[-4 * KEPT_CHARACTERS :])
    told = {name.lower(): text for name, text in zip(sections[::2], sections[1::2], strict=True)}
    result = "No file was changed." if work.commit == work.base else f"Commit {work.commit[:12]}."
    told["deliver"] = f"{result} {told.get('deliver', '' if told else before).strip()}"
    wanted = _PHASES if with_study else _PHASES[2:]
    return {name: told[name].strip()[:KEPT_CHARACTERS] for name in wanted if name in told}


def dispute_in(closing_words: str) -> str:
    found = _DISPUTE.search(closing_words[-4 * KEPT_CHARACTERS :])
    return _HEADING.split(found[1])[0].strip()[:KEPT_CHARACTERS] if found else ""


async def _continue_or_begin(
    step: AttemptStep, task: Task, worker: Worker
) -> tuple[Turn, Resumable | None]:
    if step.resume and step.resume.folder == task.folder:
        session = AgentSession(step.resume.session, step.resume.usage)
        turn = await worker.agent.call(replace(task, resume=session))
        # An agent that has lost its session fails before it spends anything.
        if not (turn.fault and turn.fault.kind == "crashed" and not turn.usage.tokens):
            return turn, None
    turn = await worker.agent.call(task)
    if turn.fault or not turn.session_id:
        return turn, None
    return turn, Resumable(
        criteria=step.criteria,
        session=turn.session_id,
        usage=turn.usage,
        folder=task.folder,
        model=task.model,
    )


async def _capture(
    step: AttemptStep,
    worker: Worker,
    checkout: Checkout,
    work: Work,
    protected: Sequence[str],
    begun: int,
) -> Work:
    """Commit what the agent left in the checkout. `begun` is when it started, in nanoseconds."""
    root, wanted = worker.trees.project.root, [*step.artifacts]
    if worker.copies:
        await mark_moved_with_folders(checkout, root, begun)
        wanted += edited_lent_files(checkout, root, begun)
    captured = await checkout.capture(
        work.base, redact_text(step.message), wanted, protected, begun
    )
    found = Undelivered([], [])
    if worker.copies:
        edit = Edit(work.base, captured.commit)
        await keep_lent_versions(checkout, root, edit, worker.copies.opened)
        found = await find_undelivered(checkout, root, edit, captured.put_back, begun)
    if found.moved_into:
        return work.but(fault=found.fault, put_back=captured.put_back)
    left_out = (*found.outside, *captured.left_out)[:20]
    return work.but(commit=captured.commit, put_back=captured.put_back, left_out=left_out)
