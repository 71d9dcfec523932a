"""Runs a check so that its result does not depend on what else was using a local port."""

import asyncio
from collections.abc import Collection
from dataclasses import replace

from ..process.ports import Ports
from ..process.tasks import end_tasks
from ..seed.model import Check
from ..workspace.checkouts import Checkout, Checkouts
from .checks import run_check, run_plugin_check
from .plugin_commands import plugin_words
from .verdicts import CheckResult

# After this many clashes a check waits until no other command has any port.
_TRIES_BESIDE_OTHERS = 2


async def check_commit(
    checkouts: Checkouts, check: Check, commit: str, timeout: int, only: Collection[str] = ()
) -> CheckResult:
    """One that meets another command's port is stopped, and begun anew once it is free.

    With `only`, pytest and unittest run just the tests of those ids. Other runners run all.
    """
    if words := plugin_words(check):
        async with checkouts.borrow(commit) as checkout:
            if checkout.extensions and (extension := checkout.extensions.named(words)):
                return await run_plugin_check(check, extension, checkout, commit, timeout)
    wanted: set[int] = set()
    for _ in range(_TRIES_BESIDE_OTHERS):
        async with checkouts.borrow(commit) as checkout:
            result, met = await _run_holding(wanted, check, checkout, timeout, only)
        if result:
            return result
        wanted |= met
    async with checkouts.borrow(commit) as checkout:
        result, _ = await _run_holding(None, check, checkout, timeout, only)
    assert result
    return result


async def _run_holding(
    wanted: Collection[int] | None,
    check: Check,
    checkout: Checkout,
    timeout: int,
    only: Collection[str],
) -> tuple[CheckResult | None, set[int]]:
    """With no `wanted`, it holds every port. There is no result if it met another command."""
    confinement = checkout.confinement
    assert confinement.ports_lock
    is_watched = confinement.sandbox is not None and confinement.sandbox.watches_ports
    with Ports(confinement.ports_lock, is_check=True) as ports:
        if check.command:
            await (
                ports.wait_for(wanted)
                if is_watched and wanted is not None
                else ports.wait_for_all()
            )
        running = asyncio.create_task(
            run_check(check, checkout, replace(confinement, ports=ports), timeout, only)
        )
        clash = asyncio.create_task(ports.clashed.wait())
        watching = asyncio.create_task(ports.watch_for_agents())
        try:
            await asyncio.wait([running, clash], return_when=asyncio.FIRST_COMPLETED)
        finally:
            await end_tasks([running, clash, watching])
        if ports.refused:
            return None, ports.refused
        result = running.result()
        is_doubtful = result.outcome != "held" and ports.shared and wanted is not None
        return None if is_doubtful else result, ports.shared
