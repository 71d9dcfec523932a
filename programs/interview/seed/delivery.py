"""Hands a Seed that was written to the user."""

import os
import shlex
from collections.abc import Collection
from pathlib import Path
from typing import cast

from ....kernel.context import Context
from ....kernel.errors import BadInput
from ....kernel.files import given_path, write_atomically
from ....kernel.seed.model import Seed
from ....kernel.text import one_line
from ..drafting.findings import SeedFinding, grade


def free_path(context: Context, output: str | None) -> Path | None:
    """The path for the user's copy. Call it early, so that nothing is spent before a refusal."""
    path = given_path(context.cwd, output) if output else None
    if path and os.path.lexists(path):
        raise BadInput(f"{path} exists, and a Seed is never overwritten.", "Name a new file.")
    return path


def deliver(stored: Path, copy: Path | None) -> Path:
    """Writes the copy, if the user asked for one. Returns the path to tell them."""
    if copy:
        write_atomically(copy, stored.read_bytes(), 0o666, replace=False)
    return copy or stored


def findings_if_forced(seed: Seed) -> list[SeedFinding]:
    """A review of the draft cannot make up for what the interview left open."""
    marks = seed.metadata.model_extra or {}
    if not marks.get("degraded"):
        return []
    slots = marks.get("unresolved_slots")
    questions = cast(list[object], slots) if isinstance(slots, list) else []
    problems = [
        "The Seed was forced: its interview had not passed the gate.",
        *(f"Unresolved in the interview: {question}" for question in questions),
    ]
    return [SeedFinding(problem=problem, blocks=False) for problem in problems]


def describe_delivery(path: Path, findings: Collection[SeedFinding]) -> str:
    lines = [f"{'?' if findings else '✓'} Grade {grade(findings)}: {path}"]
    lines += [listed_findings(findings)] if findings else []
    return "\n".join([*lines, f"  To run it: ooo run {shlex.quote(str(path))}"])


def listed_findings(findings: Collection[SeedFinding]) -> str:
    return "\n".join(f"  - {one_line(finding.problem)}" for finding in findings)
