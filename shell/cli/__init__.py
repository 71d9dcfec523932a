"""The entry point of `ooo`, which starts and ends the process. The commands are in `root.py`."""

import atexit
import gc
import os
import sys

from ...kernel.utf8 import use_utf8


def main() -> None:
    use_utf8()
    # By default, Python looks for garbage after every few hundred new objects. That slows down
    # the imports below, and the listing of a large project's files.
    gc.set_threshold(50_000)
    exit_codes: list[int] = []
    # Registered first, so it runs last: after threads have ended and other handlers have run.
    atexit.register(_exit_without_teardown, exit_codes)
    from .root import run

    try:
        run()
    except SystemExit as ending:
        if isinstance(ending.code, int):
            exit_codes.append(ending.code)
        raise


def _exit_without_teardown(exit_codes: list[int]) -> None:
    """Python would free each module and object in turn, which adds a tenth to a short command."""
    if not exit_codes:
        return
    try:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
    except (OSError, ValueError):
        return  # The ordinary shutdown reports it.
    os._exit(exit_codes[0])
