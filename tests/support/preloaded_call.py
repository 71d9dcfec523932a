"""Asks `preloaded.py` for a fork.

Run as `python -I -S preloaded_call.py ADDRESS ARGV...`, it stands in for the command: the fork
gets its descriptors, folder and environment, and is killed when it is. An ARGV that
starts with `-m MODULE` has the fork run that module.
"""

import _socket
import marshal
import os
import sys


def request_fork(address, argv, cwd, env, streams):
    """The connection delivers the exit code. Closing it before that kills the fork."""
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(address)
    attached = b"".join(stream.to_bytes(4, sys.byteorder) for stream in streams)
    connection.sendmsg([b"!"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, attached)])
    connection.sendall(marshal.dumps((argv, cwd, env)))
    return connection


def is_open(descriptor):
    try:
        return os.get_inheritable(descriptor)
    except OSError:
        return False


if __name__ == "__main__":
    cwd = os.getcwd()  # noqa: PTH109
    # A job inherits its lease.
    more = [number for number in range(3, 256) if is_open(number)]
    fork = request_fork(sys.argv[1], sys.argv[2:], cwd, dict(os.environ), (0, 1, 2, *more))
    for number in more:
        os.close(number)
    os._exit(int(fork.recv(16)) % 256)
