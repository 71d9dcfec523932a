"""Where state lives: `$OUROBOROS_HOME`, by default `~/.ouroboros`."""

import os
from pathlib import Path
from typing import NamedTuple

# `ouroboros-ai` uses the same folder. Files that both could write carry this under the key
# `format`, so that neither mistakes the other's for its own.
MARKER = "ouroboros-os"


class Home(NamedTuple):
    path: Path

    @classmethod
    def locate(cls) -> "Home":
        return cls(Path(os.environ.get("OUROBOROS_HOME") or "~/.ouroboros").expanduser().resolve())

    def create(self) -> None:
        """Call before writing: what is stored here is for the user's eyes alone."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.path.stat().st_mode & 0o077:
            self.path.chmod(0o700)

    @property
    def config(self) -> Path:
        return self.path / "config.toml"

    @property
    def events(self) -> Path:
        return self.path / "events.db"

    @property
    def seeds(self) -> Path:
        return self.path / "seeds"

    @property
    def runs(self) -> Path:
        return self.path / "runs"

    @property
    def caches(self) -> Path:
        return self.path / "caches"

    @property
    def snapshots(self) -> Path:
        return self.path / "snapshots"

    @property
    def snapshots_lock(self) -> Path:
        return self.path / "snapshots.lock"

    @property
    def transactions(self) -> Path:
        return self.path / "transactions"

    @property
    def workers(self) -> Path:
        return self.path / "workers"

    @property
    def trash(self) -> Path:
        return self.path / "trash"

    @property
    def ports_lock(self) -> Path:
        return self.path / "ports.lock"

    def run_folder(self, run_id: str) -> Path:
        return self.runs / run_id


def is_no_project(folder: Path) -> bool:
    """The user's home folder and the root are far too large, and hold far too much."""
    return folder.resolve() in (Path.home().resolve(), Path("/"))
