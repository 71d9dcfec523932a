"""A compact map of a project: its folders and files, and what the source files define."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from .passages import Passage
from .sources import role_of

MOST_FOLDERS = 60
_MOST_NAMES = (1000, 60, 30, 15, 8, 4, 2, 0)


def list_folders(files: Sequence[str], size: int) -> str:
    """A line for each folder. To fit, it names fewer of their files, and then fewer folders."""
    depth = max((path.count("/") for path in files), default=0)
    while len(folders := _by_folder(files, depth)) > MOST_FOLDERS and depth > 1:
        depth -= 1
    return _within(dict(list(folders.items())[:MOST_FOLDERS]), size)


def list_definitions(passages: Iterable[Passage], size: int) -> str:
    """A line for each source file, with its public names first."""
    names = defaultdict[str, Counter[str]](Counter)
    for passage in passages:
        if passage.name and role_of(passage.path) == "code":
            names[passage.path][passage.name.partition(".")[0]] += passage.size
    ordered = {
        path: sorted(sizes, key=lambda name: (name.startswith("_"), -sizes[name]))
        for path, sizes in names.items()
    }
    return _within(ordered, size, least=4)


def _by_folder(files: Sequence[str], depth: int) -> dict[str, list[str]]:
    """Those with source come first."""
    folders = defaultdict[str, list[str]](list)
    for path in sorted(files, key=lambda path: "/" in path and role_of(path) != "code"):
        *parents, name = PurePosixPath(path).parts
        folders["/".join(parents[:depth] or ["."]) + "/"].append("/".join([*parents[depth:], name]))
    return folders


def _within(groups: Mapping[str, Sequence[str]], size: int, least: int = 0) -> str:
    text = ""
    for most in (each for each in _MOST_NAMES if each >= least):
        text = "".join(_line(heading, names, most) for heading, names in groups.items())
        if len(text.encode(errors="replace")) <= size:
            return text
    return text[: text.rfind("\n", 0, size) + 1] + "(and more)\n"


def _line(heading: str, names: Sequence[str], most: int) -> str:
    rest = [f"(+{len(names) - most:,})"] if len(names) > most else []
    return f"{heading}: {' '.join([*names[:most], *rest])}\n"
