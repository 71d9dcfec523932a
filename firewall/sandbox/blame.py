"""Tells the denials that matter from those that any program meets, and finds the unseen ones.

The supervisor sees no reading by a plugin without protected paths, which would be slowed for
nothing, and macOS has no supervisor. There we go by the program's own complaint, and believe it
only if the policy does deny what it names.
"""

import os
import platform
import re
import sys
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from ...kernel.process import find_executable
from .denials import Denial, tells_of_a_denial
from .launching import Program
from .paths import Access
from .places import Places, found_at
from .policy import Policy

# Interpreters and libraries try these, and do without.
_PROBED = """
    /proc/* /sys/* /dev/* /usr/* /run/nscd/* /run/systemd/* /var/lib/sss/* /etc /etc/ld.so*
    /etc/git* /etc/ssl/* /etc/pki/* /etc/gnutls/* /etc/gcrypt/* /etc/gss/* /etc/krb5* /etc/inputrc
    /etc/bash* /etc/profile* /etc/zsh/* /etc/python* /etc/perl* /etc/java* /etc/*-release
    /etc/*_version /etc/machine-id /etc/hostname /etc/mailname /etc/login.defs /etc/selinux/*
    /etc/fonts/* /etc/magic* /etc/*/mime.types /etc/npmrc /etc/pip.conf /etc/locale* /etc/default/*
    */__pycache__ */__pycache__/*
"""
_CHANGING = r"(?i)\b(creat|writ|remov|mov|mkdir|rmdir|unlink|renam|touch|symlink)|' -> '"
# As Python and Node put it; as GNU's tools and git do; and as shells, Go and others do.
_PATH = (
    r"(?i)(?:denied|permitted)(?::|, \w+) '([^']+)'"
    r"""|['"\u2018]([^'"\u2019]+)['"\u2019]: (?:permission denied|operation not)"""
    r"""|(?:^|: )(?:open |mkdir |cannot \w+ )?([^:'"]+): (?:permission denied|operation not)"""
)
_NOT_FOUND = (
    r"""(?im)(?:\b(module|package|fixture|file|key|name):?)?(?:^|[\s'"`]+)([\w.+-]+)['"`]?:? """
    r"(?:(?:executable|binary|program|CLI) )?(?:is |was |command )?"
    r"(?:not (?:found|installed|[oi]n (?:the |your )?\$?PATH)|could not be found)"
    r"""|(?:(?:executable|program|command) not found:|not find(?: the)?) ['"`]?([\w+-]+)"""
)
_NO_LOOKUP = r"failure in name resolution|getaddrinfo EAI_AGAIN ([\w.-]+)|resolve host: ([\w.-]+)"
_CACHE = r"/(\.\w*cache|pytest-cache-files-\w+)(/|$)"
_LONGEST_LINE = 2000


def denials_to_tell(
    noted: Iterable[Denial], output: str, failed: bool, policy: Policy, access: Access, ran: Program
) -> list[Denial]:
    """`output` is the end of what the program printed."""
    lines = [line[:_LONGEST_LINE] for line in output.splitlines()]
    complaints = [line for line in lines if tells_of_a_denial(line)]
    named = filter(None, (_as_the_program_knows(each, ran) for each in noted))
    found = [each for each in named if not _is_probe(each) or _is_named(each, complaints)]
    if not (policy.guard and sys.platform == "linux"):
        seen = {each.subject for each in found}
        unseen = _complained_of(complaints, Places(policy, access), ran)
        found += [each for each in unseen if each.subject not in seen]
    if failed:
        found += [Denial("run", name, "not on PATH") for name in _said_to_be_missing(lines)]
        # The supervisor answers the GNU C library's resolver, and no other.
        if policy.hosts != "any" and platform.libc_ver()[0] != "glibc":
            found += [Denial("look up", "".join(each)) for each in re.findall(_NO_LOOKUP, output)]
    real = (each for each in dict.fromkeys(found) if _is_real(each, found, ran))
    if failed:
        return [*real]
    return [each._replace(is_harmless=_is_spare(each, complaints, str(ran.cwd))) for each in real]


def _said_to_be_missing(lines: list[str]) -> Iterator[str]:
    for other_kind, before, after in re.findall(_NOT_FOUND, "\n".join(lines)):
        if not other_kind:
            name = before or after
            yield from (name, name.lower())


def _as_the_program_knows(denial: Denial, ran: Program) -> Denial | None:
    """Nothing for a missing program that it did not look for on its PATH."""
    if denial.reason == "not on PATH":
        folder, name = os.path.split(denial.subject)
        was_searched = folder in ran.env.get("PATH", "").split(os.pathsep)
        return denial._replace(subject=name) if was_searched else None
    # The supervisor looked it up, so the number is ours.
    return denial._replace(subject=re.sub(rf"^/proc/{os.getpid()}\b", "/proc/self", denial.subject))


def _is_spare(denial: Denial, complaints: list[str], cwd: str) -> bool:
    """Tools that read every file meet the secrets too, and a cache only saves time."""
    if denial.action == "read" and denial.reason == "secret":
        return not complaints
    is_cache = denial.action == "write" and re.search(_CACHE, denial.subject.removeprefix(cwd))
    return denial.reason == "denied" or bool(is_cache)


def _is_probe(denial: Denial) -> bool:
    if denial.action not in ("read", "write", "use socket") or denial.reason == "denied":
        return False
    # Python lists each folder of its path, and git refreshes its index when it can.
    if denial.subject in sys.path or re.search(r"/\.git/(.*/)?index\.lock$", denial.subject):
        return True
    patterns = _PROBED.split() if denial.reason == "not granted" else ["*/__pycache__*"]
    return any(fnmatchcase(denial.subject, pattern) for pattern in patterns)


def _is_named(denial: Denial, complaints: list[str]) -> bool:
    # It may know its own folder of `/proc` by a number, and the index by a relative path.
    ending = re.sub(r"^/proc/(\d+|self)|.*(?=/index\.lock$)", "", denial.subject)
    return any(ending in line for line in complaints)


def _complained_of(complaints: list[str], places: Places, ran: Program) -> Iterator[Denial]:
    for line in complaints:
        for words in re.findall(_PATH, line):
            if denial := _denial_of("".join(words), line, places, ran):
                yield denial


def _denial_of(path: str, line: str, places: Places, ran: Program) -> Denial | None:
    if "\0" in path:
        return None
    place = os.path.realpath(ran.cwd / path)
    found, changes = found_at(place), re.search(_CHANGING, line.replace(path, ""))
    if found and not changes and (reason := places.why_not_read(place, found)):
        return places.denial_by_history(place) or Denial("read", place, reason)
    is_new = not found and os.path.isdir(os.path.dirname(place))
    is_program = not found and "/" not in path and find_executable(path, ran.env.get("PATH"))
    if ((found and changes) or is_new) and not is_program:
        reason = places.why_not_write(place, found)
        return reason and Denial("write", place, reason)
    return None


def _is_real(denial: Denial, found: list[Denial], ran: Program) -> bool:
    if denial.reason == "not on PATH":
        name = denial.subject
        return bool(find_executable(name)) and not find_executable(name, ran.env.get("PATH"))
    if denial.action == "connect" and denial.subject.startswith("[::1]"):
        return denial._replace(subject=denial.subject.replace("[::1]", "127.0.0.1")) not in found
    return True
