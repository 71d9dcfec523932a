"""Which tier of model an attempt gets, and which tools."""

from collections.abc import Sequence

from ....kernel.runtimes.contract import Access
from ....kernel.settings import Settings
from ....kernel.tree.nodes import Node, Tier
from ....kernel.tree.run import Run
from ..complexity import complexity

TIERS: tuple[Tier, ...] = ("frugal", "standard", "frontier")


def complexity_of(run: Run, nodes: Sequence[Node]) -> float:
    """The plan's estimate. Without one, what the criteria's text and files suggest."""
    planned = [node.placement.complexity for node in nodes if node.placement.complexity is not None]
    text = sum(len(node.criterion.description.encode()) + len(node.interface) for node in nodes)
    files = sum(len(node.criterion.expected_artifacts) for node in nodes)
    return max(planned, default=complexity((text + len(run.seed.goal)) // 4, 1 + files, len(nodes)))


def choose_tier(run: Run, nodes: Sequence[Node], settings: Settings) -> Tier:
    if fixed := fixed_tier(settings):
        return fixed
    score = complexity_of(run, nodes)
    level = (score >= settings.standard_complexity) + (score >= settings.frontier_complexity)
    if began_at := [TIERS.index(node.tiers[0]) for node in nodes if node.tiers]:
        failures = max(node.failures for node in nodes)
        level = max(began_at) + failures // settings.escalation_threshold
    elif alike := _alike(run, nodes[0], settings.similarity_threshold):
        level = TIERS.index(alike)
    elif run.successes_in_a_row >= settings.downgrade_success_streak:
        level -= 1
    return TIERS[max(0, min(level, len(TIERS) - 1))]


def fixed_tier(settings: Settings) -> Tier | None:
    """The tier that the user chose for every attempt, which failures and successes do not move."""
    return next((tier for tier in TIERS if tier == settings.model_tier), None)


def model_of(tier: Tier, settings: Settings) -> str | None:
    """None leaves it to the agent."""
    return model_set_for(tier, settings) or settings.agent_model


def model_set_for(tier: Tier, settings: Settings) -> str | None:
    models = (settings.frugal_model, settings.standard_model, settings.frontier_model)
    return models[TIERS.index(tier)]


def access_of(nodes: Sequence[Node]) -> Access:
    """The plan may have misjudged a role, so work that has failed once gets every tool."""
    roles = {"code" if node.verdict else node.placement.role for node in nodes}
    return "full" if "code" in roles else "edit" if "document" in roles else "read"


def _alike(run: Run, node: Node, threshold: float) -> Tier | None:
    """The tier at which much the same criterion has landed."""
    words = set(node.criterion.description.lower().split())
    for other in run.tree.nodes.values():
        if other.stage == "landed" and other.tiers:
            others = set(other.criterion.description.lower().split())
            if len(words & others) >= threshold * len(words | others):
                return other.tiers[-1]
    return None
