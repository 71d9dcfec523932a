"""A process that has imported all of Ouroboros, and forks once for each call of `ooo`.

Importing takes most of a short command's time. A fork has the call's arguments, environment,
folder and descriptors, and runs the real `main`. It differs from a true start in that
everything is imported already, and that /proc shows this process's arguments and environment.

Run as `python -P preloaded.py LISTENER`. It ends when its input does. `preloaded_call.py` is the
other side.
"""

import atexit
import gc
import importlib
import marshal
import os
import runpy
import select
import shutil
import signal
import socket
import sys
import tempfile
import threading
import tomllib
from contextlib import suppress
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
# What the product, or a library, imports only on first use.
LIBRARIES = """
    anyio._backends._asyncio click.shell_completion concurrent.futures.thread encodings.idna
    encodings.utf_8_sig httpcore2 jsonschema openai.resources.chat.chat psutil rich.console
    rich.live rich.table tomlkit yaml
"""


def preload():
    settings = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    names = LIBRARIES.split()
    for package in settings["tool"]["setuptools"]["packages"]:
        files = sorted(REPOSITORY.joinpath(*package.split(".")[1:]).glob("[!_]*.py"))
        names += [package, *(f"{package}.{file.stem}" for file in files)]
    for name in names:
        importlib.import_module(name)
    build_what_is_deferred()


def build_what_is_deferred():
    """Only what is the same for every call."""
    from pydantic import BaseModel

    from ouroboros.kernel import prompts
    from ouroboros.kernel.runtimes.openai_compatible import trusted_certificates

    trusted_certificates(None, None)
    models = [BaseModel]
    for model in models:
        models += model.__subclasses__()
        if model.__module__.startswith(("ouroboros.", "openai.types.chat.chat_completion")):
            model.model_rebuild(raise_errors=False)
    for package in ("kernel", "programs"):
        for file in (REPOSITORY / package).rglob("*.prompt.md"):
            prompts._environment(file.parent).get_template(file.name)


def serve(listener):
    """Returns a request and its descriptors in each fork, and never in this process."""
    calls = {}  # By each fork's pidfd: its id, and its caller's connection.
    while True:
        callers = {caller: pid for pid, caller in calls.values()}
        ready, _, _ = select.select([0, listener, *calls, *callers], [], [])
        if 0 in ready:
            for pid in callers.values():
                os.kill(pid, signal.SIGKILL)
            # Here, so that it also happens when pytest is killed.
            shutil.rmtree(Path(listener.getsockname()).parent)
            os._exit(0)
        for gone in callers.keys() & ready:
            os.kill(callers[gone], signal.SIGKILL)
        for ended in calls.keys() & ready:
            pid, caller = calls.pop(ended)
            os.close(ended)
            code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            with caller, suppress(ConnectionError):
                caller.sendall(str(code).encode())
        if listener in ready:
            caller, _ = listener.accept()
            _, streams, _, _ = socket.recv_fds(caller, 1, 16)
            with caller.makefile("rb") as file:
                request = marshal.load(file)
            if (pid := os.fork()) == 0:
                for each in (listener, caller, *callers):
                    each.close()
                for each in calls:
                    os.close(each)
                return request, streams
            for each in streams:
                os.close(each)
            calls[os.pidfd_open(pid)] = pid, caller


def become(request, streams):
    for number, stream in enumerate(streams[:3]):
        os.dup2(stream, number)
        os.close(stream)
    for lease in streams[3:]:
        os.set_inheritable(lease, False)
    sys.argv[:], cwd, environment = request
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None


def fork_jobs_too(address):
    """For the MCP server, whose tools start most jobs. Those of the command line start for real."""
    from ouroboros.firewall.jobs import detach

    start = detach.start_detached
    stand_in = [sys.executable, "-I", "-S", str(Path(__file__).with_name("preloaded_call.py"))]
    detach.start_detached = lambda argv, **more: start([*stand_in, address, *argv[-2:]], **more)


def main():
    if sys.argv[0] == "-m":
        sys.modules.pop(sys.argv[1])
        runpy.run_module(sys.argv[1], run_name="__main__")
    else:
        importlib.import_module("ouroboros.shell.cli").main()


def run_main():
    """Exits as Python does, but never frees each module, which would copy every page."""
    code = None
    try:
        main()
    except SystemExit as ending:
        code = ending.code
    if not isinstance(code, int | None):
        sys.exit(code)
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code or 0)


if __name__ == "__main__":
    gc.disable()
    preload()
    gc.freeze()
    gc.enable()
    print("ready", flush=True)
    listener = socket.socket(fileno=int(sys.argv[1]))
    address = listener.getsockname()
    become(*serve(listener))
    if sys.argv[1:3] == ["mcp", "serve"]:
        fork_jobs_too(address)
    run_main()
