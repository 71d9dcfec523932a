"""What a user has granted to a plugin, and the rules for changing that. No I/O."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from ..kernel.errors import Refused
from ..kernel.home import Home
from ..kernel.text import one_line
from .manifest import SKILLS, Command, Manifest, Permission, Reach

READ_WORKSPACE = "filesystem:read"
WRITE_WORKSPACE = "filesystem:write"
START_PROGRAMS = "shell:execute"
LISTEN = "network:listen"
LOCAL_SCOPES = frozenset({READ_WORKSPACE, WRITE_WORKSPACE, START_PROGRAMS, LISTEN})
NETWORK_SCOPES = frozenset({"network:read", "network:write"})
# What a plugin writes or says as the agent or the model ends up in code that the user runs.
_BEYOND_THE_SANDBOX = ("runtime:execute", "role:runtime", "role:model", SKILLS)


class GrantedScope(NamedTuple):
    reach: Reach
    any_host: bool
    """Stored explicitly, so that revoking the last listed host cannot allow every host."""
    granted_at: str
    granted_by: str
    vetted: bool = False
    """False if it is from a release whose `--yes` granted more than `needs_naming` now allows."""


class Tools(NamedTuple):
    """The outside programs that a plugin runs, as they were found when the user consented."""

    executables: Mapping[str, str] = {}
    """Paths by name."""
    readable: tuple[str, ...] = ()


class Grant(NamedTuple):
    scopes: Mapping[str, GrantedScope] = {}
    capabilities: tuple[str, ...] = ()
    allowed: Reach = Reach()
    """What the user added with `--allow-host` and its like."""
    tools: Tools = Tools()
    sandboxed: bool = True
    programs: Mapping[str, Tools] = {}
    """What the user added with `--allow-program`, by the name that they gave."""
    denied: Reach = Reach()
    """The paths of `--deny-read` and `--deny-write`. They outweigh all the rest."""
    quotas: Mapping[str, int] = {}
    """For kernel calls, where the user has set others than the usual ones."""

    @property
    def reach(self) -> Reach:
        total = self.allowed
        for scope in self.scopes.values():
            total |= scope.reach
        return total

    @property
    def any_host(self) -> bool:
        return any(scope.any_host for scope in self.scopes.values())


def is_outside(path: str) -> bool:
    return path.startswith(("/", "~"))


def is_label(permission: Permission) -> bool:
    """Whether granting it changes nothing in the sandbox."""
    return permission.scope not in LOCAL_SCOPES | NETWORK_SCOPES and not permission.reach


def asks_for_any_host(permission: Permission) -> bool:
    return permission.scope in NETWORK_SCOPES and not permission.reach.hosts


def needs_naming(permission: Permission) -> bool:
    """Whether it must be granted by name, not by `--yes`."""
    return _always_needed_naming(permission) or _only_seems_contained(permission)


def _always_needed_naming(permission: Permission) -> bool:
    reach = permission.reach
    outside = any(map(is_outside, reach.read + reach.write))
    return permission.destructive or outside or bool(reach.env) or asks_for_any_host(permission)


def _only_seems_contained(permission: Permission) -> bool:
    """Its paths lie in the workspace and its hosts are listed, and yet it reaches beyond them."""
    if permission.scope == LISTEN or not permission.reach:
        return permission.scope == LISTEN
    from .hosts import is_anyones, is_local
    from .protected import is_protected

    hosts, _, read, write = permission.reach
    return (
        any(is_protected(path, writing=False) for path in read)
        or any(is_protected(path, writing=True) for path in write)
        or any(is_local(host) or is_anyones(host) for host in hosts)
    )


def in_force(grant: Grant, manifest: Manifest) -> Grant:
    """Without the scopes that an earlier `--yes` may have granted, and that now need naming."""

    def stands(name: str, scope: GrantedScope) -> bool:
        if scope.vetted or (asked := manifest.permissions.get(name)) is None:
            return True
        was_named = not asked.required or _always_needed_naming(asked)
        return was_named or not _only_seems_contained(asked._replace(reach=scope.reach))

    scopes = {name: scope for name, scope in grant.scopes.items() if stands(name, scope)}
    return grant._replace(scopes=scopes)


def leaves_the_sandbox(capability: str) -> bool:
    return capability in _BEYOND_THE_SANDBOX or capability.startswith(("mcp:", "program:"))


def granted_by_yes(manifest: Manifest) -> list[str]:
    """The scopes and capabilities that `--yes` grants."""
    required = (each for each in manifest.permissions.values() if each.required)
    scopes = [each.scope for each in required if not needs_naming(each)]
    return scopes + ordinary_capabilities(manifest)


def ordinary_capabilities(manifest: Manifest) -> list[str]:
    return [each for each in manifest.capabilities if not leaves_the_sandbox(each)]


def missing_scopes(manifest: Manifest, grant: Grant, command: Command | None = None) -> list[str]:
    """The scopes that must be granted before the plugin, or this command of it, may run.

    An optional scope is usually not among them, because the sandbox denies what it would allow.
    It is if the command lists it and it is a label, which the sandbox cannot enforce, or is
    destructive, since a denial could leave such work half done.
    """
    listed = (command and command.scopes) or ()
    return [
        scope
        for scope, each in manifest.permissions.items()
        if scope not in grant.scopes
        and (each.required or (scope in listed and (each.destructive or is_label(each))))
    ]


def for_command(grant: Grant, command: Command) -> Grant:
    """The part of a grant that applies to one command.

    A command that lists scopes gets only those. If all of them are about files and programs, it
    also gets none of the hosts that the user added.
    """
    if command.scopes is None:
        return grant
    scopes = {name: scope for name, scope in grant.scopes.items() if name in command.scopes}
    hosts = () if LOCAL_SCOPES.issuperset(command.scopes) else grant.allowed.hosts
    return grant._replace(scopes=scopes, allowed=grant.allowed._replace(hosts=hosts))


def widened(
    grant: Grant,
    permissions: Collection[Permission],
    capabilities: Collection[str],
    allowed: Reach,
    *,
    at: str,
    by: str,
) -> Grant:
    """Hosts that the user lists take the place of "any host"."""
    scopes = {
        each.scope: GrantedScope(each.reach, asks_for_any_host(each), at, by, vetted=True)
        for each in permissions
    }
    scopes = {**grant.scopes, **scopes}
    allowed = grant.allowed | allowed
    if allowed.hosts:
        scopes = {name: _without_any_host(scope) for name, scope in scopes.items()}
    capabilities = tuple(dict.fromkeys((*grant.capabilities, *capabilities)))
    return grant._replace(scopes=scopes, capabilities=capabilities, allowed=allowed)


def _without_any_host(scope: GrantedScope) -> GrantedScope:
    from .hosts import is_anyones

    hosts = tuple(each for each in scope.reach.hosts if not is_anyones(each))
    return scope._replace(reach=scope.reach._replace(hosts=hosts), any_host=False)


def narrowed(grant: Grant, revoked: Collection[str]) -> Grant:
    """Take away scopes, capabilities, and entries of the user's own lists."""
    scopes = {name: scope for name, scope in grant.scopes.items() if name not in revoked}
    allowed, denied = (
        Reach(*(tuple(each for each in items if each not in revoked) for items in lists))
        for lists in (grant.allowed, grant.denied)
    )
    programs = {name: each for name, each in grant.programs.items() if name not in revoked}
    grant = grant._replace(programs=programs, denied=denied)
    if NETWORK_SCOPES.intersection(revoked) and not NETWORK_SCOPES.intersection(scopes):
        allowed = allowed._replace(hosts=())
    capabilities = tuple(each for each in grant.capabilities if each not in revoked)
    return grant._replace(scopes=scopes, capabilities=capabilities, allowed=allowed)


