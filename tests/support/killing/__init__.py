"""Kills a process at a chosen step. On PYTHONPATH, this folder does it to `ooo` and its writer."""

from pathlib import Path

VICTIMS = ("command", "command under the writer", "writer", "both")


def killed_at(step, victim):
    """The environment for a command. It runs to its end if it has fewer steps."""
    return {"PYTHONPATH": str(Path(__file__).parent), "KILL_STEP": str(step), "KILL": victim}
