"""Which system calls a confined program may make. For a plugin, one not named here does not exist.

Landlock guards the content of files. These rules close all else: the network, other processes,
the metadata of files, and whatever an older Landlock lets through. The constants are Linux's,
and the same on x86_64 and aarch64.
"""

import errno
import functools
import os
import stat

from .bpf import ALLOW, ASK_SUPERVISOR, Case, Rule, Test, assemble, fail_with
from .landlock import ABI_REFER, ABI_SCOPES, ABI_TRUNCATE
from .linux_calls import AUDIT_ARCHITECTURES, call_numbers
from .policy import Policy

_REFUSE = fail_with(errno.EPERM)
# Told that a call does not exist, libraries fall back to an older one that a filter can read:
# from clone3, openat2 and fchmodat2, and from io_uring and inotify to plain calls.
_ABSENT = fail_with(errno.ENOSYS)

# These act on the process itself or on descriptors that it holds, or Landlock checks them.
_ALWAYS_ALLOWED = """
    brk mmap mprotect munmap mremap msync madvise mincore mlock mlock2 munlock mlockall munlockall
    membarrier memfd_create mbind get_mempolicy set_mempolicy pkey_alloc pkey_free pkey_mprotect

    read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile splice
    tee copy_file_range close close_range dup dup2 dup3 pipe pipe2 flock fsync fdatasync sync
    syncfs sync_file_range ftruncate fallocate fadvise64 readahead getdents getdents64

    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink
    readlinkat getcwd chdir fchdir umask

    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait
    epoll_pwait2 eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_settime timerfd_gettime

    accept accept4 recvfrom recvmsg recvmmsg shutdown getsockname getpeername getsockopt setsockopt

    fork vfork exit exit_group wait4 waitid pidfd_open futex futex_waitv set_robust_list
    set_tid_address rseq arch_prctl prctl restart_syscall setsid setpgid
    landlock_create_ruleset landlock_add_rule landlock_restrict_self

    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait
    sigaltstack pause alarm getitimer setitimer timer_create timer_settime timer_gettime
    timer_getoverrun timer_delete nanosleep clock_nanosleep clock_gettime clock_getres
    gettimeofday time times

    getpid getppid gettid getpgid getpgrp getsid getuid geteuid getgid getegid getresuid getresgid
    getgroups capget getrlimit setrlimit getrusage getpriority ioprio_get getcpu getrandom uname
    sysinfo sched_yield sched_getaffinity sched_getparam sched_getscheduler sched_getattr
    sched_get_priority_min sched_get_priority_max sched_rr_get_interval

    setuid setgid setreuid setregid setresuid setresgid setfsuid setfsgid setgroups capset
"""
_METADATA = "chmod fchmod fchmodat chown fchown lchown fchownat utimensat"
# Landlock guards neither reading nor writing these, so every file system appears to have none.
_EXTENDED_ATTRIBUTES = """
    getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr
    setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr
"""
OPEN_CALLS = ("open", "openat", "creat")
_MAKE_NODE = ("mknod", "mknodat")
_MAKE_OR_REMOVE = ("mkdir", "mkdirat", "symlink", "symlinkat", "unlink", "unlinkat", "rmdir")
ENTRY_CALLS = (*_MAKE_OR_REMOVE, *_MAKE_NODE)
MOVES = ("rename", "renameat", "renameat2", "link", "linkat")
SOCKET_CALLS = ("socket", "bind", "listen", "connect")
SIGNALS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")

O_ACCMODE, O_CREAT, O_TRUNC, O_ASYNC, O_TMPFILE_BIT = 0o3, 0o100, 0o1000, 0o20000, 0o20000000
O_PATH = 0o10000000
F_SETFL, F_SETOWN, F_SETSIG, F_SETOWN_EX, F_SETLEASE = 4, 8, 10, 15, 1024
AF_UNIX, AF_INET, AF_INET6 = 1, 2, 10
SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET, SOCK_TYPE_MASK = 1, 2, 5, 0xF
IPPROTO_TCP, IPPROTO_UDP = 6, 17
MSG_FASTOPEN = 0x20000000
PR_SET_DUMPABLE = 4
# From `fchmodat2` on, several calls change a file's metadata. Libraries fall back on older ones.
FIRST_UNKNOWN_CALL = 452
CLONE_PARENT, CLONE_NAMESPACES = 0x8000, 0x7E020000

# Codex hides its memory, where the supervisor must read paths. It is told that it worked.
_KEEP_MEMORY_READABLE = [Case(fail_with(0), [Test(0, PR_SET_DUMPABLE)]), Case(ALLOW)]

