"""A Seed as a person reads it before deciding to run it."""

from ..text import one_line
from .model import Criterion, Seed


def outline(seed: Seed) -> str:
    lines = [f"Goal: {one_line(seed.goal)}"]
    lines += [f"  - {one_line(constraint)}" for constraint in seed.constraints]
    if seed.protected:
        lines.append(f"Protected: {', '.join(seed.protected)}")
    if seed.may_change:
        lines.append(f"May change: {', '.join(seed.may_change)}")
    for criterion in seed.acceptance_criteria:
        lines += ["", f"{criterion.id}. {one_line(criterion.description)}"]
        # A command is shown whole, and indented so that none of its lines looks like one of ours.
        lines += ["   " + detail.replace("\n", "\n     | ") for detail in details(criterion)]
    return "\n".join(lines)


def details(criterion: Criterion) -> list[str]:
    details = criterion.check.describe() if criterion.check else ["no check: needs a judge"]
    if criterion.depends_on:
        details.append(f"after: {', '.join(criterion.depends_on)}")
    if criterion.protected:
        details.append(f"protected: {', '.join(criterion.protected)}")
    if criterion.may_change:
        details.append(f"may change: {', '.join(criterion.may_change)}")
    if criterion.invariant:
        details.append("invariant: needs no work while it holds")
    return details
