"""Names that could be taken for one another."""

from collections.abc import Iterable

from ...kernel.text import listed

_LOOKALIKES = str.maketrans("01i5", "olls", "-_")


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
