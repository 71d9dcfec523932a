"""Calls the agent: a commit and a brief in, a commit and its cost out."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace

from ...kernel.process.shell import UNATTENDED
from ...kernel.redaction import redact_text
from ...kernel.runtimes.contract import AgentSession, Task, Turn, Unavailable
from ...kernel.runtimes.factory import permitted
from ...kernel.runtimes.mcp.relay import relays
from ...kernel.text import listed, one_line
from ...kernel.tree.nodes import Work
from ...kernel.workspace.applying import Edit
from ...kernel.workspace.checkouts import Checkout
from ...kernel.workspace.git import GitError
from ...kernel.workspace.lent_edits import edited_loans, keep_lent_versions
from ...kernel.workspace.stranded import Undelivered, find_undelivered, mark_moved_with_folders
from .brief import protected_paths, write_brief
from .landing import commit_message
from .routing import access_of, choose_tier, model_of
from .workbench import Resumable, Workbench

KEPT_CHARACTERS = 4000
# The watchdog ends an attempt. The process's own deadline is for when that fails.
_BACKSTOP_SECONDS = 30
_HEADING = re.compile(r"^[#*\s]{0,8}(discover|define|design|deliver)\**:\**", re.I | re.M)


async def have_agent_work(bench: Workbench, ids: Sequence[str]) -> None:
    with bench.meter.spending():
        async with bench.starting:
            run, nodes = bench.run, bench.nodes(ids)
            work = Work(attempt=run.attempts + 1, base=run.head, commit=run.head)
            tier = choose_tier(run, nodes, bench.settings)
            model = model_of(tier, bench.settings)
            start = {"attempt": work.attempt, "base": work.base, "tier": tier, "model": model}
            await bench.journal.record("attempt.started", criteria=ids, **start)
        protected = protected_paths(run, ids, await bench.evaluator.trees.files(run.base))
        needed = access_of(nodes) if bench.runtime.can_read_only else "full"
        access = permitted(needed, bench.settings)
        brief = write_brief(run, nodes, protected, access)
        earlier = _worth_resuming(bench, ids, model)
        async with bench.checkouts.borrow(
            work.base, earlier.folder if earlier else None
        ) as checkout:
            task = agent_task(bench, ids, checkout, brief, f"attempt-{work.attempt}")
            task = replace(task, access=access, model=model)
            begun = time.time_ns()
            turn = await _resume_or_begin(bench, ids, task, earlier)
            await _stop_if_unavailable(bench, ids, turn)
            fault = one_line(turn.fault.message, 400) if turn.fault else ""
            work = work.but(fault=fault, agent_session=turn.session_id, denial=task.pulse.denial)
            work = await _capture(bench, checkout, ids, work, protected, begun)
        if turn.refused_files:
            refused = listed(map(one_line, turn.refused_files))
            bench.user.tell(f"Warning: {bench.runtime.name} refused its own edits of {refused}.")
        message = commit_message(nodes)
        work = work.but(
            commit=await bench.with_fresh_locks(work.commit, work.base, message, protected)
        )
        phases = reported_phases(turn.text, work, with_study=not is_studied(bench, ids))
        await bench.journal.record(
            "attempt.finished", criteria=ids, work=work, usage=turn.usage, phases=phases
        )


def agent_task(
    bench: Workbench, ids: Sequence[str], checkout: Checkout, prompt: str, log_name: str
) -> Task:
    return Task(
        prompt=prompt,
        folder=checkout.folder,
        timeout=bench.settings.attempt_timeout + _BACKSTOP_SECONDS,
        variables={**UNATTENDED, **checkout.variables, "OUROBOROS_CRITERION": " ".join(ids)},
        confinement=checkout.confinement,
        home=checkout.agent_home,
        redirect=checkout.redirect.word,
        log=bench.logs / f"{log_name}.log",
        on_activity=lambda text: bench.board.activity(ids, text),
    )


async def call_agent(bench: Workbench, task: Task) -> Turn:
    limits = bench.settings.attempt_timeout, bench.settings.idle_timeout
    async with relays(bench.bridge, bench.home) as relayed:
        confinement = task.confinement.widened(writable=relayed.folders)
        task = replace(task, mcp_servers=relayed.commands, confinement=confinement)
        turn = await bench.watchdog.watch(bench.runtime, task, *limits)
    return replace(turn, text=redact_text(turn.text))


def _worth_resuming(bench: Workbench, ids: Sequence[str], model: str | None) -> Resumable | None:
    """A first retry gains from what the agent has read. A later one needs a fresh mind more."""
    earlier = bench.resumable.pop(tuple(ids), None)
    is_first_retry = all(node.failures == 1 and not node.persona for node in bench.nodes(ids))
    return earlier if earlier and is_first_retry and earlier.model == model else None


async def _resume_or_begin(
    bench: Workbench, ids: Sequence[str], task: Task, earlier: Resumable | None
) -> Turn:
    if earlier and earlier.folder == task.folder:
        turn = await call_agent(bench, replace(task, resume=earlier.session))
        # An agent that has lost its session fails before it spends anything.
        if not (turn.fault and turn.fault.kind == "crashed" and not turn.usage.tokens):
            return turn
    turn = await call_agent(bench, task)
    if turn.session_id and not turn.fault:
        session = AgentSession(turn.session_id, turn.usage)
        bench.resumable[tuple(ids)] = Resumable(session, task.folder, task.model)
    return turn


def is_studied(bench: Workbench, ids: Sequence[str]) -> bool:
    return all(node.current_phase("define") is not None for node in bench.nodes(ids))


def reported_phases(closing_words: str, work: Work, *, with_study: bool) -> dict[str, str]:
    """The agent's own account, under the headings that its brief asks for. It decides nothing."""
    before, *sections = _HEADING.split(closing_words[-4 * KEPT_CHARACTERS :])
    told = {name.lower(): text for name, text in zip(sections[::2], sections[1::2], strict=True)}
    result = "No file was changed." if work.commit == work.base else f"Commit {work.commit[:12]}."
    told["deliver"] = f"{result} {told.get('deliver', '' if told else before).strip()}"
    wanted = ("discover", "define", "design", "deliver")[0 if with_study else 2 :]
    return {name: told[name].strip()[:KEPT_CHARACTERS] for name in wanted if name in told}


