"""`ooo marketplace scaffold`: what a repository needs to take submissions by pull request."""

from pathlib import Path

from ...kernel.errors import Refused
from .site import require_marketplace
from .submissions import FOLDER

_TEMPLATES = Path(__file__).with_name("templates")
_FILES = {
    ".github/workflows/check.yml": "check",
    ".github/workflows/build.yml": "build",
    f"{FOLDER}/README.md": "readme",
}


def write_workflows(folder: Path) -> list[str]:
    """Returns the files' paths."""
    require_marketplace(folder)
    texts = {path: (_TEMPLATES / f"{name}.template").read_bytes() for path, name in _FILES.items()}
    for path, text in texts.items():
        if (folder / path).exists() and (folder / path).read_bytes() != text:
            raise Refused(f"{folder / path} exists, and nothing was written.", "Move it away.")
    for path, text in texts.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text)
    return list(texts)
