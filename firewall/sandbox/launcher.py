"""Confines itself, sees the canary denied, and becomes the program.

It runs in a fork of the keeper, with nothing of the program's environment or folder: until it is
confined, those could load code into it. Its channel is a socket to the firewall, which delivers
the request. Back go the seccomp listener, and then lines: `confined`, followed by `errno N` if
the program cannot start; or `refused REASON`. The program does not inherit the channel.

It is imported for each call, so it imports little itself.
"""

import _socket
import ctypes
import errno
import marshal
import os
import resource
import struct
import sys

PR_SET_NO_NEW_PRIVS = 38
CAPABILITY_VERSION = 0x20080522
SECCOMP_SET_MODE_FILTER = 1
LISTENER_IS_TAKEN = (
    "another program already supervises system calls here, and seccomp allows only one. "
    "WSL 2 does so with mirrored networking: set `networkingMode=NAT` in `.wslconfig`, "
    "and run `wsl --shutdown`"
)

libc = ctypes.CDLL(None, use_errno=True)


class NotConfined(Exception):
    pass


def checked(step: str, result: int) -> int:
    if result < 0:
        raise NotConfined(f"{step} failed ({os.strerror(ctypes.get_errno()).lower()})")
    return result


def confine_on_linux(
    channel: _socket.socket, ruleset: int, program: bytes, flags: int, numbers: dict[str, int]
) -> None:
    # This also keeps root from regaining its capabilities when it executes a file.
    arguments = map(ctypes.c_ulong, (1, 0, 0, 0))
    checked("no_new_privs", libc.prctl(PR_SET_NO_NEW_PRIVS, *arguments))
    header = struct.pack("=Ii", CAPABILITY_VERSION, 0)
    checked("dropping capabilities", libc.syscall(numbers["capset"], header, bytes(24)))
    checked("Landlock", libc.syscall(numbers["landlock_restrict_self"], ruleset, 0))
    os.close(ruleset)
    instructions = ctypes.create_string_buffer(program)
    described = struct.pack("HP", len(program) // 8, ctypes.addressof(instructions))
    listener = libc.syscall(numbers["seccomp"], SECCOMP_SET_MODE_FILTER, flags, described)
    if listener < 0 and ctypes.get_errno() == errno.EBUSY:
        raise NotConfined(LISTENER_IS_TAKEN)
    checked("seccomp", listener)
    rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))
    channel.sendmsg([f"keeper {os.getppid()}\n".encode()], [rights])
    os.close(listener)


def confine_on_macos(profile: bytes) -> None:
    error = ctypes.c_char_p()
    if libc.sandbox_init(profile, ctypes.c_uint64(0), ctypes.byref(error)) != 0:
        raise NotConfined(f"Seatbelt failed ({(error.value or b'').decode()})")


class Canary:
    """Things that work before the sandbox is entered, and must be refused inside it."""

    def __init__(self, file: bytes, any_host: bool) -> None:
        self.attempts = {
            "reading a file outside": lambda: os.close(os.open(file, os.O_RDONLY)),
            "writing a file outside": lambda: os.close(os.open(file, os.O_WRONLY)),
            "changing the mode of a file outside": lambda: os.chmod(file, 0o600),
            "signalling a process outside": lambda: os.kill(os.getppid(), 0),
        }
        for attempt in self.attempts.values():
            attempt()
        if not any_host:
            self.server = _socket.socket()
            self.server.bind(("127.0.0.1", 0))
            self.server.listen()
            self.attempts["opening a connection"] = self.connect

    def connect(self) -> None:
        _socket.socket().connect(self.server.getsockname())

    def insist_on_refusals(self) -> None:
        for name, attempt in self.attempts.items():
            try:
                attempt()
            except PermissionError:
                continue
            raise NotConfined(f"{name} was not stopped")


def main(descriptor: bytes) -> None:
    channel = _socket.socket(fileno=int(descriptor))
    os.set_inheritable(channel.fileno(), False)
    with open(channel.fileno(), "rb", closefd=False) as file:
        request = marshal.load(file)
    try:
        # A core dump is written by a helper outside the sandbox.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        canary = Canary(*request["canary"])
        if sys.platform == "darwin":
            confine_on_macos(*request["confinement"])
        else:
            confine_on_linux(channel, *request["confinement"])
        canary.insist_on_refusals()
    except (NotConfined, OSError) as error:
        channel.sendall(f"refused {error}\n".encode(errors="replace"))
        return
    channel.sendall(b"confined\n")
    try:
        os.chdir(request["cwd"])
        os.execve(request["executable"], request["argv"], request["env"])
    except OSError as error:
        channel.sendall(f"errno {error.errno}\n".encode())
