"""A long audit log, written as the firewall writes one."""

import asyncio

from ouroboros.firewall import audit
from ouroboros.kernel.store import open_store
from ouroboros.plugins.audit_trail import Trail, plugin_field


def write_log(home, count):
    """Event N has the message N, and is of the plugin `even` or `odd`."""

    async def write():
        async with open_store(home / "events.db") as store:
            command = {"namespace": "probe", "name": "go"}
            trails = [
                Trail(None, plugin_field(name, "1.0.0", "local_path"), command, "trusted")
                for name in ("even", "odd")
            ]
            for first in range(0, count, 5000):
                numbers = range(first, min(first + 5000, count))
                events = [trails[n % 2].event("completed", "success", str(n)) for n in numbers]
                await audit.append(store, events)

    home.mkdir(exist_ok=True)
    asyncio.run(write())
