"""`ooo apply --resolve`: has the agent redo work that clashes with the folder."""

from ...kernel.context import Context, Result
from ...kernel.prompts import render_prompt
from ...kernel.redaction.files import path_of, redacted_patch, split_patches
from ...kernel.store.signals import HintSent
from ...kernel.tree.run import Run
from .delivery.storage import work_of
from .options import RunFlags, flags_to_follow
from .starting import start_with_hint

DIFF_CHARACTERS = 60_000


async def redo(context: Context, run: Run, clash: str) -> Result:
    """A new run, so that its checks are held to the folder as it now is, from the baseline on."""
    context.user.tell(f"{clash}\nSo the agent does the work again, on the folder as it is now.")
    diff = await work_of(context.home, run).diff(
        run.base, run.offered, context=3, limit=10**7, prefix=run.project.prefix
    )
    # What was kept as proof holds the checks.
    work = (each for each in split_patches(diff or "") if path_of(each) not in (run.kept or ()))
    patches = [redacted_patch(each) for each in work]
    # The small ones first, so that a lock file cannot crowd out the code.
    shown = "".join(sorted(patches, key=len))[:DIFF_CHARACTERS]
    earlier = [hint.text for hint in run.hints]
    text = render_prompt(__file__, "redo", clash=clash, diff=shown, hints=earlier)
    flags = flags_to_follow(run, RunFlags({}))._replace(build_on=None, no_apply=False)
    return await start_with_hint(context, run, HintSent(text=text, criterion=None), flags)
