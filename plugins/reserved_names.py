"""The names that no plugin may take."""

from ..kernel.errors import Refused

# First-party commands and skills, present and planned, and the commands of `ouroboros-ai`.
RESERVED_NAMES = frozenset(
    {
        *("apply", "audit", "auto", "brownfield", "cancel", "cleanup", "codex", "completion"),
        *("commit", "pr"),
        *("config", "detect", "dispatch", "doctor", "drift", "evaluate", "events", "evolve"),
        *("diff", "logs"),
        *("help", "hook", "init", "interview", "job", "lineage", "marketplace", "mcp"),
        *("monitor", "ooo", "ouroboros", "plugin", "pm", "qa", "ralph", "receipt", "report"),
        *("resume", "run", "seed", "setup", "status", "tui", "undo", "uninstall", "unstuck"),
        *("update", "steer", "store", "version", "welcome", "worker"),
    }
)


def check_not_reserved(words: set[str]) -> None:
    if taken := words & RESERVED_NAMES:
        raise Refused(
            f"`{min(taken)}` is reserved for a command of Ouroboros itself.",
            "The plugin needs another name and namespace.",
        )
