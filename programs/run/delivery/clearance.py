"""Before work reaches the user's folder: the checks and vetoes that are in force by then."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from ....kernel.context import Context
from ....kernel.errors import BadInput, OuroborosError, Refused
from ....kernel.evaluation.mechanical import plugin_guard
from ....kernel.extensions import Extension, Extensions, Placement
from ....kernel.redaction import redact_text
from ....kernel.replies import Reply, reply_of
from ....kernel.text import one_line
from ....kernel.tree.nodes import Node
from ....kernel.tree.report import brief_report
from ....kernel.tree.run import Run
from ....kernel.workspace.applying import Edit
from ....kernel.workspace.project import Project
from ....kernel.workspace.repository import Repository
from ....kernel.workspace.shown_work import export, shown_work, visible_part
from .rechecking import Rechecker, quoting
from .screening import has_held_on


class VetoReply(Reply):
    allow: bool
    reason: str = ""


class NotCleared(Refused):
    def __init__(self, error: OuroborosError, *, can_be_forced: bool) -> None:
        super().__init__(error.message, error.hint)
        self.can_be_forced = can_be_forced


async def require_clearance(
    context: Context, run: Run, repository: Repository, edit: Edit, checks: Rechecker, force: bool
) -> None:
    """Raises NotCleared. `force` overrides the user's own plugins, and not the machine's policy."""
    if edit.before == edit.after:
        return
    extensions, asked = context.extensions(run.project.folder), None
    try:
        vetoes = extensions.in_role("veto", only_required=force)
        for asked in extensions.in_role("check", only_required=force):
            await _require_check(asked, run, repository, edit, checks)
        for asked in vetoes:
            await _ask_veto(extensions, asked, run, repository, edit)
    except OuroborosError as error:
        raise NotCleared(error, can_be_forced=bool(asked and not asked.is_required)) from None


def refuse_in_place(context: Context, project: Project) -> None:
    extensions = context.extensions(project.folder)
    if each := [*extensions.in_role("veto"), *extensions.in_role("check", only_required=True)]:
        raise BadInput(
            f"The plugin `{each[0].plugin}` must see the work before it reaches your folder.",
            "So the agent cannot work in place. Let it work on a copy.",
        )


def refuse_new_checks_in_place(run: Run, checks: Iterable[Extension]) -> None:
    """A check that is younger than its run is asked before the apply, and in place none comes."""
    known = {node.check.command for node in run.tree.nodes.values() if node.check}
    if run.options.in_place and (new := [each for each in checks if each.line not in known]):
        raise Refused(
            f"{run.id} works in place, and began before the check `{new[0].plugin}` was in force.",
            "Start a new run. It goes on from your folder as it is.",
        )


async def _require_check(
    check: Extension, run: Run, repository: Repository, edit: Edit, checks: Rechecker
) -> None:
    """The run may be older than the plugin, or its work may have failed this very check."""
    is_as_offered = edit.after == await repository.tree_id(run.offered)
    guards = (n for n in run.tree.nodes.values() if n.check and n.check.command == check.line)
    if is_as_offered and any(has_held_on(each, run.offered) for each in guards):
        return
    before = await repository.commit(edit.before, run.base, "The folder")
    after = await repository.commit(edit.after, before, "The work, merged with the folder")
    guard = Node(**dict(plugin_guard(check.plugin, check.line)))
    if (result := await checks.since(before)(guard, after)).outcome != "held":
        kind = "required check" if check.is_required else "check"
        raise Refused(
            quoting(f"The work fails the {kind} `{check.plugin}`: {result.problem}.", result)
        )


async def _ask_veto(
    extensions: Extensions, veto: Extension, run: Run, repository: Repository, edit: Edit
) -> None:
    visible = await visible_part(repository, run.project.prefix, *edit, veto.is_denied)
    with tempfile.TemporaryDirectory(prefix="veto-", dir=repository.path) as scratch:
        await export(repository, visible.new_tree, workspace := Path(scratch, "work").resolve())
        async with shown_work(visible) as work:
            placement = Placement(workspace, (work.folder,))
            request = {**work.request, "run": brief_report(run)}
            reply = await reply_of(extensions, veto, placement, request, VetoReply)
    if not reply.allow:
        reason = one_line(redact_text(reply.reason[:10_000], veto.secrets), 500)
        said = f' It says: "{reason}"' if reason else ""
        raise Refused(f"The plugin `{veto.plugin}` vetoed the work.{said}")