# Others type into the terminal, aim signals, or set the flags of a file that is only readable.
IOCTLS = {
    "TCGETS": 0x5401,
    "TCSETS": 0x5402,
    "TCSETSW": 0x5403,
    "TCSETSF": 0x5404,
    "TCGETS2": 0x802C542A,
    "TCSETS2": 0x402C542B,
    "TCSETSW2": 0x402C542C,
    "TCSETSF2": 0x402C542D,
    "TIOCGPGRP": 0x540F,
    "TIOCOUTQ": 0x5411,
    "TIOCGWINSZ": 0x5413,
    "FIONREAD": 0x541B,
    "FIONBIO": 0x5421,
    "FIONCLEX": 0x5450,
    "FIOCLEX": 0x5451,
}


def build_filter(policy: Policy, abi: int, machine: str) -> bytes:
    return assemble(_by_number(rules(policy, abi), machine), _ABSENT, AUDIT_ARCHITECTURES[machine])


@functools.cache
def build_work_filter(abi: int, machine: str) -> bytes:
    """Agents and checks run any tool, so here every call is allowed but for those named."""
    allowed: dict[int, Rule] = dict.fromkeys(range(FIRST_UNKNOWN_CALL), (Case(ALLOW),))
    named = _by_number(_work_rules(abi), machine)
    return assemble(allowed | named, _ABSENT, AUDIT_ARCHITECTURES[machine])


def _work_rules(abi: int) -> dict[str, Rule]:
    # Run by root, `tar` and `cp -p` insist on giving files away, which no confined program can.
    owners = _each("chown lchown fchown fchownat", fail_with(0)) if os.geteuid() == 0 else {}
    return {
        **_file_rules(abi),
        **owners,
        **_signal_rules(abi),
        **_each("bind connect", ASK_SUPERVISOR),
        # The first two would get around these rules, and the keyring holds credentials.
        **_each("io_uring_setup openat2 keyctl add_key request_key", _ABSENT),
        "prctl": _KEEP_MEMORY_READABLE,
    }


def _by_number(by_name: dict[str, Rule], machine: str) -> dict[int, Rule]:
    numbers = call_numbers(machine)
    return {n: rule for name, rule in by_name.items() if (n := numbers[name]) is not None}


def rules(policy: Policy, abi: int) -> dict[str, Rule]:
    return {
        **_each(_ALWAYS_ALLOWED, ALLOW),
        **_file_rules(abi),
        **(_guarded_file_rules() if policy.guard else _watched_file_rules()),
        **_descriptor_rules(),
        **_process_rules(policy, abi),
        **_network_rules(policy),
    }


def _file_rules(abi: int) -> dict[str, Rule]:
    return {
        **_each(_METADATA, ASK_SUPERVISOR),
        **_each(_EXTENDED_ATTRIBUTES, fail_with(errno.EOPNOTSUPP)),
        # The first Landlock forbids every move between folders, within a grant too.
        **_each(MOVES, ALLOW if abi >= ABI_REFER else ASK_SUPERVISOR),
        **_each("truncate", ALLOW if abi >= ABI_TRUNCATE else ASK_SUPERVISOR),
        "open": _open_rule(flags=1, mode=2, otherwise=[Case(ALLOW)]),
        "openat": _open_rule(flags=2, mode=3, otherwise=[Case(ALLOW)]),
        "creat": [*_no_set_id(mode=1), Case(ALLOW)],
        "mknod": [*_no_set_id(mode=1), Case(ALLOW)],
        "mknodat": [*_no_set_id(mode=2), Case(ALLOW)],
    }


def _guarded_file_rules() -> dict[str, Rule]:
    """The supervisor carries these out. With O_PATH a file can be neither read nor written."""
    return {
        **_each((*_MAKE_OR_REMOVE, *MOVES, "truncate"), ASK_SUPERVISOR),
        **_opens_for_supervisor(unless=O_PATH, among=O_PATH),
        "mknod": [*_no_set_id(mode=1), Case(ASK_SUPERVISOR)],
        "mknodat": [*_no_set_id(mode=2), Case(ASK_SUPERVISOR)],
        "prctl": _KEEP_MEMORY_READABLE,
    }


def _watched_file_rules() -> dict[str, Rule]:
    """Landlock decides. The supervisor sees those calls that may be about `/dev/shm`."""
    return {
        **_each(_MAKE_OR_REMOVE, ALLOW),
        **_each("unlink unlinkat link linkat", ASK_SUPERVISOR),
        **_opens_for_supervisor(unless=os.O_RDONLY, among=O_ACCMODE),
    }


def _opens_for_supervisor(unless: int, among: int) -> dict[str, Rule]:
    def rule(flags: int, mode: int) -> Rule:
        return _open_rule(
            flags, mode, [Case(ALLOW, [Test(flags, unless, among)]), Case(ASK_SUPERVISOR)]
        )

    creat = [*_no_set_id(mode=1), Case(ASK_SUPERVISOR)]
    return {"open": rule(flags=1, mode=2), "openat": rule(flags=2, mode=3), "creat": creat}


