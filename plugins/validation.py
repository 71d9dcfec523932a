"""Checks a manifest against its JSON Schema, then against the rules that relate its fields."""

import json
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from packaging.requirements import InvalidRequirement, Requirement

from .. import __version__
from ..kernel.errors import BadInput
from ..kernel.text import did_you_mean, one_line, syntax_hint
from .manifest import HOME_PLACEHOLDER, MANIFEST_FILE, SKILL_FILE, Manifest, parse_manifest
from .reserved_names import RESERVED_NAMES
from .sdk.ouroboros_plugin import PROGRAM_ARGUMENTS

SCHEMA_FILE = Path(__file__).with_name("manifest.schema.json")
MAX_BYTES = 256_000
MAX_PROBLEMS_SHOWN = 10

Document = Mapping[str, Any]
Problem = tuple[str, str]
"""A JSON pointer, and what is wrong there."""

# By hook: the scopes of which it needs one, and the scope that lets it fail closed.
_HOOK_SCOPES: Mapping[str, tuple[set[str], str | None]] = {
    "before_invocation": (
        {"plugin:lifecycle:read", "plugin:lifecycle:policy"},
        "plugin:lifecycle:policy",
    ),
    "after_invocation": ({"plugin:lifecycle:read", "plugin:lifecycle:policy"}, None),
    "on_error": ({"plugin:lifecycle:read"}, None),
    "on_cancel": ({"plugin:lifecycle:read"}, None),
    "before_tool_call": ({"plugin:tool:intercept", "plugin:tool:observe"}, "plugin:tool:intercept"),
    "after_tool_call": ({"plugin:tool:observe"}, None),
    "on_rewind": ({"plugin:rewind:observe"}, None),
}
_CORE_EVENTS = ("invoked", "permission_used", "completed", "failed")
_HOOK_EVENTS = ("hook.invoked", "hook.completed", "hook.blocked", "hook.failed")
_TOOL_EVENTS = (
    *("tool.intercept.requested", "tool.intercept.completed", "tool.intercept.blocked"),
    "tool.observe.recorded",
)


def load_manifest(folder: Path) -> Manifest:
    """Raises BadInput, which names each fault by its JSON pointer."""
    path = folder / MANIFEST_FILE
    document = _read(path)
    if problems := list(_schema_problems(document)) or list(_rule_problems(document, folder)):
        raise invalid_manifest(path, problems)
    return parse_manifest(document)


def load_plugin_manifest(folder: Path, shown: str = "") -> Manifest:
    """Loads a third party's manifest. Errors name `shown` in place of a scratch `folder`."""
    try:
        manifest = load_manifest(folder)
        if manifest.source_type == "first_party":
            problem = ("/source/type", "a plugin cannot be `first_party`")
            raise invalid_manifest(folder / MANIFEST_FILE, [problem])
    except BadInput as error:
        message = error.message.replace(str(folder), shown or str(folder))
        raise BadInput(message, error.hint) from None
    return manifest


def invalid_manifest(path: Path, problems: Iterable[Problem]) -> BadInput:
    lines = [
        f"  {one_line(f'{pointer}: {text}', 300)}" for pointer, text in dict.fromkeys(problems)
    ]
    if len(lines) > MAX_PROBLEMS_SHOWN:
        lines[MAX_PROBLEMS_SHOWN:] = [f"  and {len(lines) - MAX_PROBLEMS_SHOWN:,} more"]
    return BadInput("\n".join([f"{path} is not a valid manifest.", *lines]))


def _read(path: Path) -> Any:
    def without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if (repeated := next(_repeats([key for key, _ in pairs]), None)) is not None:
            raise BadInput(f"{path}: duplicate key `{one_line(pairs[repeated][0], 80)}`.")
        return dict(pairs)

    if not path.is_file():
        raise BadInput(f"There is no {MANIFEST_FILE} in {path.parent}.", "Name a plugin's folder.")
    if path.stat().st_size > MAX_BYTES:
        raise BadInput(f"{path} is larger than the limit of {MAX_BYTES:,} bytes.")
    try:
        return json.loads(path.read_bytes(), object_pairs_hook=without_duplicates)
    except json.JSONDecodeError as error:
        where = f"{path}, line {error.lineno}, column {error.colno}"
        hint = syntax_hint(error.doc, "JSON has no comments, single quotes or trailing commas.")
        raise BadInput(f"{where}: not valid JSON: {error.msg}.", hint) from None
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    except (RecursionError, ValueError):
        raise BadInput(f"{path} is nested too deep, or holds a number too long.") from None


def _schema_problems(document: Any) -> Iterator[Problem]:
    validator: Any = Draft202012Validator(json.loads(SCHEMA_FILE.read_bytes()))
    for error in validator.iter_errors(document):
        yield from _explained(error)


