"""Puts Landlock, seccomp and the supervisor together for the launcher."""

import os
import sys
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from . import landlock
from .file_changes import change_within
from .linux_calls import AUDIT_ARCHITECTURES, call_numbers
from .paths import Access
from .paused_call import PausedCall
from .policy import CannotEnforce, Policy, Rules
from .seccomp import SOCKET_CALLS, build_filter, build_work_filter
from .supervisor import Judge, Supervisor

if TYPE_CHECKING:  # A plugin call is to start without these.
    from ...kernel.process.ports import Ports
    from .work_paths import WorkAccess

FLAG_NEW_LISTENER, FLAG_WAIT_KILLABLE_RECV = 1 << 3, 1 << 5
_LAUNCHERS_CALLS = ("capset", "landlock_restrict_self", "seccomp")


def prepare(policy: Policy, access: Access, judge: Judge, resources: ExitStack) -> Rules:
    machine, abi = _machine_and_abi()
    ruleset = landlock.build_ruleset(policy, access, abi)
    resources.callback(os.close, ruleset)
    return _rules(ruleset, build_filter(policy, abi, machine), judge)


def prepare_work(access: "WorkAccess", ports: "Ports | None", resources: ExitStack) -> Rules:
    from .sockets import LocalSockets

    machine, abi = _machine_and_abi()
    ruleset = landlock.build_work_ruleset(access, abi)
    resources.callback(os.close, ruleset)
    sockets = LocalSockets(tuple(map(Path, access.sockets)), ports)
    writable = tuple(map(Path, access.writable))

    def judge(name: str, call: PausedCall) -> None:
        if name in SOCKET_CALLS:
            sockets.judge(name, call)
        else:
            change_within(writable, name, call)

    return _rules(ruleset, build_work_filter(abi, machine), judge)


def _machine_and_abi() -> tuple[str, int]:
    machine = os.uname().machine
    if machine not in AUDIT_ARCHITECTURES or sys.maxsize < 2**32:
        raise CannotEnforce(f"The sandbox needs 64-bit x86_64 or aarch64, and this is {machine}.")
    abi = landlock.abi_version()
    if abi < 1:
        raise CannotEnforce(
            "The sandbox needs Landlock, which is missing here. It takes Linux 5.13 or later with "
            "`landlock` among the `lsm=` boot options, and a container must allow its calls."
        )
    return machine, abi


def _rules(ruleset: int, program: bytes, judge: Judge) -> Rules:
    def supervise(listener: int, keeper: int) -> AbstractContextManager[None]:
        return Supervisor(listener, keeper, judge).serving()

    machine, abi = _machine_and_abi()
    # With the second flag, which came in the same Linux as Landlock 2, a signal cannot make a
    # program repeat a call that the supervisor has already carried out.
    flags = FLAG_NEW_LISTENER | (FLAG_WAIT_KILLABLE_RECV if abi >= 2 else 0)
    numbers = {name: call_numbers(machine)[name] for name in _LAUNCHERS_CALLS}
    return Rules((ruleset, program, flags, numbers), (ruleset,), supervise)
