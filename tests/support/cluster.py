"""Temporal's own dev server on loopback, and workers that each have a home of their own."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from support.command import Ooo, wait_until

TEMPORAL = Path(sys.prefix, "servers", "bin", "temporal")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class TemporalServer:
    def __init__(self, folder, *, keeps_state=False):
        self.address = f"127.0.0.1:{free_port()}"
        self._folder = folder
        self._storage = ["--db-filename", str(folder / "temporal.db")] if keeps_state else []
        self.process = None

    def start(self):
        host, port = self.address.split(":")
        options = ["--headless", "--ip", host, "--port", port, "--log-level", "never"]
        self.process = subprocess.Popen(
            [TEMPORAL, "server", "start-dev", *options, *self._storage],
            env={"HOME": str(self._folder)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        # It prints its address once it serves.
        said = ""
        while f":{port}" not in said:
            line = self.process.stdout.readline()
            assert line, said
            said += line
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def stored(self, queue):
        """The input and the output of each job that the server has for this queue, as text."""
        import asyncio

        from temporalio.client import Client

        async def read():
            client, found = await Client.connect(self.address), []
            async for each in client.list_activities(f"TaskQueue STARTS_WITH '{queue}@'"):
                seen = await client.get_activity_handle(each.activity_id).describe(
                    include_input=True, include_outcome=True, include_heartbeat_details=True
                )
                found.append(json.dumps([await seen.input(), await seen.result()]))
            return found

        return asyncio.run(read())


class Worker:
    def __init__(self, root, name, env, slots):
        root.mkdir()
        self.name = name
        self.ooo = Ooo(root)
        self.log = root / "log"
        self._env, self._words = env, ["worker", "--slots", str(slots), "--name", name]
        self.start()

    def start(self, **env):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [self.ooo.executable, *self._words],
                cwd=self.ooo.root,
                env=self.ooo.env | self._env | env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def wait_until_ready(self):
        wait_until(lambda: " has " in self.log.read_text() or self.process.poll() is not None, 90)
        assert self.process.poll() is None, self.log.read_text()
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()


class Cluster:
    """A queue of its own on a server, with its work remote and its workers."""

    def __init__(self, folder, server):
        self.folder = folder
        self.server = server
        self.queue = f"test-{os.urandom(4).hex()}"
        self.remote = folder / "remote.git"
        self.notes = folder / "notes"
        self.notes.mkdir(exist_ok=True)
        self.workers = {}
        self.env = {"OUROBOROS_TEMPORAL": server.address, "OUROBOROS_TEMPORAL_QUEUE": self.queue}

    def add(self, *names, slots=3, **env):
        """Commands can tell by $WHERE on which worker they are."""
        for name in names:
            own = {"WHERE": name, "OUROBOROS_ALLOW_WRITE": str(self.notes)} | env
            self.workers[name] = Worker(self.folder / name, name, self.env | own, slots)
        for name in names:
            self.workers[name].wait_until_ready()
        return self

    def join(self, bench):
        """The bench's agent is sent as a command, and keeps its notes where workers may write."""
        bench.notes = self.notes / os.urandom(4).hex()
        bench.notes.mkdir()
        bench.allow_write(bench.notes)
        bench.ooo.env |= self.env | {"OUROBOROS_WORK_REMOTE": str(self.remote), "WHERE": "home"}
        return bench

    def git(self, *words):
        return subprocess.check_output(["git", "--git-dir", self.remote, *words])

    def close(self):
        for worker in self.workers.values():
            worker.kill()
