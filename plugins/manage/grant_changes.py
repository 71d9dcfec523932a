"""Turns what the user asked for into a grant, and records the difference in the audit log."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...kernel.errors import BadInput
from ...kernel.text import did_you_mean, one_line
from .. import grants, stored
from ..audit_trail import Trail, plugin_field
from ..grants import Grant, Tools, check_path, is_outside, items_of
from ..hosts import parse_host
from ..lock import LockEntry
from ..manifest import MANIFEST_FILE, Manifest, Reach
from ..sdk.ouroboros_plugin import QUOTAS
from ..validation import invalid_manifest
from .context import ManageContext
from .tools import find_program, find_tools

BY_THE_USER = "user:cli"


@dataclass(frozen=True)
class GrantChange:
    """What the user said on the command line."""

    grant: Collection[str] = ()
    """Scopes and capabilities."""
    allow: Reach = field(default_factory=Reach)
    revoke: Collection[str] = ()
    sandboxed: bool | None = None
    by: str = BY_THE_USER
    programs: Collection[str] = ()
    deny: Reach = field(default_factory=Reach)
    quotas: Collection[str] = ()
    """Each as NAME=NUMBER."""

    @property
    def adds(self) -> bool:
        named = self.grant or self.allow or self.programs or self.quotas
        return bool(named or self.sandboxed is False)

    @property
    def removes(self) -> bool:
        return bool(self.revoke or self.sandboxed)


def changed_grant(
    grant: Grant, manifest: Manifest, change: GrantChange, caller: ManageContext
) -> Grant:
    declared = [*manifest.permissions, *manifest.capabilities]
    names = named_in(change, manifest)
    # Paths are resolved now, so that the sandbox notices a link that is put in them later.
    permissions = [
        permission._replace(reach=_checked(permission.reach, caller, typed=False))
        for scope, permission in manifest.permissions.items()
        if scope in names
    ]
    capabilities = [each for each in manifest.capabilities if each in names]
    allowed = _checked(change.allow, caller, typed=True)
    grant = grants.widened(grant, permissions, capabilities, allowed, at=stored.now(), by=change.by)
    programs = {name: find_program(name, caller.cwd, caller.home) for name in change.programs}
    denied = grant.denied | _denied(change.deny, caller)
    grant = grant._replace(programs={**grant.programs, **programs}, denied=denied)
    grant = grant._replace(quotas={**grant.quotas, **dict(map(_quota, change.quotas))})
    own = [*(item for items in (*grant.allowed, *denied) for item in items), *grant.programs]
    revoked: list[str] = []
    for name in change.revoke:
        paths = [path for path in _forms_of(name, caller) if path in own]
        revoked += paths or _resolve_name(name, declared + own, manifest)
    grant = grants.narrowed(grant, revoked)
    return grant if change.sandboxed is None else grant._replace(sandboxed=change.sandboxed)


def named_in(change: GrantChange, manifest: Manifest) -> list[str]:
    """The scopes and capabilities that it grants, by their full names."""
    declared = [*manifest.permissions, *manifest.capabilities]
    return [each for name in change.grant for each in _resolve_name(name, declared, manifest)]


def _quota(text: str) -> tuple[str, int]:
    name, _, number = text.partition("=")
    if name not in QUOTAS:
        hint = did_you_mean(name, QUOTAS) or f"The quotas are {', '.join(QUOTAS)}."
        raise BadInput(f"There is no quota `{one_line(name, 80)}`.", hint)
    if not re.fullmatch(r"[0-9]{1,12}", number):
        raise BadInput(f"Write the quota as {name}=NUMBER, such as {name}={QUOTAS[name]}.")
    return name, int(number)


def _denied(typed: Reach, caller: ManageContext) -> Reach:
    for text in typed.read + typed.write:
        if not text:
            raise BadInput("--deny-read and --deny-write take a path, and this one is empty.")
        if os.path.lexists(_absolute(text, caller)):
            continue
        if re.search(r"[*?[]", text):
            hint = "Name each file or folder, with a flag of its own."
            raise BadInput(f"`{one_line(text)}` does not exist, and patterns are not read.", hint)
        caller.user.tell(f"{one_line(text)} does not exist here yet. It is denied nonetheless.")
    read, write = (
        tuple(form for text in paths for form in _forms_of(text, caller))
        for paths in (typed.read, typed.write)
    )
    return Reach(read=read, write=write)


def _forms_of(text: str, caller: ManageContext) -> list[str]:
    """A relative path is denied here, and also in each other workspace."""
    relative = os.path.normpath(text)
    is_inside = not is_outside(relative) and relative.partition("/")[0] not in (".", "..")
    return [_absolute(text, caller), *([relative] if is_inside else [])]


def _resolve_name(name: str, known: list[str], manifest: Manifest) -> list[str]:
    """A capability may be named without its access: `mcp`."""
    if name in known:
        return [name]
    if matching := [each for each in manifest.capabilities if each.startswith(f"{name}:")]:
        return matching
    raise BadInput(
        f"`{manifest.name}` does not declare `{one_line(name, 80)}`.",
        did_you_mean(name, known) or f"It has: {one_line(', '.join(known)) or 'nothing'}.",
    )


def _checked(reach: Reach, caller: ManageContext, *, typed: bool) -> Reach:
    """Checks hosts, variables and paths, and makes paths absolute.

    A relative path that the user `typed` starts in the current folder. One from the manifest
    stays relative, since it means the workspace of each call.
    """

    def fixed(text: str, may_be_made: bool = False) -> str:
        if not typed and not is_outside(text):
            return text
        path = Path(_absolute(text, caller))
        check_path(path, caller.home)
        if typed and may_be_made and path.parent.is_dir():
            return str(path)
        if typed and not path.exists():
            raise BadInput(f"{one_line(str(path))} does not exist.", "Create it first.")
        if not path.exists():
            caller.user.tell(
                f"{one_line(str(path))} does not exist. Create it, for its grant to apply."
            )
        return str(path)

    for host in reach.hosts:
        parse_host(host)
    if not all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) for name in reach.env):
        raise BadInput("--allow-env takes the name of a variable, without a value.")
    if not all(reach.read + reach.write):
        raise BadInput("--allow-read and --allow-write take a path, and this one is empty.")
    write = tuple(fixed(path, may_be_made=True) for path in reach.write)
    return reach._replace(read=tuple(map(fixed, reach.read)), write=write)


def _absolute(text: str, caller: ManageContext) -> str:
    return os.path.realpath(caller.cwd / os.path.expanduser(text))  # noqa: PTH111 (never raises)


def check_hosts(manifest: Manifest, folder: Path) -> None:
    if problems := list(_bad_hosts(manifest)):
        raise invalid_manifest(folder / MANIFEST_FILE, problems)


def _bad_hosts(manifest: Manifest) -> Iterator[tuple[str, str]]:
    for index, permission in enumerate(manifest.permissions.values()):
        for place, host in enumerate(permission.reach.hosts):
            try:
                parse_host(host)
            except BadInput as error:
                yield f"/permissions/{index}/hosts/{place}", f"{error.message} {error.hint}"


def tools_of(manifest: Manifest, folder: Path, caller: ManageContext) -> Tools:
    tools, missing = find_tools(manifest, folder, caller.home)
    for name in missing:
        caller.user.tell(
            f"Warning: it runs `{one_line(name, 200)}`, which is missing or not executable. "
            f"Once it is there, run `ooo plugin trust {manifest.name}`."
        )
    return tools


def entry_trail(entry: LockEntry, action: str, state: str, caller: ManageContext) -> Trail:
    return Trail(
        caller.audit,
        plugin_field(entry.name, entry.version, entry.source_type),
        {"namespace": "plugin", "name": action},
        state,
        provenance={
            "source": entry.source_identity,
            "artifact_digest": entry.artifact_digest,
            "publisher": str(entry.signer or ""),
        },
    )


async def record_grants(
    trail: Trail, manifest: Manifest, before: Grant | None, after: Grant | None, by: str
) -> None:
    old, new = items_of(before or Grant()), items_of(after or Grant())
    is_trusted = after is not None and not grants.missing_scopes(manifest, after)
    trail = replace(trail, trust_state="trusted" if is_trusted else "installed")
    if revoked := [item for item in old if item not in new]:
        await trail.record("revoked", revoked=" ".join(revoked))
    granted = [item for item in new if item not in old]
    if after and (granted or before is None):
        scopes = [scope for scope in after.scopes if scope in granted]
        await replace(trail, permissions=scopes).record(
            "trusted", granted=" ".join(granted), granted_by=by
        )
