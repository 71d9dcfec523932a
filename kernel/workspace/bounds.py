"""What agents, setup and checks may reach outside their folder. See docs/confinement.md."""

import os
from collections.abc import Iterable
from pathlib import Path

from ..home import Home
from ..process.confinement import Bounds
from ..redaction.secret_files import has_secret_name
from ..settings import Settings
from .project import Project

# From the user's home. An agent is given its own login back.
_CREDENTIAL_STORES = """
    .ssh .gnupg .aws .azure .kube .docker .oci .terraform.d .vault-token .password-store .pki
    .netrc .git-credentials .npmrc .pypirc .pgpass .my.cnf .s3cfg .boto .databrickscfg .env
    .cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings-security.xml
    .bash_history .zsh_history .python_history .psql_history .mysql_history .node_repl_history
    .local/share/keyrings .local/share/kwalletd .local/share/fish .local/share/uv/credentials
    .cache/huggingface/token .cache/huggingface/stored_tokens .mozilla .thunderbird
    .pg_service.conf .postgresql
    .claude .claude.json .codex .gemini .copilot .hermes .kiro
    .local/share/opencode .local/share/kiro-cli
    Library/Keychains Library/Cookies Library/Mail Library/Messages Library/Safari
"""
_IN_CONFIG = """
    gh hub glab-cli gcloud git/credentials op 1Password rclone doctl sops age containers/auth.json
    pypoetry/auth.toml github-copilot anthropic opencode google-chrome chromium BraveSoftware
"""
_NAMED_BY_VARIABLE = """
    GNUPGHOME KUBECONFIG DOCKER_CONFIG NETRC AWS_SHARED_CREDENTIALS_FILE AZURE_CONFIG_DIR
    GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG GH_CONFIG_DIR PASSWORD_STORE_DIR
    CLAUDE_CONFIG_DIR CODEX_HOME COPILOT_HOME HERMES_HOME PGPASSFILE PGSERVICEFILE
"""
_OF_THE_SYSTEM = ("/etc/shadow", "/etc/ssl/private", "/run/secrets")
_SHARED_TEMP = ("/tmp", "/dev/shm")


def credential_stores() -> list[Path]:
    home = Path.home()
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    named = (os.environ.get(name, "") for name in _NAMED_BY_VARIABLE.split())
    paths = [
        *(home / name for name in _CREDENTIAL_STORES.split()),
        *(config / name for name in _IN_CONFIG.split()),
        *(Path(path) for value in named for path in value.split(os.pathsep) if path[:1] == "/"),
        # Only if readable. Hiding one also closes each file beside it that is replaced later.
        *(Path(path) for path in _OF_THE_SYSTEM if os.access(path, os.R_OK)),
    ]
    return _real(path for path in paths if os.access(path, os.F_OK))


def bounds_around(
    project: Project | None, home: Home, settings: Settings, hidden: Iterable[Path] = ()
) -> Bounds:
    """With the user's folder hidden, and nothing of the run's own writable yet."""
    folders = _real(filter(None, [project.root, project.git_dir] if project else []))
    hidden = [*hidden, *_paths(settings.temporal_tls_key)]
    bounds = Bounds(
        writable=tuple(_real(_paths(settings.allow_write))),
        readable=tuple(_real(_paths(settings.allow_read))),
        hidden=(*folders, home.path, *credential_stores(), *_real(hidden), *_beside(project)),
        shared_temp=tuple(_real(map(Path, _SHARED_TEMP))),
    )
    return close_temp_around(bounds, [*folders, home.path, Path.home().resolve()])


def _beside(project: Project | None) -> list[Path]:
    """The secrets at the top of the main checkout, where the project is a linked worktree."""
    git_dir = project.git_dir if project else None
    if (
        project is None
        or git_dir is None
        or git_dir.name != ".git"
        or git_dir.parent == project.root
    ):
        return []
    return _real(path for path in git_dir.parent.iterdir() if has_secret_name(path.name))


def close_temp_around(bounds: Bounds, paths: Iterable[Path]) -> Bounds:
    """A grant cannot leave out a subfolder, so /tmp is closed if one of these lies in it."""
    guarded = list(paths)
    still_open = (t for t in bounds.shared_temp if not any(p.is_relative_to(t) for p in guarded))
    return Bounds(bounds.writable, bounds.readable, bounds.hidden, tuple(still_open))


def _paths(setting: str | None) -> list[Path]:
    return [Path(path).expanduser() for path in (setting or "").split(os.pathsep) if path]


def _real(paths: Iterable[Path]) -> list[Path]:
    return [Path(os.path.realpath(path)) for path in paths]
