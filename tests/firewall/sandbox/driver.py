"""Runs attempts.py under each grant, as whichever user runs this, and prints the outcomes."""

import asyncio
import json
import socket
import subprocess
import sys
from pathlib import Path

from attempts import ALWAYS, ATTEMPTS

from ouroboros.firewall.sandbox import landlock
from ouroboros.firewall.sandbox.confined import run_confined
from ouroboros.firewall.sandbox.policy import Guard, Policy
from ouroboros.kernel.home import Home

SCRIPT = Path(__file__).with_name("attempts.py")
ENV = {"PATH": "/usr/bin:/bin"}


def policy_for(grant, workspace, listed):
    if grant == "guarded":
        guard = Guard(workspace, writable=(workspace,))
        return Policy(readable=(SCRIPT,), may_start_programs=True, guard=guard)
    return Policy(
        readable=(SCRIPT, workspace) if grant == "read" else (SCRIPT,),
        writable=(workspace,) if grant in ("write", "all") else (),
        may_start_programs=grant in ("spawn", "all"),
        hosts={"hosts": (f"127.0.0.1:{listed}",), "any": "any", "all": "any"}.get(grant, ()),
    )


def furnish(root):
    for index in range(len(ATTEMPTS)):
        for place in ("workspace", "outside"):
            (root / f"{place}/{index}/sub").mkdir(parents=True)
            (root / f"{place}/{index}/file").write_text("old")
            (root / f"{place}/{index}/file").chmod(0o640)
        (root / f"workspace/{index}/link").symlink_to(root / f"outside/{index}/file")


def snapshot(folder):
    """Any change to a file, to its metadata too, moves its ctime."""
    return {path: path.lstat().st_ctime_ns for path in folder.rglob("*")}


def outcomes_under(grant, root, facts):
    facts = facts | {"unconfined": grant == "unconfined"}
    argv = [sys.executable, "-S", str(SCRIPT), str(root), json.dumps(facts)]
    if grant == "unconfined":
        furnish(root)
        return json.loads(subprocess.check_output(argv, env=ENV))
    policy = policy_for(grant, root / "workspace", facts["listed"])
    if not root.exists():
        furnish(root)
    guarded = root / "outside" if policy.writable or policy.guard else root
    before = snapshot(guarded)
    home = Home(root.with_name("state"))
    done = asyncio.run(run_confined(policy, argv, home=home, cwd=root, env=ENV, timeout=60))
    assert done.succeeded, done.stderr.decode()
    assert snapshot(guarded) == before, f"files changed under `{grant}`"
    return json.loads(done.stdout)


def main(root, abi, listed, unlisted):
    landlock.abi_version = lambda: abi
    unix, datagrams = socket.socket(socket.AF_UNIX), socket.socket(type=socket.SOCK_DGRAM)
    unix.bind(str(root / "socket"))
    unix.listen()
    datagrams.bind(("127.0.0.1", 0))
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as other:
        facts = {
            "other": other.pid,
            "listed": listed,
            "unlisted": unlisted,
            "unix": unix.getsockname(),
            "datagrams": datagrams.getsockname()[1],
        }
        changing = ("write", "all", "guarded", "unconfined")
        return {
            grant: outcomes_under(grant, root / (grant if grant in changing else "kept"), facts)
            for grant in ([*ALWAYS] if abi else ["unconfined"])
        }


if __name__ == "__main__":
    print(json.dumps(main(Path(sys.argv[1]), *map(int, sys.argv[2:]))))
