"""Sets up what one terminal command needs: event loop, signals, settings, store and user."""

import asyncio
import os
import select
import signal
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import click

from ..firewall.call import Caller, Streams
from ..kernel.config import load_configuration
from ..kernel.errors import OuroborosError
from ..kernel.home import Home
from ..kernel.process.tasks import cancel_on_signals
from ..kernel.store import open_chosen_store
from .terminal import TerminalUser

T = TypeVar("T")


class Interrupted(OuroborosError):
    exit_code = 128 + signal.SIGINT


def with_caller(work: Callable[[Caller], Awaitable[T]], *, yes: bool = False) -> T:
    """Run `work`, which Ctrl-C cancels.

    `yes` is the command's own flag. `ooo --yes` counts the same.
    """
    assume_yes = yes or click.get_current_context().find_root().params["yes"]
    try:
        return asyncio.run(_session(work, assume_yes))
    except asyncio.CancelledError:
        raise Interrupted("Interrupted.") from None


async def _session(work: Callable[[Caller], Awaitable[T]], assume_yes: bool) -> T:
    cancel_on_signals()
    home = Home.locate()
    configuration = load_configuration(home)
    home.create()
    settings = configuration.settings
    streams = Streams(None, partial(_write_all, 1), partial(_write_all, 2))
    with TerminalUser() as user:
        for warning in configuration.warnings:
            user.tell(f"Warning: {warning}")
        async with open_chosen_store(home, settings, user.tell) as store:
            return await work(Caller(Path.cwd(), home, settings, store, user, assume_yes, streams))


def _write_all(descriptor: int, data: bytes) -> None:
    """Waiting for a slow reader is what holds the plugin back, so that nothing piles up here."""
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
