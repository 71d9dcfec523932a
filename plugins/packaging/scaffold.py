"""`ooo plugin new`: a working plugin to start from."""

import re
from pathlib import Path

from ... import __version__
from ...kernel.errors import BadInput, Refused
from ...kernel.text import one_line
from ..manifest import MANIFEST_FILE
from ..reserved_names import check_not_reserved
from ..validation import SCHEMA_FILE

_TEMPLATES = Path(__file__).with_name("templates")
_FILES = {
    MANIFEST_FILE: "manifest",
    "main.py": "main",
    "test_main.py": "test",
    "skills/__NAME__/SKILL.md": "skill",
    ".github/workflows/release.yml": "workflow",
    ".gitignore": "gitignore",
    "README.md": "readme",
}
# For editors. Packing leaves that folder out.
_SCHEMA_COPY = f".ouroboros/{SCHEMA_FILE.name}"


def create_plugin(folder: Path) -> list[str]:
    """The folder's name is the plugin's. Returns the files that were written."""
    name = folder.resolve().name
    # It names the skill too, and a skill's name has no double hyphen.
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name) or not 2 <= len(name) <= 64:
        raise BadInput(
            f"`{one_line(name, 80)}` cannot be the name of a plugin.",
            "Use 2 to 64 lower-case letters, digits and single inner hyphens.",
        )
    check_not_reserved({name})
    if folder.exists() and (folder.is_file() or {x.name for x in folder.iterdir()} - {".git"}):
        raise Refused(f"{folder} exists and is not empty.", "Choose another name.")

    def filled(text: str) -> str:
        return text.replace("__NAME__", name).replace("__VERSION__", __version__)

    files = {
        filled(path): filled((_TEMPLATES / f"{template}.template").read_text())
        for path, template in _FILES.items()
    }
    files[_SCHEMA_COPY] = SCHEMA_FILE.read_text()
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return list(files)
