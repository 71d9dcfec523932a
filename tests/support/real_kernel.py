"""The real kernel's side of an invocation, in a thread, with the test in the plugin's place."""

import asyncio
import os
import socket
from contextlib import AsyncExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from anyio.from_thread import start_blocking_portal

from ouroboros.firewall.calls import kernel_calls
from ouroboros.firewall.invoke import ProgramContext
from ouroboros.kernel.config import load_configuration
from ouroboros.kernel.home import Home
from ouroboros.kernel.store import open_store
from ouroboros.plugins.sdk.ouroboros_plugin import Connection, Kernel
from support.model_server import ModelServer

CHECKED_SEED = {
    "goal": "Greet",
    "acceptance_criteria": [
        {"description": "There is a greeting", "verify_command": "test -f hello.txt"}
    ],
}


@dataclass
class AbsentUser:
    told: list = field(default_factory=list)
    present = False

    def tell(self, text):
        self.told.append(text)

    def show(self, heading, progress):
        pass


@dataclass
class Invocation:
    kernel: Kernel
    socket: socket.socket
    audited: list
    told: list


@contextmanager
def invocation(*capabilities, plugin="demo", audit=None, cwd=None, **options):
    """Uses the home folder and the settings that the environment names."""
    home, user, audited = Home.locate(), AbsentUser(), []
    home.create()
    granted = [tuple(each.split(":")) for each in capabilities]
    settings = load_configuration(home).settings

    async def record(call):
        audited.append(call)

    async def serve(task_status):
        async with AsyncExitStack() as stack:
            store = await stack.enter_async_context(open_store(home.events))
            caller = ProgramContext(cwd or Path.cwd(), home, settings, store, user)
            calls = kernel_calls(plugin, granted, caller, audit or record, **options)
            exited = asyncio.Event()
            task_status.started((await stack.enter_async_context(calls), exited))
            await exited.wait()

    with start_blocking_portal() as portal:
        serving, (channel, exited) = portal.start_task(serve)
        try:
            with socket.socket(fileno=os.dup(channel.descriptor)) as end:
                yield Invocation(Kernel(Connection(end.fileno()).exchange), end, audited, user.told)
        finally:
            portal.call(exited.set)
            serving.result()


@contextmanager
def scripted_model(monkeypatch):
    with closing(ModelServer()) as model:
        for name, value in model.openai_env.items():
            monkeypatch.setenv(name, value)
        yield model


def use_agent(command, root, monkeypatch):
    """Make `command` the agent, and return a project folder for it."""
    monkeypatch.setenv("HOME", str(root / "home"))
    monkeypatch.setenv("OUROBOROS_RUNTIME", "command")
    monkeypatch.setenv("OUROBOROS_AGENT_COMMAND", command)
    (notes := root / "notes").mkdir(exist_ok=True)
    monkeypatch.setenv("OUROBOROS_ALLOW_WRITE", str(notes))
    (root / "project").mkdir(exist_ok=True)
    return root / "project"
