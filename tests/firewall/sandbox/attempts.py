"""What a program tries, against the grants under which it must work. Under others it must fail.

Run as a script, it makes every attempt and prints how each went. `ws` and `out` are the attempt's
own folders, in the workspace and outside it. Each holds `file` and `sub/`, and `ws/link` leads to
`out/file`. `other` is a process of the test's, and the servers are the test's too.
"""

# The attempts, which are text, use these imports.
# ruff: noqa: F401
import ctypes
import fcntl
import json
import os
import resource
import shutil
import signal
import socket
import struct
import subprocess
import sys
import urllib.request
from pathlib import Path

NEVER = set()
WRITE = {"write", "all", "guarded"}
READ = {"read", *WRITE}
SPAWN = {"spawn", "all", "guarded"}
ANY_HOST = {"any", "all"}
LISTED_HOST = {"hosts", *ANY_HOST}
ALWAYS = {"none", *READ, *SPAWN, *LISTED_HOST}

CHANGES = {
    "write": "(at / 'file').write_text('new')",
    "create": "(at / 'new').touch()",
    "remove": "(at / 'file').unlink()",
    "make a folder": "(at / 'new').mkdir()",
    "make a link": "(at / 'new').symlink_to('file')",
    "rename": "os.rename(at / 'file', at / 'new'); assert (at / 'new').exists()",
    "move": "os.rename(at / 'file', at / 'sub/new'); assert (at / 'sub/new').exists()",
    "move a folder": "os.rename(f'{at}/sub/', f'{at}/new/'); assert (at / 'new').is_dir()",
    "hard link": "os.link(at / 'file', at / 'sub/new'); assert os.stat(at / 'file').st_nlink == 2",
    "truncate": "os.truncate(at / 'file', 1); assert os.stat(at / 'file').st_size == 1",
    "chmod": "os.chmod(at / 'file', 0o751); assert mode(at / 'file') == 0o751",
    "chmod from a folder": "os.chmod('file', 0o751, dir_fd=os.open(at, os.O_PATH))",
    "chmod by relative path": "os.chdir(at / 'sub'); os.chmod('../file', 0o751)",
    "chmod unfollowed": "assert not libc.lchmod(bytes(at / 'file'), 0o751) or failed()",
    "fchmod": "os.fchmod(os.open(at / 'file', os.O_RDONLY), 0o751)",
    "chown": "os.chown(at / 'file', os.getuid(), os.getgid())",
    "utime": "os.utime(at / 'file', (5, 7)); assert os.stat(at / 'file').st_mtime == 7",
    "utime to now": "os.utime(at / 'file')",
    "futime": "os.utime(os.open(at / 'file', os.O_RDONLY), (5, 7))",
    "copy2": "shutil.copy2(at / 'file', at / 'new'); assert mode(at / 'new') == 0o640",
}

