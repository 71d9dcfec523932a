"""What working in copies costs, in time and on disk."""

import json
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

from support.developer import shell

from .measuring import Row, User, medians
from .real_packages import Package, prepared, user_with_system_tools
from .scale import AGENT

MB = 1_000_000
SLOTS = 3
COMMIT = "git init -q; git add -A; git -c gc.auto=0 commit -qm Start"
# Runs its arguments, and notes when they began and ended.
TIMED = 'began=$(date +%s.%N); "$@"; code=$?; echo $began $(date +%s.%N) >> {log}; exit $code'


class Run(NamedTuple):
    seconds: float
    # Of those, the ones in which no agent or check ran.
    own: float
    after_last_check: float
    report: dict


def rows(scratch: Path) -> Iterator[Row]:
    yield _own_time(scratch)
    large = _run(_with_many_files(scratch), AGENT, _items(3))
    work = "3 criteria in a project of 50,000 files"
    yield Row(work, f"{large.seconds:.1f} s", "", "10 s", large.seconds <= 10)
    heavy, row = _with_dependencies(scratch)
    yield row
    last = max(large.after_last_check, heavy.after_last_check)
    work = "From the last check to the exit, the slower of those two"
    yield Row(work, f"{last:.2f} s", "", "1 s", last <= 1)
    left = _left_by_runs(scratch) / MB
    work = "Left by 20 runs on a 10 MB project without git"
    yield Row(work, f"{left:.0f} MB", "", "30 MB", left <= 30)


def _own_time(scratch: Path) -> Row:
    packages = prepared()
    times = medians(*(lambda p=p: _replay(p, scratch).own for p in packages), rounds=3)
    each = ", ".join(f"{p.name} {own:.1f} s" for p, own in zip(packages, times, strict=True))
    work = "Our own time in a one-criterion run, on the slowest of these real packages"
    return Row(work, f"{max(times):.1f} s", each, "3 s", max(times) <= 3)


def _replay(package: Package, scratch: Path) -> Run:
    """Always a first run: nothing that an earlier one kept is there to help."""
    user = package.user
    user.env["OUROBOROS_HOME"] = tempfile.mkdtemp(dir=scratch)
    shell(user, "git reset -q --hard; git clean -qfd; mkdir .ouroboros")
    # Declared, so that no command is detected and then runs untimed.
    guard = f"test = {json.dumps(_timed(user, package.check))}\n"
    (user.project / ".ouroboros/mechanical.toml").write_text(guard)
    return _run(user, package.work, [package.check])


def _with_many_files(scratch: Path) -> User:
    user = user_with_system_tools(scratch)
    for number in range(50_000):
        _write(user.project / f"src/{number // 100}/{number}.txt", f"{number}\n".encode() * 100)
    shell(user, COMMIT)
    return user


def _with_dependencies(scratch: Path) -> tuple[Run, Row]:
    user = user_with_system_tools(scratch)
    packages = {f"dep-{number}": "1.0.0" for number in range(300)}
    for name, version in packages.items():
        folder = user.project / "node_modules" / name
        _write(folder / "package.json", json.dumps({"name": name, "version": version}).encode())
        for number in range(50):
            _write(folder / f"{number}.js", os.urandom(MB // 50))
    _write(user.project / "package.json", json.dumps({"dependencies": packages}).encode())
    _write(user.project / ".gitignore", b"node_modules\n")
    shell(user, COMMIT)
    checks = [f"test -s node_modules/dep-0/0.js && {check}" for check in _items(6)]
    one_copy, before = _size(user.project), _size(user.root)
    peak = 0
    with ThreadPoolExecutor() as pool:
        running = pool.submit(_run, user, AGENT, checks)
        while not wait([running], timeout=0.2).done:
            peak = max(peak, _size(user.root) - before)
    run, copies = running.result(), peak / one_copy
    installs = len(run.report["environment"]["ran"])
    return run, Row(
        f"6 criteria in {SLOTS} slots, 300 MB of dependencies",
        f"{installs} installs, {peak / MB:.0f} MB at most",
        f"{one_copy / MB:.0f} MB: {copies:.1f} copies",
        f"no install, {SLOTS} copies",
        installs == 0 and round(copies, 1) <= SLOTS,
    )


def _left_by_runs(scratch: Path) -> int:
    user = user_with_system_tools(scratch)
    for number in range(100):
        _write(user.project / f"data/{number}.bin", os.urandom(MB // 10))
    before = _size(user.root)
    for number in range(20):
        _run(user, f"echo ok > run-{number}.txt", [f"grep -q ok run-{number}.txt"])
    return _size(user.root) - before


def _run(user: User, work: str, checks: list[str]) -> Run:
    """Returns once any clean-up in the background is over, which is not part of its times."""
    notes, temp, seed = (user.root / name for name in ("notes", "tmp", "seed.json"))
    _write(notes / "times", b"")
    temp.mkdir(exist_ok=True)
    user.env |= {
        "OUROBOROS_AGENT_COMMAND": _timed(user, work),
        "OUROBOROS_ALLOW_WRITE": str(notes),
        "TMPDIR": str(temp),
    }
    criteria = [
        {"description": f"Check {number} holds", "verify_command": _timed(user, check)}
        for number, check in enumerate(checks)
    ]
    seed.write_text(json.dumps({"goal": "Pass the checks", "acceptance_criteria": criteria}))
    began = time.time()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with user.start("run", seed, "--json", "--jobs", SLOTS, **pipes) as process:
        out, err = process.communicate()
    ended = time.time()
    if process.returncode:
        raise RuntimeError(f"exit {process.returncode}\n{err.decode()}\n{out.decode()}")
    _wait_for_clean_up(Path(user.env.get("OUROBOROS_HOME", user.home)))
    spans = [tuple(map(float, line.split())) for line in (notes / "times").read_text().splitlines()]
    last = max(end for _, end in spans)
    return Run(ended - began, ended - began - _covered(spans), ended - last, json.loads(out))


def _timed(user: User, command: str) -> str:
    timer = user.script("timed", TIMED.format(log=user.root / "notes/times"))
    return shlex.join([str(timer), "sh", "-c", command])


def _covered(spans: list[tuple[float, ...]]) -> float:
    """The length of the spans, where they overlap counted once."""
    total = reached = 0.0
    for began, ended in sorted(spans):
        total += max(0, ended - max(began, reached))
        reached = max(reached, ended)
    return total


def _items(count: int) -> list[str]:
    return [f"grep -q ok item-{number}.txt" for number in range(count)]


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def _size(folder: Path) -> int:
    """Bytes on disk. `du` fails when a file goes as it counts, and still gives its sum."""
    said = subprocess.run(["du", "-sk", folder], capture_output=True).stdout
    return int(said.split()[0]) * 1024


def _wait_for_clean_up(home: Path) -> None:
    size = None
    while size != (size := _size(home)):
        time.sleep(0.3)