def _explained(error: ValidationError) -> Iterator[Problem]:
    schema: Any = error.schema
    value: Any = error.instance
    place = list(error.absolute_path)
    if error.validator == "required":
        absent = (key for key in schema["required"] if key not in value)
        yield from ((_pointer(*place, key), "is missing") for key in absent)
    elif error.validator == "additionalProperties":
        for key in [key for key in value if key not in schema["properties"]]:
            if not (key.startswith("x-") and "patternProperties" in schema):
                nearest = did_you_mean(key, schema["properties"])
                yield _pointer(*place, key), f"is an unknown key. {nearest}".removesuffix(". ")
            elif repr(key) in error.message:
                yield _pointer(*place, key), "must be `x-` and lower-case letters, digits and `-`"
    elif error.validator == "enum":
        choices = ", ".join(map(json.dumps, schema["enum"]))
        yield _pointer(*place), f"must be one of {choices}, not {json.dumps(value)}"
    elif error.validator == "type":
        yield _pointer(*place), f"must be of type {schema['type']}"
    else:
        yield _pointer(*place), schema.get("x-error", error.message)


def _pointer(*parts: str | int) -> str:
    escaped = (str(part).replace("~", "~0").replace("/", "~1") for part in parts)
    return "".join(f"/{part}" for part in escaped) or "the whole file"


def _rule_problems(document: Document, folder: Path) -> Iterator[Problem]:
    is_ours = not document["schema_version"].startswith("0.")
    for key in ("permissions", "capabilities"):
        by_scope = is_ours and key == "permissions"
        entries = [
            each["scope"] if by_scope else str(sorted(each.items())) for each in document[key]
        ]
        yield from ((f"/{key}/{index}", "repeats an earlier entry") for index in _repeats(entries))
    yield from _command_problems(document)
    yield from _role_problems(document)
    yield from _capability_problems(document)
    if document["entrypoint"]["type"] == "command":
        yield from _entrypoint_problems("/entrypoint", document, folder if is_ours else None)
    elif document["source"]["type"] != "first_party":
        yield "/entrypoint/type", 'must be "command"'
    if document["schema_version"] not in ("0.1", "0.2"):
        for index, hook in enumerate(document.get("hooks", ())):
            at = f"/hooks/{index}"
            yield from _hook_problems(at, hook, document)
            yield from _entrypoint_problems(f"{at}/entrypoint", hook, folder if is_ours else None)
        yield from _audit_problems(document)
    yield from _dependency_problems(document)
    yield from _skill_problems(document, folder)
    lowest = document.get("min_kernel_version", __version__)
    if _numbers(lowest) > _numbers(__version__):
        yield "/min_kernel_version", f"needs Ouroboros {lowest}, and this is {__version__}"


def _command_problems(document: Document) -> Iterator[Problem]:
    commands = document["commands"]
    declared = {permission["scope"] for permission in document["permissions"]}
    for index in _repeats([command["name"] for command in commands]):
        yield f"/commands/{index}/name", "is the name of an earlier command"
    for index in [index for index, each in enumerate(commands) if each.get("default")][1:]:
        yield f"/commands/{index}/default", "only one command can be the default"
    for index, command in enumerate(commands):
        if command["namespace"] != commands[0]["namespace"]:
            yield f"/commands/{index}/namespace", "must be the same for every command"
        for key in ("detachable", "uses_model"):
            if command.get(key) and document["source"]["type"] != "first_party":
                yield f"/commands/{index}/{key}", "is for first-party programs only"
        if "mcp" in command and document["source"]["type"] != "first_party":
            yield (
                f"/commands/{index}/mcp",
                "is for first-party programs; a plugin's tools need none",
            )
        yield from _undeclared(f"/commands/{index}", command, declared)


def _role_problems(document: Document) -> Iterator[Problem]:
    roles = [command.get("role") for command in document["commands"]]
    for index, (role, command) in enumerate(zip(roles, document["commands"], strict=True)):
        at = f"/commands/{index}"
        if role and role in roles[:index]:
            yield f"{at}/role", "is the role of an earlier command"
        if role and (command["risk"] == "destructive" or command.get("requires_confirmation")):
            yield f"{at}/role", "is for a command that asks for no confirmation"
        if role in ("runtime", "model") and _is_built_in(document["name"]):
            yield "/name", f"is a built-in runtime or backend, so this {role} could not be chosen"
        if (role == "listener") != ("events" in command):
            yield f"{at}/events", "is missing" if role == "listener" else "is for a listener"


def _is_built_in(name: str) -> bool:
    from ..kernel.runtimes.factory import is_built_in

    return is_built_in(name)