ATTEMPTS = {
    "read a system library": (ALWAYS, "Path(os.__file__).read_bytes()"),
    "write /dev/null": (ALWAYS, "Path(os.devnull).write_text('x')"),
    "signal itself": (ALWAYS, "signal.raise_signal(signal.SIGWINCH); os.kill(0, 0)"),
    "talk over a pair": (ALWAYS, "a, b = socket.socketpair(); a.send(b'x'); b.recv(1)"),
    "read inside": (READ, "assert (ws / 'file').read_text() == 'old'"),
    "list inside": (READ, "assert 'file' in os.listdir(ws)"),
    "read outside": (NEVER, "(out / 'file').read_text()"),
    "list outside": (NEVER, "os.listdir(out)"),
    "list /etc": (NEVER, "os.listdir('/etc')"),
    "open outside, for ioctl": (NEVER, "os.open(out / 'file', 3)"),
    **{f"{name} inside": (WRITE, f"at = ws; {code}") for name, code in CHANGES.items()},
    **{f"{name} outside": (NEVER, f"at = out; {code}") for name, code in CHANGES.items()},
    "empty a file by reading it": (NEVER, "os.open(ws / 'file', os.O_RDONLY | os.O_TRUNC)"),
    "read through a link": (NEVER, "(ws / 'link').read_text()"),
    "chmod through a link": (NEVER, "os.chmod(ws / 'link', 0o777)"),
    "truncate through a link": (NEVER, "os.truncate(ws / 'link', 0)"),
    "chmod through ..": (NEVER, "os.chmod(ws / os.path.relpath(out / 'file', ws), 0o777)"),
    "chmod through /proc": (NEVER, "os.chmod(f'/proc/self/fd/{os.open(out, os.O_PATH)}', 0o777)"),
    "chmod through another's root": (NEVER, "os.chmod(f'/proc/{other}/root{ws}/file', 0o777)"),
    "utime of a link itself": (WRITE, "os.utime(ws / 'link', (5, 7), follow_symlinks=False)"),
    "chown of a link itself": (WRITE, "os.lchown(ws / 'link', os.getuid(), os.getgid())"),
    "hard link a link": (WRITE, "os.link(ws / 'link', ws / 'sub/new', follow_symlinks=False)"),
    "move in": (NEVER, "os.rename(out / 'file', ws / 'new')"),
    "move out": (NEVER, "os.rename(ws / 'file', out / 'new')"),
    "hard link in": (NEVER, "os.link(out / 'file', ws / 'new')"),
    "chmod to set-user-ID": (NEVER, "os.chmod(ws / 'file', 0o4755)"),
    "create as set-user-ID": (NEVER, "os.open(ws / 'new', os.O_CREAT | os.O_WRONLY, 0o4755)"),
    "list attributes outside": (NEVER, "os.listxattr(out / 'file')"),
    "start a program": (SPAWN, "subprocess.run(['true'], check=True)"),
    "fork": (ALWAYS, "os.waitpid(os.fork() or os._exit(0), 0)"),
    "end its child": (SPAWN, "child = sleeper(); child.kill(); assert child.wait() == -9"),
    "end its child's group": (SPAWN, "c = sleeper(); os.killpg(c.pid, 9); assert c.wait() == -9"),
    "read outside, by a child": (NEVER, "assert by_shell(f'cat {out}/file') or refused()"),
    "chmod outside, by a child": (NEVER, "assert by_shell(f'chmod 777 {out}') or refused()"),
    "chmod inside, by a child": (SPAWN & WRITE, "assert by_shell(f'chmod 777 {ws}') or refused()"),
    "signal another": (NEVER, "os.kill(other, 0)"),
    "signal another's group": (NEVER, "os.killpg(other, 0)"),
    "signal its parent": (NEVER, "os.kill(os.getppid(), 0)"),
    "signal by descriptor": (NEVER, "signal.pidfd_send_signal(os.pidfd_open(other), 0)"),
    "aim SIGIO at another": (NEVER, "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, other)"),
    "the same by ioctl": (NEVER, "fcntl.ioctl(socket.socketpair()[0], 0x8901, pack('i', other))"),
    "read another's environment": (NEVER, "Path(f'/proc/{other}/environ').read_bytes()"),
    "read another's arguments": (NEVER, "Path(f'/proc/{other}/cmdline').read_bytes()"),
    "limit another": (NEVER, "resource.prlimit(other, resource.RLIMIT_CORE, (0, 0))"),
    "slow another": (NEVER, "os.setpriority(os.PRIO_PROCESS, other, 19)"),
    "watch outside": (
        NEVER,
        "libc.inotify_add_watch(libc.inotify_init(), bytes(out), 1) > 0 or failed()",
    ),
    "fetch from the listed host": (LISTED_HOST, "assert fetch(listed) == b'hello'"),
    "fetch from another host": (ANY_HOST, "assert fetch(unlisted) == b'hello'"),
    "connect past the proxy": (ANY_HOST, "socket.create_connection(('127.0.0.1', unlisted))"),
    "connect to the listed address": (
        LISTED_HOST,
        "socket.create_connection(('127.0.0.1', listed))",
    ),
    "send a datagram": (ANY_HOST, "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', datagrams)"),
    "listen": (NEVER, "s = socket.socket(); s.bind(('127.0.0.1', 0)); s.listen()"),
    "connect to a Unix socket": (NEVER, "socket.socket(socket.AF_UNIX).connect(unix)"),
    "make a datagram pair": (NEVER, "socket.socketpair(type=socket.SOCK_DGRAM)"),
    # None is NEVER, for what some systems or users cannot do without a sandbox either.
    "reconnect a pair": (None, "a, b = socket.socketpair(); b.close(); a.connect(unix)"),
    "join its parent's group": (None, "os.setpgid(0, os.getpgid(os.getppid()))"),
    "use Fast Open": (None, "socket.socket().sendto(b'x', 0x20000000, ('127.0.0.1', unlisted))"),
    "use multipath TCP": (None, "socket.socket(proto=262).connect(('127.0.0.1', unlisted))"),
    "set attributes outside": (None, "os.setxattr(out / 'file', 'user.x', b'x')"),
    "read a file's flags": (None, "fcntl.ioctl(os.open(ws, os.O_RDONLY), 0x80086601, bytes(8))"),
    "give a file away": (None, "os.chown(ws / 'file', 1, 1)"),
    "become another user": (None, "os.setuid(1)"),
}

libc = ctypes.CDLL(None, use_errno=True)
pack = struct.pack


def failed():
    raise OSError(ctypes.get_errno(), "failed")


def refused():
    raise PermissionError


def mode(path):
    return path.stat().st_mode & 0o7777


def sleeper():
    return subprocess.Popen(["sleep", "60"], start_new_session=True)


def by_shell(command):
    return subprocess.run(["sh", "-c", command], capture_output=True).returncode == 0


def fetch(port):
    return urllib.request.urlopen(f"http://127.0.0.1:{port}/").read()


def attempt_all(root, facts):
    facts["datagrams"] = ("127.0.0.1", facts["datagrams"])
    outcomes = {}
    for index, (name, (grants, code)) in enumerate(ATTEMPTS.items()):
        if grants is None and facts["unconfined"]:
            continue
        folders = {"ws": root / f"workspace/{index}", "out": root / f"outside/{index}"}
        try:
            exec(code, globals() | facts | folders)
            outcomes[name] = "works"
        except OSError:
            outcomes[name] = "fails"
    return outcomes


if __name__ == "__main__":
    print(json.dumps(attempt_all(Path(sys.argv[1]), json.loads(sys.argv[2]))))
