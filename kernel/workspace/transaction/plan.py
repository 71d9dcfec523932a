"""The steps of a transaction, as they are kept on disk until it is over. A stored format."""

import json
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ...errors import Refused
from ...files import write_atomically

VERSION = 1


class Attributes(NamedTuple):
    """What git does not keep of a file or a folder."""

    mode: int
    user: int
    group: int
    """This and `user` are -1 to leave them to the system."""
    is_exact: bool = True
    """Otherwise the umask applies to the mode."""


class Step(NamedTuple):
    action: Literal[
        "hold", "place", "rewrite", "create", "link", "make_folder", "remove_folder", "respell"
    ]
    """`hold` takes a file out of the folder, and `place` puts it back under another name.

    `respell` renames a folder in case alone, on a disk that ignores case.
    """
    path: str
    old: str = ""
    new: str = ""
    """This and `old` are keys to the plan's contents."""
    source: str = ""
    """For `place` and `respell`: the former path."""
    before: Attributes | None = None
    after: Attributes | None = None


class Plan(NamedTuple):
    steps: list[Step]
    contents: dict[str, bytes]
    emptied: list[str]
    """Folders to remove afterwards if nothing is left in them, the deepest first."""


class TransactionResult(NamedTuple):
    status: Literal["done", "saved_meanwhile", "failed", "interrupted"]
    """Unless it is `done`, the steps were taken back."""
    problem: str = ""
    left: tuple[str, ...] = ()
    """What could not be taken back without losing an edit of the user's."""


def open_transactions(folder: Path) -> list["StoredTransaction"]:
    """Those under way, and those that a kill has left unfinished."""
    return [StoredTransaction(header.parent) for header in folder.glob("*/plan.json")]


class StoredTransaction:
    """The folder of ours that holds one transaction."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.header = path / "plan.json"
        """Written last and removed first: the transaction exists as long as this does."""

    def save(self, root: Path, plan: Plan, note: object) -> None:
        """`note` is the caller's, for whoever finds the transaction after a kill."""
        write_atomically(self.path / "contents", b"".join(plan.contents.values()))
        header = {
            "version": VERSION,
            "root": str(root),
            "note": note,
            "steps": plan.steps,
            "sizes": {key: len(content) for key, content in plan.contents.items()},
            "emptied": plan.emptied,
        }
        write_atomically(self.header, json.dumps(header).encode())

    def read_header(self) -> dict[str, Any]:
        header = json.loads(self.header.read_bytes())
        if header["version"] > VERSION:
            raise Refused(f"{self.header} is from a newer release.", "Upgrade Ouroboros.")
        return header

    def plan(self) -> Plan:
        header = self.read_header()
        with (self.path / "contents").open("rb") as file:
            contents = {key: file.read(size) for key, size in header["sizes"].items()}
        return Plan([_step(*each) for each in header["steps"]], contents, header["emptied"])

    def conclude(self, outcome: TransactionResult) -> None:
        write_atomically(self.path / "outcome.json", json.dumps(outcome).encode())

    def outcome(self) -> TransactionResult | None:
        file = self.path / "outcome.json"
        return TransactionResult(*json.loads(file.read_bytes())) if file.exists() else None


def _step(*fields: Any) -> Step:
    *plain, before, after = fields
    step = Step(*plain)
    return step._replace(before=before and Attributes(*before), after=after and Attributes(*after))
