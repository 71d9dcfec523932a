"""Turns a tool call into a firewall call, for the server and for `ooo dispatch`."""

import hashlib
import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import JsonValue

from ...firewall.call import Call, Caller
from ...kernel.errors import BadInput, Refused
from ...kernel.files import write_atomically
from ...kernel.home import Home
from ...kernel.jobs.keys import JobKey
from ...kernel.runtimes.nesting import started_by_our_agent
from ...kernel.text import one_line
from .arguments import Values, read_arguments
from .catalog import FOLDER, KEY, LABEL, WORDS, Argument, Route, Tool
from .roots import within

INPUTS_KEPT_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True)
class Prepared:
    route: Route
    call: Call
    caller: Caller
    key: JobKey
    """Identifies the call's job, if it gets one."""
    extra_result: Values
    """Keys that the tool adds to the command's result."""


def prepare(tool: Tool, given: Values, caller: Caller, roots: Sequence[Path] = ()) -> Prepared:
    """With `roots`, the folder and every path in the call must lie within one of them."""
    if not tool.read_only and started_by_our_agent():
        message = f"An agent that Ouroboros started cannot use {tool.name}."
        raise Refused(message, "Do the task that you were given yourself.")
    route, values = read_arguments(tool, given)
    by_target = {route.arguments[name].target.name: value for name, value in values.items()}
    cwd = within(roots, caller.cwd / os.path.expanduser(str(by_target.get(FOLDER.name, ""))))
    if not cwd.is_dir():
        raise BadInput(f"There is no folder {one_line(str(cwd))}.")
    caller = replace(caller, cwd=cwd)
    command = route.command
    if tool.plugin:
        call = Call(command.namespace, command.name, argv=_argv(route, values))
    else:
        call = Call(command.namespace, command.name, _keywords(route, values, caller, roots))
    if chosen := by_target.get(KEY.name):
        key = JobKey(_digest([command.namespace, command.name, chosen]), lasting=True)
    else:
        key = JobKey(_fingerprint(route, call, cwd))
    return Prepared(
        route, call, caller, key, _extra_result(route, values, caller.settings.mcp_patience)
    )


def _extra_result(route: Route, values: Values, longest_wait: int) -> Values:
    extra = {
        key: values.get(value[1:]) if isinstance(value, str) and value.startswith("$") else value
        for key, value in route.result.items()
    }
    for name, value in values.items():
        if route.arguments[name].conversion == "wait" and isinstance(value, int):
            capped = {f"{name}_requested": value, f"{name}_capped": value > longest_wait}
            extra |= {name: min(value, longest_wait), **capped}
    return {key: value for key, value in extra.items() if value is not None}


def _keywords(route: Route, values: Values, caller: Caller, roots: Sequence[Path]) -> Values:
    """Where one value and a list lead to the same option, the list wins: it is declared last."""
    given = ((route.arguments[name], value) for name, value in values.items())
    return dict(route.fixed) | {
        argument.target.keyword: _converted(argument, value, caller, roots)
        for argument, value in given
        if argument.target not in (FOLDER, KEY, LABEL)
    }


def _converted(
    argument: Argument, value: JsonValue, caller: Caller, roots: Sequence[Path]
) -> JsonValue:
    """An argument's checked value, as its command takes it."""
    conversion, text = argument.conversion, str(value)
    if argument.values:
        return argument.values[text]
    if conversion == "not":
        return not value
    if conversion == "wait" and isinstance(value, int):
        return min(value, caller.settings.mcp_patience)
    if conversion in ("file", "json") or (conversion == "file_or_text" and _is_document(text)):
        return str(_as_file(caller.home, text))
    if argument.target.type == "path":
        paths = [os.path.expanduser(str(each)) for each in _as_list(value)]
        for path in paths:
            within(roots, caller.cwd / path)
        return [*paths] if argument.target.repeatable else paths[0]
    # Some commands read a text argument from a file if one has that name.
    if isinstance(value, str) and os.path.isfile(file := caller.cwd / os.path.expanduser(value)):
        within(roots, file)
    return value


def _is_document(text: str) -> bool:
    """One plain line is taken as a path, so that a typo is reported as a missing file."""
    return "\n" in text.strip() or text.lstrip().startswith("{")


def _as_file(home: Home, text: str) -> Path:
    """The file is named after its content, so that a repeated call has the same arguments."""
    content = text.encode(errors="replace")
    folder = home.path / "inputs"
    for old in folder.glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - old.stat().st_mtime > INPUTS_KEPT_SECONDS:
                old.unlink()
    path = folder / hashlib.sha256(content).hexdigest()[:16]
    write_atomically(path, content)
    return path


def _argv(route: Route, values: Values) -> list[str]:
    positional: list[str] = []
    rest: list[str] = []
    skipped = None
    for name, argument in route.arguments.items():
        target = argument.target
        items = _as_list(values.get(name))
        words = [each if isinstance(each, str) else json.dumps(each) for each in items]
        if target in route.command.arguments:
            if words and skipped:
                raise BadInput(f"`{name}` comes after `{skipped}`, so it needs that too.")
            skipped = skipped or (None if words else name)
            positional += words
        elif target == WORDS:
            rest += words
        elif target.type == "boolean":
            rest += [target.flag for item in items if item]
        else:
            rest += [each for word in words for each in (target.flag, word)]
    return positional + rest


def _as_list(value: JsonValue) -> list[JsonValue]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _fingerprint(route: Route, call: Call, cwd: Path) -> str:
    """Includes the content of each file named, so that a call on an edited file is a new call."""
    parameters = (*route.command.arguments, *route.command.options)
    paths = (call.arguments.get(each.keyword) for each in parameters if each.type == "path")
    contents: list[str] = []
    for path in (cwd / each for each in paths if isinstance(each, str)):
        if path.is_file():
            with path.open("rb") as file:
                contents.append(hashlib.file_digest(file, "sha256").hexdigest())
    return _digest([call.namespace, call.command, call.arguments, call.argv, str(cwd), contents])


def _digest(parts: list[object]) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
