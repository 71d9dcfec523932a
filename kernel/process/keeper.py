"""Stands between Ouroboros and one child, so that the child's descendants outlive neither.

A keeper is a fork of a small server, since to start a Python takes longer than most checks. The
server's input is a socket from Ouroboros. It forks for each set of descriptors that arrives
there, and ends when Ouroboros does. `keepers.py` is the other side.

The first descriptor is the keeper's lifeline, a socket whose other end only Ouroboros holds. It
delivers the command, and reaches end-of-file when Ouroboros wants the child gone or has itself
been killed. The keeper answers in lines:

    pid N, or errno N    the child has started, or cannot
    late                 the deadline has passed, which Ouroboros misses if a reader stalls it
    exit N               the child has exited, and no descendant is left

A plugin call waits for the server to start, so this file imports little.
"""

import _socket
import ctypes
import fcntl
import marshal
import os
import select
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    # `signal` adds only enums to this, and they would double the time to start.
    import _signal as signal

GRACE_SECONDS = 0.5
GIVE_UP_SECONDS = 10
CHASES = 20
MOST_DESCRIPTORS = 64
LONGEST_POLL_SECONDS = 3600
PR_SET_CHILD_SUBREAPER = 36
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

libc = ctypes.CDLL(None)


class Family:
    """The child and everything that descends from it."""

    def __init__(self, child: int) -> None:
        self.child = child
        self.exit_code: int | None = None

    def reap(self) -> bool:
        """Collect the dead, and say whether any child, own or adopted, still lives."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid == self.child:
                code = os.waitstatus_to_exitcode(status)
                self.exit_code = code if code >= 0 else 128 - code

    def end(self) -> None:
        if self.reap():
            self.send(signal.SIGTERM)
        started = time.monotonic()
        while self.reap() and time.monotonic() - started < GIVE_UP_SECONDS:
            if time.monotonic() - started > GRACE_SECONDS:
                self.kill_groups()
                self.send(signal.SIGKILL)
            time.sleep(0.01)
        if sys.platform != "linux":
            # Orphans are not adopted here. What stayed in the child's group can still be reached.
            send_to(-self.child, signal.SIGKILL)

    def kill_groups(self) -> None:
        """A process that keeps forking and exiting outruns a search of all processes.

        It does not outrun a signal to its group, and the short list of our own children shows
        its newest self, in case it keeps changing groups too.
        """
        for _ in range(CHASES):
            for pid in own_children():
                group = os.getpgid(pid)
                send_to(pid if group == os.getpgrp() else -group, signal.SIGKILL)
            if not self.reap():
                return

    def send(self, number: int) -> None:
        for pid in descendants(os.getpid(), parents()):
            send_to(pid, number)


def send_to(pid: int, number: int) -> None:
    try:
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        return


def own_children() -> list[int]:
    """Youngest first. Empty on a system that does not list them."""
    try:
        with open(f"/proc/self/task/{os.getpid()}/children", "rb") as file:
            return [int(pid) for pid in reversed(file.read().split())]
    except FileNotFoundError:
        return []


def parents() -> dict[int, int]:
    """Every process's parent."""
    if sys.platform != "linux":
        import subprocess

        table = subprocess.check_output(["/bin/ps", "-axo", "pid=,ppid="]).splitlines()
        return {int(pid): int(parent) for pid, parent in map(bytes.split, table)}
    found: dict[int, int] = {}
    for name in filter(str.isdecimal, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                # The command's name, in brackets, may hold anything. State and parent follow it.
                found[int(name)] = int(file.read().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            continue
    return found


def descendants(root: int, parent_of: dict[int, int]) -> list[int]:
    children: dict[int, list[int]] = {}
    for pid, parent in parent_of.items():
        children.setdefault(parent, []).append(pid)
    found = children.pop(root, [])
    for pid in found:
        found.extend(children.pop(pid, []))
    return found


def adopt_orphans() -> None:
    """A daemon that forks twice and leaves the session then becomes our child, not init's."""
    if sys.platform == "linux":
        libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def signal_pipe() -> int:
    """A descriptor from which the numbers of arriving signals can be read."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, *STOP_SIGNALS):
        signal.signal(number, lambda _number, _frame: None)
    return reading


def say(lifeline: int, line: str) -> None:
    try:
        os.write(lifeline, f"{line}\n".encode())
    except ConnectionError:
        return  # Ouroboros is gone, which `watch` sees too.


def watch(family: Family, lifeline: int, signals: int, deadline: float) -> None:
    """Return when the child has exited or is to be ended."""
    poller = select.poll()
    poller.register(lifeline, select.POLLIN)
    poller.register(signals, select.POLLIN)
    while family.reap() and family.exit_code is None:
        remaining = deadline - time.monotonic()
        ready = dict(poller.poll(1000 * max(0, min(remaining, LONGEST_POLL_SECONDS))))
        if lifeline in ready:
            return
        if remaining <= 0:
            say(lifeline, "late")
            return
        if signals in ready and any(number in STOP_SIGNALS for number in os.read(signals, 512)):
            return


def spawn(executable: bytes, argv: list[bytes], environment: dict[bytes, bytes]) -> int:
    # In a group of its own, the child cannot take the keeper down with `kill 0`.
    return os.posix_spawn(
        executable, argv, environment, setpgroup=0, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ)
    )


def fork_script(file: bytes, arguments: list[bytes]) -> int:
    """Call the file's `main` in a child, which saves starting a second Python."""
    folder, name = os.path.split(os.fsdecode(file))
    sys.path.append(folder)
    script = __import__(name.removesuffix(".py"))
    if child := os.fork():
        return child
    try:
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGCHLD, *STOP_SIGNALS, signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        # In one session with the keeper, the child could join its group and signal that.
        os.setsid()
        script.main(*arguments)
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    os._exit(1)


def renumber(lifeline: int, descriptors: list[int], numbers: list[int]) -> int:
    """Give the descriptors the numbers that the child expects. Returns the lifeline's new one."""
    # Out of the way first, since one may have the number that another is to get.
    received, first_free = (lifeline, *descriptors), max(numbers) + 1
    lifeline, *moved = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, first_free) for each in received]
    for each in received:
        os.close(each)
    for each, number in zip(moved, numbers, strict=True):
        os.dup2(each, number)
        os.close(each)
    return lifeline


def keep(lifeline: int, *descriptors: int) -> None:
    os.setsid()
    with open(lifeline, "rb", closefd=False) as request:
        executable, argv, cwd, environment, numbers, timeout, is_script = marshal.load(request)
    lifeline = renumber(lifeline, list(descriptors), numbers)
    adopt_orphans()
    signals = signal_pipe()
    try:
        os.chdir(cwd)
        if is_script:
            child = fork_script(executable, argv[1:])
        else:
            child = spawn(executable, argv, environment)
    except OSError as error:
        say(lifeline, f"errno {error.errno}")
        return
    family = Family(child)
    try:
        say(lifeline, f"pid {child}")
        watch(family, lifeline, signals, time.monotonic() + timeout)
    finally:
        family.end()
    say(lifeline, f"exit {1 if family.exit_code is None else family.exit_code}")


def serve() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system then collects the keepers.
    ouroboros = _socket.socket(fileno=0)
    while attached := ouroboros.recvmsg(1, _socket.CMSG_SPACE(4 * MOST_DESCRIPTORS))[1]:
        descriptors = list(memoryview(attached[0][2]).cast("i"))
        ouroboros.send(b"!")
        if os.fork() == 0:
            try:
                keep(*descriptors)
            finally:
                os._exit(0)
        for each in descriptors:
            os.close(each)
    os._exit(0)
