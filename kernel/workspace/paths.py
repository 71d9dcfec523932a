"""Paths as git spells them: from the root, and with a final slash if they are folders."""

from collections.abc import Collection, Iterable


def folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def folders_above(folder: str) -> list[str]:
    """The folder itself first, and the root last."""
    parts = [part for part in folder.split("/") if part]
    return ["".join(f"{part}/" for part in parts[:n]) for n in range(len(parts), -1, -1)]


def folders_holding(paths: Iterable[str]) -> set[str]:
    """Every folder above one of the paths, as `folders_above` spells it."""
    return {above for parent in set(map(folder_of, paths)) for above in folders_above(parent)}


def lies_in(path: str, tops: Collection[str]) -> bool:
    """Whether it is one of the `tops`, or below one. None has a final slash."""
    while path and path not in tops:
        path = path.rpartition("/")[0]
    return bool(path)
