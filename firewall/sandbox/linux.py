"""Puts Landlock, seccomp and the supervisor together for the launcher."""

import functools
import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from . import landlock
from .linux_calls import AUDIT_ARCHITECTURES, call_numbers
from .paths import Access
from .policy import CannotEnforce, Policy, Rules
from .seccomp import build_filter, build_work_filter
from .sockets import LocalSockets, connect_to_proxy
from .supervisor import SocketJudge, Supervisor

if TYPE_CHECKING:  # A plugin call is to start without these.
    from ...kernel.process.ports import Ports
    from .work_paths import WorkAccess

FLAG_NEW_LISTENER, FLAG_WAIT_KILLABLE_RECV = 1 << 3, 1 << 5
_LAUNCHERS_CALLS = ("capset", "landlock_restrict_self", "seccomp")


def prepare(policy: Policy, access: Access, proxy_port: int | None, resources: ExitStack) -> Rules:
    machine, abi = _machine_and_abi()
    ruleset = landlock.build_ruleset(policy, access, abi)
    resources.callback(os.close, ruleset)
    to_proxy = functools.partial(connect_to_proxy, proxy_port)
    return _rules(ruleset, build_filter(policy, abi, machine), access.writable, to_proxy)


def prepare_work(access: "WorkAccess", ports: "Ports | None", resources: ExitStack) -> Rules:
    machine, abi = _machine_and_abi()
    ruleset = landlock.build_work_ruleset(access, abi)
    resources.callback(os.close, ruleset)
    sockets = LocalSockets(tuple(map(Path, access.sockets)), ports)
    writable = tuple(map(Path, access.writable))
    return _rules(ruleset, build_work_filter(abi, machine), writable, sockets.judge)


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


def _rules(ruleset: int, program: bytes, writable: Sequence[Path], sockets: SocketJudge) -> Rules:
    def supervise(listener: int, keeper: int) -> AbstractContextManager[None]:
        return Supervisor(listener, keeper, writable, sockets).serving()

    machine, abi = _machine_and_abi()
    # With the second flag, which came in the same Linux as Landlock 2, a signal cannot make a
    # program repeat a call that the supervisor has already carried out.
    flags = FLAG_NEW_LISTENER | (FLAG_WAIT_KILLABLE_RECV if abi >= 2 else 0)
    numbers = {name: call_numbers(machine)[name] for name in _LAUNCHERS_CALLS}
    return Rules((ruleset, program, flags, numbers), (ruleset,), supervise)
