"""Makes a firewall call of a tool call, for the server and for `ooo dispatch` alike."""

import hashlib
import json
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...firewall.call import Call, Caller
from ...kernel.errors import BadInput, Refused
from ...kernel.files import write_atomically
from ...kernel.home import Home
from ...kernel.jobs.keys import JobKey
from ...kernel.runtimes.nesting import started_by_our_agent
from ...kernel.text import one_line
from .arguments import read_arguments
from .catalog import FOLDER, KEY, WORDS, Route, Tool
from .roots import within

INPUTS_KEPT_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True)
class Prepared:
    route: Route
    call: Call
    caller: Caller
    key: JobKey
    """For the call's job, should it get one."""
    facts: Mapping[str, Any]
    """Keys that the tool adds to the command's data."""


def prepare(
    tool: Tool, given: Mapping[str, Any], caller: Caller, roots: Sequence[Path] = ()
) -> Prepared:
    """With `roots`, the folder and every path in the call must lie within one of them."""
    if not tool.read_only and started_by_our_agent():
        message = f"An agent that Ouroboros started cannot use {tool.name}."
        raise Refused(message, "Do the task that you were given yourself.")
    route, values = read_arguments(tool, given)
    special = {route.arguments[name].target.name: value for name, value in values.items()}
    cwd = within(roots, caller.cwd / os.path.expanduser(special.get(FOLDER.name, "")))
    if not cwd.is_dir():
        raise BadInput(f"There is no folder {one_line(str(cwd))}.")
    caller = replace(caller, cwd=cwd)
    command, facts = route.command, _facts(route, {**given, **values}, caller.settings.mcp_patience)
    if tool.plugin:
        call = Call(command.namespace, command.name, argv=_argv(route, values))
    else:
        call = Call(command.namespace, command.name, _keywords(route, values, caller, roots))
    if chosen := special.get(KEY.name):
        key = JobKey(_digest([command.namespace, command.name, chosen]), lasting=True)
    else:
        key = JobKey(_fingerprint(route, call, cwd))
    return Prepared(route, call, caller, key, facts)


def _facts(route: Route, values: Mapping[str, Any], patience: int) -> dict[str, Any]:
    facts = {
        key: values.get(value[1:]) if isinstance(value, str) and value.startswith("$") else value
        for key, value in route.result.items()
    }
    facts = {key: value for key, value in facts.items() if value not in (None, "")}
    for name, argument in route.arguments.items():
        if argument.conversion == "wait":
            value = values[name]
            capped = {f"{name}_requested": value, f"{name}_capped": value > patience}
            facts |= {name: min(value, patience), **capped}
    return facts


def _keywords(
    route: Route, values: Mapping[str, Any], caller: Caller, roots: Sequence[Path]
) -> dict[str, Any]:
    """Of two arguments with one target, the one declared last counts."""
    keywords = dict(route.fixed)
    for name, value in values.items():
        target, conversion = route.arguments[name].target, route.arguments[name].conversion
        if target in (FOLDER, KEY):
            continue
        if conversion == "not":
            value = not value
        elif target.type == "boolean" and isinstance(value, str):
            value = value == target.name
        elif conversion == "wait":
            value = min(value, caller.settings.mcp_patience)
        elif conversion in ("file", "json") or (
            conversion == "file_or_text" and _is_document(value)
        ):
            value = str(_as_file(caller.home, value))
        elif target.type == "path":
            paths: list[str] = value if target.repeatable else [value]
            paths = [os.path.expanduser(path) for path in paths]
            for path in paths:
                within(roots, caller.cwd / path)
            value = paths if target.repeatable else paths[0]
        elif isinstance(value, str) and os.path.isfile(caller.cwd / os.path.expanduser(value)):
            # Some arguments are a text or a file's name, whichever they turn out to be.
            within(roots, caller.cwd / os.path.expanduser(value))
        keywords[target.keyword] = value
    return keywords


def _is_document(text: str) -> bool:
    """A mistyped path should be reported as a missing file, and not as bad YAML."""
    return "\n" in text.strip() or text.lstrip().startswith("{")


def _as_file(home: Home, text: str) -> Path:
    """Named by its content, so that a repeated call is the same call."""
    content = text.encode(errors="replace")
    folder = home.path / "inputs"
    for old in folder.glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - old.stat().st_mtime > INPUTS_KEPT_SECONDS:
                old.unlink()
    path = folder / hashlib.sha256(content).hexdigest()[:16]
    write_atomically(path, content)
    return path


def _argv(route: Route, values: Mapping[str, Any]) -> list[str]:
    positional: list[str] = []
    rest: list[str] = []
    skipped = None
    for name, argument in route.arguments.items():
        target = argument.target
        items: list[Any] = values.get(name, []) if target.repeatable else [values.get(name)]
        items = [each for each in items if each is not None]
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


def _fingerprint(route: Route, call: Call, cwd: Path) -> str:
    """A file that has been edited since makes it another call."""
    parameters = (*route.command.arguments, *route.command.options)
    paths = (call.arguments.get(each.keyword) for each in parameters if each.type == "path")
    contents: list[str] = []
    for path in (cwd / each for each in paths if isinstance(each, str)):
        if path.is_file():
            with path.open("rb") as file:
                contents.append(hashlib.file_digest(file, "sha256").hexdigest())
    return _digest([call.namespace, call.command, call.arguments, call.argv, str(cwd), contents])


def _digest(parts: list[Any]) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
