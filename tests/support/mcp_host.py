"""The SDK's client, as a host that starts `ooo mcp serve`."""

import asyncio

from mcp import Client, StdioServerParameters

from support import forks


def connect(ooo, *flags, env=None, **options):
    argv, env = [ooo.executable, "mcp", "serve", *map(str, flags)], ooo.env | (env or {})
    if ooo.can_fork(argv[1:], env):
        argv = forks.stand_in(argv)
    else:
        forks.note_true_start(argv[1:])
    server = StdioServerParameters(command=argv[0], args=argv[1:], env=env, cwd=ooo.user_home)
    return Client(server, **options)


class Host:
    """Every call has a server of its own, as after a restart."""

    def __init__(self, ooo, *flags, **options):
        self.connect = lambda: connect(ooo, *flags, **options)

    def raw(self, name, /, **arguments):
        async def call():
            async with self.connect() as client:
                return await client.call_tool(name, arguments)

        return asyncio.run(call())

    def __call__(self, name, /, **arguments):
        result = self.raw(f"ouroboros_{name}", **arguments)
        assert not result.is_error, result.content
        return result.structured_content

    def refusal(self, name, /, **arguments):
        result = self.raw(name if name.startswith("plugin_") else f"ouroboros_{name}", **arguments)
        assert result.is_error, result.content
        return result.content[0].text

    def tools(self):
        async def every():
            async with self.connect() as client:
                return {tool.name: tool for tool in (await client.list_tools()).tools}

        return asyncio.run(every())

    def finish(self, job):
        while not job["is_terminal"]:
            job = self("job_wait", job_id=job["job_id"], wait_for="terminal")
        return self("job_result", job_id=job["job_id"])
