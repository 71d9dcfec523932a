"""`ooo pr`."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from ....kernel.context import Context, Result
from ....kernel.errors import BadInput, Refused
from ....kernel.files import write_atomically
from ....kernel.redaction.secret_files import has_secret_name
from ....kernel.text import counted, listed, one_line
from ....kernel.tree.run import Run
from ....kernel.workspace.git import Git
from ....kernel.workspace.origin import origin_of
from ....kernel.workspace.project import Project, last_commit
from ....kernel.workspace.remotes import (
    Remote,
    commits_between,
    fetch_branch,
    files_between,
    open_remote,
    push_commit,
)
from ..shipping.message import subject_of
from ..shipping.pending import PendingCommit, recorded_commit
from ..shipping.shipment import Shipment, file_lines, require_consent, shipment_of
from . import github
from .body import body_of
from .destination import base_for, branch_for, github_repository

_LISTED_COMMITS = 50


class _Route(NamedTuple):
    remote: Remote
    branch: str
    base: str
    base_tip: str


async def request(
    context: Context,
    *,
    run: str | None,
    message: str | None,
    branch: str | None,
    base: str | None,
    remote: str | None,
    draft: bool,
    yes: bool,
) -> Result:
    async with shipment_of(context, run, message) as shipment:
        project, pending = shipment.run.project, await shipment.pending()
        route = await _route(shipment, remote, branch, base)
        made = shipment.run.committed
        holds_all = made and made.applications == len(shipment.run.applications)
        recorded = await recorded_commit(shipment.run) if holds_all and not pending else None
        tip = recorded or await last_commit(project)
        if tip is None:
            raise Refused("Nothing was pushed: your branch shares no commit with the remote.")
        facts = await _describe_push(shipment, route, tip, pending)
        if yes:
            context.user.tell(facts)
        else:
            question = "Push, and open a pull request?" if github.has_gh() else "Push?"
            await require_consent(context.user, facts, question, "Nothing was pushed.")
        if pending:
            tip, _ = await shipment.commit(pending)
        await push_commit(project, route.remote, tip, route.branch)
        return await _open(shipment, route, tip, draft)


async def _route(
    shipment: Shipment, remote_name: str | None, branch: str | None, base: str | None
) -> _Route:
    """A follow-up goes to the first run's branch, and so joins its pull request."""
    first, project = shipment.chain[0], shipment.run.project
    branch = branch or branch_for(first.seed.goal, first.id)
    named = await Git(project.root).attempt("check-ref-format", f"refs/heads/{branch}")
    if not named.succeeded or branch.startswith(("-", "refs/")) or branch == "HEAD":
        raise BadInput(f"`{one_line(branch, 80)}` cannot be the name of a branch.")
    current = (await origin_of(project)).branch
    remote = await open_remote(project, remote_name, current)
    base = base_for(remote, base, current, branch)
    return _Route(remote, branch, base, await fetch_branch(project, remote, base))


async def _describe_push(
    shipment: Shipment, route: _Route, tip: str, pending: PendingCommit | None
) -> str:
    project, remote = shipment.run.project, route.remote
    commits = await commits_between(project, route.base_tip, tip)
    if not commits and not pending:
        raise Refused(f"Nothing was pushed: {one_line(route.base)} has the work already.")
    of_runs = {run.committed.commit for run in shipment.chain if run.committed}
    state = "the existing" if route.branch in remote.branches else "a new"
    lines = [
        f"To push to {state} branch {one_line(route.branch)} of {one_line(remote.name)} "
        f"({one_line(remote.url)}), for a pull request into {one_line(route.base)}:"
    ]
    if (older := len(commits) - _LISTED_COMMITS) > 0:
        lines.append(counted(older, "older commit"))
    for commit, author, subject in commits[-_LISTED_COMMITS:]:
        whose = "" if commit in of_runs else f" (by {one_line(author, 40)}, not made by this run)"
        lines.append(f"{commit[:12]} {one_line(subject, 72)}{whose}")
    if paths := await files_between(project, route.base_tip, tip):
        lines.append(f"  Changed by the above: {listed(map(one_line, paths), 40)}")
    if pending:
        subject = one_line(pending.message.strip().partition("\n")[0])
        place = one_line((await origin_of(project)).name)
        first = "" if shipment.run.applied else ", once the work is applied"
        lines += [f"A new commit on {place}{first}: {subject}", *file_lines(pending)]
    elif later := await commits_between(project, tip, "HEAD"):
        lines.append(f"Not pushed: your {counted(len(later), 'later commit')}.")
    paths += [each.path for each in pending.changes] if pending else []
    if secret := [one_line(path) for path in paths if has_secret_name(path)]:
        lines.append(f"Warning: these look like secrets: {listed(secret, 20)}")
    return "\n".join(lines)


async def _open(shipment: Shipment, route: _Route, tip: str, is_draft: bool) -> Result:
    context, run = shipment.context, shipment.run
    runs, title = await _contents(run.project, shipment.chain, route.base_tip, tip)
    body = await body_of(context.home, runs, tip)
    file = context.home.path / "reports" / f"{run.id}-pull-request.md"
    write_atomically(file, body.encode())
    repository = github_repository(route.remote.url)
    wanted = github.PullRequest(repository, route.base, route.branch, title, file, is_draft)
    lines = [f"Pushed {tip[:12]} to {one_line(route.branch)} of {one_line(route.remote.name)}."]
    root, url = run.project.root, None
    if not github.has_gh():
        how = "`gh` is not installed. Open the pull request with the text above, or with:"
        lines += ["", body, how, f"  {shlex.join(wanted.command)}"]
    elif route.branch in route.remote.branches and (url := await github.open_already(root, wanted)):
        editing = shlex.join(["gh", "pr", "edit", url, "--body-file", str(file)])
        lines += [f"Its pull request is open: {url}", f"To renew its body: {editing}"]
    else:
        lines.append(url := await github.create(root, wanted))
    data = {
        "session_id": run.id,
        "commit": tip,
        "remote": route.remote.name,
        "branch": route.branch,
        "base": route.base,
        "title": title,
        "body": body,
        "command": shlex.join(wanted.command),
        "url": url,
    }
    return Result(data, "\n".join(lines))


async def _contents(
    project: Project, chain: Sequence[Run], base_tip: str, tip: str
) -> tuple[list[Run], str]:
    """The runs whose work the base lacks, and a title: the subject of their first commit."""
    subjects = {c.commit: c.subject for c in await commits_between(project, base_tip, tip)}
    runs = [run for run in chain[:-1] if run.committed and run.committed.commit in subjects]
    runs.append(chain[-1])
    first = runs[0].committed
    title = subjects.get(first.commit) if first else None
    return runs, one_line(title or subject_of(runs[0].seed.goal), 200)
