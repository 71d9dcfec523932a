"""Where each agent CLI keeps its login and its settings, and which CLI a command line starts."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class StateFolder(NamedTuple):
    path: str
    """From the user's home."""
    logins: tuple[str, ...] = ()
    """The files in it that the CLI rewrites when it refreshes a token."""
    moved_by: str = ""
    """The variable that puts it elsewhere."""


class AgentState(NamedTuple):
    folders: tuple[StateFolder, ...]
    files: tuple[str, ...] = ()
    """Settings that lie in the user's home itself."""
    clouds: tuple[tuple[str, str], ...] = ()
    """Pairs of a word and a credential store, used if the word is in its settings or variables."""


_AWS, _GOOGLE = ".aws", ".config/gcloud"
_STATES = {
    r"claude(-code|-(code|agent)-acp)?": AgentState(
        (StateFolder(".claude", (".credentials.json",), "CLAUDE_CONFIG_DIR"),),
        (".claude.json",),
        (
            ("CLAUDE_CODE_USE_BEDROCK", _AWS),
            ("CLAUDE_CODE_USE_VERTEX", _GOOGLE),
            ("CLAUDE_CODE_USE_FOUNDRY", ".azure"),
        ),
    ),
    r"codex(-acp)?": AgentState((StateFolder(".codex", ("auth.json",), "CODEX_HOME"),)),
    r"opencode(-ai)?": AgentState(
        (
            StateFolder(".config/opencode"),
            StateFolder(".local/share/opencode", ("auth.json", "mcp-auth.json")),
            StateFolder(".local/state/opencode"),
        ),
        clouds=(("amazon-bedrock", _AWS), ("google-vertex", _GOOGLE)),
    ),
    r"gemini(-cli)?": AgentState(
        (StateFolder(".gemini", ("oauth_creds.json", "gemini-credentials.json")),),
        clouds=(("GOOGLE_GENAI_USE_VERTEXAI", _GOOGLE), ("vertex-ai", _GOOGLE)),
    ),
    # With no login of its own, it asks the GitHub CLI for a token.
    r"copilot": AgentState(
        (StateFolder(".copilot", (), "COPILOT_HOME"),), (), (("", ".config/gh"),)
    ),
    r"hermes(-acp)?": AgentState((StateFolder(".hermes", ("auth.json",), "HERMES_HOME"),)),
    r"kiro-cli": AgentState(
        (StateFolder(".kiro"), StateFolder(".local/share/kiro-cli", ("data.sqlite3",)))
    ),
}
_XDG = {"XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share"}
XDG_FOLDERS = _XDG | {"XDG_STATE_HOME": ".local/state"}


def state_of(argv: Sequence[str]) -> AgentState:
    """Finds the first CLI named, as in `npx @google/gemini-cli@latest`. A model's name is none."""
    for before, word in zip(["", *argv], argv, strict=False):
        name = word.rpartition("/")[2].partition("@")[0]
        for pattern, state in _STATES.items():
            if re.fullmatch(pattern, name) and before not in ("--model", "-m"):
                return state
    return AgentState(())


def users_path(path: str, moved_by: str = "") -> Path:
    """The user's `~/path`, or wherever a variable has moved it."""
    if os.environ.get(moved_by):
        return Path(os.environ[moved_by]).expanduser().absolute()
    for variable, usual in XDG_FOLDERS.items():
        if os.environ.get(variable) and Path(path).is_relative_to(usual):
            return Path(os.environ[variable], Path(path).relative_to(usual))
    return Path.home() / path
