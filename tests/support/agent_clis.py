"""The real agent CLIs that `make agents` installs, each pointed at the scripted model."""

import json
import shutil
from pathlib import Path

import yaml

INSTALLED = Path(__file__).parents[1] / "agents"
NODE_BIN = INSTALLED / "node_modules/.bin"

CODEX_CONFIG = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
[analytics]
enabled = false
[features]
plugins = false
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


def put_on_path(ooo, name):
    executable = INSTALLED / ".venv/bin/hermes" if name == "hermes" else NODE_BIN / name
    assert executable.exists(), "run `make agents`"
    (ooo.tools / name).symlink_to(executable)
    if not (ooo.tools / "node").exists():
        (ooo.tools / "node").symlink_to(shutil.which("node"))


def install_agent(ooo, name, url):
    put_on_path(ooo, name)
    if name == "copilot":
        # It unpacks 235 MB on its first start.
        unpacked = INSTALLED / "node_modules/.cache/copilot"
        unpacked.mkdir(parents=True, exist_ok=True)
        (ooo.user_home / ".cache").mkdir(exist_ok=True)
        (ooo.user_home / ".cache/copilot").symlink_to(unpacked)
    variables, files = _SETUPS[name](url)
    ooo.env |= variables
    for path, content in files.items():
        (ooo.user_home / path).parent.mkdir(parents=True, exist_ok=True)
        (ooo.user_home / path).write_text(content)


def _claude(url):
    quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER")
    variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"}
    return variables | {"ENABLE_TOOL_SEARCH": "false"} | dict.fromkeys(quiet, "1"), {}


def _codex(url):
    return {"SCRIPTED_KEY": "dummy"}, {".codex/config.toml": CODEX_CONFIG.format(url=url)}


def _opencode(url):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
        "models": {"scripted": {}, "chosen": {}},
    }
    config = {
        "model": "lab/scripted",
        "share": "disabled",
        "enabled_providers": ["lab"],
        "provider": {"lab": provider},
    }
    off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    variables = {f"OPENCODE_DISABLE_{each}": "1" for each in off}
    return variables | {
        "npm_config_offline": "true",
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
    }, {}


def _gemini(url):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "maxAttempts": 1},
        "model": {"name": "scripted"},
    }
    variables = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy"}
    return variables, {".gemini/settings.json": json.dumps(settings)}


def _copilot(url):
    return {
        "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
        "COPILOT_PROVIDER_API_KEY": "dummy",
        "COPILOT_MODEL": "gpt-4.1",
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
    }, {}


def _hermes(url):
    model = {
        "provider": "custom",
        "default": "scripted",
        "base_url": f"{url}/v1",
        "api_key": "dummy",
    }
    config = {
        "model": model | {"context_length": 128_000},
        "agent": {"api_max_retries": 1},
        "security": {"allow_lazy_installs": False, "tirith_enabled": False},
        "model_catalog": {"enabled": False},
    }
    return {}, {".hermes/config.yaml": yaml.safe_dump(config)}


_SETUPS = {
    "claude": _claude,
    "codex": _codex,
    "opencode": _opencode,
    "gemini": _gemini,
    "copilot": _copilot,
    "hermes": _hermes,
}
EVERY_CLI = list(_SETUPS)
