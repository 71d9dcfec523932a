"""One attempt: a commit and a brief go in, and a commit and its cost come out."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ....kernel.redaction import redact_text
from ....kernel.runtimes.contract import AgentSession, Task, Turn
from ....kernel.runtimes.headless import with_variables
from ....kernel.text import listed, one_line
from ....kernel.tree.nodes import PhaseName, Resumable, Work
from ....kernel.workspace.applying import Edit
from ....kernel.workspace.checkouts import Checkout
from ....kernel.workspace.git import GitError
from ....kernel.workspace.lent_edits import edited_lent_files, keep_lent_versions
from ....kernel.workspace.merging import merge
from ....kernel.workspace.undelivered import Undelivered, find_undelivered, mark_moved_with_folders
from .blocked import reason_in, way_out
from .brief import folder_with_instructions, write_brief
from .contract import KEPT_CHARACTERS, AttemptResult, AttemptStep, Outage
from .worker import Worker

_PHASES: tuple[PhaseName, ...] = ("discover", "define", "design", "deliver")
_HEADING = re.compile(r"^[#*\s]{0,8}(discover|define|design|deliver)\**:\**", re.I | re.M)
_DISPUTE = re.compile(r"^[#*\s]{0,8}dispute\**:\**(.*)", re.I | re.M | re.S)


async def attempt(step: AttemptStep, worker: Worker) -> AttemptResult | Outage:
    agent, message = worker.agent, redact_text(step.message)
    protected = await worker.protected_paths(step.protection)
    access = agent.permitted(step.access)
    start = await _starting_point(step, worker)
    in_place, builds = worker.copies is None, start != step.commit
    brief = write_brief(step, protected, access, in_place=in_place, builds=builds)
    preferred = step.resume.folder if step.resume else None
    async with folder_with_instructions(worker, start, preferred) as (checkout, instructions):
        task = replace(
            agent.task(instructions + brief, checkout, step.criteria, f"attempt-{step.number}"),
            access=access,
            model=step.model,
            on_activity=partial(worker.onlooker.activity, step.criteria),
        )
        begun = time.time_ns()
        with way_out(checkout.folder) as file:
            task = with_variables(task, OUROBOROS_BLOCKED_FILE=str(file))
            async with worker.hiding(checkout, step.hidden):
                turn, resumable = await _continue_or_begin(step, task, worker)
            blocked = reason_in(file)
        work = Work(
            attempt=step.number,
            base=step.commit,
            commit=step.commit,
            fault=one_line(turn.fault.message, 400) if turn.fault else "",
            denial=task.pulse.denial,
            dispute=dispute_in(turn.text) if step.may_dispute else "",
            blocked=blocked,
            agent_session=turn.session_id,
        )
        try:
            work = await _capture(step, worker, checkout, work, protected, begun)
        except (GitError, OSError) as error:
            work = work.but(fault=one_line(f"its files could not be read: {error}", 400))
    if outage := agent.outage(turn):
        has_news = work.commit != work.base and await worker.trees.changed(start, work.commit)
        kept = work.but(fault="", is_interrupted=True) if has_news else None
        return Outage(reason=outage, usage=turn.usage, work=kept)
    if turn.refused_files:
        refused = listed(map(one_line, turn.refused_files))
        worker.onlooker.warn(f"{agent.name} refused its own edits of {refused}.")
    work = work.but(
        commit=await worker.with_fresh_locks(work.commit, work.base, message, protected)
    )
    phases = reported_phases(turn.text, work, with_study=not step.is_studied)
    return AttemptResult(work=work, usage=turn.usage, phases=phases, resumable=resumable)


async def _starting_point(step: AttemptStep, worker: Worker) -> str:
    """All that has landed, with the last attempt's work on top if that fits."""
    earlier, repository = step.earlier_work, worker.trees.repository
    if earlier is None or earlier.base == step.commit:
        return earlier.commit if earlier else step.commit
    merged = await merge(repository, base=earlier.base, ours=step.commit, theirs=earlier.commit)
    if merged.tree is None:
        return step.commit
    return await repository.commit(merged.tree, step.commit, redact_text(step.message))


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
