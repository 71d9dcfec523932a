"""A step is a call that Python audits and that can change a file, or a write to an open one."""

import os
import re
import signal
import sys

CHANGES = re.compile(
    r"open|subprocess\.Popen|os\.(chmod|chown|(sym)?link|(mk|rm)dir|remove|rename)"
)


def at_step(number, action, mentioning=""):
    """Have `action` called just before that step. Steps that name no path count too."""
    pwrite = os.pwrite

    def audited_pwrite(*arguments):
        sys.audit("os.pwrite", arguments[0])
        return pwrite(*arguments)

    def count(event, arguments):
        nonlocal number
        named = str(arguments) if CHANGES.fullmatch(event) else ""
        is_named = named and mentioning in named and not re.search(r"\.pyc?\b", named)
        if is_named or event in ("os.pwrite", "os.truncate"):
            number -= 1
            if number == -1:
                action()

    os.pwrite = audited_pwrite
    sys.addaudithook(count)


def kill(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGKILL)


if victim := os.environ.get("KILL"):
    step, me, parent = int(os.environ["KILL_STEP"]), os.getpid(), os.getppid()
    if victim == "command" and sys.orig_argv[1].endswith("/ooo"):
        at_step(step, lambda: kill(me), "transaction")
    if victim != "command" and sys.orig_argv[-1] == "write":
        pids = {"writer": [me], "both": [parent, me]}.get(victim, [parent])
        at_step(step, lambda: kill(*pids))
