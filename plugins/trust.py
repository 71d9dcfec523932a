"""The trust store: each plugin's grant, and what the user has disabled."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..kernel.home import Home
from . import stored
from .grants import Grant, GrantedScope, Tools
from .lock import LockEntry
from .manifest import Reach


class Subject(NamedTuple):
    """A grant holds for exactly this content from exactly this source and signer."""

    version: str
    source_type: str
    source_identity: str
    artifact_digest: str
    signer: str

    @classmethod
    def of(cls, entry: LockEntry) -> "Subject":
        signer = " ".join(entry.signer.to_json().values()) if entry.signer else ""
        content = (entry.version, entry.source_type, entry.source_identity, entry.artifact_digest)
        return cls(*content, signer)


class Trust(NamedTuple):
    grants: Mapping[Subject, Grant] = {}
    """The previous version's grant is kept too, for a rollback or a crash during an update."""
    disabled_at: str | None = None
    denied: Reach = Reach()
    """Beside the grants, since it holds for every version."""


def trust_path(home: Home, name: str) -> Path:
    return home.path / "trust" / name / "trust.json"


def read_trust(home: Home, name: str) -> Trust:
    with stored.reading(trust_path(home, name)) as document:
        denied = Reach.of(document.get("denied", {}))
        grants = {
            Subject(*(entry.get(key, "") for key in Subject._fields)): _grant(entry, denied)
            for entry in document.get("grants", ())
        }
        return Trust(grants, document.get("disabled_at"), denied)


def may_be_granted_to_any(home: Home, capabilities: set[str]) -> bool:
    """One of them, to any version of any plugin. A record that cannot be read may grant it."""
    names = (path.parent.name for path in home.path.glob("trust/*/trust.json"))
    try:
        grants = [grant for name in names for grant in read_trust(home, name).grants.values()]
    except stored.Unreadable:
        return True
    return any(capabilities.intersection(grant.capabilities) for grant in grants)


def write_trust(home: Home, name: str, trust: Trust) -> None:
    grants = [subject._asdict() | grant_data(grant) for subject, grant in trust.grants.items()]
    content = {"plugin": name, "disabled_at": trust.disabled_at, "grants": grants}
    stored.write(trust_path(home, name), {**content, "denied": denied_data(trust.denied)})


def denied_data(denied: Reach) -> dict[str, Any]:
    return {"read": denied.read, "write": denied.write}


def grant_data(grant: Grant) -> dict[str, Any]:
    return {
        "granted_scopes": [
            {
                "scope": name,
                **scope.reach._asdict(),
                "any_host": scope.any_host,
                "granted_at": scope.granted_at,
                "granted_by": scope.granted_by,
                "vetted": scope.vetted,
            }
            for name, scope in grant.scopes.items()
        ],
        "capabilities": grant.capabilities,
        "allowed": grant.allowed._asdict(),
        "programs": {name: each._asdict() for name, each in grant.programs.items()},
        "tools": grant.tools._asdict(),
        "sandboxed": grant.sandboxed,
        "quotas": dict(grant.quotas),
    }


def _grant(entry: Mapping[str, Any], denied: Reach) -> Grant:
    return Grant(
        scopes={
            each["scope"]: GrantedScope(
                Reach.of(each),
                each["any_host"] is True,
                each["granted_at"],
                each["granted_by"],
                each.get("vetted") is True,
            )
            for each in entry["granted_scopes"]
        },
        capabilities=tuple(entry["capabilities"]),
        allowed=Reach.of(entry["allowed"]),
        denied=denied,
        programs={name: _tools(each) for name, each in entry.get("programs", {}).items()},
        tools=_tools(entry["tools"]),
        sandboxed=entry["sandboxed"] is not False,
        quotas={name: int(limit) for name, limit in entry.get("quotas", {}).items()},
    )


def _tools(entry: Mapping[str, Any]) -> Tools:
    return Tools(dict(entry["executables"]), tuple(entry["readable"]))


def disabled_programs(home: Home) -> set[str]:
    """The first-party programs that the user has turned off."""
    with stored.reading(_overrides_path(home)) as document:
        return set(document.get("disabled", ()))


def write_disabled_programs(home: Home, names: Collection[str]) -> None:
    stored.write(_overrides_path(home), {"disabled": sorted(names)})


def _overrides_path(home: Home) -> Path:
    return home.path / "first-party-overrides.json"
