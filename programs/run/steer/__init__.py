"""`ooo steer`."""

import asyncio

from ....kernel.context import Context, Result
from ....kernel.errors import BadInput, Refused
from ....kernel.store.signals import POLL_SECONDS, SIGNALS, HintSent, hints_sent
from ....kernel.text import listed
from ....kernel.tree.records import RUNS
from ....kernel.tree.run import Run
from ....kernel.workspace.placements import require_here
from ..delivery.finding import find_run, follow_project
from ..options import RunFlags, flags_to_follow
from ..starting import resume_run, start_with_hint

MAX_HINT_CHARACTERS = 10_000


async def hint(
    context: Context, *, run: str | None, text: str | None, criterion: str | None
) -> Result:
    if text is None:
        run, text = None, run
        if text and await _names_a_run(context, text):
            raise BadInput("There is no hint.", f'Give one: ooo steer {text} "use the new parser"')
    run_id = await find_run(context, run or "latest", anywhere=run is not None)
    if not await context.store.leases.is_held(run_id):
        await require_here(context.store, run_id)
    state = await RUNS.load(context.store, run_id)
    sent = HintSent(text=_checked(text), criterion=_known(state, criterion))
    if state.status == "cancelled":
        hint = f"To go on from its work: ooo run SEED --build-on {run_id}"
        raise Refused(f"{run_id} was cancelled.", hint)
    if state.status != "completed":
        # It may still be waiting from a call whose resume was refused.
        if sent not in (await hints_sent(context.store, run_id))[len(state.hints) :]:
            await SIGNALS.append(context.store, run_id, sent)
        if await _is_taken_by_owner(context, run_id):
            agent = f"Its agent{_whereabouts(state, sent.criterion)}"
            said = f"{run_id} has the hint. {agent} gets it at its next turn."
            return Result({"session_id": run_id, "hint": sent.text}, said)
    async with RUNS.own(context.store, run_id) as journal:
        await follow_project(context, journal)
    if (state := journal.state).status != "completed":
        return await resume_run(context, run_id, RunFlags({}))
    context.user.tell(f"{run_id} has passed, so this is a follow-up under the same checks.")
    return await start_with_hint(context, state, sent, flags_to_follow(state, RunFlags({})))


def _whereabouts(run: Run, criterion: str | None) -> str:
    nodes = (n for n in run.tree.nodes.values() if criterion in (None, run.tree.top(n).id))
    workers = dict.fromkeys(n.worker for n in nodes if n.worker and n.stage == "working")
    return f", now on {listed(workers)}," if workers else ""


async def _names_a_run(context: Context, word: str) -> bool:
    ids = await RUNS.ids(context.store)
    return word == "latest" or any(id.startswith((word, f"run_{word}")) for id in ids)


def _checked(text: str | None) -> str:
    if not (text and text.strip()):
        raise BadInput("There is no hint.", 'Give one: ooo steer "use the new parser"')
    if len(text) > MAX_HINT_CHARACTERS:
        raise BadInput(f"A hint has at most {MAX_HINT_CHARACTERS:,} characters.")
    return text.strip()


def _known(run: Run, criterion: str | None) -> str | None:
    ids = [node.id for node in run.tree.nodes.values() if node.decides_the_run]
    if criterion is not None and criterion not in ids:
        raise BadInput(f"{run.id} has no criterion `{criterion}`.", f"It has {listed(ids, 20)}.")
    return criterion


async def _is_taken_by_owner(context: Context, run_id: str) -> bool:
    """False if the run has no process, or that ends before it has recorded the hint."""
    count, journal = (
        len(await hints_sent(context.store, run_id)),
        await RUNS.open(context.store, run_id),
    )
    while True:
        seen = await journal.observe()
        if len(seen.state.hints) >= count:
            return True
        if not seen.has_owner:
            return False
        await asyncio.sleep(POLL_SECONDS)
