"""The SDK for Ouroboros plugins: one file, on the standard library alone.

    import ouroboros_plugin

    kernel = ouroboros_plugin.connect()
    kernel.state.set("visits", kernel.state.get("visits", 0) + 1)

It has three parts: the client, the contract, and `FakeKernel` for a plugin's own tests. The real
kernel enforces the contract from its own copy of this file, so the fake refuses what it refuses.
"""

import base64
import json
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self, TypedDict, cast

__all__ = [
    "Denied",
    "Disconnected",
    "Event",
    "FakeKernel",
    "Invalid",
    "Kernel",
    "KernelError",
    "LimitExceeded",
    "NotFound",
    "ProgramResult",
    "RunStatus",
    "SeedContent",
    "ToolResult",
    "UnknownMethod",
    "connect",
]

Object = dict[str, Any]
SeedContent = str | Mapping[str, Any]
"""A Seed as YAML or JSON text, or as a mapping. Never a path."""


class KernelError(Exception):
    """A call was not carried out. `code` is the JSON-RPC error code."""

    code = -32000


class Denied(KernelError):
    """The capability that the call needs was not granted."""

    code = -32001


class LimitExceeded(KernelError):
    code = -32002


class OverQuota(LimitExceeded):
    """A limit that the user can raise. On the wire it is LimitExceeded."""


class NotFound(KernelError):
    code = -32003


class UnknownMethod(KernelError):
    code = -32601


class Invalid(KernelError):
    """A parameter is missing or unfit."""

    code = -32602


class Disconnected(KernelError):
    """There is no kernel to call, or it has hung up."""


_ERRORS = {kind.code: kind for kind in (Denied, LimitExceeded, NotFound, UnknownMethod, Invalid)}


class Event(TypedDict):
    sequence: int
    type: str
    data: Object
    timestamp: str


class RunStatus(TypedDict):
    finished: bool
    status: str
    """`running`, `paused`, `completed`, `failed` or `cancelled`."""
    criteria: list[Object]
    """Each one's `id`, `description` and `status`."""


class ProgramResult(TypedDict):
    exit_code: int
    data: Any
    """What `--json` would print. Of a plugin, its `stdout` and `stderr`."""
    text: str


class ToolResult(TypedDict):
    is_error: bool
    text: str
    content: list[Object]
    structured: Any


# The client


class Kernel:
    """Threads may share it. Get one from `connect`."""

    def __init__(self, exchange: Callable[[str, Object], Object]) -> None:
        self._exchange = exchange
        self.state = State(self)
        self.ledger = Journal(self, "ledger")
        self.provenance = Journal(self, "provenance")
        self.seed = Seeds(self)
        self.handoff = Handoff(self)
        self.runtime = Runtime(self)
        self.run = Runs(self)
        self.mcp = Mcp(self)

    def call(self, method: str, /, **params: Any) -> Object:
        """Any method by its name on the wire."""
        try:
            as_sent = json.loads(encode(params))
        except (TypeError, ValueError, RecursionError) as error:
            raise Invalid(f"{method}: the parameters are not JSON data ({error}).") from None
        return self._exchange(method, as_sent)

    def capabilities(self) -> list[str]:
        """What the user granted, as `name:access`."""
        return self.call("kernel.info")["capabilities"]

    def program(self, name: str, command: str, /, *argv: str, **arguments: Any) -> ProgramResult:
        """Calls a command. One of Ouroboros's own takes `arguments`, and a plugin's `argv`."""
        given = {"arguments": arguments or None, "argv": argv or None}
        return cast(
            ProgramResult, self.call("program.call", program=name, command=command, **given)
        )

    def find_secrets(self, text: str) -> list[Object]:
        """The `line` and `value` of each token, key or random password in the text."""
        return self.call("secrets.find", text=text)["secrets"]

    def progress(self, message: str, done: int | None = None, total: int | None = None) -> None:
        self.call("progress.report", message=message, done=done, total=total)


class _Capability:
    def __init__(self, kernel: Kernel) -> None:
        self._call = kernel.call


class State(_Capability):
    """JSON values that last between invocations, and that no other plugin can read."""

    def get(self, key: str, default: Any = None) -> Any:
        return self._call("state.get", key=key).get("value", default)

    def set(self, key: str, value: Any) -> None:
        self._call("state.set", key=key, value=value)

    def delete(self, key: str) -> bool:
        """Whether the key was there."""
        return self._call("state.delete", key=key)["found"]

    def keys(self) -> list[str]:
        return self._call("state.keys")["keys"]


