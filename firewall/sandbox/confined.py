"""Starts a plugin inside the sandbox, and keeps its proxy up while it runs."""

import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack
from pathlib import Path

from ...kernel import process
from ...kernel.home import Home
from ...plugins.hosts import parse_host
from .launching import Program, launch, locate_program
from .paths import Access, plan_access
from .policy import CannotEnforce, Policy, Rules

# Git stops at a settings file that it may not read, and these can hold tokens.
_DEFAULT_ENVIRONMENT = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}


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
) -> process.Finished:
    """As `process.run`, with the program and all that it starts held to `policy`.

    `home` is Ouroboros's own: it holds the canary, and no granted path may contain it. The program
    gets `env` and the proxy variables; point its HOME and TMPDIR at writable paths. Output that
    goes to sinks has no limit, and a sink that raises BrokenPipeError ends the program as SIGPIPE
    would, with exit code 141.

    Raises CannotStart as `process.run` does, and CannotEnforce, before any of the program's code
    has run, if the system lacks a sandbox, a granted path holds a link or the canary got through.
    """
    executable = locate_program(argv[0], env)
    access = plan_access(policy, cwd / executable, env.get("PATH"), home)
    environment = {**_DEFAULT_ENVIRONMENT, **env}
    async with AsyncExitStack() as services:
        resources = services.enter_context(ExitStack())
        proxy_port = None
        if policy.hosts and policy.hosts != "any":
            from .proxy import proxy_environment, serve_proxy

            granted = [parse_host(host) for host in policy.hosts]
            proxy_port = await services.enter_async_context(serve_proxy(granted))
            environment |= proxy_environment(proxy_port)
        try:
            return await launch(
                _prepare(policy, access, proxy_port, resources),
                Program(executable, argv, cwd, environment),
                home=home,
                any_host=policy.hosts == "any",
                timeout=timeout,
                pass_fds=pass_fds,
                stdin=stdin,
                on_stdout=on_stdout,
                on_stderr=on_stderr,
                output_limit=None if on_stdout and on_stderr else process.OUTPUT_LIMIT,
            )
        except BrokenPipeError:
            return process.Finished("exited", 128 + signal.SIGPIPE, b"", b"")


def _prepare(policy: Policy, access: Access, proxy_port: int | None, resources: ExitStack) -> Rules:
    if sys.platform == "linux":
        from .linux import prepare

        return prepare(policy, access, proxy_port, resources)
    if sys.platform == "darwin":
        from .seatbelt import profile

        return Rules((os.fsencode(profile(policy, access, proxy_port)),))
    raise CannotEnforce(f"There is a sandbox for Linux and macOS, but none for {sys.platform}.")
