"""Turns the command's flags into a run's options, and those into its settings."""

from collections.abc import Mapping
from typing import Any

from ...kernel.context import Context
from ...kernel.errors import BadInput
from ...kernel.evaluation.judges import find_judges
from ...kernel.runtimes.factory import create_agent_runtime
from ...kernel.runtimes.mcp.relay import bridge_for_agents
from ...kernel.runtimes.model import find_model
from ...kernel.settings import Value
from ...kernel.tree.run import Options
from ..sessions import given_flags


def choose_options(context: Context, flags: Mapping[str, Any], earlier: Options | None) -> Options:
    """Whatever the run would lack is reported here, before anything is recorded or spent."""
    given = (earlier.flags if earlier else {}) | _as_settings(flags)
    in_place = earlier.in_place if earlier else bool(flags["in_place"])
    if flags["in_place"] and not in_place:
        raise BadInput("This run works on a copy, and cannot go on --in-place.")
    if in_place and flags["no_apply"]:
        raise BadInput("--in-place works in your folder itself, so --no-apply cannot hold.")
    settings = context.settings.with_flags(**given)
    runtime = create_agent_runtime(settings).name
    consensus = bool(flags["consensus"] or (earlier and earlier.consensus))
    find_model(settings, "planning")
    for warning in bridge_for_agents(context.home, settings).warnings:
        context.user.tell(f"Warning: {warning}")
    find_judges(settings, required=consensus)
    return Options(
        runtime=runtime,
        jobs=1 if in_place else settings.jobs,
        retries=settings.retries,
        # Kept as if given, so that a resume in another terminal has the same agent and judge.
        flags=given | {"runtime": runtime, "llm_backend": settings.llm_backend},
        apply=not flags["no_apply"] and (earlier is None or earlier.apply),
        in_place=in_place,
        consensus=consensus,
    )


def _as_settings(flags: Mapping[str, Any]) -> dict[str, Value]:
    given = given_flags(flags)
    if flags["sequential"]:
        given["jobs"] = 1
    if flags["no_qa"]:
        given["stage2_enabled"] = False
    return given
