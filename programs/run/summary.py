"""A run's report as a person reads it."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...kernel.context import MARKS, Tone
from ...kernel.evaluation.mechanical import PLUGIN_GUARD
from ...kernel.home import Home
from ...kernel.text import counted, listed, one_line
from ...kernel.tree.report import CriterionResult, NodeReport, RunReport, report_run
from ...kernel.tree.run import Run
from ...kernel.workspace.git import GitError
from ...kernel.workspace.in_place import set_aside_folder
from .changed_files import changed_files, offered_edits, stat_lines
from .delivery.storage import checks_folder, repository_of
from .plan_view import awaits_first_attempt, check_lines, plan_lines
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
LISTED_FILES = 20
_WORK = {"completed": "The work", "failed": "The work that did not fail"}


async def view_of(run: Run, home: Home, sequence: int) -> RunView:
    report = report_run(run)
    passed = f"{report.progress.passed}/{report.progress.total} passed"
    columns = f"{run.status:<9}  {passed:>12}  {_delivery(run):<14}"
    return RunView(
        run_id=run.id,
        sequence=sequence,
        data=report.to_json(),
        started_at=run.started_at,
        standing=f"{columns}  {one_line(run.seed.goal, 50)}",
        heading=f"Goal: {one_line(run.seed.goal)}\nProject: {run.project.folder}",
        text=await describe_run(run, home),
    )


def _delivery(run: Run) -> str:
    if run.offered == run.base:
        return "no changes"
    if run.applied == run.offered:
        return "applied"
    return "partly applied" if run.applications else "not applied"


async def describe_run(run: Run, home: Home) -> str:
    report = report_run(run)
    if awaits_first_attempt(run):
        checks = {id: check_lines(n, run.options.has_judge) for id, n in run.tree.nodes.items()}
        lines = verdict_lines(report.nodes, checks) + plan_lines(run)
    else:
        lines = verdict_lines(report.nodes) + await _changed_files(run, home)
    summary = tally(report.criteria, report.mechanical)
    lines += ["", *(run.environment.describe() if run.environment else [])]
    lines += missing_guards(run, report)
    lines += [f"{run.id} {run.status}: {summary}. {run.usage.describe()}."]
    if run.reason:
        lines.append(one_line(run.reason))
    if run.usage.cost_usd is None and "max_cost" in run.options.flags:
        lines.append("--max-cost counts only reported cost. --max-tokens and --max-calls hold too.")
    if run.cleaned:
        lines.append("Its files were removed by `ooo cleanup`.")
    elif run.status == "running":
        lines += _next_steps(run, home, report)
    else:
        lines += (
            _what_is_left_out(run, home)
            + _where_the_work_is(run, home)
            + _next_steps(run, home, report)
        )
    return "\n".join(lines)


async def _changed_files(run: Run, home: Home) -> list[str]:
    try:
        files = await changed_files(repository_of(home, run.id), offered_edits(run))
    except GitError:
        return []  # The run was cleaned up, or its project is gone. The verdicts still stand.
    files = [file._replace(path=file.path.removeprefix(run.project.prefix)) for file in files]
    return ["", *stat_lines(files, LISTED_FILES)] if files else []


def missing_guards(run: Run, report: RunReport) -> list[str]:
    """A plugin's check does not stand in for the project's own tests."""
    lines = [f"Cannot guard: {one_line(each, 200)}" for each in report.unusable_guards]
    has_commands = any(not each.id.startswith(PLUGIN_GUARD) for each in report.mechanical)
    if not (has_commands or any(each.invariant for each in run.seed.acceptance_criteria)):
        plugins = " and your plugins'" if report.mechanical else ""
        lines.append(f"No guard: nothing was run but the Seed's own checks{plugins}.")
    return lines


def describe_changes(folder: Path, paths: Sequence[str]) -> str:
    lines = [f"Changed {counted(len(paths), 'file')} in {folder}."]
    for path in paths:
        lines.append(f"  {one_line(path)}{'' if os.path.lexists(folder / path) else ' (deleted)'}")
    return "\n".join(lines)


def verdict_lines(
    criteria: Sequence[CriterionResult], more_details: Mapping[str, list[str]] | None = None
) -> list[str]:
    lines: list[str] = []
    for each in criteria:
        title = f"{each.id} {each.status}: {one_line(each.description)}"
        if isinstance(each, NodeReport) and each.worker:
            title += f" (worker {one_line(each.worker)})"
        lines.append(f"{MARKS[TONES[each.status]]} {title}")
        details = [one_line(each.evidence)] if each.evidence else []
        output = each.output.strip().splitlines()[-OUTPUT_LINES:]
        details += [f"| {line[:200]}" for line in output]
        details += more_details[each.id] if more_details else []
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
    path = repository_of(home, run.id).path
    kept = f"in {path}" if path.exists() else "not on this machine"
    place = f"on the branch {run.branch}" if run.branch else kept
    state = "An earlier part is applied." if run.applied else "Nothing was applied."
    return [f"{state} {what} is {place}."]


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


def next_commands(run: Run) -> dict[str, str]:
    """By what each is for."""
    has_work, is_applied = run.offered != run.base, run.applied == run.offered
    is_passed, can_resume = run.status == "completed", run.status in ("paused", "failed")
    has_tried = any(n.work and n.work.commit != n.work.base for n in run.tree.nodes.values())
    can_ship = is_passed and has_work and run.project.git_dir is not None
    is_running, can_steer = run.status == "running", run.status != "cancelled"
    commands = (
        ("To follow it", f"ooo logs {run.id} -f", is_running),
        ("To see it", f"ooo diff {run.id}", has_work or has_tried),
        ("To see why", f"ooo logs {run.id}", can_resume and run.attempts),
        ("To take it", f"ooo apply {run.id}", has_work and not is_applied and not is_running),
        ("To go on", f"ooo run --resume {run.id}", run.status == "paused"),
        ("To try again", f"ooo run --resume {run.id}", run.status == "failed"),
        ("To steer it", f'ooo steer {run.id} "..."', can_steer and (has_work or not is_passed)),
        ("To commit it", f"ooo commit {run.id}", can_ship),
        ("To open a PR", f"ooo pr {run.id}", can_ship),
        ("To undo it", f"ooo undo {run.id}", run.applications and not is_running),
    )
    return {label: command for label, command, fits in commands if fits}


def _next_steps(run: Run, home: Home, report: RunReport) -> list[str]:
    steps = next_commands(run)
    has_written = any(node.source in ("model", "user") for node in run.tree.nodes.values())
    if has_written and run.status != "running":
        editable = " (edit one, then resume)" if run.status in ("paused", "failed") else ""
        steps["Its checks"] = f"{checks_folder(home, run.id)}{editable}"
    lines = [f"  {label + ':':<14} {value}" for label, value in steps.items()]
    if run.status != "running" and any(each.status == "unverified" for each in report.nodes):
        lines.append(
            "An unverified criterion needs a check that fails before the work, or a judge."
        )
    return lines
