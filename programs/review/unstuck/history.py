"""What a run tried, and how each attempt failed."""

from ....kernel.errors import BadInput
from ....kernel.redaction import redact_text
from ....kernel.store import EventStore
from ....kernel.tree.events import AttemptFailed
from ....kernel.tree.records import RUNS
from ....kernel.tree.report import report_run

MAX_CRITERIA = 8
MAX_ATTEMPTS = 4
KEPT_OUTPUT = 1500


async def history_of(store: EventStore, run_id: str) -> str:
    run = await RUNS.load(store, run_id)
    if not (open_criteria := report_run(run).unmet):
        raise BadInput(f"All has passed in {run_id}.", "Describe the problem, or name another run.")
    events = await RUNS.history(store, run_id)
    failures = [each.verdicts for each in events if isinstance(each, AttemptFailed)]
    lines = [f"Goal: {run.seed.goal}", *(f"Constraint: {each}" for each in run.seed.constraints)]
    for each in open_criteria[:MAX_CRITERIA]:
        lines += ["", f"Criterion {each.id} is {each.status}: {each.description}"]
        lines += [f"The agent's last {name}: {text}" for name, text in each.phases.items()]
        own = [verdicts[each.id] for verdicts in failures if each.id in verdicts]
        for number, verdict in list(enumerate(own, start=1))[-MAX_ATTEMPTS:]:
            lines += [f"Attempt {number}: {verdict.evidence}", verdict.output[-KEPT_OUTPUT:]]
    return redact_text("\n".join(lines))
