"""The user, for a call that no person is waiting on."""

from collections.abc import Sequence
from pathlib import Path

from ..kernel.context import Progress


class Bystander:
    """Keeps what it is told, and answers no question."""

    present = False

    def __init__(self) -> None:
        self.told: list[str] = []

    def tell(self, text: str) -> None:
        self.told.append(text)

    def show(self, heading: str, progress: Progress) -> None:
        pass

    async def confirm(self, question: str) -> bool:
        return False

    async def choose(self, question: str, choices: Sequence[str]) -> str | None:
        return None

    async def ask(self, prompt: str) -> str | None:
        return None

    async def edit(self, path: Path) -> None:
        pass
