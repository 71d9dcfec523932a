"""What a Python needs of Homebrew, whose libraries and certificates lie outside the system's."""

import os
import sys
from pathlib import Path

# The Pythons that pyenv builds on a Mac link to Homebrew's libraries too.
_USUAL_ON_MACOS = ("/opt/homebrew", "/usr/local")
# `Cellar` holds software alone. Of `etc`, which has people's settings and keys, only these.
_PARTS = """
    Cellar lib etc/ca-certificates/cert.pem
    etc/openssl@3/cert.pem etc/openssl@3/certs etc/openssl@3/openssl.cnf
"""


def homebrew_paths() -> list[str]:
    own, cellar, _ = os.path.realpath(sys.base_prefix).partition("/Cellar/")
    prefixes = [*([own] if cellar else []), *(_USUAL_ON_MACOS if sys.platform == "darwin" else ())]
    found = (prefix for prefix in prefixes if Path(prefix, "bin/brew").exists())
    return [f"{prefix}/{part}" for prefix in found for part in _PARTS.split()]
