"""A manifest (`ouroboros.plugin.json`) as typed values.

Every command reads manifests, so this uses the standard library alone and trusts its input:
`validation` checks a manifest once, at install. The types that every command loads, here and in
the modules beside this one, are NamedTuples, which Python defines far quicker than dataclasses.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..kernel.extensions import Role

MANIFEST_FILE = "ouroboros.plugin.json"
DEFAULT_TIMEOUT_SECONDS = 300
HOME_PLACEHOLDER = "${OUROBOROS_PLUGIN_HOME}"
# In an entrypoint, these mean the Python that Ouroboros runs on, or the plugin's environment.
OWN_PYTHON = ("python", "python3")
# A plugin with skills asks for this capability, because skills instruct an unconfined agent.
SKILLS = "skills:install"
SKILL_FILE = "SKILL.md"


def capability_of(role: Role) -> str:
    """A command with a role asks for this, and takes part in no run until it is granted."""
    return f"role:{role}"


class Parameter(NamedTuple):
    """An entry of a command's `arguments` (positional) or `options` (flags)."""

    name: str
    type: str
    description: str = ""
    required: bool = False
    default: Any = None
    short: str | None = None
    minimum: int | None = None
    maximum: int | None = None
    choices: tuple[str, ...] = ()
    repeatable: bool = False
    secret: bool = False

    @property
    def keyword(self) -> str:
        """Its name in a call."""
        return self.name.replace("-", "_")

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


# The option of a `detachable` command. The firewall acts on it, and the program never sees it.
NO_WAIT = Parameter("no-wait", "boolean", "Go on in the background, and print the job's id.")

# The options of a command with `uses_model`. Each overrides the setting of the same name.
_MODEL_OPTIONS = (
    Parameter("runtime", "string", "The agent CLI whose model answers."),
    Parameter(
        "llm-backend", "string", "Who answers questions and judges: an agent CLI, or openai."
    ),
    Parameter(
        "max-cost", "number", "Go no further once this many dollars are spent (50).", minimum=0
    ),
    Parameter(
        "max-tokens",
        "integer",
        "Go no further once this many tokens are spent (100,000,000).",
        minimum=0,
    ),
    Parameter(
        "max-calls",
        "integer",
        "Go no further after this many calls to agent and model (1,000).",
        minimum=0,
    ),
)


class Command(NamedTuple):
    namespace: str
    name: str
    summary: str
    usage: str
    risk: str
    description: str
    is_default: bool
    """Whether it runs when the word after the namespace names no command."""
    arguments: tuple[Parameter, ...]
    options: tuple[Parameter, ...]
    needs_confirmation: bool
    scopes: tuple[str, ...] | None
    """The only scopes that it gets. None means every scope that was granted."""
    timeout: int
    mcp: tuple[Mapping[str, Any], ...] = ()
    """How a first-party command is offered as MCP tools."""
    role: Role | None = None
    """The part that it takes in a run."""
    events: tuple[str, ...] = ()
    """Those that a listener hears."""

    @property
    def can_be_typed(self) -> bool:
        return self.role in (None, "check")

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (*self.arguments, *self.options)


class Reach(NamedTuple):
    """The hosts, variables and paths that a permission names."""

    hosts: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> "Reach":
        return cls(*(tuple(entry.get(key, ())) for key in ("hosts", "env", "read", "write")))

    def __bool__(self) -> bool:
        return any(self)

    def __or__(self, other: "Reach") -> "Reach":
        pairs = zip(self, other, strict=True)
        return Reach(*(tuple(dict.fromkeys(ours + theirs)) for ours, theirs in pairs))


class Permission(NamedTuple):
    scope: str
    required: bool
    destructive: bool
    reason: str
    reach: Reach


class Hook(NamedTuple):
    name: str
    entrypoint: str
    fails_closed: bool
    scopes: tuple[str, ...]
    timeout: int


class Manifest(NamedTuple):
    schema_version: str
    name: str
    version: str
    description: str
    source_type: str
    commands: tuple[Command, ...]
    entrypoint: str
    permissions: Mapping[str, Permission]
    """By scope."""
    capabilities: Mapping[str, str]
    """The author's reason, by `name:access`."""
    hooks: tuple[Hook, ...]
    programs: tuple[str, ...]
    dependencies: tuple[str, ...]
    skills: tuple[str, ...]
    """Folders that each hold a SKILL.md."""
    license: str = ""
    homepage: str = ""
    platforms: tuple[str, ...] = ()
    """Empty if it runs on all."""

    @property
    def runs_in_workspace(self) -> bool:
        """A plugin written for an older schema expects to run in its own folder."""
        return not self.schema_version.startswith("0.")

    @property
    def namespace(self) -> str:
        return self.commands[0].namespace

    @property
    def default_command(self) -> Command | None:
        return next((command for command in self.commands if command.is_default), None)

    def in_role(self, role: Role) -> Command | None:
        return next((command for command in self.commands if command.role == role), None)

    def command(self, name: str) -> Command | None:
        return next((command for command in self.commands if command.name == name), None)