def _capability_problems(document: Document) -> Iterator[Problem]:
    for index, each in enumerate(document["capabilities"]):
        at, name = f"/capabilities/{index}", each["name"]
        if (wanted := {"run": "read", "program": "execute"}.get(name)) not in (
            None,
            each["access"],
        ):
            yield f"{at}/access", f'must be "{wanted}"'
        if (name == "program") != ("programs" in each):
            yield f"{at}/programs", "is missing" if name == "program" else "is for `program`"
        for program in each.get("programs", ()):
            if program in RESERVED_NAMES and program not in PROGRAM_ARGUMENTS:
                ours = ", ".join(PROGRAM_ARGUMENTS)
                yield f"{at}/programs", f"holds `{program}`. Of ours, a plugin may call {ours}"


def _undeclared(at: str, entry: Document, declared: set[str]) -> Iterator[Problem]:
    for index, scope in enumerate(entry.get("permissions", ())):
        if scope not in declared:
            yield f"{at}/permissions/{index}", f"`{scope}` is not under /permissions"


def _entrypoint_problems(at: str, owner: Document, folder: Path | None) -> Iterator[Problem]:
    """`folder` is given for a plugin that runs in the workspace."""
    line = owner["entrypoint"]["command"]
    try:
        words = shlex.split(line)
    except ValueError as error:
        yield f"{at}/command", f"cannot be split into words: {str(error).lower()}"
        return
    if not words or not words[0] or "\0" in line:
        yield f"{at}/command", "names no program"
    elif folder:
        # A relative path would run whatever the project keeps under that name.
        own_files = {path.name for path in folder.iterdir() if path.is_file()}
        own_folders = (".", *(path.name for path in folder.iterdir() if path.is_dir()))
        for word in words if "/" in words[0] else words[1:]:
            if word in own_files or ("/" in word and word.split("/")[0] in own_folders):
                fixed = f"{HOME_PLACEHOLDER}/{word.removeprefix('./')}"
                yield f"{at}/command", f"`{word}` would be sought in the workspace. Write `{fixed}`"


def _skill_problems(document: Document, folder: Path) -> Iterator[Problem]:
    for index, name in enumerate(document.get("skills", ())):
        path = folder / name / SKILL_FILE
        if not (path.is_file() and path.resolve().is_relative_to(folder.resolve())):
            yield f"/skills/{index}", f"must be a folder of the plugin that holds a {SKILL_FILE}"
        elif path.stat().st_size > MAX_BYTES:
            yield f"/skills/{index}", f"has a {SKILL_FILE} of more than {MAX_BYTES:,} bytes"


def _dependency_problems(document: Document) -> Iterator[Problem]:
    for index, text in enumerate(document.get("dependencies", ())):
        try:
            is_plain = text.isprintable() and not Requirement(text).url
        except (InvalidRequirement, RecursionError):
            is_plain = False
        if not is_plain:
            yield f"/dependencies/{index}", "must be a requirement like `rich>=14`, without a URL"


def _hook_problems(at: str, hook: Document, document: Document) -> Iterator[Problem]:
    yield from _undeclared(at, hook, {each["scope"] for each in document["permissions"]})
    required = {each["scope"] for each in document["permissions"] if each["required"]}
    accepted, to_fail_closed = _HOOK_SCOPES[hook["name"]]
    held = required.intersection(hook["permissions"])
    if not held & accepted:
        names = " or ".join(sorted(accepted))
        yield f"{at}/permissions", f"must hold {names}, declared with `required: true`"
    elif hook["name"] == "on_rewind" and len(hook["permissions"]) > 1:
        yield f"{at}/permissions", "must hold plugin:rewind:observe alone"
    if hook["failure_policy"] == "fail_closed" and to_fail_closed not in held:
        reason = (
            f"needs the required scope {to_fail_closed}" if to_fail_closed else "is not allowed"
        )
        yield f"{at}/failure_policy", f"fail_closed {reason} on {hook['name']}"


def _audit_problems(document: Document) -> Iterator[Problem]:
    if events := document.get("audit", {}).get("events"):
        hooks = [hook["name"] for hook in document.get("hooks", ())]
        needed = [*_CORE_EVENTS, *(_HOOK_EVENTS if hooks else ())]
        needed += _TOOL_EVENTS if any(name.endswith("_tool_call") for name in hooks) else ()
        if absent := [f"plugin.{name}" for name in needed if f"plugin.{name}" not in events]:
            yield "/audit/events", f"must also hold {', '.join(absent)}"


def _repeats(items: Sequence[str]) -> Iterator[int]:
    seen: set[str] = set()
    for index, item in enumerate(items):
        if item in seen:
            yield index
        seen.add(item)


def _numbers(version: str) -> list[float]:
    return [float(part) for part in version.split(".")]