def items_of(grant: Grant) -> list[str]:
    """All of a grant as short words, for the audit log and for telling what changed."""
    reach = grant.reach
    return [
        *grant.scopes,
        *grant.capabilities,
        *(["host=*"] if grant.any_host else []),
        *(f"host={host}" for host in reach.hosts),
        *(f"env={name}" for name in reach.env),
        *(f"read={path}" for path in dict.fromkeys(reach.read + grant.tools.readable)),
        *(f"write={path}" for path in reach.write),
        *(f"program={name}" for name in grant.programs),
        *(f"deny-read={path}" for path in grant.denied.read),
        *(f"deny-write={path}" for path in grant.denied.write),
        *(f"quota={name}={limit}" for name, limit in grant.quotas.items()),
        *([] if grant.sandboxed else ["no-sandbox"]),
    ]


def denied_reads(grant: Grant, workspace: Path) -> Callable[[str], bool]:
    """Tells whether `--deny-read` covers a path from the workspace."""
    denied = tuple(f"{workspace / each}/" for each in grant.denied.read)
    return lambda path: f"{workspace}/{path}/".startswith(denied)


def check_path(path: Path, home: Home) -> None:
    if overlaps_state(path, home):
        raise Refused(
            f"{one_line(str(path))} overlaps Ouroboros's own files in {home.path}.",
            "No plugin may reach those. Name another folder.",
        )


def overlaps_state(path: Path, home: Home) -> bool:
    return home.path.is_relative_to(path) or path.is_relative_to(home.path)
