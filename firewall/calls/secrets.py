"""The kernel's own rules for what a secret looks like, applied to a plugin's text."""

import asyncio
from bisect import bisect_right
from itertools import accumulate

from ...kernel.redaction import Certainty
from ...kernel.redaction.hiding import find_by_shape
from ...plugins.sdk.ouroboros_plugin import Object
from .session import CallSession


class Secrets:
    def __init__(self, _session: CallSession) -> None:
        pass

    async def find(self, text: str) -> Object:
        return {"secrets": await asyncio.to_thread(_secrets_in, text)}


def _secrets_in(text: str) -> list[Object]:
    line_ends = list(accumulate(len(line) + 1 for line in text.split("\n")))
    found: list[Object] = []
    covered = 0
    for start, end in sorted(find_by_shape(text, Certainty.CERTAIN), key=lambda s: (s[0], -s[1])):
        if start >= covered:
            found.append({"line": bisect_right(line_ends, start) + 1, "value": text[start:end]})
        covered = max(covered, end)
    return found
