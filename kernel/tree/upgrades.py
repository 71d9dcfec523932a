"""Fills in the decisions that events of release 0.1.0 left to whoever read them.

These are that release's rules. They must never change, whatever becomes of today's.
"""

from .events import (
    AttemptFailed,
    CriterionBaselined,
    CriterionStagnated,
    RunEvent,
    RunResumed,
)
from .run import Run


def upgraded(run: Run, event: RunEvent) -> RunEvent:
    nodes = run.tree.nodes
    match event:
        case CriterionBaselined(needs_agent=None, baseline=baseline):
            node = nodes[event.criterion]
            is_shown = baseline.proof or baseline.approval or node.source == "project"
            is_kept = baseline.outcome == "held" and node.criterion.invariant
            return event.but(needs_agent=not (is_shown or is_kept))
        case CriterionStagnated(persona=None, verdict=None):
            verdict = nodes[event.criterion].verdict
            assert verdict
            note = f"Retries were stopped, for they got nowhere ({event.pattern})."
            return event.but(verdict=verdict.but(evidence=f"{verdict.evidence} {note}"))
        case AttemptFailed(given_up=None):
            spent = [id for id in event.verdicts if nodes[id].failures >= run.options.retries]
            return event.but(given_up=spent, ungrouped=[*event.verdicts, *event.spared])
        case RunResumed(retried=None) if run.status == "failed":
            retried = [id for id, n in nodes.items() if n.stage == "given_up" and not n.parent]
            open_ended = [
                id for id, n in nodes.items() if n.verdict and n.verdict.status == "unverified"
            ]
            return event.but(
                retried=retried, reevaluated=[id for id in open_ended if id not in retried]
            )
        case _:
            return event