def read_manifest(folder: Path) -> Manifest:
    return parse_manifest(json.loads((folder / MANIFEST_FILE).read_bytes()))


def parse_manifest(document: Mapping[str, Any]) -> Manifest:
    # Schema 0.2 describes hooks, but promises that they never run.
    hooks = () if document["schema_version"] == "0.2" else document.get("hooks", ())
    return Manifest(
        schema_version=document["schema_version"],
        name=document["name"],
        version=document["version"],
        description=document.get("description", ""),
        source_type=document["source"]["type"],
        commands=tuple(map(_command, document["commands"])),
        entrypoint=document["entrypoint"]["command"],
        permissions=_permissions(document["permissions"]),
        capabilities=_capabilities(document),
        hooks=tuple(map(_hook, hooks)),
        programs=tuple(document.get("programs", ())),
        dependencies=tuple(document.get("dependencies", ())),
        skills=tuple(document.get("skills", ())),
        license=document.get("license", ""),
        homepage=document.get("homepage", ""),
        platforms=tuple(document.get("platforms", ())),
    )


def _capabilities(document: Mapping[str, Any]) -> dict[str, str]:
    asked: dict[str, str] = {}
    for each in document["capabilities"]:
        # Each program that it would call is granted by itself.
        accesses = each.get("programs", [each["access"]])
        asked |= {f"{each['name']}:{access}": each.get("reason", "") for access in accesses}
    roles = (capability_of(each["role"]) for each in document["commands"] if "role" in each)
    skills = [SKILLS] if document.get("skills") else []
    return asked | dict.fromkeys((*skills, *roles), "")


def _command(entry: Mapping[str, Any]) -> Command:
    return Command(
        namespace=entry["namespace"],
        name=entry["name"],
        summary=entry["summary"],
        usage=entry["usage"],
        risk=entry["risk"],
        description=entry.get("description", ""),
        is_default=entry.get("default", False),
        arguments=tuple(_parameter(each) for each in entry.get("arguments", ())),
        options=_options(entry),
        needs_confirmation=entry["risk"] == "destructive"
        or entry.get("requires_confirmation", False),
        scopes=tuple(entry["permissions"]) if "permissions" in entry else None,
        timeout=int(entry.get("timeout_seconds", DEFAULT_TIMEOUT_SECONDS)),
        mcp=tuple(entry.get("mcp", ())),
        role=entry.get("role"),
        events=tuple(entry.get("events", ())),
    )


def _options(command: Mapping[str, Any]) -> tuple[Parameter, ...]:
    options = [_parameter(each) for each in command.get("options", ())]
    if command.get("uses_model"):
        own_names = {each.name for each in options}
        options += [each for each in _MODEL_OPTIONS if each.name not in own_names]
    return (*options, NO_WAIT) if command.get("detachable") else tuple(options)


def _parameter(entry: Mapping[str, Any]) -> Parameter:
    fields: dict[str, Any] = {**entry, "choices": tuple(entry.get("choices", ()))}
    return Parameter(**fields)


def _permissions(entries: list[dict[str, Any]]) -> dict[str, Permission]:
    """Older schemas let a scope stand twice. The stricter entry wins."""
    required = {entry["scope"] for entry in entries if entry["required"]}
    destructive = {entry["scope"] for entry in entries if entry["risk"] == "destructive"}
    return {
        scope: Permission(
            scope, scope in required, scope in destructive, entry.get("reason", ""), Reach.of(entry)
        )
        for scope, entry in ((each["scope"], each) for each in entries)
    }


def _hook(entry: Mapping[str, Any]) -> Hook:
    return Hook(
        name=entry["name"],
        entrypoint=entry["entrypoint"]["command"],
        fails_closed=entry["failure_policy"] == "fail_closed",
        scopes=tuple(entry["permissions"]),
        timeout=int(entry.get("timeout_seconds", DEFAULT_TIMEOUT_SECONDS)),
    )


def version_key(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))
