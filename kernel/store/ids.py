"""Ids such as `run_3fa85f64b2c1`, and the short ways to name one."""

import os
from collections.abc import Sequence

from ..errors import BadInput
from ..text import listed


def new_id(kind: str) -> str:
    return f"{kind}_{os.urandom(6).hex()}"


def resolve_id(given: str, newest_first: Sequence[str], noun: str, hint: str) -> str:
    """`latest`, or a unique prefix with or without its `kind_`, stands for an id."""
    if given in newest_first:
        return given
    if given == "latest":
        matches = list(newest_first[:1])
    else:
        names = {id: (id, id.partition("_")[2]) for id in newest_first}
        matches = [id for id in names if given and any(n.startswith(given) for n in names[id])]
    if not matches:
        missing = f"no {noun} yet" if given == "latest" else f"no {noun} `{given}`"
        raise BadInput(f"There is {missing}.", hint)
    if len(matches) > 1:
        raise BadInput(f"`{given}` could mean {listed(matches)}.", "Type more of the id.")
    return matches[0]
