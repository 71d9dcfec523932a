"""Asks `preloaded.py` for a fork.

Run as `python -I -S preloaded_call.py ADDRESS ARGV...`, it stands in for the command: the fork
gets its descriptors, folder and environment, and is killed when it is.
"""

import _socket
import marshal
import os
import sys


def request_fork(address, argv, cwd, env, streams):
    """The connection delivers the exit code. Closing it before that kills the fork."""
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(address)
    numbers = b"".join(stream.to_bytes(4, sys.byteorder) for stream in streams)
    connection.sendmsg([b"!"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)])
    connection.sendall(marshal.dumps((argv, cwd, env)))
    return connection


if __name__ == "__main__":
    cwd = os.getcwd()  # noqa: PTH109
    fork = request_fork(sys.argv[1], sys.argv[2:], cwd, dict(os.environ), (0, 1, 2))
    os._exit(int(fork.recv(16)) % 256)
