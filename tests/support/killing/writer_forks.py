"""Forks a transaction's writer for each line of JSON on its input, and prints the exit code.

The tests need a thousand writers, and a fork of pytest takes ten times as long as one of this.
"""

import importlib
import json
import os
import sys
import traceback
from pathlib import Path

from sitecustomize import at_step

from ouroboros.kernel.workspace.transaction import writer


def save(path, text, note):
    """As editors do, by a rename over the file. `note` tells how far it got."""
    path, note = Path(path), Path(note)
    note.write_text("reached")
    if path.parent.is_dir() and not path.is_dir():
        note.with_name("draft").write_text(text)
        note.with_name("draft").replace(path)
        note.write_text("done")


def write(arguments, step, saving):
    """At that step the user saves a file, or else the writer dies."""
    try:
        at_step(step, lambda: save(*saving) if saving else os._exit(9))
        writer.main(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


importlib.import_module("ouroboros.kernel.workspace.transaction.lines")  # Once, and not in each.
os.fsync = lambda _: None  # A kill loses nothing that is not yet on the disk.
for line in sys.stdin:
    pid = os.fork() or write(*json.loads(line))
    print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