class Journal(_Capability):
    """The plugin's own events, which can be added to and never changed."""

    def __init__(self, kernel: Kernel, name: str) -> None:
        super().__init__(kernel)
        self._name = name

    def append(self, type: str, data: Mapping[str, Any] | None = None) -> int:
        """The event's sequence number, from 1."""
        return self._call(f"{self._name}.append", type=type, data=data)["sequence"]

    def read(self, after: int = 0) -> Iterator[Event]:
        """Oldest first, from the event that follows sequence `after`."""
        while events := self._call(f"{self._name}.read", after=after)["events"]:
            yield from events
            after = events[-1]["sequence"]


class Seeds(_Capability):
    def validate(self, seed: SeedContent) -> list[str]:
        """The warnings about a valid Seed. Raises Invalid for any other."""
        return self._call("seed.validate", seed=seed)["warnings"]

    def save(self, seed: SeedContent) -> str:
        """The id that it was saved under, which is a new one if its own was taken."""
        return self._call("seed.save", seed=seed)["id"]

    def read(self, id: str) -> Object:
        return self._call("seed.read", id=id)["seed"]


class Handoff(_Capability):
    """Things for the user, who is told where they are when the command ends."""

    def artifact(self, name: str, content: str | bytes) -> None:
        if isinstance(content, bytes):
            self._call("handoff.artifact", name=name, base64=base64.b64encode(content).decode())
        else:
            self._call("handoff.artifact", name=name, text=content)

    def seed(self, seed: SeedContent) -> str:
        """The id that it was saved under."""
        return self._call("handoff.seed", seed=seed)["id"]


class Runtime(_Capability):
    def ask(self, prompt: str, schema: Mapping[str, Any] | None = None) -> Any:
        """The model's answer: text or, given the JSON Schema of an object, such an object."""
        return self._call("runtime.ask", prompt=prompt, schema=schema)["answer"]

    def start(
        self, seed: SeedContent | None = None, *, id: str | None = None, **options: Any
    ) -> str:
        """The new run's session id. The user must approve it, and it pauses if the plugin exits."""
        return self._call("runtime.start", seed=seed, id=id, options=options or None)["session_id"]

    def follow(self, session_id: str, wait: float = 0) -> RunStatus:
        """How the run stands, after waiting up to `wait` seconds for its end."""
        return cast(RunStatus, self._call("runtime.follow", session_id=session_id, wait=wait))

    def cancel(self, session_id: str) -> RunStatus:
        return cast(RunStatus, self._call("runtime.cancel", session_id=session_id))

    def wait(self, session_id: str) -> RunStatus:
        while not (status := self.follow(session_id, MAX_WAIT_SECONDS))["finished"]:
            pass
        return status


class Runs(_Capability):
    """The runs on the user's folder. `latest` stands for the newest."""

    def newest(self, limit: int = 20) -> list[Object]:
        return self._call("run.list", limit=limit)["runs"]

    def read(self, session_id: str) -> Object:
        """Its report, with each criterion's evidence."""
        return self._call("run.read", session_id=session_id)["run"]

    def diff(self, session_id: str) -> str:
        return self._call("run.diff", session_id=session_id)["diff"]


class Mcp(_Capability):
    """The servers in the user's `mcp_servers.yaml`."""

    def servers(self) -> list[str]:
        return self._call("mcp.servers")["servers"]

    def tools(self, server: str) -> list[Object]:
        """Each tool's `name`, `description` and `input_schema`."""
        return self._call("mcp.tools", server=server)["tools"]

    def call(
        self, server: str, tool: str, arguments: Mapping[str, Any] | None = None
    ) -> ToolResult:
        result = self._call("mcp.call", server=server, tool=tool, arguments=arguments)
        return cast(ToolResult, result)


