"""The variables that a run needs, and that some hosts keep from a server unless it names them."""

from collections.abc import Mapping

_FOR_ANY_RUN = """
    OPENAI_API_KEY OPENAI_BASE_URL ANTHROPIC_API_KEY HTTPS_PROXY https_proxy HTTP_PROXY http_proxy
    NO_PROXY no_proxy SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS OUROBOROS_AGENT
"""
# Codex and Hermes pass on only a few basic variables. Gemini drops whatever looks like a secret.
# Copilot withholds the keys of models even where an entry names them, so it is not listed.
_FOR_ITS_OWN_CLI = {
    "codex": "CODEX_HOME CODEX_API_KEY",
    "gemini": """
        GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_CLOUD_PROJECT GOOGLE_APPLICATION_CREDENTIALS
        GOOGLE_CLOUD_ACCESS_TOKEN GEMINI_API_KEY_AUTH_MECHANISM
    """,
    "hermes": "HERMES_HOME OPENROUTER_API_KEY",
}


def forwarded_names(host: str) -> list[str]:
    own = _FOR_ITS_OWN_CLI.get(host)
    return [*own.split(), *_FOR_ANY_RUN.split()] if own else []


def references(host: str) -> dict[str, str]:
    """For an entry's `env`. The host fills them in, so no value is written to its settings."""
    return {name: _reference(name) for name in forwarded_names(host)}


def is_reference(name: str, value: object) -> bool:
    return value == _reference(name)


def unfilled(host: str, environment: Mapping[str, str]) -> list[str]:
    """For a variable that is not set, Gemini passes an empty one, and Hermes the reference."""
    names = forwarded_names(host)
    return [name for name in names if environment.get(name) in ("", _reference(name))]


def _reference(name: str) -> str:
    return "${" + name + "}"
