"""Turns the command's flags into a run's options, and those into its settings."""

import os
import re
from typing import NamedTuple

from ...kernel.context import Context
from ...kernel.errors import BadInput
from ...kernel.extensions import offering
from ...kernel.settings import Settings, Value
from ...kernel.tree.run import Options, Run
from ...kernel.workspace.exchange import without_login
from ...kernel.workspace.project import Project
from ..sessions.flags import RUN_FLAGS
from .crew import find_workers
from .decide.routing import fixed_tier, model_set_for
from .delivery.clearance import refuse_in_place
from .run_settings import settings_for, values_to_record
from .services import Services, find_services


class RunFlags(NamedTuple):
    settings: dict[str, Value]
    """The flags that are settings too, by name."""
    build_on: str | None = None
    in_place: bool = False
    no_apply: bool = False
    plan_only: bool = False
    consensus: bool = False
    keep_seed: bool = False


def flags_to_follow(run: Run, given: RunFlags) -> RunFlags:
    """For a new run that goes on from this one's work, with its options unless others are given."""
    options = run.options
    return given._replace(
        settings=options.flags | given.settings,
        build_on=None if options.in_place else run.id,
        in_place=options.in_place,
        no_apply=given.no_apply or not (options.apply or run.applied == run.offered),
        consensus=given.consensus or options.consensus,
        keep_seed=given.keep_seed or options.keeps_seed,
    )


def as_options(flags: RunFlags) -> list[str]:
    """For a command line that the user is offered. Budgets are left to their defaults."""
    names = ("runtime", "retries", "permission_mode", "mcp_config", "commit_policy", *RUN_FLAGS)
    names += ("temporal", "work_remote")
    given = {"build_on": flags.build_on} | {name: flags.settings.get(name) for name in names}
    switches = {
        "--in-place": flags.in_place,
        "--no-apply": flags.no_apply,
        "--consensus": flags.consensus,
        "--keep-seed": flags.keep_seed,
        "--no-qa": flags.settings.get("stage2_enabled") is False,
    }
    pairs = ((f"--{k.replace('_', '-')}", str(v)) for k, v in given.items() if v is not None)
    return [*(word for pair in pairs for word in pair), *(k for k, on in switches.items() if on)]


async def choose_options(
    context: Context, flags: RunFlags, project: Project, earlier: Options | None
) -> tuple[Options, Services]:
    """Refuses here whatever the run could not do, before anything is recorded or spent."""
    given = (earlier.flags if earlier else {}) | flags.settings
    in_place = earlier.in_place if earlier else flags.in_place
    if flags.in_place and not in_place:
        raise BadInput("This run works on a copy, and cannot go on --in-place.")
    if in_place and flags.no_apply:
        raise BadInput("--in-place changes your folder directly, so it cannot go with --no-apply.")
    if in_place:
        refuse_in_place(context, project)
    settings = settings_for(context, earlier, given)
    require_branch_for_commits(flags.settings.get("commit_policy"), project, in_place=in_place)
    require_model_for_tier(settings)
    if settings.commit_policy != Settings.commit_policy:
        # The branch is also updated by `ooo apply`, which goes by the run's flags.
        given["commit_policy"] = settings.commit_policy
    consensus = bool(flags.consensus or (earlier and earlier.consensus))
    # Pins and denied paths go by the project, which need not be the current folder.
    with offering(lambda: context.extensions(project.folder)):
        crew = await find_workers(context, settings, given, project, in_place=in_place)
        services = find_services(
            context.home, settings, consensus=consensus, of_workers=crew and crew.runtime
        )
    if crew:
        given |= _to_find_workers(settings)
    for warning in services.bridge.warnings:
        context.user.tell(f"Warning: {warning}")
    runtime = services.runtime.name
    options = Options(
        runtime=runtime,
        jobs=1 if in_place else crew.jobs if crew else settings.jobs,
        retries=settings.retries,
        # Kept as if given, so that a resume in another terminal has the same agent and judge.
        flags=given | {"runtime": runtime, "llm_backend": settings.llm_backend},
        apply=not flags.no_apply and (earlier is None or earlier.apply),
        in_place=in_place,
        consensus=consensus,
        keeps_seed=flags.keep_seed or bool(earlier and earlier.keeps_seed),
        has_planner=services.planner is not None,
        has_judge=services.judges is not None,
        workers_key=crew and ((earlier and earlier.workers_key) or os.urandom(4).hex()),
        recorded=values_to_record(settings),
    )
    return options, services


def _to_find_workers(settings: Settings) -> dict[str, Value]:
    """Kept as if given, so that a resume or a cancel in another terminal finds the steps under way.

    Not a URL with a login. No other machine can take over a run whose history holds a secret.
    """
    names = ["temporal", "temporal_namespace", "temporal_queue"]
    if settings.work_remote and without_login(settings.work_remote) == settings.work_remote:
        names.append("work_remote")
    return {name: getattr(settings, name) for name in names}


def require_branch_for_commits(asked: Value, project: Project, *, in_place: bool) -> None:
    """`asked` is this call's commit policy. One from the settings applies only where it can."""
    if asked in (None, "none") or (project.git_dir and not in_place):
        return
    reason = "work that is done in place" if in_place else "a folder that is no git repository"
    remedy = "Work in a copy" if in_place else "Run `git init` there"
    raise BadInput(
        f"The commit policy `{asked}` needs a branch, and none is made for {reason}.",
        f"{remedy}, or leave the commit policy out.",
    )


def require_valid_id(run_id: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{2,63}", run_id, re.ASCII):
        raise BadInput("A session id is 3 to 64 letters, digits, `_` and `-`.")


def require_model_for_tier(settings: Settings) -> None:
    """The agent's usual model will do for the standard tier."""
    tier = fixed_tier(settings)
    if tier and tier != "standard" and not model_set_for(tier, settings):
        raise BadInput(
            f"No model is set for the {tier} tier, so choosing that tier would change nothing.",
            f"Name one with `ooo config set {tier}_model MODEL`, or leave the model tier out.",
        )
