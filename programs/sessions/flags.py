"""The settings that a session is given as flags, and those that it passes to other commands."""

import math
from collections.abc import Mapping
from pathlib import Path

from ...kernel.config import checked_flag
from ...kernel.errors import BadInput
from ...kernel.runtimes.usage import Usage
from ...kernel.settings import SETTINGS, Settings, Value

Flags = dict[str, Value]

# Those that `run` takes, and `evolve` does not.
RUN_FLAGS = ("model_tier", "jobs", "setup", "max_decomposition_depth", "attempt_timeout")
# Text flags that take only certain values.
_CHECKED_FLAGS = (
    *("runtime", "llm_backend", "permission_mode"),
    *("model_tier", "commit_policy", "worktree_policy", "temporal", "work_remote"),
)


def given_flags(options: Mapping[str, Value]) -> Flags:
    """Those of a command's options that are settings, and were given."""
    flags: Flags = {k: v for k, v in options.items() if k in SETTINGS and v is not None}
    if isinstance(cost := flags.get("max_cost"), float) and not math.isfinite(cost):
        raise BadInput("--max-cost takes a number of dollars.")
    for name in _CHECKED_FLAGS:
        if value := flags.get(name):
            flags[name] = checked_flag(name, value)
    if path := flags.get("mcp_config"):
        # Made absolute, because the session may be resumed from another folder.
        flags["mcp_config"] = str(Path(str(path)).expanduser().absolute())
    return flags


def flags_for_subcommand(settings: Settings, flags: Flags, spent: Usage) -> Flags:
    """For a command that a session calls. Its budget is the session's, less what is `spent`."""
    settings = settings.with_flags(**flags)
    limits = {
        "max_calls": (settings.max_calls, spent.calls),
        "max_tokens": (settings.max_tokens, spent.tokens),
        "max_cost": (settings.max_cost, spent.known_cost_usd),
    }
    shared = ("runtime", "llm_backend", *limits)
    left = {name: max(0, round(limit - used, 6)) for name, (limit, used) in limits.items() if used}
    return {name: value for name, value in flags.items() if name in shared} | left


def flags_for_agents(flags: Flags) -> Flags:
    """Further flags for a command that a session calls, if that command starts agents."""
    shared = (
        *("retries", "permission_mode", "mcp_config", "commit_policy"),
        *("temporal", "work_remote"),
    )
    return {name: value for name, value in flags.items() if name in shared}
