"""The process that changes the folder: `writer ROOT STORED write`, or `recover` after a crash."""

import os
import signal
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from .contents import SavedMeanwhile
from .plan import Plan, Step, StoredTransaction, TransactionResult
from .steps import Folder

_MOVED = (SavedMeanwhile, FileExistsError, FileNotFoundError, NotADirectoryError, IsADirectoryError)


def main(root: str, stored_path: str, task: str) -> None:
    # SIGIO says that someone waits for a lease. It ends with the step in any case.
    for number in (signal.SIGIO, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    stored = StoredTransaction(Path(stored_path))
    plan, outcome = stored.plan(), stored.outcome()
    folder = Folder(Path(root), stored.path, plan.contents)
    if task == "write":
        outcome = _write(folder, plan.steps, stored)
    elif outcome is None:
        outcome = TransactionResult("interrupted", left=_take_back(folder, plan.steps))
        stored.conclude(outcome)
    if outcome.status == "done":
        _tidy(folder, plan)


def _write(folder: Folder, steps: Sequence[Step], stored: StoredTransaction) -> TransactionResult:
    taken: list[Step] = []
    path = "the folder"
    try:
        for step in steps:
            path = step.path
            folder.take(step)
            taken.append(step)
        _flush(folder.root / step.path for step in steps)
        stored.conclude(outcome := TransactionResult("done"))
        return outcome
    except _MOVED:
        outcome = TransactionResult("saved_meanwhile", path, _take_back(folder, taken))
    except OSError as error:
        outcome = TransactionResult(
            "failed", f"{path}: {error.strerror}", _take_back(folder, taken)
        )
    stored.conclude(outcome)
    return outcome


def _take_back(folder: Folder, steps: Sequence[Step]) -> tuple[str, ...]:
    """Returns the paths that had to be left as they are."""
    left: list[str] = []
    for step in reversed(steps):
        try:
            folder.take_back(step)
        except (SavedMeanwhile, OSError):
            # Without an outcome the transaction stays, and with it the only name of a held file.
            if step.action == "hold" and folder.holds(step.path):
                raise
            left.append(step.path)
    _flush(folder.root / step.path for step in steps)
    return tuple(dict.fromkeys(left))


def _flush(paths: Iterable[Path]) -> None:
    """The outcome must not reach the disk before what it speaks of."""
    for path in {each for file in paths for each in (file, file.parent)}:
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _tidy(folder: Folder, plan: Plan) -> None:
    for step in plan.steps:
        if step.action == "hold":
            folder.release(step.path)
    for path in plan.emptied:
        with suppress(OSError):
            (folder.root / path).rmdir()


if __name__ == "__main__":
    main(*sys.argv[1:])
