"""Makes sure that workers can be used, before anything is recorded or spent."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...kernel.cluster import require_extra
from ...kernel.config import load_configuration
from ...kernel.context import Context
from ...kernel.errors import BadInput, Refused
from ...kernel.runtimes.factory import chosen_runtime
from ...kernel.settings import Settings, Value
from ...kernel.workspace.project import Project


class Crew(NamedTuple):
    jobs: int
    """As the user has set it, else as many as the workers have slots."""
    runtime: str


async def find_workers(
    context: Context,
    settings: Settings,
    given: Mapping[str, Value],
    project: Project,
    *,
    in_place: bool,
) -> Crew | None:
    """None if the run is to do its steps itself. `given` are its flags."""
    if not settings.uses_workers:
        return None
    if in_place and "temporal" in given:
        raise BadInput("Workers cannot work in your folder itself.", "Leave out --in-place.")
    if in_place:
        context.user.tell("Work in place is done on this machine, and not by workers.")
        return None
    require_extra()
    from ...kernel.cluster.roll_call import call_roll, usable
    from ...kernel.cluster.server import connect
    from ...kernel.workspace.exchange import prepare_remote

    server = await connect(settings)
    remote = _work_remote(settings, project)
    members = usable(server, await call_roll(server))
    runtime = _runtime(settings, [each.runtime for each in members if each.runtime != "none"])
    await prepare_remote(remote, project.object_format)
    if given.get("mcp_config"):
        context.user.tell("Warning: --mcp-config is not used. Each worker has its own MCP servers.")
    is_set = "jobs" in given or "jobs" in load_configuration(context.home).sources
    return Crew(settings.jobs if is_set else sum(each.slots for each in members), runtime)


def _work_remote(settings: Settings, project: Project) -> str:
    from ...kernel.workspace.exchange import folder_of_remote

    if not settings.work_remote:
        raise BadInput(
            "Workers get the project through a git remote, and none is named.",
            "Name one that you and they can push to: --work-remote URL_OR_FOLDER, or\n"
            "`ooo config set work_remote URL_OR_FOLDER`. It holds your uncommitted files too,\n"
            "until the run stops.",
        )
    folder, own = folder_of_remote(settings.work_remote), [project.root, project.git_dir]
    if folder and any(each and folder.is_relative_to(each.resolve()) for each in own):
        raise BadInput("The work remote lies in the project.", "Name a place outside it.")
    return settings.work_remote


def _runtime(settings: Settings, theirs: Sequence[str]) -> str:
    """It may be a plugin that only the workers have."""
    if settings.runtime in theirs or (theirs and not settings.runtime):
        runtime = settings.runtime or theirs[0]
    else:
        runtime = chosen_runtime(settings)
    if runtime is None:
        hint = "Install one there and log in to it, or give them OUROBOROS_AGENT_COMMAND."
        raise Refused("No worker has a coding agent.", hint)
    if runtime == "opencode_plugin":
        hint = "Choose another runtime, or pass `--temporal none`."
        raise BadInput("OpenCode's own sessions cannot work on other machines.", hint)
    return runtime
