"""Which settings are recorded with a run, and which of them hold when it is taken up again."""

from collections.abc import Mapping

from ...kernel.config import load_configuration
from ...kernel.context import Context
from ...kernel.settings import SETTINGS, Settings, Value
from ...kernel.tree.run import Options

# By the first part of a setting's key. The rest concern other programs.
_SECTIONS = "orchestrator execution budget economics resilience evaluation drift consensus llm"
# These say how to start things on this machine, and may hold a secret.
_OF_THE_MACHINE = ("agent_command", "mcp_config")
# A run that was begun under one of these must not pass under a default that is laxer.
_BARS = """
    check_timeout satisfaction_threshold uncertainty_threshold reward_hacking_threshold
    drift_threshold consensus_threshold consensus_min_votes
"""


def values_to_record(settings: Settings) -> dict[str, Value]:
    return {
        name: getattr(settings, name)
        for name, setting in SETTINGS.items()
        if setting.key.partition(".")[0] in _SECTIONS.split() and name not in _OF_THE_MACHINE
    }


def settings_for(context: Context, earlier: Options | None, flags: Mapping[str, Value]) -> Settings:
    """Flags win, then variables and `config.toml`, then the bars that the run was last held to."""
    if earlier is None:
        return context.settings.with_flags(**flags)
    given_here = load_configuration(context.home).sources
    kept = {name: earlier.recorded.get(name) for name in _BARS.split() if name not in given_here}
    return context.settings.with_flags(**kept).with_flags(**flags)
