"""The path patterns of a Seed."""

import fnmatch
from collections.abc import Iterable


def is_covered(path: str, patterns: Iterable[str]) -> bool:
    """A pattern names a file or a folder, and may hold `*` and `?`. `**/` may match nothing."""
    return any(
        path == each
        or path.startswith(f"{each}/")
        or fnmatch.fnmatchcase(path, each)
        or fnmatch.fnmatchcase(path, f"{each}/*")
        for pattern in patterns
        for each in {pattern, pattern.replace("**/", "")}
    )