class Connection:
    """JSON-RPC over a descriptor, one line to a message."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._replies = os.fdopen(descriptor, "rb", closefd=False)
        self._lock = threading.Lock()
        self._sent = 0

    def exchange(self, method: str, params: Object) -> Object:
        with self._lock:
            self._sent += 1
            request = {"jsonrpc": "2.0", "id": self._sent, "method": method, "params": params}
            try:
                unsent = memoryview(encode(request) + b"\n")
                while unsent:
                    unsent = unsent[os.write(self._descriptor, unsent) :]
                reply = json.loads(self._replies.readline())
                # A call that an exception cut short has left its reply behind.
                while reply["id"] not in (self._sent, None):
                    reply = json.loads(self._replies.readline())
            except (ConnectionError, ValueError):
                raise Disconnected("The kernel has hung up.") from None
        if error := reply.get("error"):
            raise _ERRORS.get(error["code"], KernelError)(error["message"])
        return reply["result"]


_kernels: list[Kernel] = []
_connecting = threading.Lock()


def connect() -> Kernel:
    """The kernel that started this plugin or, inside `with FakeKernel(...)`, that fake."""
    with _connecting:
        if not _kernels:
            try:
                _kernels.append(Kernel(Connection(int(os.environ["OUROBOROS_KERNEL_FD"])).exchange))
            except (KeyError, ValueError, OSError):
                hint = "Run the plugin through `ooo`; in a test, use `with FakeKernel(...)`."
                raise Disconnected(f"There is no kernel to call. {hint}") from None
        return _kernels[-1]


# The contract

PROTOCOL = 1
MAX_MESSAGE_BYTES = 4_000_000
MAX_DEPTH = 32
MAX_CALLS = 10_000
MAX_STATE_BYTES = 1_000_000
MAX_WAIT_SECONDS = 60
EVENTS_PER_PAGE = 100
# For one invocation, unless the user sets others. All but `tokens` count a method's calls.
QUOTAS = {
    **dict.fromkeys(["seed.validate", "seed.read"], 1000),
    **dict.fromkeys(["seed.save", "handoff.artifact", "handoff.seed"], 100),
    **dict.fromkeys(["run.list", "run.read", "run.diff", "mcp.tools", "mcp.call"], 100),
    "runtime.ask": 25,
    "tokens": 500_000,
    "runtime.start": 3,
    "program.call": 25,
}
# None of these names a file, chooses an agent, loosens confinement or answers for the user.
RUN_OPTIONS: Mapping[str, type] = {
    **dict.fromkeys(["no_apply", "no_qa", "consensus", "sequential", "plan_only"], bool),
    **dict.fromkeys(["jobs", "retries", "max_decomposition_depth", "max_calls"], int),
    **dict.fromkeys(["max_tokens", "timeout", "attempt_timeout"], int),
    "max_cost": float,
    "model_tier": str,
    "build_on": str,
}
PROGRAM_ARGUMENTS: Mapping[str, Mapping[str, tuple[str, ...]]] = {
    "apply": {"work": ("run", "dry_run", "criterion")},
    "drift": {"measure": ("seed", "run")},
    "evaluate": {"project": ("seed", "run", "criterion", "no_qa", "consensus")},
    "evolve": {"step": ("seed", "lineage_id", "from_run", "no_execute", "no_qa", "sequential")},
    "lineage": {"status": ("lineage",), "rewind": ("lineage", "generation", "no_apply")},
    "qa": {"artifact": ("run", "seed", "quality_bar", "pass_threshold")},
    "undo": {"work": ("run",)},
    "unstuck": {"think": ("run", "persona")},
}

# `$ref` could make the validator fetch a URL, and `pattern` could make it run for ever.
_SCHEMA_KEYWORDS = {
    *("type", "properties", "required", "additionalProperties", "items", "enum", "anyOf"),
    *("title", "description", "minimum", "maximum", "minItems", "maxItems"),
}


def encode(value: Any) -> bytes:
    """Compact JSON, by which sizes are measured. Raises ValueError for NaN or a lone surrogate."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return text.encode()


class Rule:
    def __init__(
        self, expected: str, holds: Callable[[Any], object], max_bytes: int = MAX_MESSAGE_BYTES
    ) -> None:
        self.expected = expected
        self.holds = holds
        self.max_bytes = max_bytes


class Method(NamedTuple):
    allowed_by: tuple[str, ...]
    """Any one of these capabilities allows the call. With none, every plugin may make it."""
    required: Mapping[str, Rule] = {}
    optional: Mapping[str, Rule] = {}
    one_of: Mapping[str, Rule] = {}


def _text(max_bytes: int) -> Rule:
    return Rule("text", lambda value: isinstance(value, str) and value, max_bytes)


