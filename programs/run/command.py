"""`ooo run`: reads its arguments, and starts a run or resumes one."""

import shlex
from contextlib import nullcontext, suppress

from ...kernel.context import Context, Result
from ...kernel.errors import BadInput
from ...kernel.files import given_path
from ...kernel.seed.differences import Difference, describe_differences, differences
from ...kernel.settings import Value
from ...kernel.store.ids import new_id
from ...kernel.tree.records import RUNS
from ..sessions.flags import given_flags
from .delivery.finding import find_run
from .delivery.taking_over import take_over
from .options import RunFlags, as_options, flags_to_follow, require_valid_id
from .request import read_request, read_seed
from .starting import resume_run, start_run


async def workflow(
    context: Context,
    *,
    seed: str | None,
    resume: str | None,
    session_id: str | None,
    project_dir: str | None,
    dry_run: bool,
    yes: bool,
    build_on: str | None,
    in_place: bool,
    no_apply: bool,
    plan_only: bool,
    consensus: bool,
    sequential: bool,
    no_qa: bool,
    keep_seed: bool,
    **options: Value,
) -> Result:
    settings = given_flags(options)
    settings |= {"jobs": 1} if sequential else {}
    settings |= {"stage2_enabled": False} if no_qa else {}
    flags = RunFlags(settings, build_on, in_place, no_apply, plan_only, consensus, keep_seed)
    if session_id:
        require_valid_id(session_id)
    if resume or (session_id and await RUNS.exists(context.store, session_id)):
        if dry_run:
            raise BadInput("--dry-run shows a new run.", "`ooo status RUN` shows an existing one.")
        folder = given_path(context.cwd, project_dir or "")
        run_id = await find_run(context, resume or session_id or "", folder, anywhere=bool(resume))
        await take_over(context, context.settings.with_flags(**settings), run_id, folder)
        return await _resume_or_amend(context, run_id, seed, flags, may_ask=bool(resume))
    if seed is None:
        hint = 'Give one: ooo run seed.yaml. Or have one written: ooo auto "your goal".'
        raise BadInput("There is no Seed to run.", hint)
    with_setup = context.settings.with_flags(setup=options["setup"])
    request = await read_request(context, with_setup, seed, project_dir)
    if dry_run:
        return await request.dry_run(context, with_setup, in_place)
    if not yes:
        await request.confirm_if_foreign(context.user)
    return await start_run(context, session_id or new_id("run"), request, flags)


async def _resume_or_amend(
    context: Context, run_id: str, seed_file: str | None, flags: RunFlags, *, may_ask: bool
) -> Result:
    """A run keeps its Seed. One that was edited since can have a new run, on top of this one."""
    run = await RUNS.load(context.store, run_id)
    own_file = run.seed_file if may_ask and run.seed_file and run.seed_file.is_file() else None
    file, changes = seed_file or (own_file and str(own_file)), list[Difference]()
    # If it was not named, a file that no longer is a Seed need not stop the run.
    with suppress(BadInput) if seed_file is None else nullcontext():
        changes = differences(run.seed, read_seed(context, file)) if file else []
    if not (file and changes):
        return await resume_run(context, run_id, flags)
    user = context.user
    user.tell(f"The Seed has changed since {run_id} began:\n{describe_differences(changes)}")
    if may_ask and user.present and await user.confirm("Run the new Seed, on top of that work?"):
        request = await read_request(context, context.settings, file, str(run.project.folder))
        await request.confirm_if_foreign(user)
        return await start_run(context, new_id("run"), request, flags_to_follow(run, flags))
    words = shlex.join(["ooo", "run", file, *as_options(flags_to_follow(run, flags))])
    offer = f"To run the new Seed on top of its work: {words}"
    if seed_file:
        raise BadInput(f"{run_id} has another Seed.", f"{offer}\nTo resume, leave the Seed out.")
    user.tell(f"{run_id} goes on with the Seed as it was. {offer}")
    return await resume_run(context, run_id, flags)
