"""Says in words what a permission or a grant allows. It goes by what the sandbox enforces."""

from collections.abc import Iterable

from ..kernel.text import one_line
from .grants import (
    LISTEN,
    NETWORK_SCOPES,
    READ_WORKSPACE,
    START_PROGRAMS,
    WRITE_WORKSPACE,
    Grant,
    Tools,
    asks_for_any_host,
    is_outside,
)
from .manifest import Manifest, Permission, Reach

_SCOPES = {
    READ_WORKSPACE: "read the folder that you call it from, but no file of secrets",
    WRITE_WORKSPACE: "read, change and delete files in the folder that you call it from, "
    "but not secrets, nor settings that other programs obey",
    LISTEN: "take connections from programs on this machine",
    START_PROGRAMS: "start other programs, in the same sandbox",
}
_CAPABILITIES = {
    "state": "keep values of its own between calls",
    "ledger": "keep a record of its own events",
    "provenance": "keep a record of where its results came from",
    "seed": "read and check your saved Seeds",
    "seed:write": "read and check your saved Seeds, and save new ones",
    "progress": "show its progress",
    "handoff": "hand you a file or a Seed",
    "runtime": "a label only, which allows no call",
    "runtime:execute": "ask your model and start runs, at your cost; "
    "an agent works OUTSIDE the sandbox, with your rights",
    "mcp": "call your MCP tools, which run OUTSIDE the sandbox, with your rights",
    "mcp:read": "start your MCP servers, OUTSIDE the sandbox, and list their tools",
    "run": "read the evidence and the diff of the runs on the folder that you call it from",
    "role:check": "read the work of each run, without secret files, and keep it from passing",
    "role:veto": "read the work of each run, and keep it from being applied",
    "role:listener": "hear how each run goes: its goal, criteria and verdicts, and why it stopped",
    "role:runtime": "be the agent when you choose it with --runtime: change a copy of your "
    "project, which checks then run OUTSIDE its sandbox",
    "role:model": "be the model when you choose it with --llm-backend: read your code, "
    "judge work, and write checks that run OUTSIDE its sandbox",
    "skills": "give instructions to your agent, which works OUTSIDE the sandbox, with your rights",
}
_ANY_HOST = "send data to and receive it from ANY host, this machine and its local network included"
NO_SANDBOX = "do ANYTHING that you can: it runs without the sandbox"


def permission_effect(permission: Permission) -> str:
    effect = _scope_effect(permission.scope, permission.reach, asks_for_any_host(permission))
    return f"DESTRUCTIVE: {effect}" if permission.destructive else effect


def capability_effect(capability: str) -> str:
    if (program := capability.removeprefix("program:")) != capability:
        return f"call `ooo {program}` as you would, OUTSIDE its own sandbox, and see the result"
    return _CAPABILITIES.get(capability) or _CAPABILITIES[capability.partition(":")[0]]


def grant_lines(grant: Grant) -> list[str]:
    rows = [
        *([] if grant.sandboxed else [("--no-sandbox", NO_SANDBOX)]),
        *(
            (name, _scope_effect(name, scope.reach, scope.any_host))
            for name, scope in grant.scopes.items()
        ),
        *((each, capability_effect(each)) for each in grant.capabilities),
        *(("added by you", effect) for effect in _reach_effects(grant.allowed)),
        *(("added by you", _program_effect(each)) for each in grant.programs.values()),
        *(
            ("set by you", f"a quota of {limit:,} for {name}")
            for name, limit in grant.quotas.items()
        ),
        *(("for its tools", f"read {path}") for path in grant.tools.readable),
        *(("denied by you", f"NOT read or change {_placed(path)}") for path in grant.denied.read),
        *(("denied by you", f"NOT change {_placed(path)}") for path in grant.denied.write),
    ]
    return aligned(rows) or ["  nothing beyond its own files"]


def aligned(rows: Iterable[tuple[str, str]]) -> list[str]:
    cells = [(one_line(left), one_line(right)) for left, right in rows]
    width = max((len(left) for left, _ in cells), default=0)
    return [f"  {left.ljust(width)}  {right}" for left, right in cells]


def trust_command(name: str, scopes: Iterable[str]) -> str:
    return " ".join(["ooo plugin trust", name, *(f"--scope {each}" for each in scopes)])


def how_to_grant(manifest: Manifest, scopes: list[str]) -> str:
    rows = [(scope, permission_effect(manifest.permissions[scope])) for scope in scopes]
    lines = [*aligned(rows), f"To grant: {trust_command(manifest.name, scopes)}"]
    if any(asks_for_any_host(manifest.permissions[scope]) for scope in scopes):
        lines.append("Add --allow-host HOST to keep it to the hosts that you name.")
    return "\n".join(lines)


def _scope_effect(scope: str, reach: Reach, any_host: bool) -> str:
    effects = [_SCOPES[scope]] if scope in _SCOPES else []
    if any_host:
        effects.append(_ANY_HOST)
    if effects := effects + _reach_effects(reach):
        return "; ".join(effects)
    if scope in NETWORK_SCOPES:
        return "reach the hosts that you added, and no other"
    return "a label only, which the sandbox cannot enforce"


def _reach_effects(reach: Reach) -> list[str]:
    hosts = ", ".join(map(_host_in_words, reach.hosts))
    return [
        *([f"send data to and receive it from {hosts}"] if hosts else []),
        *(f"see the variable {name}" for name in reach.env),
        *(f"read {_path_in_words(path, writing=False)}" for path in reach.read),
        *(f"read, change and delete {_path_in_words(path, writing=True)}" for path in reach.write),
    ]


def _program_effect(program: Tools) -> str:
    effect = f"run {', '.join(program.executables.values())}"
    return "; ".join([effect, *(f"read {path}" for path in program.readable)])


def _host_in_words(host: str) -> str:
    from .hosts import is_anyones, is_local

    if is_anyones(host):
        return f"{host} (as good as ANY host: anyone can get such a name)"
    return f"{host} (this machine or its network)" if is_local(host) else host


def _path_in_words(path: str, writing: bool) -> str:
    from .protected import is_protected

    if is_outside(path) or not is_protected(path, writing=writing):
        return _placed(path)
    is_secret = is_protected(path, writing=False)
    why = "it may hold SECRETS" if is_secret else "programs OUTSIDE the sandbox run or obey it"
    return f"{_placed(path)} ({why})"


def _placed(path: str) -> str:
    return path if is_outside(path) else f"./{path}"
