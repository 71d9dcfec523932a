"""The grant of a call that a run makes. No I/O."""

from pathlib import Path

from ...kernel.extensions import Placement, Role
from ...plugins.grants import (
    READ_WORKSPACE,
    WRITE_WORKSPACE,
    Grant,
    GrantedScope,
    is_outside,
    leaves_the_sandbox,
)
from ...plugins.manifest import Reach

_BY_ROLE = GrantedScope(Reach(), any_host=False, granted_at="", granted_by="role", vetted=True)


def placed_grant(grant: Grant, role: Role | None, placement: Placement, project: Path) -> Grant:
    """A role brings the access to the workspace that it needs, and no more."""

    def writable(path: str) -> str | None:
        if not is_outside(path):
            return path if placement.may_write else None
        # Work must not get around the copy, to the user's folder.
        if placement.workspace and Path(path).is_relative_to(project):
            in_the_copy = placement.workspace / Path(path).relative_to(project)
            return str(in_the_copy) if placement.may_write else None
        if placement.workspace and project.is_relative_to(path):
            return None
        # A project's file may name an ordinary command, and must not reach outside by that.
        return path if role else None

    def narrowed(reach: Reach) -> Reach:
        return reach._replace(write=tuple(filter(None, map(writable, reach.write))))

    scopes = {
        name: each._replace(reach=narrowed(each.reach)) for name, each in grant.scopes.items()
    }
    if role:
        whole = (READ_WORKSPACE, WRITE_WORKSPACE)
        needed = whole[: 1 + placement.may_write] if placement.workspace else ()
        scopes = {name: each for name, each in scopes.items() if name not in whole} | {
            name: scopes.get(name, _BY_ROLE) for name in needed
        }
    capabilities = tuple(each for each in grant.capabilities if _is_kept(each, role))
    return grant._replace(scopes=scopes, capabilities=capabilities, allowed=narrowed(grant.allowed))


def _is_kept(capability: str, role: Role | None) -> bool:
    name = capability.partition(":")[0]
    if role is None:
        return not leaves_the_sandbox(capability)
    if role == "runtime" and name in ("run", "seed"):
        return False  # It would read the checks that an agent is not shown.
    if role == "model" and name == "runtime":
        return False  # It would ask itself.
    return name != "program" or role == "listener"
