"""For tests of what a run does to the user's folder."""

import shlex

from .command import wait_until
from .runs import HONEST, numbered

LINES = "".join(f"line {n}\n" for n in range(20))


def hold_back(bench, script, *flags):
    """A run that passes by writing 1.txt, does `script` too, and is not applied. Returns its id."""
    bench.seed(*numbered(1))
    bench.agent(f"{HONEST}\n{script}")
    return bench.run("--no-apply", *flags)["session_id"]


def meanwhile(bench, action, *flags, code=0):
    """The user does `action` while the agent is at work. Returns all that the run printed."""
    agent = bench.ooo.env["OUROBOROS_AGENT_COMMAND"]
    begun, go = bench.notes / "begun", bench.notes / "go"
    wait = f"touch '{begun}'; until [ -e '{go}' ]; do sleep 0.02; done; exec \"$@\""
    waiting = {"OUROBOROS_AGENT_COMMAND": f"sh -c {shlex.quote(wait)} sh {agent}"}
    process = bench.ooo.start("run", bench.seed_file, *flags, env=waiting, may_fork=True)
    wait_until(lambda: begun.exists() or process.poll() is not None, 90)
    action()
    go.touch()
    said = "".join(process.communicate())
    assert process.returncode == code, said
    return said


def mode_of(path):
    status = path.lstat()
    return oct(status.st_mode), status.st_uid, status.st_gid
