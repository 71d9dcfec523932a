"""Which branch a pull request comes from, and which it goes to. No I/O."""

import re

from ....kernel.errors import Refused
from ....kernel.text import one_line
from ....kernel.workspace.remotes import Remote
from ..shipping.message import subject_of

_USUAL_DEFAULTS = ("main", "master")
_WORDS_IN_A_NAME = 5


def branch_for(goal: str, run_id: str) -> str:
    words = re.findall(r"[a-z0-9]{1,20}", subject_of(goal).lower())[:_WORDS_IN_A_NAME]
    return "ooo/" + "-".join([*words, run_id.removeprefix("run_")])


def base_for(remote: Remote, given: str | None, current: str | None, branch: str) -> str:
    """Raises Refused if `branch` is one that a pull request should lead to, not come from."""
    own = current if current != branch else None
    wanted = [given] if given else [own, remote.default, *_USUAL_DEFAULTS]
    base = next((each for each in wanted if each and each in remote.branches), None)
    if base is None:
        missing = f"no branch {one_line(given)}" if given else "no branch to merge into"
        hint = "Push that branch first, or name another with --base."
        raise Refused(f"Nothing was pushed: {one_line(remote.name)} has {missing}.", hint)
    if branch in (base, remote.default, *_USUAL_DEFAULTS):
        raise Refused(
            f"Nothing was pushed: {one_line(branch)} is the base or a default branch.",
            "Choose another name with --branch.",
        )
    return base


def github_repository(url: str) -> str | None:
    """Left to itself, `gh` may choose another remote's. Other hosts it has to work out itself."""
    found = re.fullmatch(r"(?:\w+://|git@)github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?", url)
    return found[1] if found else None