def _open_rule(flags: int, mode: int, otherwise: Rule) -> Rule:
    makes_no_file = Test(flags, 0, O_CREAT | O_TMPFILE_BIT)
    return [
        # Access mode 3 neither reads nor writes, so Landlock lets it open any file.
        Case(_REFUSE, [Test(flags, O_ACCMODE, O_ACCMODE)]),
        # Opened for reading only, a file is still emptied, and an older Landlock allows it.
        Case(_REFUSE, [Test(flags, O_TRUNC, O_TRUNC | O_ACCMODE)]),
        *(Case(each.action, [makes_no_file, *each.tests]) for each in otherwise),
        *_no_set_id(mode),
        *otherwise,
    ]


def _no_set_id(mode: int) -> Rule:
    """A set-user-ID file would lend the user's rights to whoever else can run it."""
    return [Case(_REFUSE, [Test(mode, bit, bit)]) for bit in (stat.S_ISUID, stat.S_ISGID)]


def _descriptor_rules() -> dict[str, Rule]:
    # With these, a descriptor sends signals to a process of the caller's choice or to a
    # terminal's foreground, or stalls whoever else opens its file.
    refused = (F_SETOWN, F_SETOWN_EX, F_SETSIG, F_SETLEASE)
    return {
        "fcntl": [
            *(Case(_REFUSE, [Test(1, command)]) for command in refused),
            Case(_REFUSE, [Test(1, F_SETFL), Test(2, O_ASYNC, O_ASYNC)]),
            Case(ALLOW),
        ],
        "ioctl": [
            *(Case(ALLOW, [Test(1, request)]) for request in IOCTLS.values()),
            Case(fail_with(errno.ENOTTY)),
        ],
    }


def _process_rules(policy: Policy, abi: int) -> dict[str, Rule]:
    plain = Test(0, 0, CLONE_NAMESPACES | CLONE_PARENT)
    itself = Test(0, 0)
    return {
        # A copy of the plugin can do no more than a thread of it.
        "clone": _only_if(plain),
        **_each("execve", ASK_SUPERVISOR),
        **_each("execveat", ALLOW if policy.may_start_programs else _REFUSE),
        **_signal_rules(abi),
        "prlimit64": _only_if(itself),
        "sched_setaffinity": _only_if(itself),
        "setpriority": _only_if(Test(0, 0), Test(1, 0)),  # PRIO_PROCESS, and itself
    }


def _signal_rules(abi: int) -> dict[str, Rule]:
    return {
        **_each(SIGNALS, ALLOW if abi >= ABI_SCOPES else ASK_SUPERVISOR),
        **_each("pidfd_send_signal", ALLOW if abi >= ABI_SCOPES else _ABSENT),
    }


def _network_rules(policy: Policy) -> dict[str, Rule]:
    tcp = [(SOCK_STREAM, 0), (SOCK_STREAM, IPPROTO_TCP)]
    udp = [(SOCK_DGRAM, 0), (SOCK_DGRAM, IPPROTO_UDP)]
    unix = Case(ASK_SUPERVISOR, [Test(0, AF_UNIX), Test(1, SOCK_STREAM, SOCK_TYPE_MASK)])
    kinds = tcp + udp if policy.hosts == "any" else tcp
    return {
        "socket": [unix, *_sockets([AF_INET, AF_INET6], kinds)],
        # A datagram pair could send to any path. These two stay tied to each other for good.
        "socketpair": _sockets([AF_UNIX], [(SOCK_STREAM, 0), (SOCK_SEQPACKET, 0)]),
        **_each("bind listen connect", ASK_SUPERVISOR),
        # Fast Open connects without `connect`.
        "sendto": _only_if(Test(3, 0, MSG_FASTOPEN)),
        "sendmsg": _only_if(Test(2, 0, MSG_FASTOPEN)),
        "sendmmsg": _only_if(Test(3, 0, MSG_FASTOPEN)),
    }


def _sockets(families: list[int], kinds: list[tuple[int, int]]) -> Rule:
    allowed = [
        Case(ALLOW, [Test(0, family), Test(1, kind, SOCK_TYPE_MASK), Test(2, protocol)])
        for family in families
        for kind, protocol in kinds
    ]
    return [*allowed, Case(_REFUSE)]


def _only_if(*tests: Test) -> Rule:
    return [Case(ALLOW, tests), Case(_REFUSE)]


def _each(names: str | tuple[str, ...], action: int) -> dict[str, Rule]:
    return dict.fromkeys(names.split() if isinstance(names, str) else names, (Case(action),))
