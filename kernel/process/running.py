"""Runs a child under a deadline and an output limit, and leaves none of its descendants behind."""

import asyncio
import errno
import os
import re
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict

from ..errors import OuroborosError
from .children import Command, DirectChild
from .keepers import KeptChild
from .pipes import Input, Pipes, Sink

OUTPUT_LIMIT = 256 * 1024 * 1024
# After the exit, how long a pipe may stay open in a process that is not ours to end.
DRAIN_SECONDS = 2

# Git sets these inside its hooks. Passed on, they would aim a child's git at the user's repository.
_GIT_LOCATION = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_INDEX_FILE",
        "GIT_NAMESPACE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_WORK_TREE",
    }
)

TEMPORAL_API_KEY = "OUROBOROS_TEMPORAL_API_KEY"
# With one of these, an agent or a check could act as Ouroboros itself. A URL may hold a login.
OWN_CREDENTIALS = (TEMPORAL_API_KEY, "OUROBOROS_WORK_REMOTE")
_TELLING_LENGTH = 12
_withheld: set[str] = set()

Ending = Literal["exited", "timed_out", "flooded"]


class RunOptions(TypedDict, total=False):
    """Those of `run` that a sandbox passes on to it."""

    stdin: Input | None
    on_stdout: Sink | None
    on_stderr: Sink | None
    merge_stderr: bool
    output_limit: int | None
    on_start: Callable[[int], object] | None
    label: str


class CannotStart(OuroborosError):
    def __init__(self, executable: str, number: int) -> None:
        self.not_found = number == errno.ENOENT
        reason = "not found" if self.not_found else os.strerror(number).lower()
        super().__init__(f"Cannot start `{executable}`: {reason}.")


class Finished(NamedTuple):
    ending: Ending
    exit_code: int
    """128 + N for a child that signal N ended."""
    stdout: bytes
    stderr: bytes

    @property
    def succeeded(self) -> bool:
        return self.ending == "exited" and self.exit_code == 0


def withhold(passwords: Iterable[str]) -> None:
    """No child is given a variable that holds one of these."""
    _withheld.update(passwords)


def inherited_environment(without: Collection[str] = ()) -> dict[str, str]:
    """The user's environment, for children that act with the user's own rights."""
    dropped = {*_GIT_LOCATION, *OWN_CREDENTIALS, "PWD", "OLDPWD", "OUROBOROS_STORE", *without}
    variables = {name: value for name, value in os.environ.items() if name not in dropped}
    for password in _withheld:
        variables = {k: v for k, v in variables.items() if not _holds(k, v, password)}
    return variables


def _holds(name: str, value: str, password: str) -> bool:
    """A short one such as `postgres` counts only where it stands as a password, unlike in PATH."""
    from urllib.parse import unquote

    text = f"{name}={value}\n{unquote(value)}"
    if len(password) >= _TELLING_LENGTH:
        return password in text
    word = re.escape(password)
    return bool(re.search(rf"(?i:pass(?:word|wd)?|pwd|secret)='?{word}(?![^\s&;'])|:{word}@", text))


def find_executable(name: str, search_path: str | None = None) -> str | None:
    """Look on PATH, skipping its relative entries: those would let a project pick the program."""
    import shutil  # It loads three compression libraries, and a plugin call has no use for it.

    folders = (search_path or os.environ.get("PATH") or os.defpath).split(os.pathsep)
    return shutil.which(name, path=os.pathsep.join(filter(os.path.isabs, folders)))


async def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    stdin: Input | None = b"",
    on_stdout: Sink | None = None,
    on_stderr: Sink | None = None,
    merge_stderr: bool = False,
    output_limit: int | None = OUTPUT_LIMIT,
    pass_fds: Sequence[int] = (),
    childless: bool = False,
    as_typed: bool = False,
    is_script: bool = False,
    on_start: Callable[[int], object] | None = None,
    label: str = "",
) -> Finished:
    """Run `argv` to its end. Cancelling the call ends the child and its descendants.

    `stdin` is written and closed, or is a function that is given the open pipe; None hands over
    our own. Output that has no sink is collected into the result. `childless` is for a quick tool
    of our choosing that starts nothing itself (git's plumbing): it needs no keeper.
    `as_typed` is for the user's own git, which acts as if they had typed it: it can ask for a
    passphrase on their terminal, and the helpers that it starts, such as gpg-agent, stay.
    With `is_script`, `argv[0]` is a Python file of ours that imports only the standard library.
    A fork of the keeper calls its `main` with the other arguments, in a session of its own.
    `on_start` is given the child's id. `label` ends the keeper's command line, for the child's
    descendants to find.
    """
    executable = argv[0] if "/" in argv[0] else find_executable(argv[0], env.get("PATH"))
    if executable is None:
        raise CannotStart(argv[0], errno.ENOENT)
    stdout, stderr, pipes = bytearray(), bytearray(), Pipes(output_limit)
    with ExitStack() as resources:
        resources.callback(pipes.close)
        with _starting(argv[0]):
            error_sink = None if merge_stderr else on_stderr or stderr.extend
            pipes.open(on_stdout or stdout.extend, error_sink, share_stdin=stdin is None)
            descriptors = pipes.childs_ends | {number: number for number in pass_fds}
            command = Command(executable, argv, cwd, env, descriptors)
            child = (
                DirectChild(command, shares_terminal=as_typed and os.isatty(0))
                if childless or as_typed
                else KeptChild(command, timeout, is_script, label)
            )
        resources.callback(child.close)
        pipes.close_childs_ends()
        try:
            with _starting(argv[0]):
                pid = await child.pid()
            if on_start:
                on_start(pid)
            await pipes.feed(stdin)
            stopped, _ = await asyncio.wait(
                [child.exited, pipes.refused], timeout=timeout, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            child.end()
            if not child.exited.done():
                await asyncio.wait([child.exited])
            await pipes.drain(DRAIN_SECONDS)
            if pipes.sink_error is not None:
                raise pipes.sink_error
    is_late = child.was_late or not stopped
    ending = "timed_out" if is_late else "flooded" if pipes.is_flooded else "exited"
    return Finished(ending, child.exited.result(), bytes(stdout), bytes(stderr))


@contextmanager
def _starting(name: str) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise CannotStart(name, error.errno or errno.EIO) from error
    except UnicodeEncodeError as error:
        raise CannotStart(name, errno.EINVAL) from error
