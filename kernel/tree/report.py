"""A run as data, the same for `run`, `auto` and `status`."""

from collections.abc import Collection
from typing import Any

from ..evaluation.verdicts import Subject, Verdict
from ..home import Home
from ..store import EventStore
from ..text import listed
from .nodes import Node
from .records import load_run
from .run import Run


async def observe_run(store: EventStore, home: Home, run_id: str) -> Run:
    """The run as an onlooker should see it: one whose owner was killed is paused."""
    # Asked first, so that an owner which ends just now is not taken for killed.
    owned = await store.leases.is_held(run_id)
    run = await load_run(store, run_id)
    if run.status == "running" and not owned:
        return run.stopped("paused", "Its process ended before the run did.")
    return run


def report_run(run: Run) -> dict[str, Any]:
    blocked = run.tree.blocked()
    tops = [node for node in run.tree.nodes.values() if node.parent is None]
    criteria = [_node(run, node, blocked) for node in tops if node.source != "project"]
    passed = sum(each["status"] == "passed" for each in criteria)
    return {
        "session_id": run.id,
        "execution_id": run.id,
        "status": run.status,
        "success": run.status == "completed",
        "is_active": run.status == "running",
        "is_completed": run.status == "completed",
        "is_failed": run.status == "failed",
        "progress": {"passed": passed, "total": len(criteria)},
        "reason": run.reason or None,
        "goal": run.seed.goal,
        "seed_id": run.seed.metadata.seed_id,
        "project_dir": str(run.project.folder),
        "runtime": run.options.runtime,
        "runtime_backend": run.options.runtime,
        "started_at": run.started_at,
        "branch": run.branch,
        "commit": run.head,
        "applied": run.applied == run.offered,
        "left_out": list(run.left_out),
        "undelivered": run.undelivered,
        "set_aside": list(run.set_aside),
        "environment": run.environment and run.environment.to_json(),
        "usage": run.usage.to_json(),
        "criteria": criteria,
        "mechanical": [_node(run, node, blocked) for node in tops if node.source == "project"],
    }


def report_verdict(subject: Subject, verdict: Verdict | None) -> dict[str, Any]:
    judgement = verdict.judgement if verdict else None
    return {
        "id": subject.id,
        "description": subject.criterion.description,
        "status": verdict.status if verdict else "pending",
        "evidence": verdict.evidence if verdict else "",
        "output": verdict.output if verdict else "",
        "check": subject.check and {"source": subject.source, **subject.check.to_json()},
        "judgement": judgement and judgement.to_json(),
    }


def _node(run: Run, node: Node, blocked: Collection[str]) -> dict[str, Any]:
    report = report_verdict(node, node.verdict)
    if node.id in blocked:
        unmet = [id for id in node.criterion.depends_on if run.tree.nodes[id].stage != "landed"]
        evidence = (
            f"It depends on {listed(unmet or node.criterion.depends_on)}, which did not pass."
        )
        report |= {"status": "blocked", "evidence": evidence, "output": ""}
    elif node.stage not in ("landed", "given_up"):
        at_work = run.status == "running" and node.stage != "open"
        report["status"] = "running" if at_work else "pending"
    if node.note:
        report["evidence"] = f"{report['evidence']} {node.note}".strip()
    return report | {
        "attempts": node.attempts,
        "usage": node.usage.to_json(),
        "phases": {name: phase.result for name, phase in node.phases.items()},
        "children": [_node(run, run.tree.nodes[id], blocked) for id in node.children],
    }
