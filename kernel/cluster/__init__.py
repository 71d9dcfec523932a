"""Hands jobs to workers through Temporal, which keeps the queue and knows who is alive.

A job is one standalone activity with one try. Each module here imports `temporalio`, so none is
loaded until a server is named. See docs/scale.md.
"""

import importlib.util

from ..errors import Refused


def require_extra() -> None:
    if importlib.util.find_spec("temporalio") is None:
        hint = 'Install it: pip install "ouroboros-os[temporal]"'
        raise Refused("Workers need Temporal's library, which is not installed.", hint)
