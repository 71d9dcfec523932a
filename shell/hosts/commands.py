"""`ooo setup`."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import click

from ...kernel.errors import BadInput, OuroborosError, Refused, explained
from ...kernel.home import Home
from ...kernel.text import counted
from ..output import json_option, report

if TYPE_CHECKING:
    from .changes import Mode


@dataclass(frozen=True)
class FileAction:
    path: str
    action: str
    """create, change or remove."""


@dataclass(frozen=True)
class HostResult:
    host: str
    files: list[FileAction]
    error: str | None = None


@click.command()
@click.option("-r", "--runtime", help="Only this host, whether it is on PATH or not.")
@click.option("-n", "--dry-run", is_flag=True, help="List the files, and change nothing.")
@click.option("--remove", is_flag=True, help="Remove what an earlier setup wrote.")
@click.option("--force", is_flag=True, help="Replace another Ouroboros, and keep a backup.")
@click.option(
    "--opencode-mode",
    type=click.Choice(["plugin", "subprocess"]),
    help="With plugin, OpenCode does the work in child sessions of its own.",
)
@json_option
def setup(
    runtime: str | None,
    dry_run: bool,
    remove: bool,
    force: bool,
    opencode_mode: str | None,
    as_json: bool,
) -> None:
    """Give your agents the MCP server and the skills."""
    mode = "remove" if remove else "force" if force else "install"
    plugin_mode = None if opencode_mode is None else opencode_mode == "plugin"
    outcomes = [_set_up(host, mode, plugin_mode, dry_run) for host in _hosts(runtime, remove)]
    shown = [each for each in outcomes if each.files or each.error or not remove]
    lines = [line for each in shown for line in _describe(each, remove, dry_run)]
    if not (dry_run or remove) and any(each.files for each in outcomes):
        lines.append("\nRestart your agent, and type `ooo` in its chat.")
    text = "\n".join(lines) or "Ouroboros is not set up in any host."
    report({"dry_run": dry_run, "hosts": [asdict(each) for each in outcomes]}, text, as_json)
    click.get_current_context().exit(1 if any(each.error for each in outcomes) else 0)


def _hosts(runtime: str | None, remove: bool) -> list[str]:
    from ...kernel.runtimes.factory import runtime_name
    from .changes import found_hosts
    from .known import HOSTS

    if runtime and runtime_name(runtime) not in HOSTS:
        raise BadInput(f"`{runtime}` cannot be set up.", f"The hosts are {', '.join(HOSTS)}.")
    hosts = [runtime_name(runtime)] if runtime else list(HOSTS) if remove else found_hosts()
    if not hosts:
        hint = f"Install one, or name it with --runtime: {', '.join(HOSTS)}."
        raise Refused("No agent CLI was found on PATH.", hint)
    return hosts


def _set_up(host: str, mode: "Mode", plugin_mode: bool | None, dry_run: bool) -> HostResult:
    """One host's broken settings do not keep the others from being set up."""
    from .changes import apply, layout_of, plan

    files: list[FileAction] = []
    try:
        layout = layout_of(host, Home.locate(), plugin_mode)
        for change in plan(layout, mode):
            exists = change.path.exists()
            action = "remove" if change.content is None else "change" if exists else "create"
            if not dry_run:
                apply(change, layout)
            files.append(FileAction(str(change.path), action))
    except (OuroborosError, OSError) as error:
        known = explained(error)
        return HostResult(host, files, f"{known.message} {known.hint}".strip())
    return HostResult(host, files)


def _describe(outcome: HostResult, remove: bool, dry_run: bool) -> list[str]:
    host, files = outcome.host, outcome.files
    if outcome.error:
        return [f"✗ {host}: {outcome.error}"]
    if not files:
        return [f"✓ {host}: up to date."]
    if dry_run:
        return [f"{host} would need:", *(f"  {each.action} {each.path}" for each in files)]
    done = "removed" if remove else "set up"
    return [f"✓ {host}: {done}, in {counted(len(files), 'file')}."]
