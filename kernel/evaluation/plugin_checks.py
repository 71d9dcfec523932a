"""Calls a plugin as a check. One that crashes pauses the run, since that shows nothing."""

from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from ..extensions import Extension, Extensions, Placement, Sink
from ..redaction import redact_text
from ..replies import NoReply, Reply, problem_of, reply_of
from ..text import one_line
from ..workspace.checkouts import Checkout
from ..workspace.shown_work import Visible, shown_work, visible_part


class Finding(Reply):
    message: str = Field(min_length=1)
    path: str | None = None
    line: int | None = None


class CheckReply(Reply):
    findings: tuple[Finding, ...]


class PluginCheck(NamedTuple):
    exit_code: int
    findings: tuple[str, ...] | None = None
    """None for an ordinary command, whose output has them."""


async def call_as_check(
    extension: Extension, checkout: Checkout, base: str, commit: str, timeout: int, output: Sink
) -> PluginCheck:
    extensions, repository = checkout.extensions, checkout.repository
    assert extensions
    visible = await visible_part(repository, checkout.prefix, base, commit, extension.is_denied)
    # Git needs these in the copy. They hold each file, so one that is hidden keeps them closed.
    is_open = extension.may_read_project and visible.is_whole and not checkout.prefix
    objects = tuple(map(Path.resolve, repository.object_folders())) if is_open else ()
    placement = Placement(checkout.folder, objects, timeout=timeout)
    if extension.role is None:
        return await _call_command(extensions, extension, placement, output)
    findings = await findings_of(extensions, extension, placement, visible)
    output("".join(f"{shown(each)}\n" for each in findings).encode())
    # Without the line, a finding stays the same when the work has only moved it.
    known_by = tuple(f"{each.path or 'project'}: {each.message}" for each in findings)
    return PluginCheck(1 if findings else 0, known_by)


async def findings_of(
    extensions: Extensions, extension: Extension, placement: Placement, visible: Visible
) -> list[Finding]:
    def as_text(text: str) -> str:
        return one_line(redact_text(text[:10_000], extension.secrets), 500)

    async with shown_work(visible) as work:
        placement = placement._replace(readable=(*placement.readable, work.folder))
        reply = await reply_of(extensions, extension, placement, work.request, CheckReply)
    return [
        each.but(message=as_text(each.message), path=each.path and as_text(each.path))
        for each in reply.findings
    ]


def shown(finding: Finding) -> str:
    line = f":{finding.line}" if finding.line else ""
    return f"{finding.path}{line}: {finding.message}" if finding.path else finding.message


async def _call_command(
    extensions: Extensions, extension: Extension, placement: Placement, output: Sink
) -> PluginCheck:
    ended = await extensions.call(
        extension, placement._replace(may_write=True), b"", output, output
    )
    if ended.ending != "exited" or (ended.exit_code and ended.lacks_grant):
        raise NoReply(extension, problem_of(ended), ended, "")
    return PluginCheck(ended.exit_code)
