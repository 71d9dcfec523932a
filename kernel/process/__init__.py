"""The one place that starts processes."""

from .pipes import Input
from .running import (
    OUTPUT_LIMIT,
    CannotStart,
    Finished,
    RunOptions,
    find_executable,
    inherited_environment,
    run,
)

__all__ = [
    "OUTPUT_LIMIT",
    "CannotStart",
    "Finished",
    "Input",
    "RunOptions",
    "find_executable",
    "inherited_environment",
    "run",
]
