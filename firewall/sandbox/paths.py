"""Works out every path that a confined program reaches: its grants, and what any program needs."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ...kernel.home import Home
from ...kernel.text import one_line
from .entrypoint import entry_programs
from .homebrew import homebrew_paths
from .policy import CannotEnforce, Policy
from .proxy_port import NODE_FETCH

# Not /usr as a whole: /usr/local/etc and /usr/src hold people's settings and work.
_SOFTWARE = [
    f"{prefix}/{folder}"
    for prefix in ("", "/usr", "/usr/local")
    for folder in ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include")
]
# Named one by one, since /etc also holds keys, and passwords for proxies and package indexes.
_SETTINGS = """
    ld.so.cache ld.so.preload localtime timezone locale.alias os-release mime.types terminfo
    passwd group nsswitch.conf hosts host.conf resolv.conf gai.conf services protocols
    ssl/certs ssl/cert.pem ssl/openssl.cnf pki/tls/certs pki/tls/openssl.cnf pki/ca-trust
    ca-certificates crypto-policies
"""
# Nothing of /proc that tells of other processes.
_LINUX = """
    /proc/cpuinfo /proc/meminfo /proc/stat /proc/loadavg /proc/uptime /proc/filesystems
    /proc/sys/vm/overcommit_memory /sys/devices/system/cpu /sys/kernel/mm/transparent_hugepage
"""
_MACOS = """
    /System/Library /System/Volumes/Preboot/Cryptexes /Library/Apple /private/var/select
    /Library/Developer/CommandLineTools /private/var/db/timezone /private/var/db/dyld
"""
# A Python's prefix may be ~/.local or a project, so only these parts of it.
_OF_PYTHON = ("bin", "lib", "lib64", "pyvenv.cfg", "ssl")
_OF_A_FRAMEWORK = ("Python", "PythonT", "Resources", "etc/openssl/cert.pem")


class Access(NamedTuple):
    """Paths that exist and hold no link."""

    readable: tuple[Path, ...]
    writable: tuple[Path, ...]
    devices: tuple[Path, ...]
    """Written to, but never changed."""
    entry_programs: tuple[Path, ...]
    guarded: tuple[Path, ...] = ()


def plan_access(policy: Policy, executable: Path, search_path: str | None, home: Home) -> Access:
    programs, guard = (executable, *policy.programs), policy.guard
    access = Access(
        readable=(*_real(_system_paths()), NODE_FETCH, *_granted(policy.readable)),
        writable=_granted(policy.writable),
        devices=_real(["/dev/null", "/dev/zero", "/dev/full"]),
        entry_programs=_real(
            path for each in programs for path in entry_programs(each, search_path)
        ),
        guarded=_granted(guard.readable + guard.writable) if guard else (),
    )
    state = home.path.resolve()
    for path in (*access.readable, *access.writable, *access.guarded):
        if state.is_relative_to(path):
            raise CannotEnforce(
                f"{one_line(str(path))} contains {state}, which no plugin may reach.",
                "Use a folder beneath it, or move OUROBOROS_HOME elsewhere.",
            )
    return access


def link_in_grant(path: Path) -> CannotEnforce:
    return CannotEnforce(
        f"The granted path {one_line(str(path))} leads through a link, to "
        f"{one_line(os.path.realpath(path))}.",
        "Remove the link, or grant the path that it leads to.",
    )


def _system_paths() -> list[str]:
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    return [
        *_SOFTWARE,
        *(f"/etc/{name}" for name in (*_SETTINGS.split(), version)),
        *(_MACOS if sys.platform == "darwin" else _LINUX).split(),
        *(f"{prefix}/{part}" for prefix in {sys.prefix, sys.base_prefix} for part in _OF_PYTHON),
        *(f"{sys.base_prefix}/{part}" for part in _OF_A_FRAMEWORK),
        *homebrew_paths(),
        sys.executable,
        "/dev/random",
        "/dev/urandom",
    ]


def _real(paths: Iterable[str | Path]) -> tuple[Path, ...]:
    existing = (path for path in paths if os.access(path, os.F_OK))
    return tuple(map(Path, dict.fromkeys(os.path.realpath(path) for path in existing)))


def _granted(paths: tuple[Path, ...]) -> tuple[Path, ...]:
    for path in paths:
        if Path(os.path.realpath(path)) != path:
            raise link_in_grant(path)
    return tuple(path for path in paths if os.access(path, os.F_OK))
