"""Runs an agent's process: the prompt on stdin, its output line by line, all of it in a log."""

import json
import shlex
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import process
from ..errors import BadInput
from ..process.confinement import Confinement
from ..process.denials import denial_in
from ..prompts import render_prompt
from ..redaction import RedactingStream
from ..settings import Settings
from ..text import one_line
from .contract import Task, Turn
from .faults import Fault
from .nesting import MARK
from .private_home import HomeAccess, private_home

OUTPUT_LIMIT = 128 * 1024 * 1024
# Lines are read on the event loop, so a flood would delay other attempts and our deadlines.
MAX_LINES = 2_000_000
_KEPT_FOR_ERRORS = 1000
_ASK_CLI_SECONDS = 60

# With this set, Claude Code takes itself for a nested session.
_HOST_VARIABLES = ("CLAUDECODE",)

# Exit code 0 does not mean success. A turn has this fault until the agent reports its end.
NO_RESULT = Fault("crashed", "it ended without a result")


class GiveUp(Exception):
    """Raised by a line reader to end an agent that would only go on retrying."""

    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class EventReader(ABC):
    """Builds a Turn from an agent that prints one JSON object to a line."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.on_activity = task.on_activity
        self.turn = Turn(fault=NO_RESULT)

    def read_line(self, line: str) -> None:
        try:
            self.read_event(json.loads(line))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return  # Agents mix other output in, and their events change between versions.

    @abstractmethod
    def read_event(self, event: Any) -> None:
        """Take one event into `self.turn`."""

    def finish(self, process_fault: Fault | None) -> Turn:
        """Prefers the agent's own error to its exit code, which says less."""
        if process_fault and self.turn.fault in (None, NO_RESULT):
            self.turn.fault = process_fault
        return self.turn


async def run_events(argv: Sequence[str], task: Task, reader: type[EventReader]) -> Turn:
    events = reader(task)
    return events.finish(await run_agent(argv, task, events.read_line))


async def run_agent(
    argv: Sequence[str],
    task: Task,
    read_line: Callable[[str], None],
    stdin: process.Input | None = None,
) -> Fault | None:
    """None if the process exited with 0. It reads the prompt, unless `stdin` is something else."""
    with closing(AgentOutput(task, read_line)) as output, _access(argv, task) as access:
        own = {**task.variables, **access.variables, MARK: "1"}
        try:
            finished = await access.confinement.run(
                _command_line(argv, task),
                cwd=task.folder,
                env={**process.inherited_environment(_HOST_VARIABLES), **own},
                timeout=task.timeout,
                stdin=task.prompt.encode() if stdin is None else stdin,
                on_start=output.on_start,
                on_stdout=output.on_stdout,
                on_stderr=output.on_stderr,
                output_limit=OUTPUT_LIMIT,
                label=MARK,
            )
            output.flush()
        except process.CannotStart as error:
            return Fault("not_installed", error.message)
        except GiveUp as stop:
            return stop.fault
    if finished.ending == "timed_out":
        return Fault("timed_out", f"it was stopped after {task.timeout} s")
    if finished.ending == "flooded":
        return Fault("crashed", f"it was stopped after printing {OUTPUT_LIMIT >> 20} MB")
    if finished.exit_code:
        last_error = one_line(output.error_tail.decode(errors="replace"))[-300:]
        return Fault("crashed", f"it exited with {finished.exit_code}. {last_error}".strip(". "))
    return None


def _access(argv: Sequence[str], task: Task) -> AbstractContextManager[HomeAccess]:
    if not task.is_confined:
        return nullcontext(HomeAccess(Confinement(), {}))
    confinement = task.confinement
    if task.access == "read":
        confinement = confinement.without_writing(task.folder)
    assert task.home
    return private_home(task.home, argv, confinement, task.variables.get("PATH", ""))


