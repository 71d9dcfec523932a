"""A command that prepares a copy, and how to find the cause of its failure."""

import re
from dataclasses import dataclass

from ...text import one_line

# Projects in these are there to be read or tested against, and are not set up.
_SAMPLES = re.compile(
    r"(^|/)(examples?|samples?|demos?|docs?|website|templates?|tests?|__tests__|e2e|fixtures?"
    r"|__fixtures__|testdata|benchmarks?|playgrounds?|vendor|third[_-]party|\.[^/]+)(/|$)"
)
_COLOUR = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_NOISE = re.compile(r"(?i)^\W*(npm )?(warn(ing)?|notice|note|hint|deprecat\w+)\b|log of this run")
_TROUBLE = re.compile(
    r"(?i)error\b|\berr[_!]|\bfail|fatal|not found|cannot|could ?n.t|no such|denied|because"
)
_CAUSE_LINES = 8
_CAUSE_CHARACTERS = 900


@dataclass(frozen=True)
class Step:
    folder: str
    """From the project's root, with a final slash unless it is the root."""
    command: str
    lock_files: tuple[str, ...] = ()
    """In that folder. What the command makes of them is delivered with the work."""
    is_optional: bool = False
    """The user has never set this part up, so the run may not need it."""
    builds_extension: bool = False
    is_incremental: bool = False
    """Its tool keeps its own state in each copy, so it is run there every time."""
    label: str = ""
    """What the user is shown in place of a long command."""
    uv_installs_into: str = ""
    """A venv, from that folder."""

    def describe(self) -> str:
        shown = self.label or self.command
        return f"{shown} (in {self.folder})" if self.folder else shown


def is_sample(folder: str, prefix: str) -> bool:
    """Whether it holds an example or a fixture, or another project of the same repository."""
    if not folder.startswith(prefix):
        return not prefix.startswith(folder)
    return bool(_SAMPLES.search(folder.removeprefix(prefix)))


def cause_in(output: str) -> str:
    """The first lines that report trouble. The last are often usage, advice or a log's path."""
    lines = (line.strip() for line in _COLOUR.sub("", output).splitlines())
    told = list(dict.fromkeys(line for line in lines if line and not _NOISE.search(line)))
    troubled = [n for n, line in enumerate(told) if _TROUBLE.search(line)]
    # A cause often stands on the line after the one that says "error".
    shown = sorted({*troubled[:_CAUSE_LINES], *(n + 1 for n in troubled[:2])})
    if not troubled:
        shown = sorted({0, 1, 2, len(told) - 2, len(told) - 1})
    chosen = (one_line(told[n], 300) for n in shown if 0 <= n < len(told))
    return one_line(" | ".join(chosen), _CAUSE_CHARACTERS)
