"""Chooses who does the work and who answers questions. An adapter is imported when chosen."""

import importlib
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

from ..errors import BadInput, Refused
from ..extensions import Extension, Role, at_hand
from ..process import find_executable
from ..settings import Settings
from ..text import did_you_mean
from .contract import Access, AgentRuntime, Backend


class AgentCli(NamedTuple):
    adapter: str
    executable: str
    install: str
    tested: str | None
    """The version that `make test-agents` runs."""


_NPM = "npm install -g"
# In the order in which they are looked for on PATH.
AGENT_CLIS = {
    "claude": AgentCli("claude.Claude", "claude", f"{_NPM} @anthropic-ai/claude-code", "2.1.358"),
    "codex": AgentCli("codex.Codex", "codex", f"{_NPM} @openai/codex", "0.177.3"),
    "opencode": AgentCli("opencode.OpenCode", "opencode", f"{_NPM} opencode-ai", "1.19.5"),
    "gemini": AgentCli("gemini.Gemini", "gemini", f"{_NPM} @google/gemini-cli", "0.72.0"),
    "copilot": AgentCli("copilot.Copilot", "copilot", f"{_NPM} @github/copilot", "1.0.102"),
    "hermes": AgentCli("hermes.Hermes", "hermes", "pipx install 'hermes-agent[acp,mcp]'", "0.19.0"),
    "kiro": AgentCli("kiro.Kiro", "kiro-cli", "see kiro.dev/cli", None),
}
_OTHER_ADAPTERS = {
    "acp": "any_acp.AnyAcp",
    "command": "command.Command",
    "opencode_plugin": "opencode_plugin.OpenCodePlugin",
    "openai": "openai_compatible.OpenAICompatible",
}
_RUNTIMES = (*AGENT_CLIS, "acp", "command", "opencode_plugin")
_BACKENDS = (*AGENT_CLIS, "acp", "openai", "opencode_plugin")


def create_agent_runtime(settings: Settings) -> AgentRuntime:
    """The runtime that flag, environment or config names, else the first agent CLI on PATH."""
    name = chosen_runtime(settings)
    if name is None:
        lines = [f"  {AGENT_CLIS[each].install}" for each in ("claude", "codex")]
        other = "Or make any tool the agent: --runtime command, with OUROBOROS_AGENT_COMMAND set."
        hint = "\n".join(["Install one (`ooo doctor` lists all), and log in to it:", *lines, other])
        raise Refused("No coding agent was found on PATH.", hint)
    runtime = (
        _load(name, settings) if name in _RUNTIMES else _load_plugin(name, "runtime", settings)
    )
    if settings.permission_mode == "read-only" and not runtime.can_read_only:
        hint = "Choose another runtime, or another permission mode."
        raise Refused(f"Runtime `{name}` cannot be restricted to reading.", hint)
    return runtime


def permitted(needed: Access, settings: Settings) -> Access:
    """The access that a task gets: what it needs, narrowed or widened by the permission mode."""
    if settings.permission_mode == "read-only":
        return "read"
    return (
        "unrestricted" if (needed, settings.permission_mode) == ("full", "unrestricted") else needed
    )


def create_backend(settings: Settings) -> Backend | None:
    """The backend that is named, else the agent CLI without its tools. None if neither exists."""
    name = backend_name(settings.llm_backend) if settings.llm_backend else chosen_runtime(settings)
    if name in _BACKENDS:
        return _load(name, settings)
    is_plugin = name and name not in _RUNTIMES and name in _offered("model")
    return _load_plugin(name, "model", settings) if name and is_plugin else None


def with_model(settings: Settings, choice: str) -> Settings:
    """`choice` is `BACKEND`, `BACKEND:MODEL`, or the name of a model of the usual backend."""
    backend, _, model = choice.partition(":")
    if _normalised(backend) not in _BACKENDS and backend not in _offered("model"):
        return replace(settings, model=choice)
    is_usual = _normalised(backend) == _normalised(settings.llm_backend or "")
    return replace(
        settings, llm_backend=backend, model=model or (settings.model if is_usual else None)
    )


def runtime_name(given: str) -> str:
    return _canonical(given, "runtime", _RUNTIMES, "runtime")


def backend_name(given: str) -> str:
    return _canonical(given, "model backend", _BACKENDS, "model")


def chosen_runtime(settings: Settings) -> str | None:
    if settings.runtime:
        return runtime_name(settings.runtime)
    installed = (name for name, cli in AGENT_CLIS.items() if find_executable(cli.executable))
    return next(installed, "command" if settings.agent_command else None)


def _normalised(given: str) -> str:
    return given.lower().replace("-", "_")


def is_built_in(name: str) -> bool:
    return _normalised(name) in (*_RUNTIMES, *_BACKENDS)


def _canonical(given: str, kind: str, built_in: Collection[str], role: Role) -> str:
    if (name := _normalised(given)) in built_in:
        return name
    if given.lower() not in (offered := _offered(role)):
        known = [*built_in, *offered]
        hint = f"{did_you_mean(name, known)} The choices are {', '.join(known)}."
        more = "`ooo plugin search` may have more."
        raise BadInput(f"There is no {kind} `{given}`.", f"{hint} {more}".strip())
    return given.lower()


def _offered(role: Role) -> dict[str, Extension]:
    find = at_hand.get()
    return find().offering(role) if find else {}


def _load_plugin(name: str, role: Role, settings: Settings) -> Any:
    from .from_plugins import PluginBackend, PluginRuntime

    find = at_hand.get()
    assert find, "the name was among those that plugins offer"
    extensions = find()
    extension = extensions.offering(role)[name]
    extensions.require_usable(extension)
    if role == "runtime":
        return PluginRuntime(extensions, extension)
    return PluginBackend(extensions, extension, settings)


def _load(name: str, settings: Settings) -> Any:
    cli = AGENT_CLIS.get(name)
    if cli and not find_executable(cli.executable):
        raise Refused(f"`{cli.executable}` is not on PATH.", f"Install it: {cli.install}")
    module, adapter = (cli.adapter if cli else _OTHER_ADAPTERS[name]).split(".")
    return getattr(importlib.import_module(f".{module}", __package__), adapter)(settings)
