"""`ooo commit`."""

import textwrap

from ....kernel.context import Context, Result
from ....kernel.errors import Refused
from ....kernel.text import one_line
from ....kernel.workspace.origin import origin_of
from ..shipping.shipment import file_lines, require_consent, shipment_of


async def work(
    context: Context, *, run: str | None, message: str | None, ask: bool, yes: bool
) -> Result:
    async with shipment_of(context, run, message) as shipment:
        state, pending = shipment.run, await shipment.pending()
        if pending is None:
            raise Refused(
                f"There is nothing to commit: the work of {state.id} is committed already, "
                "or is only in files that git ignores.",
                f"To take the rest: ooo apply {state.id}"
                if state.applied not in (None, state.offered)
                else "",
            )
        origin = await origin_of(state.project)
        place = one_line(origin.name)
        if ask and not yes:
            heading = f"A new commit on {place}, in {state.project.root}:"
            text = textwrap.indent(pending.message.strip(), "  | ")
            facts = "\n".join([heading, text, *file_lines(pending)])
            question = "Commit it?" if state.applied else "Apply the work, and commit it?"
            await require_consent(context.user, facts, question, "Nothing was committed.")
        commit, made = await shipment.commit(pending)
    if origin.branch is None:
        context.user.tell("Warning: the commit is on no branch. Keep it with `git switch -c NAME`.")
    subject = one_line(made.message.strip().partition("\n")[0])
    data = {
        "session_id": state.id,
        "commit": commit,
        "branch": origin.branch,
        "runs": [each.id for each in made.runs],
        "files": [each.path.removeprefix(state.project.prefix) for each in made.changes],
    }
    lines = [f"Committed {commit[:12]} on {place}: {subject}", *file_lines(made)]
    return Result(data, "\n".join(lines))
