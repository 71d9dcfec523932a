"""Our numbers against Linux's own headers, for both architectures."""

import subprocess
from pathlib import Path

import pytest

from ouroboros.firewall.sandbox import (
    bpf,
    file_changes,
    guarded_files,
    landlock,
    linux,
    linux_calls,
    paused_call,
    seccomp,
)

HEADERS = """
    asm/unistd.h asm/termbits.h asm/ioctls.h linux/audit.h linux/fcntl.h linux/fs.h linux/in.h
    linux/landlock.h linux/openat2.h linux/prctl.h linux/sched.h linux/seccomp.h
"""
NAMESPACES = "NS CGROUP UTS IPC USER PID NET"


def named(module, names, prefix=""):
    return {prefix + name: getattr(module, name) for name in names.split()}


CONSTANTS = {
    **seccomp.IOCTLS,
    **named(seccomp, "O_ACCMODE O_CREAT O_TRUNC IPPROTO_TCP IPPROTO_UDP CLONE_PARENT O_PATH"),
    **named(seccomp, "F_SETFL F_SETOWN F_SETSIG F_SETOWN_EX F_SETLEASE PR_SET_DUMPABLE"),
    **named(file_changes, "AT_FDCWD AT_SYMLINK_NOFOLLOW AT_SYMLINK_FOLLOW AT_EMPTY_PATH"),
    **named(file_changes, "RENAME_NOREPLACE RENAME_EXCHANGE"),
    **named(guarded_files, "AT_REMOVEDIR"),
    **named(landlock, "PR_SET_NO_NEW_PRIVS"),
    **named(paused_call, "RESOLVE_NO_MAGICLINKS"),
    **named(paused_call, "NOTIF_RECV NOTIF_SEND NOTIF_ID_VALID NOTIF_ADDFD", "SECCOMP_IOCTL_"),
    **named(linux, "FLAG_NEW_LISTENER FLAG_WAIT_KILLABLE_RECV", "SECCOMP_FILTER_"),
    **named(landlock, "EXECUTE WRITE_FILE READ_FILE READ_DIR REFER", "LANDLOCK_ACCESS_FS_"),
    **named(landlock, "REMOVE_DIR REMOVE_FILE MAKE_DIR MAKE_REG", "LANDLOCK_ACCESS_FS_"),
    **named(landlock, "MAKE_SOCK MAKE_FIFO MAKE_SYM", "LANDLOCK_ACCESS_FS_"),
    "FASYNC": seccomp.O_ASYNC,
    "__O_TMPFILE": seccomp.O_TMPFILE_BIT,
    "|".join(f"CLONE_NEW{name}" for name in NAMESPACES.split()): seccomp.CLONE_NAMESPACES,
    "SECCOMP_RET_ALLOW": bpf.ALLOW,
    "SECCOMP_RET_USER_NOTIF": bpf.ASK_SUPERVISOR,
}


@pytest.mark.tools
@pytest.mark.parametrize("machine", linux_calls.AUDIT_ARCHITECTURES)
def test_numbers_match_the_headers(machine):
    include = Path(f"/usr/{machine}-linux-gnu/include")
    if not include.is_dir():
        pytest.skip("needs Debian's linux-libc-dev-amd64-cross and linux-libc-dev-arm64-cross")
    calls = {f"__NR_{name}": number for name, number in linux_calls.call_numbers(machine).items()}
    architecture = {f"AUDIT_ARCH_{machine.upper()}": linux_calls.AUDIT_ARCHITECTURES[machine]}
    source = [f"#include <{header}>" for header in HEADERS.split()]
    for name, value in (calls | CONSTANTS | architecture).items():
        if value is None:
            source.append(f"#ifdef {name}\n#error {name} exists\n#endif")
        else:
            source.append(f'_Static_assert(({name}) == {value}, "{name}");')
    compiler = ["cc", "-fsyntax-only", "-nostdinc", f"-I{include}", "-xc", "-"]
    done = subprocess.run(compiler, input="\n".join(source), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
