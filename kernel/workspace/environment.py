"""What a run's commands had around them, for the user to see."""

from ..frozen import Frozen
from ..text import listed, one_line

NO_SETUP = "none"
"""In place of a setup command: nothing is installed or built."""


def is_setup_command(setup: str | None) -> bool:
    """None leaves it to us to choose the commands. Empty means the same as NO_SETUP."""
    return setup is not None and setup.lower() not in ("", NO_SETUP)


class Environment(Frozen):
    sandbox: str | None = None
    """What confined them, if anything did."""
    borrowed: tuple[str, ...] = ()
    ran: tuple[str, ...] = ()
    """The commands that installed or built."""
    withheld: tuple[str, ...] = ()
    """Ignored files that look like secrets."""

    def describe(self, ran: str = "Ran") -> list[str]:
        withheld = self.withheld and [f"{listed(self.withheld)} (.worktreeinclude lends them)"]
        rows = {"Borrowed": self.borrowed, ran: self.ran, "Withheld": withheld}
        rows["Sandbox"] = [self.sandbox or "none"]
        return [
            f"{label}: {one_line(text, 200)}" for label, texts in rows.items() for text in texts
        ]
