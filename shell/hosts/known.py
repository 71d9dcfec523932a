"""Where each of the seven hosts keeps its servers, skills and instructions."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..mcp.forwarding import forwarded_names, references
from ..router.skill import Skill
from . import forms
from .forms import Files
from .registries import Entry, Registry

OUR_FLAG = "--default-runtime"
"""Only our server entry has this flag, which tells it from an entry for `ouroboros-ai`."""
PLUGIN_MODE = ("--opencode-mode", "plugin")

_JSON = Registry("json", "mcpServers")


@dataclass(frozen=True)
class Installation:
    """What we install in every host."""

    executable: str
    skills: Sequence[Skill]
    variables: dict[str, str]
    plugin_mode: bool = False

    def argv(self, host: str) -> list[str]:
        mode = PLUGIN_MODE if self.plugin_mode and host == "opencode" else ()
        return [self.executable, "mcp", "serve", OUR_FLAG, host, *mode]

    def entry(self, host: str) -> Entry:
        env = {"env": self.variables} if self.variables else {}
        return {"command": self.executable, "args": self.argv(host)[1:], **env}

    def entry_with_references(self, host: str) -> Entry:
        return self.entry(host) | {"env": references(host) | self.variables}

    def table(self, has_prompt_hook: bool = False) -> str:
        return forms.command_table(self.skills, self.executable, has_prompt_hook)


@dataclass(frozen=True)
class Layout:
    folder: Path
    settings: Path
    registry: Registry
    entry: Entry
    files: Files
    instructions: str | None = None
    """The user's own file, within the folder, that gets our command table."""
    table: str = ""


def _folder(variable: str, usual: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / usual)


def _claude(ours: Installation) -> Layout:
    folder = _folder("CLAUDE_CONFIG_DIR", ".claude")
    # Claude Code loads a plugin from its skills folder without a marketplace.
    files = forms.claude_plugin(ours.skills, "skills/ouroboros", ours.executable)
    settings = _folder("CLAUDE_CONFIG_DIR", "") / ".claude.json"
    entry = {"type": "stdio", **ours.entry("claude")}
    return Layout(folder, settings, _JSON, entry, files, "CLAUDE.md", ours.table(True))


def _codex(ours: Installation) -> Layout:
    folder = _folder("CODEX_HOME", ".codex")
    entry = ours.entry("codex") | {"env_vars": forwarded_names("codex")}
    registry, files = Registry("toml", "mcp_servers"), forms.skill_files(ours.skills, "skills")
    return Layout(folder, folder / "config.toml", registry, entry, files, "AGENTS.md", ours.table())


def _opencode(ours: Installation) -> Layout:
    folder = _folder("XDG_CONFIG_HOME", ".config") / "opencode"
    names = (folder / "opencode.json", folder / "opencode.jsonc")
    settings = next(filter(Path.exists, names), names[0])
    entry: Entry = {"type": "local", "command": ours.argv("opencode")}
    entry |= {"environment": ours.variables} if ours.variables else {}
    files = forms.skill_files(ours.skills, "skills")
    files |= forms.markdown_forwarders(_by_folder(ours), "commands", "ouroboros-")
    if ours.plugin_mode:
        bridge = Path(__file__).with_name("opencode_bridge.js").read_text(encoding="utf-8")
        ooo = {"executable": ours.executable, "variables": ours.variables}
        files["plugins/ouroboros.js"] = bridge.replace("__OOO__", json.dumps(ooo))
    registry = Registry("json", "mcp")
    return Layout(folder, settings, registry, entry, files, "AGENTS.md", ours.table())


def _gemini(ours: Installation) -> Layout:
    folder = _folder("GEMINI_CLI_HOME", "") / ".gemini"
    files = forms.skill_files(ours.skills, "skills")
    files |= forms.toml_forwarders(_by_folder(ours), "commands/ouroboros")
    settings, entry = folder / "settings.json", ours.entry_with_references("gemini")
    return Layout(folder, settings, _JSON, entry, files, "GEMINI.md", ours.table())


def _copilot(ours: Installation) -> Layout:
    folder = _folder("COPILOT_HOME", ".copilot")
    entry = {"type": "local", **ours.entry("copilot"), "tools": ["*"]}
    settings, files = folder / "mcp-config.json", forms.skill_files(ours.skills, "skills")
    return Layout(folder, settings, _JSON, entry, files, "copilot-instructions.md", ours.table())


def _hermes(ours: Installation) -> Layout:
    """Hermes has no global instructions file, so the command table becomes a skill."""
    folder = _folder("HERMES_HOME", ".hermes")
    when = "Use whenever a message begins with `ooo` or `/ouroboros:`."
    table = replace(Skill("ooo"), description=when, body=ours.table())
    files = forms.skill_files([table, *ours.skills], "skills")
    registry, entry = Registry("yaml", "mcp_servers"), ours.entry_with_references("hermes")
    return Layout(folder, folder / "config.yaml", registry, entry, files)


def _kiro(ours: Installation) -> Layout:
    folder = Path.home() / ".kiro"
    settings, files = folder / "settings/mcp.json", forms.skill_files(ours.skills, "skills")
    entry = ours.entry("kiro")
    return Layout(folder, settings, _JSON, entry, files, "steering/ouroboros.md", ours.table())


def _by_folder(ours: Installation) -> dict[str, Skill]:
    return {skill.folder: skill for skill in ours.skills}


HOSTS: dict[str, Callable[[Installation], Layout]] = {
    "claude": _claude,
    "codex": _codex,
    "opencode": _opencode,
    "gemini": _gemini,
    "copilot": _copilot,
    "hermes": _hermes,
    "kiro": _kiro,
}
