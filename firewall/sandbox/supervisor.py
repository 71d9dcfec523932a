"""Answers the system calls that the filter cannot judge by their numbers alone.

If the supervisor is gone, those calls fail.
"""

import errno
import fcntl
import os
import select
import signal
import threading
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from .linux_calls import call_numbers, drop_capabilities
from .paused_call import PausedCall, failure
from .seccomp import SIGNALS

Judge = Callable[[str, PausedCall], None]
"""Ends a paused call of that name, or raises the error that it is to fail with."""

NOTIF_SET_FLAGS, _SYNC_WAKE_UP = 0x40082104, 1


class Supervisor(NamedTuple):
    listener: int
    keeper: int
    """The process from which all confined ones descend."""
    judge: Judge

    @contextmanager
    def serving(self) -> Generator[None]:
        """In a thread, which can give up its capabilities and never waits for the event loop."""
        stopped, stop = os.pipe()
        thread = threading.Thread(target=self._serve, args=[stopped], daemon=True)
        thread.start()
        try:
            yield
        finally:
            os.close(stop)
            thread.join()

    def _serve(self, stopped: int) -> None:
        try:
            # What is done for the program is done with no more rights than it has itself.
            drop_capabilities()
            # A signal to us would cut short a wait or an answer. Other threads take them.
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            names = {number: name for name, number in call_numbers(os.uname().machine).items()}
            with suppress(OSError):  # From Linux 6.6 on, caller and supervisor share a processor.
                fcntl.ioctl(self.listener, NOTIF_SET_FLAGS, _SYNC_WAKE_UP)
            poller = select.poll()
            poller.register(self.listener, select.POLLIN)
            poller.register(stopped, select.POLLIN)
            while poller.poll() == [(self.listener, select.POLLIN)]:
                # The caller can be interrupted or killed at any step, and its call is then gone.
                with (
                    suppress(FileNotFoundError),
                    PausedCall(self.listener) as call,
                ):
                    self._answer(names[call.number], call)
        finally:
            os.close(self.listener)
            os.close(stopped)

    def _answer(self, name: str, call: PausedCall) -> None:
        try:
            if name in SIGNALS:
                self._check_signal_target(call.integer(0))
                call.let_through()
            else:
                self.judge(name, call)
        except OSError as error:
            call.answer(error.errno or errno.EIO)

    def _check_signal_target(self, target: int) -> None:
        """A process, or as `kill` has it: 0 for the own group, -1 for all, -N for group N."""
        if target == 0:
            # The program began in a new session, and no group spans two.
            return
        if target == -1 or not self._is_confined(target if target > 0 else _member_of(-target)):
            raise failure(errno.EPERM)

    def _is_confined(self, pid: int) -> bool:
        ancestor = _parent_of(pid)
        while ancestor not in (self.keeper, 0):
            try:
                ancestor = _parent_of(ancestor)
            except ProcessLookupError:
                # It ended just now, and its children have a new parent.
                ancestor = _parent_of(pid)
        return ancestor == self.keeper


def _parent_of(pid: int) -> int:
    try:
        facts = Path(f"/proc/{pid}/stat").read_bytes()
    except FileNotFoundError:
        raise failure(errno.ESRCH) from None
    # The command's name, in brackets, may hold anything. State and parent follow it.
    return int(facts.rpartition(b")")[2].split()[1])


def _member_of(group: int) -> int:
    for pid in (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdecimal()):
        with suppress(ProcessLookupError):
            if os.getpgid(pid) == group:
                return pid
    raise failure(errno.ESRCH)
