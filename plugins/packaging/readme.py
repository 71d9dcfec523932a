"""A plugin's README, as plain text to show before it is installed."""

from pathlib import Path

from ...kernel.text import printable

MAX_CHARACTERS = 20_000
_NAMES = ("readme.md", "readme.txt", "readme.rst", "readme")


def read_readme(folder: Path) -> str:
    """Empty if it has none."""
    files = {path.name.lower(): path for path in sorted(folder.iterdir()) if path.is_file()}
    if (path := next((files[name] for name in _NAMES if name in files), None)) is None:
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(MAX_CHARACTERS)
        note = "\n[The rest is in the plugin's files.]" if file.read(1) else ""
    return printable(text).strip() + note
