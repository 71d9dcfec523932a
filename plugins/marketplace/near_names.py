"""Names that could be taken for one another."""

import unicodedata
from collections.abc import Iterable

from ...kernel.text import listed

_LOOKALIKES = str.maketrans("01i5", "olls", "-_")
# The Cyrillic and Greek letters, of either case, that are drawn like Latin ones.
_FOREIGN_LOOKALIKES = str.maketrans(
    "\u0430\u0432\u0435\u043a\u043c\u043d\u043e\u0440\u0441\u0442\u0443\u0445\u0456\u0458\u0455"
    "\u03b1\u03b2\u03b5\u03b6\u03b7\u03b9\u03ba\u03bc\u03bd\u03bf\u03c1\u03c4\u03c5\u03c7",
    "abekmhopctyxijsabezhikmnoptyx",
)


def near_name_warning(name: str, known: Iterable[str]) -> str | None:
    """`known` are the names and namespaces of installed plugins and first-party commands."""
    if near := near_names(name, known):
        names = listed(f"`{each}`" for each in near)
        return f"Warning: `{name}` is nearly the same name as {names}. Is it the one you mean?"
    return None


def nearest(name: str, known: Iterable[str]) -> str:
    """Like `did_you_mean`, which is too slow for thousands of names."""
    near = near_names(name, known)
    return f"Did you mean {listed((f'`{each}`' for each in near), 3)}?" if near else ""


def near_names(name: str, known: Iterable[str]) -> list[str]:
    """Those that look alike, or are one typing mistake apart."""
    shape = _shape(name)
    return sorted(
        {
            each
            for each in known
            if each != name
            and (_one_edit_apart(name, each) or _one_edit_apart(shape, _shape(each)))
        }
    )


def publisher_shape(name: str) -> str:
    """The same for names that differ only in case, accents, spacing or look-alike letters."""
    letters = filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold())
    return _shape("".join(letters).translate(_FOREIGN_LOOKALIKES))


def _shape(name: str) -> str:
    return name.translate(_LOOKALIKES).replace("rn", "m").replace("vv", "w")


def _one_edit_apart(one: str, other: str) -> bool:
    """At most one letter added, dropped or replaced, or two swapped."""
    if abs(len(one) - len(other)) > 1:
        return False
    while one and one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    swapped = one[1::-1] + one[2:]
    return other in (one[1:], swapped) or other[1:] in (one, one[1:])
