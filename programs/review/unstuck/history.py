"""What a run tried, and how each attempt failed."""

from ....kernel.errors import BadInput
from ....kernel.redaction import redact_text
from ....kernel.store import EventStore, Stream
from ....kernel.tree.records import RUNS
from ....kernel.tree.report import report_run

MOST_CRITERIA = 8
MOST_ATTEMPTS = 4
KEPT_OUTPUT = 1500


async def history_of(store: EventStore, run_id: str) -> str:
    run = await RUNS.load(store, run_id)
    if not (open_criteria := report_run(run).unmet):
        raise BadInput(f"All has passed in {run_id}.", "Describe the problem, or name another run.")
    events = await store.replay(Stream("run", run_id))
    failures = [each.payload["verdicts"] for each in events if each.event_type == "attempt.failed"]
    lines = [f"Goal: {run.seed.goal}", *(f"Constraint: {each}" for each in run.seed.constraints)]
    for each in open_criteria[:MOST_CRITERIA]:
        lines += ["", f"Criterion {each.id} is {each.status}: {each.description}"]
        lines += [f"The agent's last {name}: {text}" for name, text in each.phases.items()]
        own = [verdicts[each.id] for verdicts in failures if each.id in verdicts]
        for number, verdict in list(enumerate(own, start=1))[-MOST_ATTEMPTS:]:
            lines += [f"Attempt {number}: {verdict['evidence']}", verdict["output"][-KEPT_OUTPUT:]]
    return redact_text("\n".join(lines))
