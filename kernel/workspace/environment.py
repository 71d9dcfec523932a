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
    workers: tuple[str, ...] = ()
    """Those that did steps, if any were done on other machines."""

    def together_with(self, other: "Environment") -> "Environment":
        """Of two machines. It names a sandbox only if both had one."""
        lists = ("borrowed", "ran", "withheld", "workers")
        both = {k: tuple(dict.fromkeys(getattr(self, k) + getattr(other, k))) for k in lists}
        return self.but(sandbox=other.sandbox and self.sandbox, **both)

    def describe(self, ran: str = "Ran") -> list[str]:
        withheld = self.withheld and [f"{listed(self.withheld)} (.worktreeinclude lends them)"]
        rows = {"Borrowed": self.borrowed, ran: self.ran, "Withheld": withheld}
        rows["Workers"] = self.workers and [listed(self.workers, 8)]
        rows["Sandbox"] = [self.sandbox or "none"]
        return [
            f"{label}: {one_line(text, 200)}" for label, texts in rows.items() for text in texts
        ]
