"""The virtual environment of a plugin with dependencies. Every call imports this module."""

import sys
from pathlib import Path

from ..kernel.home import Home
from .digest import still_matches, tree_digest

ENVIRONMENT_PREFIX = "python-"
_SEAL = "seal"
_VERSION = f"python{sys.version_info.major}.{sys.version_info.minor}"


def environment_folder(home: Home, digest: str) -> Path:
    """`digest` is that of the plugin's files, which hold the lock of its dependencies."""
    return home.path / "plugins" / (ENVIRONMENT_PREFIX + digest.removeprefix("sha256:"))


def site_packages(environment: Path) -> Path:
    return environment / "lib" / _VERSION / "site-packages"


def seal(environment: Path) -> None:
    """Records the digest of its packages, and the Python that it was made for."""
    digest = tree_digest(site_packages(environment))
    (environment / _SEAL).write_text(ascii(sys.base_prefix) + f"\n{digest}")


def is_intact(environment: Path) -> bool:
    """Also False if we now run on another Python: the sandbox allows only our own."""
    try:
        python, _, digest = (environment / _SEAL).read_text(errors="replace").partition("\n")
    except OSError:
        return False
    return (
        python == ascii(sys.base_prefix)
        and (environment / "bin/python").exists()
        and still_matches(site_packages(environment), digest)
    )