async def _stop_if_unavailable(bench: Workbench, ids: Sequence[str], turn: Turn) -> None:
    """A bad login or a rate limit is not the criterion's failure, and uses up no retry."""
    try:
        if turn.fault:
            turn.fault.raise_if_lasting(bench.runtime.name)
    except Unavailable:
        await bench.journal.record("attempt.abandoned", criteria=ids, usage=turn.usage)
        raise


async def _capture(
    bench: Workbench,
    checkout: Checkout,
    ids: Sequence[str],
    work: Work,
    protected: Sequence[str],
    begun: int,
) -> Work:
    message = commit_message(bench.nodes(ids))
    root, wanted = bench.run.project.root, [*bench.run.seed.artifacts]
    try:
        if not bench.run.options.in_place:
            await mark_moved_with_folders(checkout, root, begun)
            wanted += edited_loans(checkout, root, begun)
        captured = await checkout.capture(work.base, message, wanted, protected, begun)
        found = Undelivered([], [])
        if not bench.run.options.in_place:
            edit = Edit(work.base, captured.commit)
            await keep_lent_versions(checkout, root, edit, bench.opened)
            found = await find_undelivered(checkout, root, edit, captured.put_back, begun)
    except (GitError, OSError) as error:
        return work.but(fault=one_line(f"its files could not be read: {error}", 400))
    if found.stranded:
        return work.but(fault=found.fault, put_back=captured.put_back)
    left_out = (*found.outside, *captured.left_out)[:20]
    return work.but(commit=captured.commit, put_back=captured.put_back, left_out=left_out)
