"""A Seed of many criteria on workers. `python -m benchmarks.workers CRITERIA SECONDS` varies it."""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import psutil

from support.cluster import TemporalServer
from support.command import wait_until

from .measuring import Row, User, seconds
from .scale import AGENT
from .side_by_side import seed_of

WORKERS = 4


def rows(scratch: Path, criteria: int = 100, nap: int = 30) -> Iterator[Row]:
    with ExitStack() as running:
        server = TemporalServer(Path(tempfile.mkdtemp(dir=scratch))).start()
        running.callback(server.kill)
        slots = -(-criteria // WORKERS)
        workers = [_worker(User(scratch), server.address, slots, nap) for _ in range(WORKERS)]
        for process, log in workers:
            running.callback(_stop, process)
            wait_until(log.read_text, 60)
        user = User(scratch)
        (user.project / "seed.yaml").write_text(seed_of(criteria))
        flags = ("--temporal", server.address, "--work-remote", user.root / "work.git")
        others = [server.process, *(process for process, _ in workers)]
        before = _processor_seconds(others)
        taken = seconds(lambda: user("run", "seed.yaml", *flags))
        spent = [
            (b - a) / criteria for a, b in zip(before, _processor_seconds(others), strict=True)
        ]
        jobs = sum(log.read_text().count(": done\n") for _, log in workers)
    work = f"{criteria} criteria of {nap} s, on {slots * WORKERS} slots across {WORKERS} workers"
    alone = criteria * nap
    against = f"one at a time {alone:,} s: {alone / taken:.1f}x"
    yield Row(work, f"{taken:.1f} s", against, "20x", alone / taken >= 20)
    parts = f"the run {spent[0]:.2f} s, Temporal {spent[1]:.2f} s, workers {sum(spent[2:]):.2f} s"
    ours = f"{sum(spent):.2f} s in {jobs / criteria:.1f} jobs"
    yield Row("Processor time for each of those criteria", ours, parts, "2 s", sum(spent) <= 2)


def _worker(user: User, address: str, slots: int, nap: int) -> tuple[subprocess.Popen[bytes], Path]:
    user.env["OUROBOROS_AGENT_COMMAND"] = str(user.script("agent", f"sleep {nap}\n{AGENT}"))
    with (log := user.root / "log").open("w") as file:
        words = ("worker", "--temporal", address, "--slots", slots)
        return user.start(*words, stdout=file.fileno(), stderr=file.fileno()), log


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    process.wait()


def _processor_seconds(processes: list[subprocess.Popen[bytes]]) -> list[float]:
    """Of our children that have ended, and then of each of these, with all of its descendants."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    trees = ([top, *top.children(True)] for top in (psutil.Process(p.pid) for p in processes))
    alive = [sum(sum(each.cpu_times()[:4]) for each in tree) for tree in trees]
    return [ended.ru_utime + ended.ru_stime, *alive]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        for row in rows(Path(folder), *map(int, sys.argv[1:])):
            print(*row, sep=" | ")
