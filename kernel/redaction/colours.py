"""A terminal's colour codes, which can stand within a secret, or between it and its name."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from .findings import Span

COLOUR_KEYWORDS = ("\x1b[", "\\u001b[")
_CODES = r"((?:(?:\x1b|\\u001b)\[[\d;:]{0,40}+[mK])++)"


def without_colours(text: str, find: Callable[[str], Iterable[Span]]) -> Iterator[Span]:
    """What `find` reports of the plain text, as spans of `text`."""
    pieces = re.split(_CODES, text)
    plain, codes = pieces[::2], pieces[1::2]
    places = list(accumulate(map(len, plain[:-1])))
    shifts = [0, *accumulate(map(len, codes))]
    for start, end in find("".join(plain)):
        yield start + shifts[bisect_right(places, start)], end + shifts[bisect_left(places, end)]