def _matching(pattern: str, expected: str) -> Rule:
    return Rule(expected, lambda value: isinstance(value, str) and re.fullmatch(pattern, value))


def _object(max_bytes: int) -> Rule:
    return Rule("an object", lambda value: isinstance(value, dict), max_bytes)


def _is_plain_schema(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return False
    given = cast(Object, schema)
    properties, options = given.get("properties", {}), given.get("anyOf", [])
    if type(properties) is not dict or type(options) is not list:
        return False
    inner = [*cast(Object, properties).values(), *cast(list[Any], options)]
    inner += [given["items"]] if "items" in given else []
    is_closed = given.get("additionalProperties", False) is False
    return is_closed and given.keys() <= _SCHEMA_KEYWORDS and all(map(_is_plain_schema, inner))


_NAME = _text(200)
_COUNT = Rule("a whole number, 0 or more", lambda value: type(value) is int and 0 <= value < 2**53)
_TYPE = _matching(r"[A-Za-z][A-Za-z0-9_.:-]{0,99}", "a name such as `issue.imported`")
_ID = _matching(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,99}", "a Seed's id")
_FILE_NAME = _matching(r"\w[\w.-]{0,59}", "a file's name of up to 60 characters, without a folder")
_BASE64 = _matching(r"(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?", "base64")
_CONTENT = Rule("text", lambda value: isinstance(value, str))
_SEED = Rule("a Seed, as text or an object", lambda value: isinstance(value, str | dict), 1_000_000)
_VALUE = Rule("JSON data", lambda _: True, 256_000)
_WAIT = Rule(
    f"0 to {MAX_WAIT_SECONDS} seconds",
    lambda value: type(value) in (int, float) and 0 <= value <= MAX_WAIT_SECONDS,
)
_SCHEMA = Rule(
    f"the JSON Schema of an object, using only {', '.join(sorted(_SCHEMA_KEYWORDS))}",
    lambda value: _is_plain_schema(value) and value.get("type") == "object",
    16_000,
)


def _are_run_options(options: Any) -> bool:
    def fits(name: str, value: Any) -> bool:
        wanted = RUN_OPTIONS.get(name)
        return type(value) is wanted or (wanted is float and type(value) is int)

    return isinstance(options, dict) and all(fits(*each) for each in cast(Object, options).items())


def _are_words(words: Any) -> bool:
    given = cast(list[Any], words) if isinstance(words, list) else [None]
    return all(isinstance(word, str) and "\0" not in word for word in given)


_OPTIONS = Rule(f"an object with some of {', '.join(RUN_OPTIONS)}", _are_run_options)
_PROGRAM = _matching(r"[a-z0-9][a-z0-9-]{0,63}", "a name such as `evolve`")


def _reading(name: str) -> tuple[str, ...]:
    return (f"{name}:read", f"{name}:write")


_HANDOFF = ("handoff:attach", "handoff:write")
_EXECUTE = ("runtime:execute",)

METHODS: Mapping[str, Method] = {
    "kernel.info": Method(()),
    "state.get": Method(_reading("state"), {"key": _NAME}),
    "state.keys": Method(_reading("state")),
    "state.set": Method(("state:write",), {"key": _NAME, "value": _VALUE}),
    "state.delete": Method(("state:write",), {"key": _NAME}),
    "ledger.append": Method(("ledger:write",), {"type": _TYPE}, {"data": _object(64_000)}),
    "ledger.read": Method(_reading("ledger"), {}, {"after": _COUNT}),
    "provenance.append": Method(("provenance:write",), {"type": _TYPE}, {"data": _object(64_000)}),
    "provenance.read": Method(_reading("provenance"), {}, {"after": _COUNT}),
    "seed.validate": Method(_reading("seed"), {"seed": _SEED}),
    "seed.read": Method(_reading("seed"), {"id": _ID}),
    "seed.save": Method(("seed:write",), {"seed": _SEED}),
    "progress.report": Method(
        ("progress:write",), {"message": _text(1000)}, {"done": _COUNT, "total": _COUNT}
    ),
    "handoff.artifact": Method(
        _HANDOFF, {"name": _FILE_NAME}, {}, {"text": _CONTENT, "base64": _BASE64}
    ),
    "handoff.seed": Method(_HANDOFF, {"seed": _SEED}),
    "runtime.ask": Method(_EXECUTE, {"prompt": _text(200_000)}, {"schema": _SCHEMA}),
    "runtime.start": Method(_EXECUTE, {}, {"options": _OPTIONS}, {"seed": _SEED, "id": _ID}),
    "runtime.follow": Method(_EXECUTE, {"session_id": _NAME}, {"wait": _WAIT}),
    "runtime.cancel": Method(_EXECUTE, {"session_id": _NAME}),
    "run.list": Method(("run:read",), {}, {"limit": _COUNT}),
    "run.read": Method(("run:read",), {"session_id": _NAME}),
    "run.diff": Method(("run:read",), {"session_id": _NAME}),
    # It needs the capability `program:NAME`, of the program that it calls.
    "program.call": Method(
        (),
        {"program": _PROGRAM, "command": _PROGRAM},
        {"arguments": _object(1_000_000), "argv": Rule("a list of words", _are_words, 100_000)},
    ),
    "secrets.find": Method((), {"text": _CONTENT}),
    "mcp.servers": Method(("mcp:read", "mcp:execute")),
    "mcp.tools": Method(("mcp:read", "mcp:execute"), {"server": _NAME}),
    "mcp.call": Method(
        ("mcp:execute",), {"server": _NAME, "tool": _NAME}, {"arguments": _object(1_000_000)}
    ),
}


class Gate:
    """Decides on the calls of one invocation."""

    def __init__(self, granted: Collection[str], quotas: Mapping[str, int]) -> None:
        self.granted, self.quotas = granted, {**QUOTAS, **quotas}
        self._admitted: Counter[str] = Counter()

    def capability_for(self, name: str, params: Object) -> str | None:
        """The granted capability that allows the method or, without one, the least that would."""
        if name == "program.call":
            program = params.get("program")
            return f"program:{program}" if _PROGRAM.holds(program) else None
        allowed_by = METHODS[name].allowed_by if name in METHODS else ()
        held = [each for each in allowed_by if each in self.granted]
        return next(iter(held or allowed_by), None)

    def admit(self, name: str, params: Object) -> Object:
        """The parameters of an allowed call, without optional ones that are null."""
        if name not in METHODS:
            raise UnknownMethod(f"There is no method `{name[:100]}`.")
        method, capability = METHODS[name], self.capability_for(name, params)
        if capability and capability not in self.granted:
            raise Denied(f"{name} needs the capability `{capability}`, which was not granted.")
        params = _checked(name, method, params)
        if name == "program.call":
            _check_program_call(params["program"], params["command"], params.get("arguments", {}))
        if name in self.quotas and self._admitted[name] >= self.quotas[name]:
            raise OverQuota(f"{name}: at most {self.quotas[name]:,} in one invocation.")
        self._admitted[name] += 1
        return params


def _checked(name: str, method: Method, params: Object) -> Object:
    rules = {**method.required, **method.optional, **method.one_of}
    if unknown := params.keys() - rules:
        raise Invalid(f"{name} takes no `{min(unknown)[:100]}`.")
    if missing := method.required.keys() - params:
        raise Invalid(f"{name} needs `{min(missing)}`.")
    given = {
        key: each for key, each in params.items() if each is not None or key in method.required
    }
    if method.one_of and len(given.keys() & method.one_of) != 1:
        raise Invalid(f"{name} needs either `{'` or `'.join(method.one_of)}`.")
    for key, value in given.items():
        if _is_too_deep(value):
            raise LimitExceeded(f"{name}: `{key}` is nested deeper than {MAX_DEPTH} levels.")
        if len(encode(value)) > rules[key].max_bytes:
            raise LimitExceeded(f"{name}: `{key}` is larger than {rules[key].max_bytes:,} bytes.")
        if not rules[key].holds(value):
            raise Invalid(f"{name}: `{key}` must be {rules[key].expected}.")
    return given


def _check_program_call(program: str, command: str, arguments: Object) -> None:
    commands = PROGRAM_ARGUMENTS.get(program)
    if commands and command not in commands:
        raise Invalid(f"program.call: of `{program}`, a plugin may call {', '.join(commands)}.")
    allowed = commands[command] if commands else ()
    if unknown := arguments.keys() - allowed:
        taken = ", ".join(allowed) or "`argv`"
        raise Invalid(f"program.call: `{program}` takes {taken}, not `{min(unknown)[:100]}`.")


def _is_too_deep(value: Any, room: int = MAX_DEPTH) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = cast(Object, value).values() if isinstance(value, dict) else cast(list[Any], value)
    return room == 0 or any(_is_too_deep(each, room - 1) for each in inner)


def with_value(state: Object, key: str, value: Any) -> Object:
    changed = state | {key: value}
    if len(encode(changed)) > MAX_STATE_BYTES:
        raise LimitExceeded(f"A plugin's state holds at most {MAX_STATE_BYTES:,} bytes.")
    return changed


# The fake


class FakeKernel(Kernel):
    """A kernel in memory, for tests. Inside its `with` block, `connect` returns it.

        with FakeKernel(["state:write"]) as kernel:
            my_plugin.main()
        assert kernel.state.get("visits") == 1

    `answers` are the model's, in order. `tools` holds a function for each tool of each server.
    A run ends at once with `run_status`, or with None is declined by the user. Seeds get a shallow
    check, and must not be YAML text. `reports` are the runs that can be read, newest first, each
    with its `diff`. `programs` holds a function for each `NAME COMMAND`, which returns its result.
    `secrets` are the values that `find_secrets` finds.
    """

    def __init__(
        self,
        capabilities: Iterable[str],
        *,
        plugin: str = "plugin",
        answers: Iterable[Any] = (),
        tools: Mapping[str, Mapping[str, Callable[..., Any]]] | None = None,
        run_status: str | None = "completed",
        reports: Iterable[Object] = (),
        programs: Mapping[str, Callable[..., ProgramResult]] | None = None,
        secrets: Iterable[str] = (),
        quotas: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__(self._answer)
        self.calls: list[tuple[str, Object]] = []
        """Every call that was allowed, as method and parameters."""
        self.values: Object = {}
        self.events: dict[str, list[Event]] = {"ledger": [], "provenance": []}
        self.seeds: dict[str, Object] = {}
        self.artifacts: dict[str, bytes] = {}
        self.runs: dict[str, Object] = {}
        self._gate = Gate(sorted(set(capabilities)), quotas or {})
        self._reports = {each["session_id"]: each for each in reports}
        self._programs = programs or {}
        self._secret_values = list(secrets)
        self._plugin = plugin
        self._answers = list(answers)
        self._tools = tools or {}
        self._run_status = run_status
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        _kernels.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _kernels.remove(self)

    def _answer(self, method: str, params: Object) -> Object:
        with self._lock:
            if len(self.calls) >= MAX_CALLS:
                raise LimitExceeded(f"At most {MAX_CALLS:,} calls in one invocation.")
            params = self._gate.admit(method, params)
            self.calls.append((method, params))
            area, _, verb = method.partition(".")
            if area in self.events:
                result = self._journal(self.events[area], verb, params)
            else:
                result = getattr(self, f"_{area}")(verb, params)
            return json.loads(encode(result))

    def _kernel(self, _verb: str, _params: Object) -> Object:
        about = {"protocol": PROTOCOL, "plugin": self._plugin, "capabilities": self._gate.granted}
        return about | {"quotas": self._gate.quotas}

    def _run(self, verb: str, params: Object) -> Object:
        if verb == "list":
            return {"runs": list(self._reports.values())[: params.get("limit", 20)]}
        id = params["session_id"]
        report = _found(
            self._reports, next(iter(self._reports), id) if id == "latest" else id, "run"
        )
        if verb == "diff":
            return {"diff": report.get("diff", ""), "changes": report.get("changes", [])}
        return {"run": report}

    def _program(self, _verb: str, params: Object) -> Object:
        answer = _found(self._programs, f"{params['program']} {params['command']}", "program")
        return answer(*params.get("argv", ()), **params.get("arguments", {}))

    def _secrets(self, _verb: str, params: Object) -> Object:
        lines = enumerate(params["text"].split("\n"), start=1)
        found = ((n, value) for n, line in lines for value in self._secret_values if value in line)
        return {"secrets": [{"line": line, "value": value} for line, value in found]}

    def _progress(self, _verb: str, _params: Object) -> Object:
        return {}

    def _state(self, verb: str, params: Object) -> Object:
        if verb == "keys":
            return {"keys": sorted(self.values)}
        key = params["key"]
        if verb == "set":
            self.values = with_value(self.values, key, params["value"])
            return {}
        if key not in self.values:
            return {"found": False}
        value = self.values.pop(key) if verb == "delete" else self.values[key]
        return {"found": True} | ({"value": value} if verb == "get" else {})

    def _journal(self, events: list[Event], verb: str, params: Object) -> Object:
        if verb == "read":
            return {"events": events[params.get("after", 0) :][:EVENTS_PER_PAGE]}
        now = time.strftime("%Y-%m-%dT%H:%M:%S.000000+00:00", time.gmtime())
        data = params.get("data", {})
        events.append(
            Event(sequence=len(events) + 1, type=params["type"], data=data, timestamp=now)
        )
        return {"sequence": len(events)}

    def _seed(self, verb: str, params: Object) -> Object:
        if verb == "read":
            return {"seed": _found(self.seeds, params["id"], "Seed")}
        seed = _shallow_seed(params["seed"])
        if verb == "validate":
            return {"seed": seed, "warnings": []}
        metadata = seed.get("metadata", {}) | {"origin": f"plugin:{self._plugin}"}
        if not _ID.holds(metadata.get("seed_id")) or metadata["seed_id"] in self.seeds:
            metadata["seed_id"] = f"seed_{os.urandom(6).hex()}"
        self.seeds[metadata["seed_id"]] = seed | {"metadata": metadata}
        return {"id": metadata["seed_id"], "warnings": []}

    def _handoff(self, verb: str, params: Object) -> Object:
        if verb == "seed":
            return self._seed("save", params)
        content = (
            params["text"].encode() if "text" in params else base64.b64decode(params["base64"])
        )
        self.artifacts[params["name"]] = content
        return {}

    def _runtime(self, verb: str, params: Object) -> Object:
        if verb == "ask":
            if not self._answers:
                raise KernelError("The fake model has no answer left: pass `answers`.")
            return {"answer": self._answers.pop(0)}
        if verb == "start":
            seed_id = params.get("id") or self._seed("save", params)["id"]
            seed = _found(self.seeds, seed_id, "Seed")
            if self._run_status is None:
                raise KernelError("runtime.start failed. The user is told why.")
            session_id = f"run_{os.urandom(6).hex()}"
            self.runs[session_id] = seed
            return {"session_id": session_id}
        seed = _found(self.runs, params["session_id"], "run")
        verdict = "passed" if self._run_status == "completed" else "failed"
        criteria = [
            {"id": each["id"], "description": each["description"], "status": verdict}
            for each in seed["acceptance_criteria"]
        ]
        return {"finished": True, "status": self._run_status, "criteria": criteria}

    def _mcp(self, verb: str, params: Object) -> Object:
        if verb == "servers":
            return {"servers": list(self._tools)}
        tools = _found(self._tools, params["server"], "MCP server")
        if verb == "tools":
            described = ({"name": name, "description": tools[name].__doc__ or ""} for name in tools)
            return {"tools": [each | {"input_schema": {"type": "object"}} for each in described]}
        try:
            value, is_error = tools[params["tool"]](**params.get("arguments", {})), False
        except Exception as error:
            value, is_error = f"{params['tool']}: {error!r}", True
        text = value if isinstance(value, str) else json.dumps(value)
        structured = cast(Object, value) if isinstance(value, dict) else None
        content = [{"type": "text", "text": text}]
        return {"is_error": is_error, "text": text, "content": content, "structured": structured}


def _found(known: Mapping[Any, Any], key: object, kind: str) -> Any:
    if key not in known:
        raise NotFound(f"There is no {kind} `{key}`.")
    return known[key]


def _shallow_seed(content: Any) -> Object:
    try:
        seed: Any = json.loads(content) if isinstance(content, str) else content
    except ValueError:
        raise Invalid("The fake kernel reads no YAML: pass the Seed as a mapping.") from None
    match seed:
        case {"goal": str(goal), "acceptance_criteria": [_, *_]} if goal:
            given = cast(Object, seed)
        case _:
            raise Invalid("A Seed needs a `goal` and a list of `acceptance_criteria`.")
    criteria = [
        {"id": str(number)} | ({"description": each} if isinstance(each, str) else each)
        for number, each in enumerate(given["acceptance_criteria"], start=1)
    ]
    return given | {"acceptance_criteria": criteria}
