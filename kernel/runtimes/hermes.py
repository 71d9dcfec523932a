"""Hermes: over ACP for work, and by its one-shot mode for answers."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from acp.schema import ToolCallUpdate

from ..process import find_executable
from ..settings import Settings
from .acp_turn import allow_within_access, take_turn
from .contract import Task, Turn
from .faults import Fault, provider_fault
from .headless import NO_RESULT, question, run_agent, with_schema
from .usage import UNMETERED_CALL, Usage

# Linux's limit for one argument.
MAX_ARGUMENT_BYTES = 128 * 1024 - 16
# It takes a one-shot prompt only as an argument, which `ps` would show to every user.
_WITH_PROMPT_FROM_STDIN = """\
import runpy, sys
sys.argv = [*sys.argv[1:], "--oneshot=" + sys.stdin.buffer.read().decode()]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
# There is no flag for no tools, but this set is empty.
_NO_TOOLS = ["-t", "context_engine", "--ignore-rules"]
# Over ACP a failed turn ends like any other. Its text is the error, which begins in these ways.
_GAVE_UP = re.compile(r"(API call failed|Invalid API response) after \d+ retries: ")
_REFUSED = re.compile(r"Billing or credits exhausted: |HTTP 4\d\d: |Error code: 4\d\d - ")


class Hermes:
    name = "hermes"
    # It runs shell commands without asking permission.
    can_read_only = False

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def work(self, task: Task) -> Turn:
        turn = await take_turn(["hermes", "acp"], task, _permission_rule)
        turn.fault = turn.fault or _fault_in(turn)
        return turn

    async def answer(self, prompt: str, schema: Mapping[str, Any]) -> Turn:
        lines: list[str] = []
        with question(with_schema(prompt, schema).replace("\0", ""), self._settings) as task:
            start = _one_shot(task.prompt)
            if len(start[-1].encode()) > MAX_ARGUMENT_BYTES:
                return Turn(fault=Fault("crashed", "this Hermes takes no question past 128 KiB"))
            report = task.folder / "usage.json"
            model = ["-m", task.model] if task.model else []
            argv = [*start, *_NO_TOOLS, *model, "--usage-file", str(report)]
            fault = await run_agent(argv, task, lines.append)
            return _one_shot_turn("\n".join(lines), report, fault)


def _fault_in(turn: Turn) -> Fault | None:
    if fault := _providers_fault(turn.text):
        return fault
    if turn.usage == UNMETERED_CALL:
        # A stream that broke off leaves the model's words in front of the error.
        if gave_up := _GAVE_UP.search(turn.text):
            return _providers_fault(turn.text[gave_up.start() :])
        return Fault("crashed", turn.text) if turn.text else NO_RESULT
    return None


def _providers_fault(text: str) -> Fault | None:
    if _GAVE_UP.match(text.lstrip()):
        return provider_fault(text, otherwise="unreachable")
    return provider_fault(text) if _REFUSED.match(text.lstrip()) else None


def _one_shot(prompt: str) -> list[str]:
    """Uses the Python that pipx, uv or pip put beside Hermes. A wrapper script has none."""
    script = Path(find_executable("hermes") or "hermes").resolve()
    python = script.with_name("python")
    if python.exists():
        return [str(python), "-I", "-c", _WITH_PROMPT_FROM_STDIN, str(script)]
    return ["hermes", f"--oneshot={prompt}"]


def _permission_rule(task: Task, call: ToolCallUpdate) -> bool:
    """Hermes asks only about commands that it finds dangerous, so those need `unrestricted`."""
    return allow_within_access(task, call) and (
        call.kind != "execute" or task.access == "unrestricted"
    )


def _one_shot_turn(text: str, report: Path, fault: Fault | None) -> Turn:
    """After a failure it may exit with 0, and print the error as its answer."""
    try:
        reported = json.loads(report.read_bytes())
        total, output = reported["total_tokens"] or 0, reported["output_tokens"] or 0
        usage = Usage.of_call(
            max(0, total - output), output, reported["estimated_cost_usd"] or None
        )
        has_failed = reported["failed"] or not reported["completed"]
    except (OSError, ValueError, LookupError, TypeError):
        return Turn(fault=fault or NO_RESULT)
    if has_failed:
        said = text or reported.get("failure") or NO_RESULT.message
        return Turn("", usage, _providers_fault(said) or provider_fault(said))
    return Turn(text, usage, fault)