def _command_line(argv: Sequence[str], task: Task) -> list[str]:
    """Looks the agent up on the user's PATH, because the project controls part of the copy's."""
    executable = argv[0] if "/" in argv[0] else process.find_executable(argv[0]) or argv[0]
    return [task.redirect(word) for word in (executable, *argv[1:])]


async def ask_cli(argv: Sequence[str]) -> str:
    """What an agent prints about itself, such as its version. Empty if it fails."""
    lines: list[str] = []
    with tempfile.TemporaryDirectory(prefix="ouroboros-") as folder:
        fault = await run_agent(argv, Task("", Path(folder), _ASK_CLI_SECONDS), lines.append)
    return "" if fault else "".join(f"{line}\n" for line in lines)


@contextmanager
def question(prompt: str, settings: Settings) -> Generator[Task]:
    """Asked in an empty folder, so that no project's instructions or settings apply."""
    with tempfile.TemporaryDirectory(prefix="ouroboros-") as folder:
        yield Task(prompt, Path(folder), settings.model_timeout, "read", settings.model)


def with_schema(prompt: str, schema: Mapping[str, Any]) -> str:
    """For an agent that has no other way to be given the shape of its answer."""
    return render_prompt(__file__, "answer", prompt=prompt, schema=json.dumps(schema))


def with_variables(task: Task, **variables: str) -> Task:
    return replace(task, variables={**task.variables, **variables})


def split_command(line: str | None, runtime: str) -> list[str]:
    """The setting `agent_command`, for the runtimes that start whatever it names."""
    how = "Set OUROBOROS_AGENT_COMMAND, or `ooo config set agent_command 'TOOL ARGUMENTS'`."
    try:
        argv = shlex.split(line or "")
    except ValueError as error:
        raise BadInput(f"The agent command cannot be split: {error}.", how) from None
    if not argv:
        raise BadInput(f"Runtime `{runtime}` has no command to run.", how)
    # A relative path is looked up in each copy, when the attempt starts.
    if argv[0].find("/") <= 0 and not process.find_executable(argv[0]):
        raise BadInput(f"The agent command `{argv[0]}` is not found, or not executable.", how)
    return argv


class AgentOutput:
    """Logs what an agent prints, without secrets, and hands on each line."""

    def __init__(self, task: Task, read_line: Callable[[str], None]) -> None:
        self._pulse = task.pulse
        self._is_confined = task.is_confined
        self._log = task.log.open("ab", buffering=0)
        self._stdout = RedactingStream(self._keep)
        self._stderr = RedactingStream(self._keep_error)
        self._read_line = read_line
        self._unfinished = bytearray()
        self._lines = 0
        self.error_tail = b""

    def on_start(self, pid: int) -> None:
        self._pulse.pid = pid

    def on_stdout(self, data: bytes) -> None:
        self._pulse.output_bytes += len(data)
        self._stdout.write(data)
        self._lines += data.count(b"\n")
        if self._lines > MAX_LINES:
            raise GiveUp(Fault("crashed", f"it was stopped after printing {MAX_LINES:,} lines"))
        whole, newline, rest = data.rpartition(b"\n")
        if newline:
            self._unfinished += whole
            self.flush()
        self._unfinished += rest

    def on_stderr(self, data: bytes) -> None:
        self._pulse.output_bytes += len(data)
        self._stderr.write(data)

    def _keep(self, redacted: bytes) -> None:
        self._log.write(redacted)
        if self._is_confined and not self._pulse.denial:
            self._pulse.denial = one_line(denial_in(redacted))

    def _keep_error(self, redacted: bytes) -> None:
        self._keep(redacted)
        self.error_tail = (self.error_tail + redacted)[-_KEPT_FOR_ERRORS:]

    def close(self) -> None:
        with self._log:
            self._stdout.close()
            self._stderr.close()

    def flush(self) -> None:
        for line in filter(None, self._unfinished.decode(errors="replace").split("\n")):
            self._read_line(line)
        self._unfinished.clear()
