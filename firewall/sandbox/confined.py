"""Starts a plugin inside the sandbox, and keeps its proxy up while it runs."""

import functools
import os
import signal
import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from ...kernel import process
from ...kernel.home import Home
from .denials import Denial, DenialLog, OutputEnds, tells_of_a_denial
from .launching import Program, launch, locate_program
from .paths import Access, plan_access
from .policy import CannotEnforce, Policy, Rules
from .proxy_port import proxy_environment, served_on_demand

if TYPE_CHECKING:
    from .plugin_calls import PluginCalls

_DEFAULT_ENVIRONMENT = {
    # Git stops at a settings file that it may not read, and these can hold tokens.
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    # Or `git status` would try to write the index.
    "GIT_OPTIONAL_LOCKS": "0",
    # Or every `npm run` would try to reach the registry.
    "npm_config_update_notifier": "false",
}


async def run_confined(
    policy: Policy,
    argv: Sequence[str],
    *,
    home: Home,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    stdin: bytes | None = b"",
    on_stdout: Callable[[bytes], object] | None = None,
    on_stderr: Callable[[bytes], object] | None = None,
    pass_fds: Sequence[int] = (),
    on_denial: Callable[[Denial], object] | None = None,
) -> process.Finished:
    """As `process.run`, with the program and all that it starts held to `policy`.

    `home` is Ouroboros's own: it holds the canary, and no granted path may contain it. The program
    gets `env` and the proxy variables; point its HOME and TMPDIR at writable paths. Output that
    goes to sinks has no limit, and a sink that raises BrokenPipeError ends the program as SIGPIPE
    would, with exit code 141. At its end, `on_denial` hears of each thing that it was denied.

    Raises CannotStart as `process.run` does, and CannotEnforce, before any of the program's code
    has run, if the system lacks a sandbox, a granted path holds a link or the canary got through.
    """
    executable = locate_program(argv[0], env)
    access = plan_access(policy, cwd / executable, env.get("PATH"), home)
    denials, ends = DenialLog(), OutputEnds()
    async with AsyncExitStack() as services:
        resources = services.enter_context(ExitStack())
        proxy, port, environment = None, None, {**_DEFAULT_ENVIRONMENT, **env}
        # With no host at all it has a proxy too, where we learn which one it wants.
        if policy.hosts != "any":
            proxy = resources.enter_context(socket.create_server(("127.0.0.1", 0)))
            port = int(proxy.getsockname()[1])
            environment |= proxy_environment(port, env, has_hosts=bool(policy.hosts))
        rules, calls = _prepare(policy, access, port, denials, resources)
        if proxy:
            serve = functools.partial(_serve_proxy, proxy, policy, denials, calls)
            await services.enter_async_context(served_on_demand(proxy, serve))
        program = Program(executable, argv, cwd, environment)
        try:
            finished = await launch(
                rules,
                program,
                home=home,
                any_host=policy.hosts == "any",
                timeout=timeout,
                pass_fds=pass_fds,
                stdin=stdin,
                on_stdout=on_stdout and ends.kept_from(on_stdout),
                on_stderr=on_stderr and ends.kept_from(on_stderr),
                output_limit=None if on_stdout and on_stderr else process.OUTPUT_LIMIT,
            )
        except BrokenPipeError:
            return process.Finished("exited", 128 + signal.SIGPIPE, b"", b"")
    output, failed = ends.text(finished.stdout, finished.stderr), not finished.succeeded
    if on_denial and (denials or failed or tells_of_a_denial(output)):
        from .blame import denials_to_tell

        for denial in denials_to_tell(denials, output, failed, policy, access, program):
            on_denial(denial)
    return finished


def _prepare(
    policy: Policy, access: Access, proxy_port: int | None, denials: DenialLog, resources: ExitStack
) -> "tuple[Rules, PluginCalls | None]":
    if sys.platform == "linux":
        from .linux import prepare
        from .plugin_calls import PluginCalls

        calls = PluginCalls(policy, access, proxy_port, denials)
        resources.callback(calls.close)
        return prepare(policy, access, calls.answer, resources), calls
    if sys.platform == "darwin":
        from .seatbelt import profile

        return Rules((os.fsencode(profile(policy, access, proxy_port)),)), None
    raise CannotEnforce(f"There is a sandbox for Linux and macOS, but none for {sys.platform}.")


async def _serve_proxy(
    listener: socket.socket, policy: Policy, denials: DenialLog, calls: "PluginCalls | None"
) -> None:
    from ...plugins.hosts import parse_host
    from .proxy import Permits, serve_proxy

    permits = Permits([parse_host(host) for host in policy.hosts], denials)
    await serve_proxy(listener, permits._replace(listens_at=calls.listens_at) if calls else permits)
