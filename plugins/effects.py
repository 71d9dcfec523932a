"""Says in words what a permission or a grant allows. It goes by what the sandbox enforces."""

from collections.abc import Iterable

from ..kernel.text import one_line
from .grants import (
    NETWORK_SCOPES,
    READ_WORKSPACE,
    START_PROGRAMS,
    WRITE_WORKSPACE,
    Grant,
    asks_for_any_host,
    is_outside,
)
from .manifest import Manifest, Permission, Reach

_SCOPES = {
    READ_WORKSPACE: "read the folder that you call it from",
    WRITE_WORKSPACE: "read, change and delete files in the folder that you call it from",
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
    "role:check": "read the work of each run, without secret files, and keep it from passing",
    "role:veto": "read the work of each run, and keep it from being applied",
    "role:listener": "hear how each run goes: its goal, its criteria and their verdicts",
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
        *(("for its tools", f"read {path}") for path in grant.tools.readable),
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


def after_failure(manifest: Manifest, whole: Grant, used: Grant, exit_code: int) -> str:
    """A plugin reports a denial like any other error, so the user is told what it was granted."""
    name = manifest.name
    granted = [*used.scopes, *used.capabilities, *_reach_effects(used.reach)]
    summary = one_line(", ".join(granted)) or "nothing beyond its own files"
    if not used.sandboxed:
        return f"`{name}` exited with {exit_code}. It ran without the sandbox."
    lines = [f"`{name}` exited with {exit_code}. It was granted: {summary}."]
    if unlisted := [scope for scope in whole.scopes if scope not in used.scopes]:
        lines.append(f"This command does not list {', '.join(unlisted)}, so it ran without.")
    held = {*whole.scopes, *whole.capabilities}
    if more := [
        each for each in (*manifest.permissions, *manifest.capabilities) if each not in held
    ]:
        lines.append(f"It also asks for {', '.join(more)}: {trust_command(name, more[:1])}")
    flags = "--allow-read, --allow-write, --allow-host or --allow-env"
    return "\n".join([*lines, f"To grant more: ooo plugin trust {name}, with {flags}."])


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
    def placed(path: str) -> str:
        return path if is_outside(path) else f"./{path}"

    return [
        *([f"send data to and receive it from {', '.join(reach.hosts)}"] if reach.hosts else []),
        *(f"see the variable {name}" for name in reach.env),
        *(f"read {placed(path)}" for path in reach.read),
        *(f"read, change and delete {placed(path)}" for path in reach.write),
    ]
