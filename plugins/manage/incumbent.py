"""The plugins that `ouroboros-ai` installed in the same home folder."""

import shutil
import tomllib
from pathlib import Path
from typing import NamedTuple

from ...kernel.errors import BadInput
from ...kernel.home import Home
from .. import stored
from ..lock import lock_path


class IncumbentPlugin(NamedTuple):
    name: str
    folder: Path
    digest: str | None
    disabled: bool


def read_incumbent_plugins(home: Home) -> list[IncumbentPlugin]:
    path = lock_path(home)
    if not stored.is_foreign(path):
        return []
    try:
        return [
            IncumbentPlugin(
                each["name"],
                Path(each["plugin_home"]).expanduser(),
                each.get("artifact_digest"),
                (home.path / "trust" / each["name"] / "disabled.json").exists(),
            )
            for each in tomllib.loads(path.read_text("utf-8-sig")).get("plugin", ())
        ]
    except (KeyError, TypeError):
        raise BadInput(f"{path} lists a plugin without its `name` or `plugin_home`.") from None


def move_to_backup(home: Home) -> Path:
    """Moves the lock and grants of `ouroboros-ai` to a backup. Its plugins' folders stay."""
    backup = home.path / "backups" / f"ouroboros-ai-{stored.now().replace(':', '')}"
    found = [path for path in home.path.glob("trust/*/trust.json") if stored.is_foreign(path)]
    # The lock last: until it has moved, the import can be repeated.
    for path in [*found, lock_path(home)]:
        target = backup / path.relative_to(home.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, target)
    return backup
