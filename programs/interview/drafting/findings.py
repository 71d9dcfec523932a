"""What can be found wrong with a Seed without running any of it, and the grade that follows."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Literal

from ....kernel.errors import BadInput
from ....kernel.evaluation.drafted_checks import cannot_fail, syntax_error, untold
from ....kernel.frozen import Frozen
from ....kernel.seed.files import parse_seed
from ....kernel.seed.model import Criterion, Seed

Grade = Literal["A", "B", "C"]


class SeedFinding(Frozen):
    problem: str
    blocks: bool
    """True where the Seed could not run or prove anything. False where it is only doubtful."""


def grade(findings: Collection[SeedFinding]) -> Grade:
    if any(finding.blocks for finding in findings):
        return "C"
    return "B" if findings else "A"


def validated(document: Mapping[str, Any]) -> tuple[Seed | None, list[SeedFinding]]:
    """Loads it as a user's file would be. Each error or warning becomes a finding."""
    source = "The Seed"
    try:
        seed, warnings = parse_seed(json.dumps(document, ensure_ascii=False), source)
    except BadInput as invalid:
        seed, warnings = None, [f"{invalid.message} {invalid.hint}".strip()]
    problems = (each.removeprefix(f"{source}, line 1: ") for each in warnings)
    return seed, [SeedFinding(problem=problem, blocks=seed is None) for problem in problems]


async def inspect(
    seed: Seed, written: Iterable[Criterion], files: Collection[str]
) -> list[SeedFinding]:
    """`written` are the criteria that the model wrote. The user's own are not inspected."""
    findings: list[SeedFinding] = []
    for criterion in written:
        faults = [*_faults(seed, criterion, files)]
        if error := await syntax_error(criterion.verify_command or ""):
            faults.append((f"has a command that bash cannot parse: {error}", True))
        findings += [
            SeedFinding(problem=f"Criterion {criterion.id} {problem}", blocks=blocks)
            for problem, blocks in faults
        ]
    if all(criterion.invariant for criterion in seed.acceptance_criteria):
        problem = "Every criterion is an invariant, so nothing asks for the goal."
        findings.append(SeedFinding(problem=problem, blocks=True))
    return findings


def _faults(seed: Seed, criterion: Criterion, files: Collection[str]) -> Iterator[tuple[str, bool]]:
    if criterion.check is None:
        yield "has no check.", True
        return
    if cannot_fail(criterion.check):
        yield "has a command that always succeeds.", True
    brief = [seed.goal, *seed.constraints, criterion.description, *criterion.expected_artifacts]
    for problem in untold(criterion.check, "\n".join(brief), files):
        yield problem, False
