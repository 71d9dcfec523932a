"""A run's report as a person reads it."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ...kernel.context import MARKS, Tone
from ...kernel.home import Home
from ...kernel.text import counted, listed, one_line
from ...kernel.tree.report import CriterionResult, NodeReport, RunReport, report_run
from ...kernel.tree.run import Run
from ...kernel.workspace.in_place import set_aside_folder
from .delivery.storage import checks_folder, repository_of
from .views import RunView

TONES: dict[str, Tone] = {
    "passed": "good",
    "failed": "bad",
    "unverified": "doubtful",
    "preexisting": "doubtful",
    "blocked": "bad",
    "running": "active",
    "pending": "waiting",
}
OUTPUT_LINES = 6
_WORK = {"completed": "The work", "failed": "The work that did not fail"}


def view_of(run: Run, home: Home, sequence: int) -> RunView:
    report = report_run(run)
    passed = f"{report.progress.passed}/{report.progress.total} passed"
    return RunView(
        run_id=run.id,
        sequence=sequence,
        data=report.to_json(),
        started_at=run.started_at,
        standing=f"{run.status:<9}  {passed:>12}  {one_line(run.seed.goal, 50)}",
        heading=f"Goal: {one_line(run.seed.goal)}\nProject: {run.project.folder}",
        text=describe_run(run, home),
    )


def describe_run(run: Run, home: Home) -> str:
    report = report_run(run)
    lines = verdict_lines(report.nodes)
    summary = tally(report.criteria, report.mechanical)
    lines += ["", *(run.environment.describe() if run.environment else [])]
    lines += _missing_guards(run, report)
    lines += [f"{run.id} {run.status}: {summary}. {run.usage.describe()}."]
    if run.reason:
        lines.append(one_line(run.reason))
    if run.usage.cost_usd is None and "max_cost" in run.options.flags:
        lines.append("--max-cost counts only reported cost. --max-tokens and --max-calls hold too.")
    if run.cleaned:
        lines.append("Its files were removed by `ooo cleanup`.")
    elif run.status != "running":
        lines += (
            _what_is_left_out(run, home)
            + _where_the_work_is(run, home)
            + _next_steps(run, home, report)
        )
    return "\n".join(lines)


def _missing_guards(run: Run, report: RunReport) -> list[str]:
    lines = [f"Cannot guard: {one_line(each, 200)}" for each in report.unusable_guards]
    if not report.mechanical and not any(each.invariant for each in run.seed.acceptance_criteria):
        lines.append("No guard: nothing was run but the Seed's own checks.")
    return lines


def describe_changes(folder: Path, paths: Sequence[str]) -> str:
    lines = [f"Changed {counted(len(paths), 'file')} in {folder}."]
    for path in paths:
        lines.append(f"  {one_line(path)}{'' if os.path.lexists(folder / path) else ' (deleted)'}")
    return "\n".join(lines)


def verdict_lines(criteria: Sequence[CriterionResult]) -> list[str]:
    lines: list[str] = []
    for each in criteria:
        title = f"{each.id} {each.status}: {one_line(each.description)}"
        lines.append(f"{MARKS[TONES[each.status]]} {title}")
        details = [one_line(each.evidence)] if each.evidence else []
        output = each.output.strip().splitlines()[-OUTPUT_LINES:]
        details += [f"| {line[:200]}" for line in output]
        details += verdict_lines(each.children) if isinstance(each, NodeReport) else []
        lines += [f"    {line}" for line in details]
    return lines


def tally(criteria: Sequence[CriterionResult], mechanical: Sequence[CriterionResult]) -> str:
    counts = Counter(each.status for each in criteria)
    parts = [f"{counts['passed']} of {len(criteria)} passed"]
    parts += [f"{counts[name]} {name}" for name in TONES if name != "passed" and counts[name]]
    parts += [f"{each.id} failed" for each in mechanical if each.status == "failed"]
    return ", ".join(parts)


def _where_the_work_is(run: Run, home: Home) -> list[str]:
    if run.offered == run.base:
        return ["No work is left to apply." if run.left_out else "No file was changed."]
    what = _WORK.get(run.status, "The work so far")
    if run.applied == run.offered:
        return [f"{what} is applied to {run.project.folder}."]
    place = (
        f"on the branch {run.branch}" if run.branch else f"in {repository_of(home, run.id).path}"
    )
    state = "An earlier part is applied." if run.applied else "Nothing was applied."
    return [f"{state} {what} is {place}.", f"  To take it:    ooo apply {run.id}"]


def _what_is_left_out(run: Run, home: Home) -> list[str]:
    lines = [f"Left out: {one_line(each)}." for each in run.left_out]
    if run.undelivered:
        paths = listed(map(one_line, run.undelivered), 20)
        lines.append(f"Not delivered, being ignored output or outside the project: {paths}.")
    if run.set_aside:
        lines += [
            f"Changes to {listed(map(one_line, run.set_aside), 50)} were taken out of your folder.",
            f"  If some were yours, they are in {set_aside_folder(repository_of(home, run.id))}",
        ]
    return lines


def _next_steps(run: Run, home: Home, report: RunReport) -> list[str]:
    statuses = {each.status for each in report.nodes}
    steps: dict[str, object] = {}
    if run.status in ("paused", "failed"):
        verb = "To go on" if run.status == "paused" else "To try again"
        steps[verb] = f"ooo run --resume {run.id}"
    if "failed" in statuses and run.attempts:
        steps["Agent logs"] = home.run_folder(run.id) / "logs"
    if any(node.source in ("model", "user") for node in run.tree.nodes.values()):
        editable = " (edit one, then resume)" if run.status in ("paused", "failed") else ""
        steps["Its checks"] = f"{checks_folder(home, run.id)}{editable}"
    lines = [f"  {label + ':':<14} {value}" for label, value in steps.items()]
    if "unverified" in statuses:
        lines.append(
            "An unverified criterion needs a check that fails before the work, or a judge."
        )
    return lines
