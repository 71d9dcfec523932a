"""Builds the Landlock ruleset, which decides what can be read, written and executed."""

import os
import stat
import struct
from collections.abc import Generator, Iterable
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from .linux_calls import call, name_of
from .paths import Access, link_in_grant
from .policy import CannotEnforce, Policy

if TYPE_CHECKING:  # A plugin call is to start without these.
    from .work_paths import WorkAccess

# The version of Landlock that first covers each of these.
ABI_REFER, ABI_TRUNCATE, ABI_TCP, ABI_SCOPES, ABI_UNIX = 2, 3, 4, 6, 9

EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, REMOVE_DIR, REMOVE_FILE = (1 << n for n in range(6))
MAKE_DIR, MAKE_REG, MAKE_SOCK, MAKE_FIFO, MAKE_SYM = 1 << 7, 1 << 8, 1 << 9, 1 << 10, 1 << 12
REFER, TRUNCATE, RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 16

_FIRST_RIGHTS = (1 << 13) - 1
_READ = READ_FILE | READ_DIR
# A plugin can make no device, and a socket only through the supervisor.
_MAKE = MAKE_DIR | MAKE_REG | MAKE_FIFO | MAKE_SYM
_WRITE = WRITE_FILE | TRUNCATE | REMOVE_DIR | REMOVE_FILE | REFER | _MAKE
_OF_A_FILE = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | RESOLVE_UNIX
_TCP_BIND_AND_CONNECT = 0b11
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11
_ASK_VERSION = 1
_PATH_BENEATH = 1
PR_SET_NO_NEW_PRIVS = 38


def abi_version() -> int:
    """0 where Landlock is missing or switched off."""
    try:
        return call("landlock_create_ruleset", None, 0, _ASK_VERSION)
    except OSError:
        return 0


def build_ruleset(policy: Policy, access: Access, abi: int) -> int:
    """A descriptor, which the caller closes."""
    handled = _file_rights(abi)
    # A second fence: seccomp already stops every connection that the supervisor did not make.
    network = _TCP_BIND_AND_CONNECT if abi >= ABI_TCP and policy.hosts != "any" else 0
    read = _READ | EXECUTE if policy.may_start_programs else _READ
    with _new_ruleset(handled, network, abi) as ruleset:
        for path in access.readable:
            _allow(ruleset, path, read)
        # Under a guard the supervisor opens and changes every file. These rights serve `execve`.
        for path in (*access.writable, *access.devices):
            _allow(ruleset, path, read if policy.guard else (read | _WRITE) & handled)
        for path in access.guarded if policy.may_start_programs else ():
            _allow(ruleset, path, read)
        # Executing needs reading too, so a `#!` line cannot open up a file by naming it.
        for path in access.entry_programs:
            is_guarded = any(map(path.is_relative_to, access.guarded))
            _allow(ruleset, path, EXECUTE | (READ_FILE if is_guarded else 0), files_only=True)
    return ruleset


def keep_threads_sockets_in(folders: Iterable[Path]) -> None:
    """From now on, the calling thread can make a Unix socket nowhere else."""
    with _new_ruleset(MAKE_SOCK, 0, abi=1) as ruleset:
        for folder in filter(Path.is_dir, folders):
            _allow(ruleset, folder, MAKE_SOCK)
        call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        call("landlock_restrict_self", ruleset, 0)
    os.close(ruleset)


def build_work_ruleset(access: "WorkAccess", abi: int) -> int:
    """For an agent, a setup command or a check. The caller closes the descriptor."""
    handled = _file_rights(abi) | (RESOLVE_UNIX if abi >= ABI_UNIX else 0)
    grants = (
        (access.readable, _READ | EXECUTE),
        (access.writable, _READ | EXECUTE | _WRITE | MAKE_SOCK | RESOLVE_UNIX),
        (access.devices, _READ | WRITE_FILE | TRUNCATE),
        (access.sockets, RESOLVE_UNIX),
    )
    with _new_ruleset(handled, 0, abi) as ruleset:
        for paths, rights in grants:
            for path in paths if rights & handled else ():
                # Among these are other programs' files, which come and go.
                with suppress(FileNotFoundError, PermissionError, CannotEnforce):
                    _allow(ruleset, path, rights & handled)
    return ruleset


def _file_rights(abi: int) -> int:
    refer = REFER if abi >= ABI_REFER else 0
    return _FIRST_RIGHTS | refer | (TRUNCATE if abi >= ABI_TRUNCATE else 0)


@contextmanager
def _new_ruleset(handled: int, network: int, abi: int) -> Generator[int]:
    """It stays open, unless the block fails."""
    scopes = _ABSTRACT_SOCKETS_AND_SIGNALS if abi >= ABI_SCOPES else 0
    attributes = struct.pack("=QQQ", handled, network, scopes)
    ruleset = call("landlock_create_ruleset", attributes, len(attributes), 0)
    try:
        yield ruleset
    except BaseException:
        os.close(ruleset)
        raise


def _allow(ruleset: int, path: Path | str, rights: int, files_only: bool = False) -> None:
    opened = os.open(path, os.O_PATH)
    try:
        # The rule binds to what was opened. Checked now, no link can be slipped in afterwards.
        if name_of(opened) != str(path):
            raise link_in_grant(Path(path))
        if not stat.S_ISDIR(os.fstat(opened).st_mode):
            rights &= _OF_A_FILE
        elif files_only:
            return
        call("landlock_add_rule", ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, opened), 0)
    finally:
        os.close(opened)
