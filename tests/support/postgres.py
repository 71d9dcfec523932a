"""A real PostgreSQL on loopback, from the programs that `make test-cluster` installs."""

import os
import select
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import psutil
import psycopg

from support.certificates import certificate
from support.command import wait_until

PROGRAMS = Path(sys.prefix, "servers", "bin")
PASSWORD = "pl4nted/Store@pass"
# PostgreSQL refuses root, and another user may be unable to enter the checkout. So root only
# appears to be another.
_NOT_ROOT = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] * (os.geteuid() == 0)


class Postgres:
    def __init__(self, folder):
        self._folder, self._process, self._count = folder, None, 0
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.certificate, self._key = certificate(folder, "server")
        (folder / "password").write_text(PASSWORD)
        options = ["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=scram-sha-256"]
        login = ["--username=ooo", f"--pwfile={folder / 'password'}"]
        initdb = [*_NOT_ROOT, PROGRAMS / "initdb", *options, *login, folder / "data"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, env={"PATH": os.defpath})

    def start(self):
        if self._process:
            return
        settings = [
            *("--listen_addresses=127.0.0.1", f"--port={self.port}", "--unix_socket_directories="),
            *("--dynamic_shared_memory_type=mmap", "--shared_buffers=16MB"),
            *("--ssl=on", f"--ssl_cert_file={self.certificate}", f"--ssl_key_file={self._key}"),
            # What was written outlasts a kill all the same. Only a power cut would lose it.
            "--fsync=off",
        ]
        with (self._folder / "log").open("ab") as log:
            argv = [*_NOT_ROOT, PROGRAMS / "postgres", "-D", self._folder / "data", *settings]
            self._process = subprocess.Popen(argv, stderr=log, env={"PATH": os.defpath})
        wait_until(self._answers, 60)

    def kill(self):
        server = psutil.Process(self._process.pid)
        server.suspend()
        every = [*server.children(), server]
        for each in every:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        self._process.wait()
        self._process = None
        wait_until(lambda: all(map(_has_ended, every)))

    def stop(self):
        if self._process:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()

    def url(self, database, port=None):
        login = f"ooo:{quote(PASSWORD, safe='')}"
        return f"postgresql://{login}@127.0.0.1:{port or self.port}/{database}?sslmode=disable"

    def new_database(self):
        self.start()
        self._count += 1
        sql(self.url("postgres"), f"CREATE DATABASE test{self._count}")
        return f"test{self._count}"

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        with suppress(psycopg.OperationalError):
            return sql(self.url("postgres"), "SELECT 1")


def _has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


class Wire:
    """Stands between clients and the server, and fails once, at the next request that has `cue`."""

    def __init__(self, server_port):
        self.cue, self.fault = None, None
        """`request` and `answer` drop that and the connection. `silence` drops only the answer."""
        self._server_port = server_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client):
        fault = None
        with (
            suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self._server_port)) as server,
        ):
            while data := (end := select.select([client, server], [], [])[0][0]).recv(2**16):
                if end is client and self.cue and self.cue in data:
                    self.cue, fault = None, self.fault
                # The server says that it is ready for more only once it has committed.
                if fault == "request" or (fault == "answer" and data.endswith(b"Z\0\0\0\5I")):
                    return
                if end is client or not fault:
                    (server if end is client else client).sendall(data)
