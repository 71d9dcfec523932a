"""Which files look like secrets, by their name or by a private key in them."""

import functools
import re
from pathlib import Path

_SECRET_NAME = re.compile(
    r"""(?ix)(^|/)(
        \.env(rc)?([._~-][^/]*)? | [^/]+\.env | \.dev\.vars | \.flaskenv
      | \.(netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials|dockercfg|s3cfg|boto|sentryclirc)
      | _netrc | \.authinfo | \.my\.cnf | \.terraformrc | \.docker/config\.json | cookies\.txt
      | id_(rsa|dsa|ecdsa|ed25519)[^/.]*(\.(bak|old))? | [^/]*kubeconfig[^/]*
      | (auth|local\.settings|client_secret_[^/]+|[^/]*firebase-adminsdk[^/]*)\.json
      | secrets/[^/.]+\.(txt|json|ya?ml|toml|ini|conf)
      | [^/]+\.(pem|key|p8|p12|pfx|ppk|jks|keystore|keytab|kdbx|gpg|ovpn|secret|token)
      | [^/]+\.(tfvars|tfstate)(\.json|\.backup)? | (local_settings|settings_local)\.py
      | \.?(secrets?|credentials?)\.(py|[cm]?[jt]s|sh)
      | ([^/]*[._-])?
        (secrets?|credentials?|creds|passwords?|token|(api|private)[_-]?keys?|service[_-]?account)
        ([_-][^/.]*)?(\.(local|dev|staging|prod\w*))?
        (\.(json|ya?ml|toml|ini|cfg|conf|txt|csv|xml|pickle))?
    )$
    | (^|/)(\.ssh|\.aws|\.gnupg|\.kube|\.secrets?)(/|$)"""
)
_TEMPLATE = re.compile(r"(?i)[._-](example|sample|template|dist|defaults)(\.\w+)?$")
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(\\n|\s)+[\w+/:-]{8}")
_SOURCE = re.compile(r"\.(py|[cm]?[jt]s|sh)$")
_DEFINITION = re.compile(
    r"(?m)^[+-]?[ \t]*(export |default |async )*(def|class|function) |\) (=>|\{)"
)
LARGEST_KEY_BYTES = 64 * 1024


# A run looks through the project's folder more than once.
@functools.lru_cache(maxsize=100_000)
def has_secret_name(path: str) -> bool:
    return bool(_SECRET_NAME.search(path)) and not _TEMPLATE.search(path)


def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path))


def is_program(path: str, text: str) -> bool:
    """A `credentials.py` with functions in it handles secrets, and is no store of them."""
    return is_source(path) and bool(_DEFINITION.search(text))


def holds_private_key(content: bytes) -> bool:
    return bool(_PRIVATE_KEY.search(content))


def looks_secret(root: Path, path: str) -> bool:
    """`path` leads from `root` to a file or a folder."""
    if has_secret_name(path):
        return True
    file = root / path
    try:
        is_small = file.is_file() and file.stat().st_size <= LARGEST_KEY_BYTES
        return is_small and holds_private_key(file.read_bytes())
    except OSError:
        return False


def may_be_secret(path: str) -> bool:
    """Hidden files count too, for that is where tools keep their tokens."""
    return "/." in f"/{path}" or has_secret_name(path)
