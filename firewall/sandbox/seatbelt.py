"""The policy as a profile for macOS's Seatbelt. It has never been run on a Mac."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...kernel.process.confinement import Bounds
from ...plugins.protected import GIT_MARKER, OBEYED_NAMES
from .paths import Access
from .policy import Guard, Policy

_ALWAYS = """\
(version 1)
(deny default)
(allow file-read-metadata)
(allow file-read-data (literal "/"))
(allow file-read-data file-write-data (subpath "/dev/fd"))
(allow process-fork)
(allow ipc-posix-sem (ipc-posix-name-prefix "/mp-"))
(allow ipc-posix-shm (ipc-posix-name-prefix "/psm_"))
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.")
  (sysctl-name-prefix "kern.os") (sysctl-name "kern.version" "kern.hostname" "kern.argmax"
  "kern.maxfilesperproc" "kern.usrstack64" "sysctl.proc_translated"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))"""

_ANY_HOST = """\
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind (local udp "*:*"))
(allow mach-lookup (global-name "com.apple.trustd.agent"))"""

_ALL_ACCESS = "file-read-data file-write*"
_LISTEN = '(allow network-bind network-inbound (local tcp "localhost:*"))'

_WORK = """\
(version 1)
(allow default)
(deny file-write*)
(allow file-write* (subpath "/dev"))
(deny signal)
(allow signal (target same-sandbox))
(deny network-outbound (subpath "/"))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))"""


def profile(policy: Policy, access: Access, proxy_port: int | None) -> str:
    """Seatbelt judges a file by its real path, so a link leads nowhere that was not granted."""
    reachable = (*access.readable, *access.writable, *access.guarded)
    rules = [
        _ALWAYS,
        _allow("file-read* file-map-executable", "subpath", reachable),
        _allow("file-write*", "subpath", access.writable),
        _allow("file-read* file-write-data", "literal", access.devices),
        _allow("network-bind network-inbound network-outbound", "subpath", access.writable),
        *(_guard_rules(policy, policy.guard, access) if policy.guard else ()),
        "(deny file-write-setugid)",
        _LISTEN if policy.may_listen else "",
    ]
    if policy.may_start_programs:
        rules.append(_allow("process-exec", "subpath", reachable))
    else:
        entry = [path for path in access.entry_programs if any(map(path.is_relative_to, reachable))]
        rules.append(_allow("process-exec", "literal", entry))
    if policy.hosts == "any":
        rules.append(_ANY_HOST)
    elif proxy_port is not None:
        rules.append(f'(allow network-outbound (remote tcp "localhost:{proxy_port}"))')
    return "\n".join(filter(None, rules))


def _guard_rules(policy: Policy, guard: Guard, access: Access) -> Iterator[str]:
    """Of two rules that match, the later one holds."""
    from .existing import protected_now

    guarded, now = (*guard.readable, *guard.writable), protected_now(policy, guard, access)
    yield _allow("file-write*", "subpath", guard.writable)
    # One inside the workspace starts from there, lest its own name escape the rule.
    tops = {guard.workspace if guard.workspace in top.parents else top for top in guard.writable}
    for top in sorted(tops):
        for name in (*map(_in_any_case, OBEYED_NAMES), _in_any_case(".env*"), GIT_MARKER):
            pattern = f"^{_escaped(str(top))}/(.*/)?{name}(/|$)"
            yield f"(deny file-write* (regex {_quoted(pattern)}))"
    yield _rule("deny", "file-read-data", "subpath", now.unreadable)
    yield _rule("deny", "file-write*", "subpath", now.unwritable)
    for operations, paths in (("file-read-data", access.readable), (_ALL_ACCESS, policy.writable)):
        inner = [path for path in paths if any(top in path.parents for top in guarded)]
        yield _allow(operations, "subpath", inner)
    yield _allow(_ALL_ACCESS, "subpath", [path for path in policy.writable if not path.exists()])
    yield _rule("deny", "file-read-data", "subpath", now.denied_reading)
    yield _rule("deny", "file-write*", "subpath", now.denied_writing)
    yield _rule("deny", "file-write-unlink", "literal", now.holders)


def _in_any_case(name: str) -> str:
    letters = (f"[{each}{each.upper()}]" if each.isalpha() else _escaped(each) for each in name)
    return "".join(letters).replace("\\*", "[^/]*")


def _escaped(text: str) -> str:
    return re.sub(r"[][\\.*+?^$(){}|]", r"\\\g<0>", text)


def work_profile(bounds: Bounds, state: Path) -> str:
    """For a setup command or a check. Of two rules that match, the later one holds."""
    writable = (*bounds.writable, *bounds.shared_temp)
    own_readable = [path for path in (*bounds.readable, *writable) if state in path.parents]
    own_writable = [path for path in writable if state in path.parents]
    rules = [
        _WORK,
        _rule("deny", "file-read-data", "subpath", bounds.hidden),
        _allow("file-read-data", "subpath", (*bounds.readable, *writable)),
        _allow("file-write* network-outbound", "subpath", bounds.writable),
        _allow("file-write*", "subpath", bounds.shared_temp),
        _rule("deny", "file-read-data file-write*", "subpath", [state]),
        _allow("file-read-data", "subpath", own_readable),
        _allow("file-write*", "subpath", own_writable),
    ]
    return "\n".join(filter(None, rules))


def _allow(operations: str, kind: str, paths: Iterable[Path]) -> str:
    return _rule("allow", operations, kind, paths)


def _rule(verdict: str, operations: str, kind: str, paths: Iterable[Path | str]) -> str:
    filters = " ".join(f"({kind} {_quoted(path)})" for path in paths)
    # A rule without a filter would hold for every path.
    return f"({verdict} {operations} {filters})" if filters else ""


def _quoted(path: Path | str) -> str:
    escaped = str(path).replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'
